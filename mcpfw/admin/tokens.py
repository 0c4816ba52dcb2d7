"""Operator tokens, which the daemon knows only by their hashes."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from enum import Flag, auto

from mcpfw.config.settings import OperatorSettings
from mcpfw.policy.approvers import Approver
from mcpfw.util.text import short_name

HEADER = "X-Operator-Token"


class Right(Flag):
    NONE = 0
    APPROVE = auto()
    AUDIT = auto()


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode("utf-8", "surrogatepass")).hexdigest()


def new_token() -> str:
    """Its prefix lets the secret scan know it, though the daemon has only its hash."""
    return f"mcpfw_op_{secrets.token_hex(32)}"


@dataclass(frozen=True)
class Operator:
    rights: Right
    name: str | None = None  # None: a shared token, whose holder says who they are


class OperatorTokens:
    def __init__(self, settings: OperatorSettings) -> None:
        self.load(settings)

    def load(self, settings: OperatorSettings) -> None:
        """Replace all tokens with those of `settings`."""
        shared = [
            (Right.APPROVE, settings.approval_issuer_token and token_hash(settings.approval_issuer_token)),
            (Right.APPROVE, settings.approval_issuer_token_sha256),
            (Right.AUDIT, settings.audit_read_token and token_hash(settings.audit_read_token)),
            (Right.AUDIT, settings.audit_read_token_sha256),
        ]
        self._known = [(digest, Operator(right)) for right, digest in shared if digest]
        for name, digest in settings.approvers.items():
            audit = Right.AUDIT if name in settings.approvers_with_audit else Right.NONE
            self._known.append((digest, Operator(Right.APPROVE | audit, name)))

    def identify(self, token: str) -> Operator:
        return self.holder_of(token_hash(token)) if token else Operator(Right.NONE)

    def holder_of(self, digest: str) -> Operator:
        rights, name = Right.NONE, None
        for known, operator in self._known:
            if hmac.compare_digest(digest, known):
                rights, name = rights | operator.rights, operator.name or name
        return Operator(rights, name)

    def approver(self, operator: Operator, typed: str | None) -> Approver:
        """Who goes on record. Raises `ValueError` if a shared token gives no name, or a named approver's."""
        if operator.name:
            return Approver(operator.name, has_own_token=True)
        name = short_name((typed or "").strip())
        if not name:
            raise ValueError("the shared token needs an approver's name")
        if self.identify(name).rights:
            raise ValueError("that is a token, not a name")
        if any(known.name and known.name.casefold() == name.casefold() for _, known in self._known):
            raise ValueError("that approver has a token of their own, and must use it")
        return Approver(name, has_own_token=False)
