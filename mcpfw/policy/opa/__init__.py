"""Asking Open Policy Agent about what the local policy does not deny."""
