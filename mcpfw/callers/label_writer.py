"""Keeps the callers' labels in the store up to date, in the background."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass

from mcpfw.callers.labels import MAX_LABEL_LENGTH, StoredLabel, label_key, plain_label
from mcpfw.config.settings import Settings
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store
from mcpfw.util.errors import Unavailable
from mcpfw.util.recent import Recent

_DAY_SECONDS = 86400
_DAYS_WITHOUT_RETENTION = 400
_CHECK_SECONDS = 300.0  # the store may have been emptied, or the signing key changed
_RETRY_SECONDS = 10.0
_MAX_CALLERS = 10_000


@dataclass(slots=True)
class _Claim:
    text: str
    issued_at: int
    check_at: float  # when to compare it with the store again


class LabelWriter:
    """A new token costs one read of the store. Only a change, or a daily renewal, costs a write."""

    def __init__(self, settings: Settings, store: Store, sealer: Sealer) -> None:
        self._store, self._sealer = store, sealer
        # One day more, since the caller's last call may come a day after the last renewal.
        self._lifetime = ((settings.audit_retention_days or _DAYS_WITHOUT_RETENTION) + 1) * _DAY_SECONDS
        self._newest: Recent[_Claim] = Recent(_MAX_CALLERS)
        self._pending: OrderedDict[str, _Claim] = OrderedDict()
        self._task: asyncio.Task[None] | None = None

    def note(self, caller: str, claim: object, issued_at: int) -> None:
        """For each request with a valid token. It returns at once."""
        text = claim[: 2 * MAX_LABEL_LENGTH] if isinstance(claim, str) else ""
        known, now = self._newest.get(caller), time.monotonic()
        is_known = known and (issued_at < known.issued_at or (issued_at, text) == (known.issued_at, known.text))
        if known and is_known and now < known.check_at:
            return
        if len(self._pending) >= _MAX_CALLERS:
            return  # the caller's next request tries again
        self._pending[caller] = newest = _Claim(text, issued_at, now + _CHECK_SECONDS)
        self._newest.put(caller, newest)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._save_pending())

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _save_pending(self) -> None:
        while self._pending:
            caller, claim = self._pending.popitem(last=False)
            try:
                if not await self._save(caller, claim):
                    self._pending.setdefault(caller, claim)
            except Unavailable:  # the store has logged it
                claim.check_at = time.monotonic() + _RETRY_SECONDS
                await asyncio.sleep(0)  # a store that is down fails without waiting

    async def _save(self, caller: str, claim: _Claim) -> bool:
        """False if another worker wrote in between."""
        key, new = label_key(caller), StoredLabel(plain_label(claim.text), claim.issued_at, time.time())
        sealed = await self._store.get(key)
        opened = self._sealer.open(key, sealed)
        old = StoredLabel(**opened) if opened else StoredLabel("", 0, 0)
        if old.issued_at > new.issued_at:  # an older token renews the label, but does not change it
            new = old._replace(written_at=new.written_at)
        if new.text == old.text and (not new.text or new.written_at - old.written_at < _DAY_SECONDS):
            return True
        return await self._store.compare_and_set(key, sealed, self._sealer.seal(key, new._asdict()), self._lifetime)
