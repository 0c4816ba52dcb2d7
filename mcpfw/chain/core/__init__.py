"""The filters that are part of the core. They use internal modules, so a plugin cannot do what they do."""
