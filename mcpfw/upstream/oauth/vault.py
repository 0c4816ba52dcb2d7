"""Sign-ins in the state store, encrypted under TOKEN_ENCRYPTION_KEY."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Callable, Container, Mapping

from yarl import URL

from mcpfw.config.keyring import TokenKeyring
from mcpfw.protocol import wirejson
from mcpfw.state.sealing import UNIQUE_START_BYTES, Sealer
from mcpfw.state.store import Store
from mcpfw.upstream.oauth.records import SignInRecord

_PREFIX = "sign-in:1:"
_KEEP_SECONDS = 366 * 86400  # so that the tokens of someone who has left do not stay for ever
_RECORDS_PER_TURN = 64


class TokenStore:
    """The sign-ins to every server."""

    def __init__(self, store: Store, keyring: TokenKeyring, firewall_url: str = "") -> None:
        self.firewall_url = firewall_url  # at which callers sign in
        self.store, self.keyring, self.sealer = store, keyring, Sealer(keyring)
        self.key_hashes: Mapping[str, str] | None = None  # of the API keys in force, by name; None outside the daemon

    def vault(self, server: str, url: str) -> "Vault":
        """If a server's name is given to another URL, no token follows it. A query may hold a key that changes."""
        address = wirejson.digest(str(URL(url).with_query(None).with_fragment(None)))
        return Vault(self, f"{_PREFIX}{server}:{address[:32]}:")

    async def forget_server(self, server: str) -> int:
        keys = await self.store.added(f"{_PREFIX}{server}:", 1)
        for key in keys:
            await self.store.delete(key)
        return len(keys)

    async def forget_keys(self, key_hashes: Container[str | None]) -> None:
        async for key, sealed, record in self.records():
            if record.key_hash in key_hashes:
                await self.store.delete(key, sealed)

    async def encrypt_again(self) -> None:
        """Bring under the current key all that the previous one encrypted."""
        for key, start in (await self.store.added(_PREFIX, UNIQUE_START_BYTES)).items():
            if not self.sealer.is_current(start):
                await self.update(key, lambda record: record)
                await asyncio.sleep(0)

    async def records(self, prefix: str = _PREFIX) -> AsyncIterator[tuple[str, bytes, SignInRecord]]:
        for count, (key, sealed) in enumerate((await self.store.added(prefix)).items(), 1):
            if count % _RECORDS_PER_TURN == 0:
                await asyncio.sleep(0)
            if record := self.opened(key, sealed):
                yield key, sealed, record

    async def update(self, key: str, change: Callable[[SignInRecord], SignInRecord | None]) -> None:
        """`change` runs again if another process came between. If it gives None, the record stays as it is."""
        while (sealed := await self.store.get(key)) and (record := self.opened(key, sealed)):
            changed = change(record)
            if changed is None or await self.store.swap(key, sealed, self.sealed(key, changed)):
                return

    def sealed(self, key: str, record: SignInRecord) -> bytes:
        return self.sealer.seal(key, record.model_dump(mode="json"))

    def opened(self, key: str, sealed: bytes | None) -> SignInRecord | None:
        value = self.sealer.open(key, sealed)
        return None if value is None else SignInRecord.model_validate(value)


class Vault:
    """The sign-ins to one server, by caller. The caller None is the operator."""

    def __init__(self, tokens: TokenStore, prefix: str) -> None:
        self.store, self.prefix = tokens.store, prefix
        self._tokens = tokens

    async def read(self, caller: str | None) -> SignInRecord | None:
        """Never from a cache, so that a sign-out or a refresh in any process counts at once."""
        key = self._key(caller)
        record = self._tokens.opened(key, await self.store.get(key))
        return record if record and self._is_of_key_in_force(record) else None

    async def is_under_unknown_key(self, caller: str | None) -> bool:
        sealed = await self.store.get(self._key(caller))
        return sealed is not None and not self._tokens.sealer.has_key_for(sealed)

    async def read_all(self) -> list[SignInRecord]:
        return [record async for _, _, record in self._tokens.records(self.prefix) if self._is_of_key_in_force(record)]

    async def save(self, record: SignInRecord) -> None:
        key = self._key(record.caller)
        sealed = self._tokens.sealed(key, record)
        while (present := await self.store.add(key, sealed, _KEEP_SECONDS, {})) != sealed:
            if await self.store.compare_and_set(key, present, sealed, _KEEP_SECONDS):
                return

    async def update(self, caller: str | None, change: Callable[[SignInRecord], SignInRecord | None]) -> None:
        await self._tokens.update(self._key(caller), change)

    async def delete(self, caller: str | None) -> None:
        await self.store.delete(self._key(caller))

    def link_ids(self, caller: str) -> list[str]:
        """What stands for the caller in its link, under each key in force. The first is for new links."""
        message = self._key(caller).encode()
        return [hmac.digest(key.for_links, message, "sha256").hex()[:32] for key in self._tokens.keyring.keys]

    def _is_of_key_in_force(self, record: SignInRecord) -> bool:
        hashes = self._tokens.key_hashes
        return hashes is None or record.caller is None or hashes.get(record.caller) == record.key_hash

    def _key(self, caller: str | None) -> str:
        return self.prefix + wirejson.digest(caller)[:32]
