"""The standard `OTEL_*` variables, which the SDK reads from the process's environment alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcpfw.config.envfile import ENV_FILE_NAME, read_env


@contextmanager
def standard_variables() -> Iterator[None]:
    """Build the SDK's objects in here, and they see those of `.env` too. The environment wins."""
    added = {
        name: entry.value
        for name, entry in read_env(Path(ENV_FILE_NAME)).items()
        if name.startswith("OTEL_") and entry.value and name not in os.environ
    }
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
