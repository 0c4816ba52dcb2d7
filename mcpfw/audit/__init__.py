"""The record of decisions, which holds no payloads."""
