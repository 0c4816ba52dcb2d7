"""The built-in filters. They use `mcpfw.plugin` and nothing else of the daemon."""
