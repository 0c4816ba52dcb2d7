"""Measurements of the real daemon: load (`python -m bench`) and conformance (`python -m bench.conformance`)."""
