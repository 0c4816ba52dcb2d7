"""The types that a setting can have. No message here quotes a value."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    ValidationInfo,
)
from yarl import URL

from mcpfw.util.text import HOLDER_NAME
from mcpfw.util.urls import parse_url


def path_in(folder: Path, path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("must not hold a NUL character")
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError("starts with ~, but there is no such home folder; give the full path") from None


def _in_folder(path: Path, info: ValidationInfo) -> Path:
    return path_in(info.context["folder"] if info.context else Path(), path)


def _parsed(text: str) -> URL:
    if (url := parse_url(text)) is None:
        raise ValueError("is not a valid URL; percent-encode unusual characters")
    return url


def _web_url(text: str) -> str:
    url = _parsed(text)
    if url.scheme not in ("http", "https") or not url.host or " " in url.host:
        raise ValueError("must be a URL that starts with http:// or https://")
    if url.user or url.password:
        raise ValueError("must not hold a user name or password")
    return text


def _web_url_or_nothing(text: str) -> str:
    return text and _web_url(text)


def _origin(text: str) -> str:
    url = _parsed(text)
    if not url.scheme or not url.host or " " in url.host or url.user or url.password:
        raise ValueError("must be origins, such as https://app.example.com or vscode-webview://id")
    return text


def _redis_url(text: str) -> str:
    url = _parsed(text)
    if url.scheme not in ("redis", "rediss") or not url.host:
        raise ValueError("must be a URL that starts with redis:// or rediss://")
    if "password" in url.query:
        raise ValueError("must give its password as redis://:PASSWORD@host")
    return text


def _long_key(text: str) -> str:
    if len(text.encode()) < 32:
        raise ValueError("must be 32 bytes or more; make one with: openssl rand -hex 32")
    return text


def _header_safe(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("must be printable ASCII, since it travels in a header")
    return text


def _sha256(text: str) -> str:
    if len(text) != 64 or set(text.lower()) - set("0123456789abcdef"):
        raise ValueError("must be a SHA-256 digest: 64 hexadecimal digits")
    return text.lower()


def _comma_list(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _holder_name(text: str) -> str:
    if not re.fullmatch(HOLDER_NAME, text):
        raise ValueError("must be names alone, with commas between them")
    return text


def _named_values(value: object) -> object:
    if not isinstance(value, str):
        return value
    pairs = [part.rpartition(":") for part in value.split(",") if part.strip()]
    named = {name.strip(): item.strip() for name, _, item in pairs}
    if "" in named or len(named) < len(pairs):
        raise ValueError("must be name:value pairs with commas between them, and each name once")
    return named


Name = Annotated[str, Field(pattern=f"^{HOLDER_NAME}$")]
FilePath = Annotated[Path, AfterValidator(_in_folder)]
WebUrl = Annotated[str, AfterValidator(_web_url)]
OptionalWebUrl = Annotated[str, AfterValidator(_web_url_or_nothing)]
Key = Annotated[str, AfterValidator(_long_key)]
Token = Annotated[str, AfterValidator(_header_safe)]
Sha256 = Annotated[str, AfterValidator(_sha256)]
Words = Annotated[tuple[str, ...], BeforeValidator(_comma_list)]
Names = Annotated[tuple[Annotated[str, AfterValidator(_holder_name)], ...], BeforeValidator(_comma_list)]
Origins = Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], BeforeValidator(_comma_list)]
Networks = Annotated[tuple[IPvAnyNetwork, ...], BeforeValidator(_comma_list)]
NamedDigests = Annotated[dict[Name, Sha256], BeforeValidator(_named_values)]
RedisUrl = Annotated[str, AfterValidator(_redis_url)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Port = Annotated[int, Field(ge=0, le=65535)]
