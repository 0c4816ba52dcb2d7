"""Real traffic from public MCP servers, and what containment makes of it. See docs/detection.md."""
