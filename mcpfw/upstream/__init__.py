"""The MCP servers behind the firewall, and the transports that reach them."""
