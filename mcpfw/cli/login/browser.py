"""Sending a person to an issuer, and waiting on loopback until their browser comes back."""

import asyncio
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, nullcontext

import click
from aiohttp import web
from yarl import URL

from mcpfw.upstream.oauth.authorization import SECONDS_TO_FINISH, Attempt
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.util.urls import parse_url

_ANY_PORT = "http://127.0.0.1:0/callback"
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}


def has_terminal() -> bool:
    return sys.stdin.isatty()


class Callback:
    def __init__(self) -> None:
        self.url = ""
        self._state: str | None = None
        self._answers: asyncio.Queue[Mapping[str, str]] = asyncio.Queue()

    async def answer_to(self, attempt: Attempt, subject: str, *, no_browser: bool) -> Mapping[str, str]:
        self._state = attempt.state
        how = "open this link" if no_browser else "use the page that opens in your browser, or this link"
        click.echo(f"To sign in to {subject}, {how}:\n{attempt.link}")
        if has_terminal():
            click.echo("If the browser is on another machine, paste here the address at which it ends.")
        if not no_browser:  # in a thread, since some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=(attempt.link,), daemon=True).start()
        try:
            with self._reading_terminal() if has_terminal() else nullcontext():
                return await asyncio.wait_for(self._answers.get(), SECONDS_TO_FINISH)
        except TimeoutError:
            raise OAuthError(f"nobody signed in within {SECONDS_TO_FINISH // 60} minutes") from None

    async def handle(self, request: web.BaseRequest) -> web.Response:
        if not self._take(request.query):
            return web.Response(status=400, text="This is not the sign-in that mcpfw waits for.", headers=_HEADERS)
        return web.Response(text="You can close this tab. The terminal shows how the sign-in ended.", headers=_HEADERS)

    def _take(self, answer: Mapping[str, str]) -> bool:
        """Any web page can make a browser call this address, so a wrong answer must not end the wait."""
        if self._state is None or answer.get("state") != self._state:
            return False
        self._state = None
        self._answers.put_nowait(answer)
        return True

    @contextmanager
    def _reading_terminal(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()

        def read() -> None:
            if not (line := sys.stdin.readline()):
                loop.remove_reader(sys.stdin)
            elif line.strip() and not self._take((parse_url(line.strip()) or URL()).query):
                click.echo(f"That is not the right address. Paste the newest one that starts with {self.url}")

        loop.add_reader(sys.stdin, read)
        try:
            yield
        finally:
            loop.remove_reader(sys.stdin)


@asynccontextmanager
async def listening(fixed_url: str | None) -> AsyncIterator[Callback]:
    url, callback = URL(fixed_url or _ANY_PORT), Callback()
    runner = web.ServerRunner(web.Server(callback.handle, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, url.host, url.explicit_port).start()
        except OSError:
            raise OAuthError(f"port {url.explicit_port}, of UPSTREAM_OAUTH_REDIRECT_URL, cannot be opened") from None
        callback.url = fixed_url or str(url.with_port(runner.addresses[0][1]))
        yield callback
    finally:
        await runner.cleanup()
