"""Filters: what they see, what they answer, and how they are found and run."""
