"""The built-in filters that use nothing but the public API in `mcpfw.plugin`."""
