"""A call's names for a record, a log line or a notice."""

from mcpfw.catalog.model import Catalog
from mcpfw.config.files import dotted
from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.messages import WITHHELD, Call, CallName
from mcpfw.protocol.revisions import ALL_METHODS
from mcpfw.protocol.tree import Path, value_at, walk
from mcpfw.protocol.wirejson import utf8
from mcpfw.scanning.secrets import SecretScanner
from mcpfw.util.text import short_name


class Names:
    """The agent chose them, so one that holds a credential is left out."""

    def __init__(self, catalog: Catalog, secrets: SecretScanner) -> None:
        self._pinned: dict[str | None, CallName] = {
            name: CallName("tools/call", short_name(name)) for name in catalog.tools
        }
        self._definitions, self._secrets = catalog.definitions, secrets

    def name_of(self, call: Call) -> CallName:
        if pinned := self._pinned.get(call.tool):
            return pinned
        named = call.target and call.method in ("tools/call", "prompts/get")
        return CallName(self.method_name(call.method), self._fit_to_record(call.target or "") if named else None)

    def method_name(self, method: str) -> str:
        return method if method in ALL_METHODS else self._fit_to_record(method)

    def place_in(self, call: Call, place: Path) -> str:
        """A key is payload too, so after the first step, one that the pinned tool does not declare is shown as `*`."""
        schema = value_at(self._definitions.get(call.tool or ""), "inputSchema")
        declared = {path[-1] for path, _ in walk(schema) if path[-2:-1] == ("properties",)}
        return dotted([place[0], *(step if isinstance(step, int) or step in declared else "*" for step in place[1:])])

    def _fit_to_record(self, name: str) -> str:
        try:
            return WITHHELD if self._secrets.scan_text(utf8(name)) else short_name(name)
        except InspectionError:
            return WITHHELD
