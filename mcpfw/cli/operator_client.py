"""The operator routes of a running firewall, as a command calls them."""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import aiohttp
import click
from yarl import URL

from mcpfw.admin.tokens import HEADER
from mcpfw.cli.operator_options import with_id
from mcpfw.cli.terminal import warn
from mcpfw.config.address_file import running_operator_url
from mcpfw.config.settings import AuditPathSettings, ListenSettings, load_settings
from mcpfw.util.text import visible
from mcpfw.util.urls import parse_url

_TOKEN_VARIABLE = "MCPFW_OPERATOR_TOKEN"
_TIMEOUT = aiohttp.ClientTimeout(total=30)


class Refused(click.ClickException):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(visible(message))
        self.status = status


def operator_url(settings: ListenSettings) -> str:
    if settings.operator_url:
        return settings.operator_url.rstrip("/")
    host, port = settings.listen_host, settings.listen_port
    if settings.operator_port is not None:
        host, port = settings.operator_host, settings.operator_port
    return settings.local_url(host, port)


def _url_of_this_folder() -> str:
    settings = load_settings(os.environ, Path.cwd(), ListenSettings)
    audit_path = load_settings(os.environ, Path.cwd(), AuditPathSettings).audit_db_path
    return (None if settings.operator_url else running_operator_url(audit_path)) or operator_url(settings)


class OperatorClient:
    def __init__(self, url: str | None) -> None:
        self.url = _checked(url or _url_of_this_folder())
        self._token = _ask_for_token(self.url)

    def waiting(self) -> list[dict[str, Any]]:
        return list(self.request("GET", "/v1/approvals", "approvals"))

    def find(self, wanted: str) -> dict[str, Any]:
        """By id, the start of one, or link. A link gives only its id: an agent wrote it, so its host gets no token."""
        prefix = wanted.strip().partition("#")[0].partition("?")[0].rstrip("/").rpartition("/")[2]
        if_none = "no call waits under this id; it may have been decided, or have expired"
        return with_id(self.waiting(), prefix, "waiting calls", if_none)

    def decide(self, call: dict[str, Any], verb: str, name: str | None, reason: str = "") -> str:
        """The name that went on record."""
        body = {"approver": name, **({"reason": reason} if reason else {})}
        return str(self.request("POST", f"/v1/approvals/{call['id']}/{verb}", "approver", body))

    def request(self, method: str, path: str, member: str, body: dict[str, Any] | None = None) -> Any:
        """One member of the answer."""
        return asyncio.run(self._request(method, path, member, body))

    async def _request(self, method: str, path: str, member: str, body: dict[str, Any] | None) -> Any:
        try:
            async with aiohttp.ClientSession(timeout=_TIMEOUT, headers={HEADER: self._token}) as http:
                # A redirect would carry the token elsewhere.
                response = await http.request(method, self.url + path, json=body, allow_redirects=False)
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            problem = f"cannot reach {self.url} ({str(error) or 'no answer'}); start the firewall, or give --url"
            raise click.ClickException(visible(problem)) from None
        try:
            return json.loads(content)[member] if response.status == 200 else _refuse(response.status, content)
        except (ValueError, LookupError, TypeError):
            problem = f"{self.url} is not the operator API (HTTP {response.status}); give its address with --url"
            raise click.ClickException(visible(problem)) from None


def _refuse(status: int, content: bytes) -> None:
    raise Refused(status, f"the firewall refused (HTTP {status}): {json.loads(content)['error']}")


def _checked(text: str) -> str:
    url = parse_url(text) or URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password or url.query or url.fragment:
        raise click.BadParameter("must be an address such as http://127.0.0.1:8080", param_hint="--url")
    if url.scheme == "http" and url.host not in ("localhost", "127.0.0.1", "::1"):
        warn(f"the token will travel to {url.host} unencrypted; prefer https")
    return str(url).rstrip("/")


def _ask_for_token(url: str) -> str:
    """Never from a flag or the daemon's files, where an agent with a shell could read it."""
    token = os.environ.get(_TOKEN_VARIABLE, "").strip()
    if not token and sys.stdin.isatty():
        token = click.prompt(f"Approver's token for {visible(url)}", hide_input=True, err=True)
    token = (token or sys.stdin.readline()).removeprefix("\ufeff").strip()
    if not token:
        raise click.ClickException(f"no token; type it at the prompt, pipe it in, or set {_TOKEN_VARIABLE}")
    if not (token.isascii() and token.isprintable()):
        raise click.ClickException("that is not a token: it has a character that is not printable ASCII")
    return token
