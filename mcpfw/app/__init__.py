"""The daemon: assembly, reload, workers, draining and telemetry."""
