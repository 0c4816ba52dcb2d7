"""Changing a YAML file that a person keeps, such as the policy."""
