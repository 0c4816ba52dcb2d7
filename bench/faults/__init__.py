"""Faults that a running `mcpfw serve` must survive."""
