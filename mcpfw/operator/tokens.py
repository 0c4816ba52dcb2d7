"""Operator tokens, which the daemon knows only by their hashes."""

import hashlib
import hmac
from enum import Flag, auto

from mcpfw.settings import OperatorSettings

HEADER = "X-Operator-Token"


class Right(Flag):
    NONE = 0
    APPROVE = auto()
    AUDIT = auto()


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode("utf-8", "surrogatepass")).hexdigest()


class OperatorTokens:
    def __init__(self, settings: OperatorSettings) -> None:
        configured = [
            (Right.APPROVE, settings.approval_issuer_token and token_hash(settings.approval_issuer_token)),
            (Right.APPROVE, settings.approval_issuer_token_sha256),
            (Right.AUDIT, settings.audit_read_token and token_hash(settings.audit_read_token)),
            (Right.AUDIT, settings.audit_read_token_sha256),
        ]
        self._known = [(right, digest) for right, digest in configured if digest]

    def rights(self, token: str) -> Right:
        presented, rights = token_hash(token), Right.NONE
        for right, digest in self._known:
            if hmac.compare_digest(presented, digest) and token:
                rights |= right
        return rights
