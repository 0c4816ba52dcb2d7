"""Which audit records a reader wants."""

import re
from dataclasses import dataclass

from mcpfw.audit.records import LEFT_OUT, OPERATOR
from mcpfw.protocol.paths import DEFAULT_SERVER

# Records of format 1 name no server, and are the default server's.
SERVER = f"coalesce(server, CASE WHEN kind != '{OPERATOR}' THEN '{DEFAULT_SERVER}' END)"
_VERDICT = f"CASE verdict WHEN '{LEFT_OUT}' THEN 'deny' ELSE verdict END"
_OF_APPROVAL = "(approval_id = ? OR ref IN (SELECT ref FROM records WHERE approval_id = ?))"
_REFERENCE = re.compile(r"[0-9a-f]{32}|(?<![0-9a-f])[0-9a-f]{24}(?![0-9a-f])")
_APPROVAL_ID_LENGTH = 24


def reference_in(text: str) -> str | None:
    """A call's reference or an approval's id. It is often pasted with a bracket or a full stop, or in a link."""
    found = _REFERENCE.search(text.lower())
    return found and found[0]


def is_approval_id(reference: str) -> bool:
    return 0 < len(reference) <= _APPROVAL_ID_LENGTH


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
    ref: str | None = None  # or the id of an approval, for its own records and those of its calls

    def as_sql(self) -> tuple[str, list[object]]:
        """A condition, and the values for it."""
        tests: list[tuple[str, tuple[object, ...]]] = [
            ("kind = ?", (self.kind,)),
            (f"{SERVER} = ?", (self.server,)),
            ("caller = ?", (self.caller,)),
            (f"(tool_name GLOB ? OR {SERVER} || '/' || tool_name GLOB ?)", self._tool_globs()),
            (f"kind != '{OPERATOR}' AND {_VERDICT} IN ({', '.join('?' * len(self.verdicts))})", self.verdicts),
            ("created_ms >= ?", (self.since_ms,)),
            ("created_ms < ?", (self.until_ms,)),
            (_OF_APPROVAL, (self.ref, self.ref)) if is_approval_id(self.ref or "") else ("ref = ?", (self.ref,)),
        ]
        given = [(test, values) for test, values in tests if values and values[0] is not None]
        return " AND ".join(["1", *(test for test, _ in given)]), [value for _, values in given for value in values]

    def _tool_globs(self) -> tuple[str | None, str | None]:
        """For the name alone, and for SERVER/TOOL. Without a `/`, a glob such as `git*` must not match a server."""
        glob = self.tool and self.tool.replace("[!", "[^")  # SQLite's way to negate
        return glob, glob if glob and "/" in glob else None


EVERYTHING = Selection()
