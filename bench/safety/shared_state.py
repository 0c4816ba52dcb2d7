"""The Redis that replicas share: a child process on loopback, which keeps nothing on disk."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.processes import redis_on, reserved_port

NO_REDIS = "redis-server is not on PATH"


def has_redis() -> bool:
    return shutil.which("redis-server") is not None


@contextmanager
def redis_server(folder: Path) -> Iterator[str]:
    """Gives its URL."""
    with reserved_port() as port, redis_on(port, folder):
        yield f"redis://127.0.0.1:{port}"
