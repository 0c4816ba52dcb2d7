"""A call or reply that was stopped, with what a remedy needs to know of the folder."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from mcpfw.catalog.model import Catalog
from mcpfw.config.settings import LimitSettings
from mcpfw.policy.drafting.draft import tool_pattern
from mcpfw.policy.editing.yaml_editor import YamlEditor
from mcpfw.policy.load import policy_from
from mcpfw.policy.model import Policy
from mcpfw.protocol.revisions import ALL_METHODS
from mcpfw.protocol.tree import value_at
from mcpfw.util.text import quoted


class Pins(Protocol):
    """The servers and their pinned catalogs: those of a folder, or those of the running firewall."""

    def choose(self, wanted: str) -> str:
        """Raises `ConfigError` if there is no such server."""

    def is_in_file(self, server: str) -> bool: ...

    def catalog(self, server: str) -> Catalog | None: ...


@dataclass
class Stopped:
    event: dict[str, Any]  # its audit record
    reason: str  # one of the record's reasons
    editor: YamlEditor  # the policy as it is now; a remedy makes its change here, in memory
    servers: Pins
    limits: LimitSettings

    @cached_property
    def server(self) -> str | None:
        """None without a servers file. Raises `ConfigError` if the server has been removed."""
        name = self.servers.choose(self.event["server"])
        return name if self.servers.is_in_file(name) else None

    @cached_property
    def policy(self) -> Policy:
        policy = policy_from(self.editor.file)
        return policy.for_server(self.server) if self.server else policy

    @cached_property
    def tool(self) -> dict[str, Any] | None:
        """Its pinned definition. A name that is not pinned is the agent's own text, and goes into no remedy."""
        catalog = self.servers.catalog(self.event["server"]) if self.event["method"] == "tools/call" else None
        return catalog.definitions.get(self.event["tool_name"]) if catalog else None

    @property
    def tool_glob(self) -> str | None:
        return tool_pattern(self.tool["name"], self.server) if self.tool else None

    @property
    def selector(self) -> str | None:
        """The key of a policy entry that covers this tool or method. None if only a far wider one can be written."""
        if self.tool_glob:
            return f"tools: [{quoted(self.tool_glob)}]"
        method = self.event["method"]
        return f"methods: [{quoted(method)}]" if method in ALL_METHODS and method != "tools/call" else None

    @property
    def reach(self) -> str:
        """A sentence for a selector that cannot name its server."""
        return " It covers this method on every server." if self.server and not self.tool_glob else ""

    @property
    def place(self) -> str:
        return self.event.get("place") or "*"

    @property
    def server_flag(self) -> str:
        return f" --server {self.server}" if self.server else ""

    def written(self, *place: str) -> Any:
        return value_at(self.editor.file.value, *place)
