"""For each detector, text that must match."""

from bench.credential_samples import credentials

SAMPLES = credentials(0)
