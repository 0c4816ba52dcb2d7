"""Small helpers that know nothing of MCP."""
