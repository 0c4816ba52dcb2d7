"""Rendering. Jinja is imported with the first page, so a daemon whose console is never opened does not pay for it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from aiohttp import web

from mcpfw.admin.console import text
from mcpfw.admin.console.sessions import ConsoleSession, csrf_token
from mcpfw.admin.tokens import Right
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

    async def page(self, template: str, status: int = 200, **values: Any) -> web.Response:
        values |= {
            "session": self.session,
            "csrf": csrf_token(self.cookie),
            "may_approve": self.may(Right.APPROVE),
            "may_audit": self.may(Right.AUDIT),
        }
        # Arguments may be large, and calls must not wait while they are drawn.
        html = await asyncio.to_thread(lambda: _environment().get_template(f"{template}.html").render(values))
        return web.Response(status=status, text=html, content_type="text/html")


Page = Callable[[PageRequest], Awaitable[web.Response]]


class Route(NamedTuple):
    method: str
    path: str
    any_of: Right  # NONE: it needs no session
    page: Page


def see_other(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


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
    environment.filters |= {**text.FILTERS, "timestamp": timestamp, "number": "{:,}".format}
    environment.globals["qualified"] = qualified
    return environment
