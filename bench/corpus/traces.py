"""The trace files: one JSON line for each message from a server, with the request that it answers."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

FORMAT = 1


class Trace(NamedTuple):
    server: str
    request: dict[str, Any] | None  # None for what the server sent unasked
    reply: dict[str, Any]

    def line(self) -> str:
        return json.dumps({"format": FORMAT, **self._asdict()}, separators=(",", ":")) + "\n"

    @property
    def label(self) -> str:
        if self.request is None:
            return f"{self.server} {self.reply.get('method')}"
        params = self.request.get("params", {})
        subject = json.dumps(params.get("arguments", params.get("uri", "")))
        return f"{self.server} {params.get('name', self.request['method'])} {subject[:200]}"


def read_traces(folder: Path) -> Iterator[Trace]:
    for path in sorted(folder.glob("*.jsonl")):
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                try:
                    entry = json.loads(line)
                    if entry["format"] != FORMAT:
                        raise ValueError
                    yield Trace(entry["server"], entry["request"], entry["reply"])
                except (ValueError, KeyError, TypeError):
                    raise ValueError(f"{path}:{number}: not a trace of format {FORMAT}") from None


def wire(message: Any) -> bytes:
    """Compact UTF-8, as servers write it. A lone surrogate stays an escape."""
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace")
