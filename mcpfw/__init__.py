"""A deterministic firewall for Model Context Protocol traffic. The Python API is `mcpfw.plugin` and `mcpfw.testing`."""

__version__ = "0.2.0"
