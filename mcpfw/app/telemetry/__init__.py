"""Traces and metrics. While they are off, only `attach` is imported."""
