"""What a reply makes known: the destinations that it vouches for, and the links that stand in it."""

import html
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urljoin

from mcpfw.policy.flow import Keys
from mcpfw.protocol import wirejson
from mcpfw.protocol.destinations import Destination, read_destinations, with_scheme
from mcpfw.protocol.links import links_in, parts_with_links, relative_links_in
from mcpfw.protocol.messages import Call, Reply
from mcpfw.protocol.tree import value_at, walk

# What lies past these is not read, so the firewall asks more often.
MAX_CHARACTERS = 262144
MAX_VALUES = 20000
MAX_FOUND = 1000
_MAX_PARSED_CHARACTERS = 65536

_JSON_LIMITS = wirejson.JsonLimits(depth=64, nodes=MAX_VALUES)
_ENDS_A_LINK = bytes.maketrans(b"'`\\\0", b"    ")  # as in source code, or in JSON that is carried in text


def vouched_in(result: Any, fields: Sequence[Keys]) -> set[str]:
    """The values under `fields`, at any depth. One that names several destinations vouches for none."""
    vouched: set[str] = set()
    values, characters_left = itertools.chain.from_iterable(map(walk, _data_in(result))), _MAX_PARSED_CHARACTERS
    for path, value in itertools.islice(values, MAX_VALUES):
        keys = tuple(step for step in path if isinstance(step, str))
        if not any(keys[-len(field) :] == field for field in fields):
            continue
        characters_left -= len(value) if isinstance(value, str) else 0
        if characters_left < 0 or len(vouched) == MAX_FOUND:
            break
        if len(found := _destinations(value)) == 1:
            vouched.add(found[0].text)
    return vouched


def destinations_sent(call: Call) -> set[str] | None:
    """Each string and number in the call, read as a destination. None if there are too many to read."""
    values = [value for _, value in itertools.islice(walk(call.arguments), MAX_FOUND)]
    if len(values) == MAX_FOUND or _is_longer(call, _MAX_PARSED_CHARACTERS):
        return None
    strings = (value.strip() if isinstance(value, str) else value for value in values)
    return {destination.text.lower() for value in strings for destination in _destinations(value)}


def links_of(reply: Reply, page: Destination | None) -> list[str]:
    """Each link in the spellings in which an agent would send it. `page` is the URL that the call retrieved."""
    start = reply.all_text[:MAX_CHARACTERS]
    if not (words := parts_with_links(start).translate(_ENDS_A_LINK)) and not page:
        return []
    links = list(itertools.islice(links_in(words.decode(errors="replace")), MAX_FOUND))
    if page:
        text, base = start.decode(errors="replace"), with_scheme(page.written)
        links = [page.written, *links]
        # Each one repeats the page's URL, which may be long.
        for target in itertools.islice(relative_links_in(text), min(MAX_FOUND, MAX_CHARACTERS // 2 // len(base))):
            with suppress(ValueError):
                links.append(urljoin(base, target))
    return list(dict.fromkeys(spelling for link in links for spelling in _spellings(link)))[:MAX_FOUND]


def without_echoes(links: Sequence[str], call: Call, page: Destination | None) -> list[str]:
    """Less each link to a host that the call named, since the reply may only repeat what the agent made up.

    The host of `page` is spared: it has been sent that URL already.
    """
    if _is_longer(call, MAX_CHARACTERS // 16):
        return []
    sent = unquote(unquote(html.unescape(call.all_text.decode(errors="replace")))).lower()
    own_host = page.url.host if page and page.url else None
    hosts = {link: found[0].url.host for link in links if (found := _destinations(link)) and found[0].url}
    echoed = {host for host in set(hosts.values()) if host != own_host and host in sent}
    return [link for link, host in hosts.items() if host not in echoed]


def _is_longer(call: Call, characters: int) -> bool:
    """A large call's text was dropped when it was sent, and is not worth making again."""
    return call.document.is_large or len(call.all_text) > characters


def _spellings(link: str) -> Iterator[str]:
    for written in dict.fromkeys((link, link.replace("&amp;", "&"))):
        yield from (written, written.partition("#")[0])
        if (full := with_scheme(written)) != written:
            yield from (full, full.replace("https:", "http:", 1))


def _data_in(result: Any) -> Iterator[Any]:
    """JSON inside a string of that data is not read, since an outsider may have written the string."""
    yield value_at(result, "structuredContent")
    blocks, characters_left = value_at(result, "content"), MAX_CHARACTERS
    for block in blocks[:MAX_FOUND] if isinstance(blocks, list) else ():
        if isinstance(text := value_at(block, "text"), str) and (characters_left := characters_left - len(text)) >= 0:
            with suppress(wirejson.JsonError):
                yield wirejson.parse(wirejson.utf8(text), _JSON_LIMITS).value


def _destinations(value: Any) -> list[Destination]:
    try:
        return read_destinations(value)
    except ValueError:
        return []
