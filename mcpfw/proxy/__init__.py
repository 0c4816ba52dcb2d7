"""The MCP endpoint and the connection to the upstream."""
