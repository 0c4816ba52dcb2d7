"""Refreshing a sign-in once, however many calls, workers and replicas need it.

Many issuers end the whole sign-in if a refresh token is used twice.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from mcpfw.upstream.oauth.errors import GrantRefused, OAuthError
from mcpfw.upstream.oauth.records import SignInRecord, Tokens
from mcpfw.upstream.oauth.vault import Vault
from mcpfw.util import log
from mcpfw.util.errors import Unavailable

# Some issuers end the old access token at a refresh. Calls that have just read it get this long to arrive.
GRACE_SECONDS = 0.25
PAUSE_SECONDS = 5.0  # after a failure
_POLL_SECONDS = 0.05
REQUEST_SECONDS = 60.0  # long, since the refresh token may be spent even if its answer is not waited for
_LEASE_SECONDS = REQUEST_SECONDS + 10
_HELD = b"held"


class Refresher:
    def __init__(self, vault: Vault, request: Callable[[SignInRecord], Awaitable[Tokens]], wait_seconds: float) -> None:
        self._vault, self._request, self._wait_seconds = vault, request, wait_seconds
        self._running: dict[str, asyncio.Task[str | None]] = {}  # by generation

    async def refresh(self, record: SignInRecord) -> str | None:
        """Wait until the vault has moved on from `record`, or give the reason why it has not."""
        if (task := self._running.get(record.generation)) is None:
            # A task of its own, since a refresh that began must be stored even if every client disconnects.
            task = self._running[record.generation] = asyncio.create_task(self._refresh(record))
            task.add_done_callback(lambda _: self._running.pop(record.generation))
        await asyncio.wait([task], timeout=self._wait_seconds)
        return task.result() if task.done() and not task.cancelled() else "the refresh did not end in time"

    async def close(self) -> None:
        if tasks := list(self._running.values()):
            await asyncio.wait(tasks, timeout=self._wait_seconds)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _refresh(self, record: SignInRecord) -> str | None:
        """The lease is named after the tokens that it replaces, so after a success it need not be given back."""
        store, lease = self._vault.store, f"refresh:1:{record.generation}"
        try:
            while await self._is_still(record):
                if await store.compare_and_set(lease, None, _HELD, _LEASE_SECONDS):
                    return await self._refresh_with(lease, record)
                if (note := await store.get(lease)) not in (None, _HELD):
                    return note.decode()
                await asyncio.sleep(_POLL_SECONDS)
        except Unavailable as error:
            return str(error)
        return None

    async def _refresh_with(self, lease: str, record: SignInRecord) -> str | None:
        await asyncio.sleep(GRACE_SECONDS)
        if not await self._is_still(record):
            return None
        asked_at = time.time()
        try:
            tokens = await self._request(record)
        except GrantRefused as error:
            log.warning("sign_in_ended", caller=record.caller, reason=str(error))
            await self._store(record, SignInRecord.revoked)
        except OAuthError as error:
            log.degraded("upstream_token_failed", reason=str(error))
            await self._vault.store.put(lease, str(error).encode(), PAUSE_SECONDS)
            return str(error)
        else:
            await self._store(record, partial(SignInRecord.with_tokens, tokens=tokens, asked_at=asked_at))
        return None

    async def _store(self, record: SignInRecord, change: Callable[[SignInRecord], SignInRecord]) -> None:
        """It tries until the store is back, since the old refresh token is spent. A newer sign-in or sign-out wins."""

        def if_unchanged(stored: SignInRecord) -> SignInRecord | None:
            return change(stored) if stored.generation == record.generation else None

        while True:
            with suppress(Unavailable):
                return await self._vault.update(record.caller, if_unchanged)
            await asyncio.sleep(_POLL_SECONDS)

    async def _is_still(self, record: SignInRecord) -> bool:
        stored = await self._vault.read(record.caller)
        return stored is not None and stored.generation == record.generation and not stored.is_revoked
