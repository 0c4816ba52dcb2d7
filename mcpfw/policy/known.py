"""A guard's `known` patterns. Each is for one kind of destination, and is matched part by part."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from mcpfw.protocol.destinations import Destination, read_link, with_scheme
from mcpfw.protocol.hosts import read_domain
from mcpfw.protocol.links import is_link

Matcher = Callable[[Destination], bool]

_URL = re.compile(r"(?P<scheme>[^:/]++)://(?P<wild>\*(?:\.|(?=[:/]|\Z)))?(?P<host>[^/]*?)(?P<port>:\*)?(?P<path>/.*)?")
_STAR_IN_HOST = "a * in a host must be its first label, as in *.example.com; for every path, end with /*"
_BARE_DOMAIN = re.compile(r"(?!www\.)@?((?:\*\.)?(?:[a-z0-9-]++\.)+(?:[a-z]{2}|com|net|org|edu|gov|dev|app|example))")
_LIST_MARKS = re.compile("[,;]")


def known_matcher(pattern: str) -> Matcher:
    """Raises `ValueError` with what is wrong."""
    if pattern == "*":
        return lambda destination: True
    if is_link(pattern.replace("*", "x")):
        return _url_matcher(with_scheme(pattern))
    if "@" in pattern[1:]:
        return _address_matcher(pattern)
    return _name_matcher(pattern)


def why_too_narrow(pattern: str) -> str | None:
    """For a valid pattern that matches far less than its author is likely to expect."""
    if found := _BARE_DOMAIN.fullmatch(pattern):
        return f'matches no address and no URL; write "*@{found[1]}" for mail, or "https://{found[1]}/*" for pages'
    if (parts := _URL.fullmatch(with_scheme(pattern))) and is_link(pattern.replace("*", "x")) and not parts["path"]:
        return "matches only the front page; end it with /* for every page, or with / for that one"
    return None


def _url_matcher(pattern: str) -> Matcher:
    parts = _URL.fullmatch(pattern)
    if not parts or "?" in pattern or "#" in pattern:
        raise ValueError("write a URL as scheme://host/path, with no query")
    if "*" in parts["scheme"] + parts["host"]:
        raise ValueError(_STAR_IN_HOST)
    stand_in = "any" if parts["wild"] == "*" else ""
    wanted = read_link(f"{parts['scheme']}://{stand_in}{parts['host']}{parts['path'] or ''}").url
    assert wanted
    host = "*" if stand_in else (parts["wild"] or "") + wanted.host

    def matches(destination: Destination) -> bool:
        url = destination.url
        if url is None or url.scheme != wanted.scheme or not (parts["port"] or url.port == wanted.port):
            return False
        return fnmatchcase(url.host, host) and fnmatchcase(url.path, wanted.path)

    return matches


def _address_matcher(pattern: str) -> Matcher:
    domain = pattern.rpartition("@")[2]
    if "*" in domain.removeprefix("*."):
        raise ValueError("a * in a domain must be its first label, as in *@*.example.com")
    read_domain(domain.removeprefix("*."))
    glob = pattern.lower()
    return lambda destination: destination.is_address and fnmatchcase(destination.text, glob)


def _name_matcher(pattern: str) -> Matcher:
    def matches(destination: Destination) -> bool:
        text = destination.text
        if destination.url or destination.is_address:
            return False
        return text == pattern or (not _LIST_MARKS.search(text) and fnmatchcase(text, pattern))

    return matches
