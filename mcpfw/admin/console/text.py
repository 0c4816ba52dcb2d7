"""Text from an agent or a server, as HTML in which nothing is hidden."""

import json
from html import escape
from itertools import groupby
from typing import Any

from mcpfw.util.text import visible


class Html(str):
    """Text that is already escaped."""

    def __html__(self) -> str:
        return self


def exact_json(value: Any) -> Html:
    """The whole value as JSON. What would not show is a marked escape; a typed backslash is doubled, and unmarked."""
    return text(json.dumps(value, indent=2, ensure_ascii=False))


def text(value: str) -> Html:
    """With its real lines, for a `<pre>`."""
    return Html("\n".join(map(_marked, value.split("\n"))))


def _marked(line: str) -> str:
    if visible(line) == line:
        return escape(line)
    hidden = {character for character in set(line) if visible(character) != character}
    runs = ((is_hidden, "".join(run)) for is_hidden, run in groupby(line, hidden.__contains__))
    return "".join(f"<mark>{json.dumps(run)[1:-1]}</mark>" if is_hidden else escape(run) for is_hidden, run in runs)


def shown(value: Any) -> Any:
    """Every value in every template passes through here, so no page can forget to."""
    return visible(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


FILTERS = {"exact_json": exact_json, "text": text}
"""What templates may use."""
