"""The fuzzer's bytes, in the forms that the targets need."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory


def as_text(data: bytes) -> str:
    try:
        return data.decode(errors="surrogatepass")  # JSON can carry a lone surrogate
    except UnicodeDecodeError:
        return data.decode(errors="replace")


def as_file(name: str, data: bytes) -> Path:
    (path := Path(_folder().name, name)).write_bytes(data)
    return path


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="mcpfw-fuzz-files-")
