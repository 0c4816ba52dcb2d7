"""Traces and metrics. Only `attach` may be imported while they are off."""
