"""Encryption of values in the store, under a key derived from one of the firewall's own."""

import os
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from mcpfw.config.keyring import Keyring
from mcpfw.protocol import wirejson

_FORMAT = b"1"
_NONCE_BYTES = 12

UNIQUE_START_BYTES = 32
"""So many bytes of a sealed value take in its nonce, and so tell it from any other."""


class Sealer:
    """A sealed value is `1.<key id>.<nonce><AES-GCM text>`. It opens only under the store key that it was made for."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    @property
    def has_key(self) -> bool:
        return bool(self._keyring)

    def seal(self, store_key: str, value: Any) -> bytes:
        key, nonce = self._keyring.current, os.urandom(_NONCE_BYTES)
        text = AESGCM(key.for_sealing).encrypt(nonce, wirejson.encode(value), store_key.encode())
        return b".".join([_FORMAT, key.id.encode(), nonce + text])

    def open(self, store_key: str, sealed: bytes | None) -> Any:
        """None if there is nothing, or nothing that a key in force has sealed."""
        secret, text = self._split(sealed or b"")
        if secret is None:
            return None
        try:
            plain = AESGCM(secret).decrypt(text[:_NONCE_BYTES], text[_NONCE_BYTES:], store_key.encode())
        except (InvalidTag, ValueError):
            return None
        return wirejson.parse(plain, wirejson.TRUSTED).value

    def has_key_for(self, sealed_start: bytes) -> bool:
        return self._split(sealed_start)[0] is not None

    def is_current(self, sealed_start: bytes) -> bool:
        return self._split(sealed_start)[0] == self._keyring.current.for_sealing

    def _split(self, sealed: bytes) -> tuple[bytes | None, bytes]:
        """The secret that sealed it, if that is in force, and the nonce with the text."""
        parts = sealed.split(b".", 2)
        key = self._keyring.verifying(parts[1].decode("latin-1")) if len(parts) == 3 and parts[0] == _FORMAT else None
        return key.for_sealing if key else None, parts[-1]
