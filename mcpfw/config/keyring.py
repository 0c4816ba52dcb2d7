"""The signing key, the one before it, and the keys that derive from them."""

import hashlib
import hmac
import time

from mcpfw.config.settings import ApprovalSettings
from mcpfw.util.errors import Unavailable


class SigningKey:
    def __init__(self, secret: str) -> None:
        def derive(purpose: str) -> bytes:
            return hmac.digest(secret.encode(), f"mcpfw {purpose}".encode(), hashlib.sha256)

        self.id = derive("key id").hex()[:12]
        self.for_receipts = derive("receipts")
        self.for_sealing = derive("sealing")
        self.for_flow = derive("flow")


class Keyring:
    def __init__(self, settings: ApprovalSettings) -> None:
        current, previous = settings.approval_signing_key, settings.approval_previous_signing_key
        self._current = SigningKey(current) if current else None
        self._previous = SigningKey(previous) if previous else None
        end = settings.approval_previous_key_expires_at
        self._previous_end = end.timestamp() if end else 0.0

    def __bool__(self) -> bool:
        return self._current is not None

    @property
    def current(self) -> SigningKey:
        """The only key that signs."""
        if self._current is None:
            raise Unavailable("APPROVAL_SIGNING_KEY is not set")
        return self._current

    def verifying(self, key_id: str) -> SigningKey | None:
        in_force = (self._current, self._previous if time.time() < self._previous_end else None)
        return next((key for key in in_force if key and key.id == key_id), None)
