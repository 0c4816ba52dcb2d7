"""A deterministic firewall for Model Context Protocol traffic. The Python API is `mcpfw.plugin`."""

__version__ = "0.1.0"
