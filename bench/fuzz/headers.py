"""Mirrored values, traceparent, Host, Origin, forwarded addresses, receipts, cookies and challenges. Nothing is sent.

An input is a byte that picks the parser, and then the header's value.
"""

import asyncio
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from types import SimpleNamespace
from typing import Any
from unittest.mock import AsyncMock

from multidict import CIMultiDict

from mcpfw.approvals.receipts import InvalidReceipt, Receipts
from mcpfw.config.keyring import Keyring
from mcpfw.config.settings import ApprovalSettings, Settings
from mcpfw.front.addresses import client_address
from mcpfw.front.hosts import HostCheck
from mcpfw.protocol import challenges, cookies, headers, trace
from mcpfw.protocol.refusals import Refused

_PROXIES = (ip_network("127.0.0.0/8"), ip_network("2001:db8::/64"))

WORDS = b"=?base64? ?= == .0 http:// https:// localhost 127.0.0.1 [ ] :: ::ffff: :80 , @ % xn-- \\ mcpfw1.".split()
WORDS += [b"\n", b"\t", b"0" * 16, *(letter.encode() for letter in "é。℀²\u200d")]


def seeds() -> list[bytes]:
    values = {
        _mirrored: ["search", "=?base64?w6k=?=", "-12.0", "true"],
        _traceparent: [f"00-{'a1' * 16}-{'b2' * 8}-01"],
        _host: ["localhost:8080\nhttp://localhost:8080", "[::1]:80", "xn--bcher-kva.test\nhttps://app.test"],
        _forwarded: ["192.0.2.1:80, [2001:db8::1]:443\n::ffff:127.0.0.2"],
        _receipt: ["", "\x14\x01A", "\0\x7fmcpfw1.a.b.c"],
        _cookies: ["a=b; Path=/\nc=d; Max-Age=0\na=; Expires=Thu, 01 Jan 1970 00:00:00 GMT"],
        _challenge: ['Basic realm=a, Bearer error="invalid_token", scope="a \\"b", resource_metadata=https://a.test'],
    }
    return [bytes([_PARSERS.index(parser)]) + text.encode() for parser, texts in values.items() for text in texts]


def _request(*fields: tuple[str, str]) -> Any:
    return SimpleNamespace(remote="127.0.0.1", headers=CIMultiDict(fields))


def _mirrored(text: str) -> None:
    decoded = headers.decode_value(text)
    assert headers.agrees(text, decoded or "") == (decoded is not None)
    others: tuple[object, ...] = (True, False, -12, 1.5, None, [], {})
    assert sum(headers.agrees(text, value) for value in others) <= 1
    written = headers.encode_value(text)
    assert headers.is_plain(written)
    has_surrogate = any("\ud800" <= letter <= "\udfff" for letter in text)
    assert headers.decode_value(written) == (None if has_surrogate else text)


def _traceparent(text: str) -> None:
    parent = trace.parse_traceparent(text)
    assert parent is None or parent.traceparent == text
    assert trace.parse_traceparent(trace.new_span(parent).traceparent)


@cache
def _host_check() -> HostCheck:
    listed: dict[str, Any] = {"allowed_hosts": ("bücher.test",), "allowed_origins": ("https://app.test",)}
    return HostCheck(Settings.model_construct(**listed))


def _host(text: str) -> None:
    host_check = _host_check()
    with suppress(Refused):
        host_check.check(_request(*zip(("Host", "Origin"), text.split("\n"), strict=False)))


def _forwarded(text: str) -> None:
    fields = [("X-Forwarded-For", line) for line in text.split("\n")]
    address = client_address(_request(*fields), _PROXIES)
    ip_address(address)
    assert client_address(_request(*fields, ("X-Forwarded-For", "192.0.2.7")), _PROXIES) == "192.0.2.7"


@cache
def _issued() -> tuple[Receipts, str]:
    receipts = Receipts(Keyring(ApprovalSettings.model_construct(approval_signing_key="k" * 32)), AsyncMock())
    return receipts, asyncio.run(receipts.issue("binding", "on-call", 10**9)).receipt


def _receipt(text: str) -> None:
    """The first two letters say which part of a real receipt the rest replaces."""
    receipts, real = _issued()
    start, length = map(ord, text[:2].ljust(2, "\0"))
    edited = real[:start] + text[2:] + real[start + length :]
    try:
        receipts.verify(edited, "binding")
    except InvalidReceipt:
        assert edited != real, "a real receipt was refused"
    else:
        assert edited == real, "an edited receipt was accepted"


def _cookies(text: str) -> None:
    jar = cookies.updated("c=old", CIMultiDict(("Set-Cookie", line) for line in text.split("\n")))
    assert jar.isascii()
    assert jar.replace("\t", " ").isprintable()
    assert len(jar) <= cookies.MAX_BYTES


def _challenge(text: str) -> None:
    scopes = challenges.bearer_challenge(text.split("\n")).scopes
    assert challenges.bearer_challenge([f'Bearer scope="{" ".join(scopes)}"']).scopes == scopes


_PARSERS = (_mirrored, _traceparent, _host, _forwarded, _receipt, _cookies, _challenge)


def check(data: bytes) -> None:
    if data:
        _PARSERS[data[0] % len(_PARSERS)](data[1:].decode(errors="surrogateescape"))  # as aiohttp decodes a header
