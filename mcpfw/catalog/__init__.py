"""The pinned tool catalog."""
