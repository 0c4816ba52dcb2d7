"""Rendering. Jinja is imported with the first page, so a daemon whose console is never opened does not pay for it."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from aiohttp import web

from mcpfw.admin.console import text, threads
from mcpfw.admin.console.sessions import ConsoleSession, csrf_token
from mcpfw.admin.tokens import Right
from mcpfw.policy.approvers import Approver
from mcpfw.protocol import wirejson
from mcpfw.protocol.paths import qualified
from mcpfw.util.text import timestamp

if TYPE_CHECKING:
    from jinja2 import Environment


@dataclass
class PageRequest:
    request: web.Request
    cookie: str
    form: dict[str, str]
    session: ConsoleSession | None = None

    def may(self, right: Right) -> bool:
        return self.session is not None and bool(self.session.rights & right)

    @property
    def approver(self) -> Approver:
        """Only for a page that needs the right to approve."""
        assert self.session
        assert self.session.approver
        return self.session.approver

    def basics(self) -> dict[str, Any]:
        """What an open page keeps up to date: who is signed in, the token for its forms, and the time."""
        who = wirejson.digest(repr(self.session)) if self.session else ""
        return {"who": who, "csrf": csrf_token(self.cookie), "now": time.time()}

    async def page(self, template: str, status: int = 200, **values: Any) -> web.Response:
        values |= {
            **self.basics(),
            "session": self.session,
            "may_approve": self.may(Right.APPROVE),
            "may_audit": self.may(Right.AUDIT),
        }
        # Arguments may be large, and calls must not wait while they are drawn.
        html = await threads.draw(lambda: _environment().get_template(f"{template}.html").render(values))
        return web.Response(status=status, text=html, content_type="text/html")


Page = Callable[[PageRequest], Awaitable[web.Response]]


class Route(NamedTuple):
    method: str
    path: str
    any_of: Right  # NONE: it needs no session
    page: Page


def see_other(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def _sentence(message: str) -> str:
    """The API's messages have no capital and no full stop."""
    return message[:1].upper() + message[1:].removesuffix(".") + "."


@cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mcpfw.admin.console"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=text.shown,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {**text.FILTERS, "timestamp": timestamp, "number": "{:,}".format, "sentence": _sentence}
    environment.globals["qualified"] = qualified
    return environment
