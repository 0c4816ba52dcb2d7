"""Where a call would send data: mail addresses, URLs, and other values such as a channel or an account number."""

import re
from typing import NamedTuple

from mcpfw.protocol.addresses import read_addresses
from mcpfw.protocol.links import is_link
from mcpfw.protocol.urls import DEFAULT_PORTS, Url, read_url

MAX_NAME_LENGTH = 1024

_HAS_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*+:(?![0-9]++(?:[/?#]|\Z))")


class Destination(NamedTuple):
    text: str  # in one spelling; a URL has no query
    written: str
    url: Url | None = None
    is_address: bool = False


def read_destinations(value: object) -> list[Destination]:
    """Those in one JSON value. Raises `ValueError` if it cannot be parsed."""
    if value is None or value == "":
        return []
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str):
        raise ValueError("it is neither text nor a whole number")
    if is_link(value):
        return [read_link(value)]
    if "@" in value[1:]:  # with an @ at its start alone, it is a handle in a chat
        return [Destination(address, value, is_address=True) for address in read_addresses(value)]
    if len(value) > MAX_NAME_LENGTH or not value.isprintable():
        raise ValueError("it is too long, or has a control character")
    return [Destination(value, value)]


def read_link(link: str) -> Destination:
    """Raises `ValueError` if it cannot be parsed."""
    if link[:7].lower() == "mailto:" and len(addresses := read_addresses(link[7:])) == 1:
        return Destination(addresses[0], link, is_address=True)
    url = read_url(with_scheme(link))
    host = f"[{url.host}]" if ":" in url.host else url.host
    port = "" if url.port == DEFAULT_PORTS.get(url.scheme) else f":{url.port}"
    return Destination(f"{url.scheme}://{host}{port}{url.path}", link, url)


def with_scheme(link: str) -> str:
    """A link that has no scheme is taken as https."""
    return link if _HAS_SCHEME.match(link) else f"https://{link.removeprefix('//')}"
