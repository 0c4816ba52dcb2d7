"""The firewall's keys: for each, the current one, the one before it, and those that derive from them."""

import hashlib
import hmac
import math
import time

from mcpfw.config.settings import ApprovalSettings, TokenKeySettings
from mcpfw.util.errors import Unavailable


class SigningKey:
    def __init__(self, secret: str) -> None:
        def derive(purpose: str) -> bytes:
            return hmac.digest(secret.encode(), f"mcpfw {purpose}".encode(), hashlib.sha256)

        self.id = derive("key id").hex()[:12]
        self.for_receipts = derive("receipts")
        self.for_sealing = derive("sealing")
        self.for_flow = derive("flow")
        self.for_links = derive("links")


class Keyring:
    setting = "APPROVAL_SIGNING_KEY"

    def __init__(self, settings: ApprovalSettings) -> None:
        end = settings.approval_previous_key_expires_at
        self._use(settings.approval_signing_key, settings.approval_previous_signing_key, end.timestamp() if end else 0)

    def __bool__(self) -> bool:
        return self._current is not None

    @property
    def current(self) -> SigningKey:
        """The only key that signs."""
        if self._current is None:
            raise Unavailable(f"{self.setting} is not set")
        return self._current

    @property
    def keys(self) -> list[SigningKey]:
        """Those in force, the current one first."""
        return [key for key in (self._current, self._previous if time.time() < self._previous_end else None) if key]

    def verifying(self, key_id: str) -> SigningKey | None:
        return next((key for key in self.keys if key.id == key_id), None)

    def _use(self, current: str | None, previous: str | None, previous_end: float) -> None:
        self._current = SigningKey(current) if current else None
        self._previous = SigningKey(previous) if previous else None
        self._previous_end = previous_end


class TokenKeyring(Keyring):
    """Its previous key has no end: a sign-in lasts for months, and is encrypted again instead."""

    setting = "TOKEN_ENCRYPTION_KEY"

    def __init__(self, settings: TokenKeySettings) -> None:
        self.load(settings)

    def load(self, settings: TokenKeySettings) -> None:
        self._use(settings.token_encryption_key, settings.token_previous_encryption_key, math.inf)
