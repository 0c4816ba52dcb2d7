"""Tool globs that name a server, as `files/read_*` does.

A glob is split before it is matched, so nothing in a tool's name can pass for the name of a server.
"""

import re
import string
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from mcpfw.config.files import Place, YamlFile
from mcpfw.policy.patterns import Globs
from mcpfw.protocol.paths import SERVER_NAME, SERVER_NAME_RULE
from mcpfw.protocol.tree import value_at
from mcpfw.util.errors import suggestion
from mcpfw.util.text import visible

_SECTIONS = (
    ("rules",),
    ("rate_limits",),
    ("output", "limits"),
    ("exemptions",),
    ("argument_constraints", "text_arguments"),
    ("flow", "vouch"),
    ("flow", "guard"),
)
_RESTRICTING_SECTIONS = (("rate_limits",), ("flow", "guard"))
_RESTRICTING_LISTS = (("flow", "untrusted"), ("flow", "private"), ("remember", "never"))
_ONE_CHARACTER = re.compile(r"\[!?+\]?+[^\]]*+\]|[^*]")  # what stands for one character in a glob
_NAME_CHARACTERS = [character for character in string.printable if re.fullmatch(SERVER_NAME, character)]


class WrittenGlob(NamedTuple):
    place: Place
    text: str
    restricts: bool  # then it covers a name in any spelling


class ServerPart(NamedTuple):
    """What stands before the `/` of a tool glob."""

    glob: str
    place: str  # where the policy first has it
    pattern: str  # the whole tool glob there
    problem: str | None  # why it cannot be used with a servers file


def split(pattern: str) -> tuple[str, str]:
    """The glob over servers, and the glob over their tools."""
    server, slash, tool = pattern.partition("/")
    return (server, tool) if slash else ("*", pattern)


def globs_for_server(globs: Globs, name: str) -> Globs:
    """The globs over this server's own tool names. A match is reported as the policy has it."""
    if not any("/" in pattern for pattern in globs.patterns):
        return globs
    written: dict[str, str] = {}
    for pattern in globs.patterns:
        server, tool = split(pattern)
        if fnmatchcase(name, server):
            written.setdefault(tool, pattern)
    return Globs(written, written)


def tool_globs(document: Any) -> Iterator[WrittenGlob]:
    """Every tool glob in a policy file."""
    lists: list[tuple[Place, Any, bool]] = [
        (("tools", key), patterns, key != "allow") for key, patterns in (document.get("tools") or {}).items()
    ]
    lists += [(place, value_at(document, *place), True) for place in _RESTRICTING_LISTS]
    people = value_at(document, "approvers", "people") or {}
    lists += [(("approvers", "people", name, "tools"), entry.get("tools"), False) for name, entry in people.items()]
    for section in _SECTIONS:
        for index, entry in enumerate(value_at(document, *section) or ()):
            restricts = section in _RESTRICTING_SECTIONS or entry.get("decision", "allow") != "allow"
            lists.append(((*section, index, "tools"), entry.get("tools"), restricts))
    for place, patterns, restricts in lists:
        for index, pattern in enumerate(patterns or ()):
            yield WrittenGlob((*place, index), pattern, restricts)


def server_parts(file: YamlFile) -> tuple[ServerPart, ...]:
    parts: dict[tuple[str, bool], ServerPart] = {}
    for place, pattern, _ in tool_globs(file.value):
        server, tool = split(pattern)
        if "/" in pattern and (server, bool(tool)) not in parts:
            parts[server, bool(tool)] = ServerPart(server, file.where(place), pattern, _problem(server, tool))
    return tuple(parts.values())


def unknown_servers(parts: Iterable[ServerPart], names: Collection[str]) -> list[str]:
    """A warning for each server part that matches none of `names`."""
    return [
        f"{part.place}: {_no_such_server(part.pattern, names)}"
        for part in parts
        if part.glob != "*" and not any(fnmatchcase(name, part.glob) for name in names)
    ]


def _no_such_server(pattern: str, names: Collection[str]) -> str:
    server = split(pattern)[0]
    hint = suggestion(server, names) if names else "there are none"
    return visible(f"{server} matches no server (for a tool with / in its name, write */{pattern}); {hint}")


def _problem(server: str, tool: str) -> str | None:
    if not _can_match_a_name(server):
        return visible(
            f"what stands before the first / is a server's name, which {SERVER_NAME_RULE}; "
            f'for a tool with / in its name, write "*/{server}/{tool}"'
        )
    return None if tool else f'names no tool; for all tools of that server, write "{server}/*"'


def _can_match_a_name(glob: str) -> bool:
    shortest = "".join(
        next((character for character in _NAME_CHARACTERS if fnmatchcase(character, token)), "/")
        for token in _ONE_CHARACTER.findall(glob)
    )
    return re.fullmatch(SERVER_NAME, shortest) is not None if shortest else bool(glob)
