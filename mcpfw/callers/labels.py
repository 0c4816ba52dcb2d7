"""What people call a caller whose name is a token's subject. A label is shown beside the name, and decides nothing."""

from collections.abc import Iterable

from mcpfw.protocol import wirejson
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store


class CallerLabels:
    def __init__(self, store: Store, sealer: Sealer) -> None:
        self._store, self._sealer = store, sealer

    async def of(self, callers: Iterable[str | None]) -> dict[str, str]:
        """By name, for those of `callers` that have one."""
        keys = {name: _key(name) for name in callers if name}
        found = {name: self._sealer.open(key, await self._store.get(key)) for name, key in keys.items()}
        return {name: label for name, label in found.items() if label}


def _key(caller: str) -> str:
    return f"caller-label:1:{wirejson.digest(caller)}"
