"""The recipients in a list of mail addresses. Only the forms that all mail libraries read alike are taken."""

import re
from collections.abc import Iterator
from typing import Any

from mcpfw.protocol.hosts import read_domain

MAX_RECIPIENTS_LENGTH = 32768

_MAX_LOCAL_LENGTH = 64
_RECIPIENT = re.compile(
    r"""\ *+ (?: (?: "(?P<quoted>[^"\\<>]*+)"\ *+ | (?P<name>[^"\\<>()\[\]:;,@]*+) ) <(?P<enclosed>[^<>]*+)>
               | (?P<bare>[^\ ,;]++) )
        \ *+ (?:[,;]\ *+|\Z)""",
    re.VERBOSE,
)
# No `%` or `!`, which route to another host. No `|`, `/` or leading `-`, which mean a program, a file or an option.
_LOCAL_PART = re.compile(r"(?!-)[A-Za-z0-9_+'=#&~-]++(?:\.[A-Za-z0-9_+'=#&~-]++)*+")
# A server that splits at each comma, or decodes `=?...?=` first, could find a recipient in such a display name.
_HIDDEN_ADDRESS = re.compile(r"[@\ufe6b\uff20]|=\?")


def read_addresses(value: object) -> list[str]:
    """The bare addresses in a string or a list of strings, in lower case. Each has exactly one `@`.

    The list is empty only for None, or if there is no text at all. Raises `ValueError` with the reason, which never
    quotes the value.
    """
    if value is None:
        return []
    texts: list[Any] = value if isinstance(value, list) else [value]
    if len(texts) > MAX_RECIPIENTS_LENGTH:
        raise ValueError("the list of recipients has too many items")
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("the recipients are not a string or a list of strings")
    if sum(map(len, texts)) > MAX_RECIPIENTS_LENGTH:
        raise ValueError(f"the recipients have more than {MAX_RECIPIENTS_LENGTH} characters")
    return [address for text in texts for address in _addresses_in(text)]


def _addresses_in(text: str) -> Iterator[str]:
    if not text.isprintable():
        raise ValueError("the recipients have a line break or a control character")
    position = 0
    while position < len(text):
        if not (found := _RECIPIENT.match(text, position)):
            raise ValueError("a recipient is neither an address nor a name with an address in <>")
        address = _address(found["bare"] or found["enclosed"])
        name = found["quoted"] or found["name"] or ""
        if _HIDDEN_ADDRESS.search(name) and not (name.isascii() and name.lower() == address):
            raise ValueError("a display name is encoded, or holds another address")
        yield address
        position = found.end()


def _address(text: str) -> str:
    local, _, domain = text.partition("@")
    if len(local) > _MAX_LOCAL_LENGTH or not _LOCAL_PART.fullmatch(local):
        raise ValueError("an address has an unusual part before its @")
    if "." not in domain:  # the mail server would add a domain of its own
        raise ValueError("an address has no full domain")
    return f"{local.lower()}@{read_domain(domain)}"
