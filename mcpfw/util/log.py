"""The log: one JSON object a line, on standard error. No field may hold a payload."""

import contextlib
import logging
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import orjson

from mcpfw.util.batching import WhenIdle

_LINE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
_REPEAT_SECONDS = 30.0

fault_listeners: list[Callable[[str], None]] = []
"""Each is called with the `mode` of every `degraded`, even when no line is written."""

_flushing = threading.Lock()  # exporters report their faults from threads
_unwritten: list[bytes] = []
_last_warned: dict[str, float] = {}


def info(event: str, **fields: object) -> None:
    _add("info", event, fields)
    flush()


def warning(event: str, **fields: object) -> None:
    _add("warning", event, fields)
    flush()


def degraded(mode: str, **fields: object) -> None:
    """Warn of a fault that may repeat with every call. One line stands for each half minute of it."""
    for listener in tuple(fault_listeners):
        listener(mode)
    now = time.monotonic()
    if now - _last_warned.get(mode, -_REPEAT_SECONDS) >= _REPEAT_SECONDS:
        _last_warned[mode] = now
        warning(mode, **fields)


def traffic(event: str, fields: dict[str, object]) -> None:
    """A line about one message. Those that come while the event loop is busy share one write."""
    if not _unwritten:
        WhenIdle(flush).schedule()
    _add("info", event, fields)


def fault(error: BaseException) -> str:
    """An exception's type and place. Its text is left out, since it can quote a payload."""
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return type(error).__name__ + place


def flush() -> None:
    with _flushing:
        taken = _unwritten[:]
        del _unwritten[: len(taken)]
    # The audit is the record that calls depend on; a full or closed log must not stop them.
    with contextlib.suppress(OSError, ValueError):
        sys.stderr.write(b"".join(taken).decode())
        sys.stderr.flush()


def _add(level: str, event: str, fields: dict[str, object]) -> None:
    _unwritten.append(orjson.dumps({"time": datetime.now(UTC), "level": level, "event": event, **fields}, option=_LINE))


class _LibraryHandler(logging.Handler):
    """Libraries quote the bytes that upset them, so only the source of their complaint is kept."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        place = fault(error) if error else f"{record.filename}:{record.lineno}"
        degraded("library_warning", logger=record.name, error=place)


def _show_warning(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: object = None,
    line: object = None,
) -> None:
    """The place is that of the code which caused it, such as a plugin's line that lacks an `await`."""
    degraded("library_warning", logger="py.warnings", error=f"{category.__name__} at {Path(filename).name}:{lineno}")


def capture_library_logs() -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)
    warnings.showwarning = _show_warning
