"""Who is signed in. The store holds neither a cookie nor a token, only their hashes."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass

import orjson

from mcpfw.admin.tokens import OperatorTokens, Right, token_hash
from mcpfw.audit.actions import record_action
from mcpfw.audit.writer import AuditWriter
from mcpfw.policy.approvers import Approver
from mcpfw.state.store import Store

SESSION_SECONDS = 8 * 3600


@dataclass(frozen=True)
class ConsoleSession:
    rights: Right
    approver: Approver | None  # None without the right to approve


class ConsoleSessions:
    def __init__(self, store: Store, operators: OperatorTokens, audit: AuditWriter) -> None:
        self._store, self._operators, self._audit = store, operators, audit

    async def start(self, token: str, name: str) -> str | None:
        """A fresh cookie, or None for an unknown token. Raises `ValueError` for a name that will not do."""
        digest = token_hash(token)
        session = self._resolve(digest, name) if token else None
        if session is None:
            return None
        cookie, recorded = new_cookie(), session.approver and session.approver.name
        stored = orjson.dumps({"digest": digest, "name": recorded})
        await self._store.put(_key(cookie), stored, SESSION_SECONDS)
        record_action(self._audit, "sign_in", recorded or "(audit token)")
        return cookie

    async def find(self, cookie: str) -> ConsoleSession | None:
        """Rights are looked up each time, so a token that is withdrawn takes its sessions with it."""
        stored = await self._store.get(_key(cookie))
        try:
            return self._resolve(**orjson.loads(stored)) if stored else None
        except ValueError:  # the name has since become a named approver's
            return None

    async def end(self, cookie: str) -> None:
        await self._store.delete(_key(cookie))

    def _resolve(self, digest: str, name: str | None) -> ConsoleSession | None:
        holder = self._operators.holder_of(digest)
        if not holder.rights:
            return None
        approver = self._operators.approver(holder, name) if Right.APPROVE in holder.rights else None
        return ConsoleSession(holder.rights, approver)


def new_cookie() -> str:
    return secrets.token_hex(32)


def csrf_token(cookie: str) -> str:
    return hmac.new(cookie.encode("utf-8", "surrogatepass"), b"csrf", hashlib.sha256).hexdigest()


def _key(cookie: str) -> str:
    return f"console-session:1:{token_hash(cookie)}"
