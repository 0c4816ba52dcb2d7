"""The official conformance suite's authorization scenarios, with mcpfw as the client."""
