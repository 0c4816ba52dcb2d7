"""The Redis that replicas share: a child process on loopback, which keeps nothing on disk."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.processes import reserved_port, started

NO_REDIS = "redis-server is not on PATH"


def has_redis() -> bool:
    return shutil.which("redis-server") is not None


@contextmanager
def redis_server(folder: Path) -> Iterator[str]:
    """Gives its URL."""
    with reserved_port() as port:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        with started(command, port, folder / "redis.log", folder=folder):
            yield f"redis://127.0.0.1:{port}"
