"""A filter's memory of each caller."""

from collections.abc import Callable
from typing import Any

from mcpfw.protocol import wirejson
from mcpfw.protocol.messages import Call
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store
from mcpfw.util.errors import Unavailable
from mcpfw.util.turns import Turns

MAX_BYTES = 65536
MAX_TTL_SECONDS = 30 * 86400
_PREFIX = "filter-state:1:"


class FilterState:
    """One JSON value for each caller, across servers, workers and replicas. It is encrypted in the store."""

    def __init__(self, filter_name: str, store: Store, sealer: Sealer) -> None:
        self._filter_name, self._store, self._sealer = filter_name, store, sealer
        self._turns = Turns()

    async def get(self, call: Call) -> Any:
        """The value for the caller of `call`, or None."""
        key = self._key(call)
        return self._sealer.open(key, await self._store.get(key))

    async def update(self, call: Call, change: Callable[[Any], Any], *, ttl_seconds: float = 86400) -> Any:
        """Store `change(old value)` atomically, and return it. A dry run stores nothing.

        `change` is called again if another process wrote first.
        """
        if not 0 < ttl_seconds <= MAX_TTL_SECONDS:
            raise self._cannot_keep(f"its ttl_seconds must be above 0, and at most {MAX_TTL_SECONDS}")
        key = self._key(call)
        async with self._turns.at(key):
            while True:
                stored = await self._store.get(key)
                value = change(self._sealer.open(key, stored))
                self._check(value)
                sealed = self._sealer.seal(key, value)
                if call.is_dry_run or await self._store.compare_and_set(key, stored, sealed, ttl_seconds):
                    return value

    def _check(self, value: Any) -> None:
        try:
            size = len(wirejson.encode(value))
        except (TypeError, ValueError):
            raise self._cannot_keep("its value is not JSON") from None
        if size > MAX_BYTES:
            raise self._cannot_keep(f"its value has more than {MAX_BYTES} bytes")

    def _cannot_keep(self, why: str) -> Unavailable:
        return Unavailable(f"the filter {self._filter_name} cannot keep its state: {why}")

    def _key(self, call: Call) -> str:
        if not self._sealer.has_key:
            raise self._cannot_keep("that needs APPROVAL_SIGNING_KEY")
        return _PREFIX + wirejson.digest([self._filter_name, call.caller.name])
