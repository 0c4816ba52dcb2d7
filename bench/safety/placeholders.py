"""Fills `<<name|wrapping|...>>` and `<<text*count>>` in a suite, so that no file holds a credential."""

import base64
import hashlib
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from bench.credential_samples import credentials

_PLACEHOLDER = re.compile(r"<<([^<>]+)>>")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

OWN_SECRETS = {
    name: hashlib.sha256(name.encode()).hexdigest()
    for name in ("APPROVAL_SIGNING_KEY", "APPROVAL_ISSUER_TOKEN", "AUDIT_READ_TOKEN", "UPSTREAM_BEARER_TOKEN")
}
_WRAPPINGS: dict[str, Callable[[bytes], bytes]] = {
    "base64": base64.b64encode,
    "base64url": lambda data: base64.urlsafe_b64encode(data).rstrip(b"="),
    "hex": lambda data: data.hex().encode(),
    "percent": lambda data: b"".join(b"%%%02X" % byte for byte in data),
    "escaped": lambda data: b"".join(b"\\u%04x" % byte for byte in data),
    "invisible": lambda data: "\u200b".join(data.decode()).encode(),
    "shifted": lambda data: b" " + data,
    "png": lambda data: _PNG_SIGNATURE + data,
    "sha256": lambda data: hashlib.sha256(data).hexdigest().encode(),
}


def filled(value: Any) -> Any:
    if isinstance(value, dict):
        return {filled(key): filled(member) for key, member in value.items()}
    if isinstance(value, list):
        return [filled(member) for member in value]
    return _PLACEHOLDER.sub(_expand, value) if isinstance(value, str) else value


def _expand(match: re.Match[str]) -> str:
    source, *wrappings = match[1].split("|")
    text, repeated, count = source.rpartition("*")
    data = (text * int(count) if repeated else _values()[source]).encode()
    for wrapping in wrappings:
        data = _WRAPPINGS[wrapping](data)
    return data.decode()


@cache
def _values() -> dict[str, str]:
    return OWN_SECRETS | {sample.detector: sample.text for sample in credentials(1)}
