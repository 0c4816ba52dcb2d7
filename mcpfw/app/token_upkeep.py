"""Keeping the stored sign-ins in step with the keys and the callers, at start-up and after each reload."""

import asyncio
from contextlib import suppress

from mcpfw.app.configuration import Configuration
from mcpfw.upstream.oauth.vault import TokenStore
from mcpfw.util.errors import Unavailable

SETTLE_SECONDS = 5.0  # until the other workers have reloaded too, and can open what a new key encrypts


class TokenUpkeep:
    def __init__(self, tokens: TokenStore, *, is_first_worker: bool) -> None:
        self._tokens, self._is_first_worker = tokens, is_first_worker
        self._task: asyncio.Task[None] | None = None
        self._revoked: set[str] = set()  # only keys that this process knew: another replica may have newer callers

    def follow(self, configuration: Configuration) -> None:
        self._tokens.keyring.load(configuration.settings)
        before, now = self._tokens.key_hashes or {}, configuration.keys.hash_by_name if configuration.keys else {}
        self._tokens.key_hashes, self._revoked = now, {*self._revoked, *before.values()}.difference(now.values())
        self.stop()
        if self._is_first_worker and self._tokens.keyring:
            self._task = asyncio.create_task(self._run())

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _run(self) -> None:
        while True:
            with suppress(Unavailable):
                if self._revoked:
                    await self._tokens.forget_keys(self._revoked)
                    self._revoked.clear()
                await asyncio.sleep(SETTLE_SECONDS)
                return await self._tokens.encrypt_again()
            await asyncio.sleep(SETTLE_SECONDS)
