"""The catalog and policy that a test gets unless it brings its own."""


def tool(name, properties=None, **members):
    schema = {"type": "object", "properties": properties or {}}
    return {"name": name, "description": f"The {name} tool.", "inputSchema": schema, **members}


TOOLS = [
    tool("search", {"query": {"type": "string"}, "limit": {"type": "integer"}}),
    tool("read_file", {"path": {"type": "string"}}),
    tool(
        "get_report",
        {
            "region": {"type": "string", "x-mcp-header": "Region"},
            "year": {"type": "integer", "x-mcp-header": "Year"},
            "draft": {"type": "boolean", "x-mcp-header": "Draft"},
        },
    ),
    tool("send_email", {"to": {"type": "string"}, "body": {"type": "string"}}),
    tool("delete_file", {"path": {"type": "string"}}),
    tool("shell", {"command": {"type": "string"}}),
]

POLICY = """\
version: "1"
tools:
  allow: [search, "read_*", "get_*"]
  require_approval: ["send_*", "delete_*"]
  deny: [shell]
"""

ALLOW_ALL = 'version: "1"\ntools: {allow: ["*"]}\n'
