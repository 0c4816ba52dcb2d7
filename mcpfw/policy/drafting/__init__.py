"""Drafting a first policy from tool definitions, in one of the profiles."""
