"""How templates show text from an agent or a server."""

import re
from collections.abc import Callable
from typing import Any

from mcpfw.admin.console.arguments import exact_json, reading
from mcpfw.admin.console.characters import kinds_of
from mcpfw.admin.console.listings import diff
from mcpfw.admin.console.lookalikes import odd_names
from mcpfw.admin.console.markup import Html, block
from mcpfw.admin.console.preview import preview

__all__ = ["FILTERS", "Html", "exact_json", "shown"]

_UNSEEN = re.compile(r"[H\t\n\r]+")


def shown(value: Any) -> Any:
    """Every value in every template passes through here, so no page can forget to.

    The result may stand in an attribute, so it holds no elements. The filter `text` also marks and isolates.
    """
    if not isinstance(value, str) or hasattr(value, "__html__") or (value.isascii() and value.isprintable()):
        return value
    pieces, start = list[str](), 0
    for run in _UNSEEN.finditer(kinds_of(value)):
        pieces += value[start : run.start()], ascii(value[run.start() : run.end()])[1:-1]
        start = run.end()
    return "".join(pieces) + value[start:]


FILTERS: dict[str, Callable[..., Any]] = {
    "exact_json": exact_json,
    "text": block,
    "reading": reading,
    "preview": preview,
    "line_diff": diff,
    "odd_names": odd_names,
}
"""What templates may use."""
