"""The MCP endpoint, which agents reach over HTTP."""
