"""Where agents reach a server through the firewall."""

MCP_PATH = "/mcp"
SIGN_IN_PATH = "/sign-in"
DEFAULT_SERVER = "default"
"""The name of the server that UPSTREAM_MCP_URL gives."""

SERVER_NAME = r"[a-z0-9_-]{1,64}"
SERVER_NAME_RULE = "must be up to 64 lower-case letters, digits, - and _"


def qualified(server: str | None, name: str) -> str:
    """A tool or a method for people to read, as the policy would write it. The default server is left out."""
    return name if server in (None, DEFAULT_SERVER) else f"{server}/{name}"
