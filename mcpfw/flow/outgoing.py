"""Where a guarded call would send data, read from its arguments."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from mcpfw.policy.flow import Guard, Keys
from mcpfw.policy.patterns import fold_key
from mcpfw.protocol import wirejson
from mcpfw.protocol.destinations import Destination, read_destinations, read_link
from mcpfw.protocol.links import links_inside, links_once_rendered
from mcpfw.protocol.messages import Call, arguments_for_rules

MAX_CHARACTERS = 262144
MAX_VALUES = 10000
MAX_DESTINATIONS = 256

_MAY_NAME_RECIPIENTS = re.compile("[@,;<]").search


class TooLarge(Exception):
    """The call is past one of the limits above."""


@dataclass
class Outgoing:
    named: list[Destination] = field(default_factory=list)  # under the guard's `to`
    links: list[Destination] = field(default_factory=list)  # in the other arguments
    unparsed: list[str] = field(default_factory=list)  # of either kind
    texts: list[str] = field(default_factory=list)  # the strings and keys of the other arguments

    def add(self, found: list[Destination], read: Callable[[Any], Iterable[Destination]], value: Any) -> None:
        try:
            found += read(value)
        except ValueError:
            self.unparsed.append(value if isinstance(value, str) else wirejson.encode(value).decode())
        if len(self.named) + len(self.links) + len(self.unparsed) > MAX_DESTINATIONS:
            raise TooLarge

    def add_links(self, links: Iterable[str]) -> None:
        for link in dict.fromkeys(links):
            self.add(self.links, lambda text: [read_link(text)], link)

    def add_links_inside(self, destinations: Iterable[Destination]) -> None:
        """A page on a known host may redirect to a link in its own URL. So that link must be known too."""
        checked = len(self.links)
        for destination in destinations:
            if url := destination.url:
                self.add_links(links_inside(url.path, f"{url.query}&{url.fragment}"))
        if inner := self.links[checked:]:
            self.add_links_inside(inner)


def outgoing_of(call: Call, guard: Guard) -> Outgoing:
    """Raises `TooLarge`."""
    to, read = guard.to, read_destinations if guard.reads else _read_recipients
    if len(call.all_text) > MAX_CHARACTERS:
        raise TooLarge
    outgoing, count = Outgoing(), 0
    texts, on_the_way = outgoing.texts, {keys[:length] for keys in to for length in range(len(keys) + 1)}
    arguments = arguments_for_rules(call)
    if arguments is call.params:  # `_meta` is for the server itself, and its keys look like links
        arguments = {key: value for key, value in arguments.items() if key != "_meta"}
    pending: list[tuple[Keys, Any]] = [(("",), call.params.get("inputResponses")), ((), arguments)]
    while pending:
        keys, value = pending.pop()
        if (count := count + 1) > MAX_VALUES:
            raise TooLarge
        if isinstance(value, list):
            pending += [(keys, item) for item in reversed(value)]
        elif keys in to:
            outgoing.add(outgoing.named, read, value)
            if isinstance(value, str) and "<" in value:  # a display name is dropped, but a link in it is still a link
                texts.append(value)
        elif isinstance(value, dict):
            for key, item in reversed(value.items()):
                pending.append((inner := (*keys, fold_key(key)), item))
                if inner not in on_the_way:
                    texts.append(key)
        elif keys in on_the_way:  # such as a string where an object was expected
            outgoing.add(outgoing.named, read, value)
        elif isinstance(value, str):
            texts.append(value)
    outgoing.add_links(link for text in texts for link in links_once_rendered(text))
    return outgoing


def _read_recipients(value: object) -> list[Destination]:
    """To a mail server, `docs.example.com/a@example.net` is an address, however much it looks like a known URL."""
    found = read_destinations(value)
    if any(each.url and _MAY_NAME_RECIPIENTS(each.written) for each in found):
        raise ValueError("it can be read as a URL or as recipients")
    return found
