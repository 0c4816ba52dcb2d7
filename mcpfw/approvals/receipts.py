"""Receipts: HMAC-SHA256, short-lived, and good for one call."""

import base64
import hashlib
import hmac
import secrets
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import orjson

from mcpfw.config.keyring import Keyring
from mcpfw.state.store import Store

_FORMAT = "mcpfw1"
_OPEN, _USED = b"open", b"used"

StepObserver = Callable[[str], AbstractContextManager[object]]
"""Wraps each step, given its name: `issue`, `verify` or `consume`."""


class InvalidReceipt(Exception):
    """The text says why, and quotes nothing."""


class UsedReceipt(Exception):
    pass


class Issued(NamedTuple):
    receipt: str
    expires_at: int


class Claims(NamedTuple):
    nonce: str
    expires_at: int
    approver: str


class Receipts:
    """A receipt is `mcpfw1.<key id>.<claims>.<MAC>`. The MAC also covers the binding, which is not carried."""

    def __init__(self, keyring: Keyring, store: Store, observe: StepObserver = nullcontext) -> None:
        self._keyring = keyring
        self._store = store
        self._observe = observe

    async def issue(self, binding: str, approver: str, ttl: int) -> Issued:
        with self._observe("issue"):
            claims = Claims(secrets.token_urlsafe(16), int(time.time()) + ttl, approver)
            # The store lists the receipts that may still be used. So if it loses data, no used one is valid again.
            await self._store.put(f"receipt:{claims.nonce}", _OPEN, ttl + 1)
            key = self._keyring.current
            signed = f"{_FORMAT}.{key.id}.{_base64(orjson.dumps(tuple(claims)))}"
            return Issued(f"{signed}.{_mac(key.for_receipts, signed, binding)}", claims.expires_at)

    def verify(self, receipt: str, binding: str) -> Claims:
        with self._observe("verify"):
            parts = receipt.split(".")
            if len(parts) != 4 or parts[0] != _FORMAT or not receipt.isascii():
                raise InvalidReceipt("it is not a receipt")
            key = self._keyring.verifying(parts[1])
            if key is None:
                raise InvalidReceipt("its key is unknown or retired")
            if not hmac.compare_digest(parts[3], _mac(key.for_receipts, ".".join(parts[:3]), binding)):
                raise InvalidReceipt("it is for another call, caller, policy or catalog")
            claims = Claims(*orjson.loads(base64.urlsafe_b64decode(parts[2] + "==")))
            if time.time() > claims.expires_at:
                raise InvalidReceipt("it has expired")
            return claims

    async def consume(self, claims: Claims) -> None:
        with self._observe("consume"):
            key = f"receipt:{claims.nonce}"
            if not await self._store.swap(key, _OPEN, _USED):
                raise UsedReceipt if await self._store.get(key) else InvalidReceipt("the firewall has no record of it")


def _mac(key: bytes, signed: str, binding: str) -> str:
    return _base64(hmac.digest(key, f"{signed}.{binding}".encode(), hashlib.sha256))


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
