"""The daemon as a server: its ports, limits, probes and worker processes."""
