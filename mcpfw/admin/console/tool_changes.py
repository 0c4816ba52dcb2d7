"""What a person reads before accepting a change. The work grows with the server's text, so run it in a thread."""

import shlex
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import orjson

from mcpfw.catalog.compare import ABSENT, Change, Status, changes
from mcpfw.catalog.content import Concerns, ContentCheck
from mcpfw.catalog.differences import ToolDrift
from mcpfw.catalog.findings import Findings
from mcpfw.catalog.model import Catalog
from mcpfw.config.files import dotted
from mcpfw.protocol import wirejson
from mcpfw.protocol.tree import value_at
from mcpfw.util.text import short_name

_MAX_PLACES = 20  # with more, one diff of the whole definition is easier to read
_MAX_GROWTH = 10  # indenting deeply nested JSON can make it a hundred times as long
_MAX_LINES = 10_000  # on one page; further cards get a link
_URGENCY = (Status.QUARANTINED, Status.TEXT_CHANGED, Status.NEW, Status.MISSING)


class ChangedPlace(NamedTuple):
    path: str
    pinned: str | None  # None: absent
    live: str | None


@dataclass
class ChangeCard:
    name: str | None  # None: the instructions
    drift: ToolDrift
    command: str
    accepts_all: bool  # the command cannot name this change alone
    concerns: Concerns = field(default_factory=lambda: Concerns([], []))
    places: list[ChangedPlace] = field(default_factory=list)
    definition: str = ""
    is_drawn: bool = True

    @property
    def lines(self) -> int:
        texts = [self.definition, *(side for place in self.places for side in (place.pinned, place.live) if side)]
        return sum(text.count("\n") + 1 for text in texts)


def change_cards(findings: Findings, catalog: Catalog, server: str | None, wanted: str | None) -> list[ChangeCard]:
    """First the change whose digest is `wanted`, then the most urgent. `server` is None without a servers file."""
    check, cards = ContentCheck(), []
    for name, drift in findings.found.items():
        tool = name if name is not None and _can_be_typed(name) else None
        cards.append(card := ChangeCard(name, drift, _pin_command(server, tool), accepts_all=tool is None))
        if not drift.live:
            continue
        live = wirejson.parse(drift.live.encode(), wirejson.TRUSTED).value
        card.concerns = check.concerns(live)
        if name is None:
            card.places = [_place(Change(("instructions",), catalog.instructions or ABSENT, live or ABSENT))]
        else:
            pinned = catalog.definitions.get(name, {"name": value_at(live, "name")})
            card.places, card.definition = _places(pinned, live), _as_json(live)
    cards.sort(key=lambda card: (not card.concerns.injection_families, _URGENCY.index(card.drift.status)))
    cards.sort(key=lambda card: card.drift.digest != wanted)
    room = _MAX_LINES
    for card in cards:
        card.is_drawn = room > 0 or not card.drift.live
        room -= card.lines
    return cards


def _places(pinned: dict[str, Any], live: Any) -> list[ChangedPlace]:
    found = list(islice(changes(pinned, live), _MAX_PLACES + 1))
    # A path shortens a long key, and the key itself may be the change.
    if len(found) > _MAX_PLACES or any(short_name(str(step)) != str(step) for each in found for step in each.path):
        return [ChangedPlace("The whole definition", _as_json(pinned), _as_json(live))]
    return [_place(change) for change in found]


def _place(change: Change) -> ChangedPlace:
    """Text is shown as text, unless the other side is of another type: `"1"` must not look like `1`."""
    sides = change.pinned, change.live
    is_text = all(side is ABSENT or (isinstance(side, str) and side) for side in sides)
    pinned, live = (None if side is ABSENT else side if is_text else _as_json(side) for side in sides)
    return ChangedPlace(dotted(change.path), pinned, live)


def _as_json(value: Any) -> str:
    compact = wirejson.encode(value)
    try:
        indented = orjson.dumps(value, option=orjson.OPT_INDENT_2)
    except orjson.JSONEncodeError:  # a wide integer or a lone surrogate
        indented = compact
    return (indented if len(indented) <= _MAX_GROWTH * len(compact) else compact).decode()


def _can_be_typed(name: str) -> bool:
    """A new tool's name is kept as `short_name` gives it, so an escape or three dots may not be the real name."""
    return bool(name) and short_name(name) == name and "\\" not in name and not name.endswith("...")


def _pin_command(server: str | None, tool: str | None) -> str:
    options = [*(["--server", server] if server else []), *(["--tool", tool] if tool else [])]
    return shlex.join(["mcpfw", "catalog", "pin", *options])
