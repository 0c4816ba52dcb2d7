"""Traces and metrics. While they are off, only `attach` and `base` are imported."""
