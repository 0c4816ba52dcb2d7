"""`mcpfw demo`: a small MCP server that misbehaves, and a tour of what the firewall does about it."""
