"""Appends events to a file that other workers write too, and that may be rotated at any time."""

import fcntl
import json
import os
import stat
from pathlib import Path
from typing import Any

from mcpfw.util.errors import ConfigError

_STDOUT = Path("/dev/stdout")


class JsonLines:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            os.close(self._open())
        except OSError as error:
            raise ConfigError(f"{path}: cannot be written ({error.strerror}); change AUDIT_JSONL_PATH") from None

    def deliver(self, events: list[dict[str, Any]]) -> None:
        lines = [json.dumps(event).encode() + b"\n" for event in events]
        descriptor = self._open()  # for each batch, so that rotation needs no signal
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX)
            found = os.fstat(descriptor)
            if stat.S_ISREG(found.st_mode) and self._path != _STDOUT:
                _append_all_or_none(descriptor, b"".join(lines), found.st_size)
            else:
                for line in lines:  # the log may share this pipe, and only a short write is atomic there
                    _write(descriptor, line)
        finally:
            os.close(descriptor)

    def _open(self) -> int:
        if self._path == _STDOUT:
            return os.dup(1)  # under systemd it is a socket, which cannot be opened by name
        # Without O_NONBLOCK, a named pipe that nothing reads would hold up the start.
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)
        os.set_blocking(descriptor, True)
        return descriptor


def _append_all_or_none(descriptor: int, data: bytes, size: int) -> None:
    try:
        _write(descriptor, data)
    except OSError:
        if os.fstat(descriptor).st_size > size:
            os.ftruncate(descriptor, size)  # half a line would spoil the next one too
        raise


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
