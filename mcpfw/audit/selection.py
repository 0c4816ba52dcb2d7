"""Which audit records a reader wants."""

from dataclasses import dataclass

from mcpfw.audit.records import OPERATOR
from mcpfw.protocol.paths import DEFAULT_SERVER

# Records of format 1 name no server, and are the default server's.
_SERVER = f"coalesce(server, CASE WHEN kind != '{OPERATOR}' THEN '{DEFAULT_SERVER}' END)"
OF_SERVER = f"{_SERVER} = ?"


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A record must match each field that is set."""

    kind: str | None = None
    server: str | None = None
    caller: str | None = None
    tool: str | None = None  # a glob over the tool's name, or over SERVER/TOOL
    verdicts: tuple[str, ...] = ()  # decisions and outcomes
    since_ms: int | None = None
    until_ms: int | None = None  # not included
    ref: str | None = None

    def as_sql(self) -> tuple[str, list[object]]:
        """A condition, and the values for it."""
        tests: list[tuple[str, tuple[object, ...]]] = [
            ("kind = ?", (self.kind,)),
            (OF_SERVER, (self.server,)),
            ("caller = ?", (self.caller,)),
            (f"(tool_name GLOB ? OR {_SERVER} || '/' || tool_name GLOB ?)", self._tool_globs()),
            (f"kind != '{OPERATOR}' AND verdict IN ({', '.join('?' * len(self.verdicts))})", self.verdicts),
            ("created_ms >= ?", (self.since_ms,)),
            ("created_ms < ?", (self.until_ms,)),
            ("ref = ?", (self.ref,)),
        ]
        given = [(test, values) for test, values in tests if values and values[0] is not None]
        return " AND ".join(["1", *(test for test, _ in given)]), [value for _, values in given for value in values]

    def _tool_globs(self) -> tuple[str | None, str | None]:
        """For the name alone, and for SERVER/TOOL. Without a `/`, a glob such as `git*` must not match a server."""
        glob = self.tool and self.tool.replace("[!", "[^")  # SQLite's way to negate
        return glob, glob if glob and "/" in glob else None


EVERYTHING = Selection()
