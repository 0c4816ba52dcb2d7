"""The rules for settings that hold a credential. No message here quotes a value."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from yarl import URL

from mcpfw.config.files import read_text
from mcpfw.util.errors import ConfigError
from mcpfw.util.urls import is_loopback, is_protected, parse_url

FILE_SUFFIX = "_FILE"

_OTHER_SECRETS = {"UPSTREAM_HEADERS", "APPROVAL_WEBHOOK_URL", "STATE_URL"}
_OAUTH_NEEDS = ("UPSTREAM_OAUTH_TOKEN_URL", "UPSTREAM_OAUTH_CLIENT_ID", "UPSTREAM_OAUTH_CLIENT_SECRET")
_ONLY_FOR_SIGN_IN = ("UPSTREAM_OAUTH_ISSUER", "UPSTREAM_OAUTH_REDIRECT_URL")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)[ \t]*:[ \t]*([!-~][ -~]*)", re.ASCII)
_SECOND_HEADER = re.compile(r"(?:[,;] ?|\\n)[\w-]+:(?!//)")
_RESERVED_HEADER = re.compile(
    r"mcp-.*|content-.*|accept|accept-encoding|user-agent|last-event-id|traceparent|tracestate|baggage"
    r"|host|connection|keep-alive|transfer-encoding|te|trailer|upgrade|expect",
    re.IGNORECASE,
)


def is_secret(name: str) -> bool:
    return name.upper().endswith(("_TOKEN", "_KEY", "_SECRET")) or name.upper() in _OTHER_SECRETS


def read_secret(setting: str, path: Path) -> str:
    try:
        secret = read_text(path).strip()
    except ConfigError as error:
        # Without the path, which may be the secret itself, given to the wrong form.
        raise ConfigError(f"{setting}: {str(error).removeprefix(f'{path}: ')}") from None
    if not secret:
        raise ConfigError(f"{setting}: the file is empty")
    return secret


def fixed_headers(given: str | Mapping[str, str]) -> dict[str, str]:
    """From a header on each line, or from a mapping."""
    is_text = isinstance(given, str)
    lines = given.split("\n") if isinstance(given, str) else map(": ".join, given.items())
    headers: dict[str, str] = {}
    for line in filter(None, map(str.strip, lines)):
        found = _HEADER.fullmatch(line)
        if not found or (is_text and _SECOND_HEADER.search(found[2])):
            raise ValueError("must be `Name: value` in printable ASCII, one header on each line")
        if _RESERVED_HEADER.fullmatch(found[1]):
            raise ValueError(f"must not hold {found[1]}, which the firewall sets")
        if found[1].lower() in map(str.lower, headers):
            raise ValueError("must hold each header once")
        headers[found[1]] = found[2]
    return headers


def header_secrets(headers: Mapping[str, str]) -> list[str]:
    # What follows the scheme is the whole credential, with or without it.
    return [text.split(maxsplit=1)[-1] if name.lower() == "authorization" else text for name, text in headers.items()]


def check_upstream_credentials(given: Mapping[str, Any]) -> None:
    """Raises `ValueError` if the settings that have a value conflict, or if some are missing."""
    oauth = [name for name in given if name.startswith("UPSTREAM_OAUTH_")]
    if "UPSTREAM_SIGN_IN" in given:
        _check_sign_in(given)
    elif for_sign_in := [name for name in _ONLY_FOR_SIGN_IN if name in given]:
        raise ValueError(f"{for_sign_in[0]} needs UPSTREAM_SIGN_IN")
    elif oauth and (missing := [name for name in _OAUTH_NEEDS if name not in given]):
        raise ValueError(f"{oauth[0]} needs {' and '.join(missing)}")
    if len(authorizing := authorizing_settings(given)) > 1:
        raise ValueError(f"{' and '.join(authorizing)} each set the Authorization header; keep one")
    if "UPSTREAM_CLIENT_KEY_PATH" in given and "UPSTREAM_CLIENT_CERT_PATH" not in given:
        raise ValueError("UPSTREAM_CLIENT_KEY_PATH needs UPSTREAM_CLIENT_CERT_PATH")
    upstream = parse_url(given.get("UPSTREAM_MCP_URL", "")) or URL()
    issuer = parse_url(given.get("UPSTREAM_OAUTH_TOKEN_URL", "")) or URL()
    if issuer.scheme == "http" and not is_loopback(issuer.host or ""):
        raise ValueError("UPSTREAM_OAUTH_TOKEN_URL must start with https://, unless it is on loopback")
    if "UPSTREAM_CLIENT_CERT_PATH" in given and upstream.scheme != "https":
        raise ValueError("UPSTREAM_CLIENT_CERT_PATH needs an UPSTREAM_MCP_URL that starts with https://")
    if (
        "UPSTREAM_CA_PATH" in given
        and "https" not in (upstream.scheme, issuer.scheme)
        and "UPSTREAM_SIGN_IN" not in given
    ):
        raise ValueError("UPSTREAM_CA_PATH needs an UPSTREAM_MCP_URL that starts with https://")


def authorizing_settings(given: Mapping[str, Any]) -> list[str]:
    """Those that set the Authorization header."""
    names = [
        name for name in ("UPSTREAM_BEARER_TOKEN", "UPSTREAM_OAUTH_TOKEN_URL", "UPSTREAM_SIGN_IN") if name in given
    ]
    has_header = "authorization" in map(str.lower, given.get("UPSTREAM_HEADERS", ()))
    return [*names, "UPSTREAM_HEADERS"] if has_header else names


def is_client_document(client_id: str) -> bool:
    """Whether the id is the address of a client ID metadata document."""
    url = parse_url(client_id)
    return url is not None and url.scheme == "https" and url.path != "/"


def _check_sign_in(given: Mapping[str, Any]) -> None:
    if not is_protected(given.get("UPSTREAM_MCP_URL", "")):
        raise ValueError("UPSTREAM_SIGN_IN needs an UPSTREAM_MCP_URL that starts with https://, or is on loopback")
    if "UPSTREAM_OAUTH_CLIENT_SECRET" in given and "UPSTREAM_OAUTH_CLIENT_ID" not in given:
        raise ValueError("UPSTREAM_OAUTH_CLIENT_SECRET needs UPSTREAM_OAUTH_CLIENT_ID")
    redirect = parse_url(given.get("UPSTREAM_OAUTH_REDIRECT_URL", "http://127.0.0.1:1"))
    if not (redirect and redirect.scheme == "http" and is_loopback(redirect.host or "") and redirect.explicit_port):
        raise ValueError("UPSTREAM_OAUTH_REDIRECT_URL must be on loopback, as http://127.0.0.1:8765/callback is")
