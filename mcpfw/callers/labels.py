"""What people call a caller whose name is a token's subject. A label is shown beside the name, and decides nothing."""

import asyncio
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from mcpfw.config.settings import CallerSettings
from mcpfw.protocol import wirejson
from mcpfw.protocol.messages import ANONYMOUS, TOKEN_PREFIX
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store
from mcpfw.util.errors import Unavailable
from mcpfw.util.text import visible

MAX_LABEL_LENGTH = 80

_PUNCTUATION = ".,_@+-'#&/"
_READS_AT_ONCE = 8  # calls use the store too, and must not queue behind a whole page of names


class StoredLabel(NamedTuple):
    text: str  # empty: the caller's newest token has none
    issued_at: int  # of the token that gave it
    written_at: float


class CallerLabels:
    def __init__(
        self, settings: CallerSettings, store: Store, sealer: Sealer, key_names: Callable[[], Iterable[str]]
    ) -> None:
        self._is_on, self._store, self._sealer = bool(settings.jwt_label_claim), store, sealer
        self._key_names = key_names

    async def of(self, callers: Iterable[str | None]) -> dict[str, str]:
        """By name, for those of `callers` that have one. If the store fails, the rest are left out."""
        names = list({name for name in callers if name and name.startswith(TOKEN_PREFIX)})
        if not (self._is_on and names):
            return {}
        found: dict[str, str] = {}
        with suppress(Unavailable):  # the store has logged it
            for start in range(0, len(names), _READS_AT_ONCE):
                batch = names[start : start + _READS_AT_ONCE]
                found.update(zip(batch, await asyncio.gather(*map(self._read, batch)), strict=True))
        # Checked here and not on writing, since a key may get the name later.
        taken = {ANONYMOUS.name, *map(str.casefold, self._key_names())}
        return {name: text for name, text in found.items() if text and text.casefold() not in taken}

    async def _read(self, caller: str) -> str:
        key = label_key(caller)
        opened = self._sealer.open(key, await self._store.get(key))
        return StoredLabel(**opened).text if opened else ""


def label_key(caller: str) -> str:
    return f"caller-label:1:{wirejson.digest(caller)}"


def plain_label(claim: str) -> str:
    """With no colons, brackets or hidden characters, a label cannot be drawn as `bob (jwt:bob)`."""
    text = unicodedata.normalize("NFKC", claim)
    text = " ".join("".join(c if _is_plain(c) else " " for c in text).split())
    return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 3] + "..."


def _is_plain(character: str) -> bool:
    return character in _PUNCTUATION or (
        unicodedata.category(character)[0] in "LMN" and visible(character) == character
    )
