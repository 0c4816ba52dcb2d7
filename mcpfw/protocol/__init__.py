"""The wire formats, with no I/O."""
