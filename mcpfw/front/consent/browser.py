"""What guards each sign-in page: the Host and Origin, a rate limit, the browser's cookie and its form token."""

import base64
import hashlib
import hmac
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from secrets import token_hex
from typing import TYPE_CHECKING, Any

from aiohttp import web

from mcpfw.config.settings import Settings
from mcpfw.front import intake
from mcpfw.front.addresses import client_address
from mcpfw.front.hosts import HostCheck
from mcpfw.protocol.refusals import Refused
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.ratelimit import RateLimiter
from mcpfw.util.text import visible

if TYPE_CHECKING:
    from jinja2 import Template

REQUESTS_PER_MINUTE = 60
_MAX_FORM_BYTES = 32768
_TRY_AGAIN = "To try again, open your link again."
_FILES = files("mcpfw.front.consent")


class Problem(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Browser:
    request: web.Request
    cookie: str
    form: dict[str, str] = field(default_factory=dict)

    @property
    def form_token(self) -> str:
        return hmac.new(self.cookie.encode(), b"sign-in form", hashlib.sha256).hexdigest()

    def page(self, name: str, status: int = 200, **values: Any) -> web.Response:
        html = _template().render(page=name, style=_style(), form_token=self.form_token, **values)
        return web.Response(status=status, text=html, content_type="text/html")


class PageGuard:
    def __init__(self, settings: Settings, firewall_url: str) -> None:
        self._settings, self._hosts, self._rates = settings, HostCheck(settings), RateLimiter()
        self._is_secure = firewall_url.startswith("https:")
        self._cookie_name = ("__Host-" if self._is_secure else "") + "mcpfw_sign_in"  # no sibling domain can set it

    async def serve(self, page: Callable[[Browser], Awaitable[web.Response]], request: web.Request) -> web.Response:
        cookie = request.cookies.get(self._cookie_name, "")
        browser = Browser(request, cookie if re.fullmatch("[0-9a-f]{64}", cookie) else token_hex(32))
        try:
            await self._admit(browser)
            response = await page(browser)
        except Problem as problem:
            response = browser.page("problem", problem.status, problem=str(problem))
        except Refused as refused:
            response = browser.page("problem", max(400, refused.status), problem=refused.message)
        except (OAuthError, Unavailable) as error:
            log.degraded("sign_in_failed", reason=visible(str(error)))
            response = browser.page("problem", 502, problem=f"It failed: {visible(str(error))}. {_TRY_AGAIN}")
        except Exception as error:
            log.degraded("internal_error", error=log.fault(error))
            response = web.Response(status=503, text="a fault in the firewall; its log says where")
        response.headers.update(_headers())
        # Lax, since the browser must bring it back from the issuer.
        response.set_cookie(self._cookie_name, browser.cookie, httponly=True, samesite="Lax", secure=self._is_secure)
        return response

    async def _admit(self, browser: Browser) -> None:
        request = browser.request
        self._hosts.check(request)
        if self._rates.wait_for(client_address(request, self._settings.trusted_proxies), REQUESTS_PER_MINUTE):
            raise Problem(429, "There have been too many requests. Try again in a minute.")
        if request.method == "POST":
            browser.form = await intake.read_form(request, _MAX_FORM_BYTES, self._settings.read_timeout_seconds)
            if not hmac.compare_digest(browser.form.get("form_token", "").encode(), browser.form_token.encode()):
                raise Problem(403, "The form was out of date, or cookies are off. Open your link again.")


@cache
def _style() -> str:
    return (_FILES / "page.css").read_text(encoding="utf-8")


@cache
def _template() -> "Template":
    import jinja2

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string((_FILES / "page.html").read_text(encoding="utf-8"))


@cache
def _headers() -> dict[str, str]:
    style = base64.b64encode(hashlib.sha256(_style().encode()).digest()).decode()
    return {
        # It has no form-action, which would also stop the redirect to an issuer.
        "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{style}'; base-uri 'none'; "
        "frame-ancestors 'none'",
        "X-Frame-Options": "DENY",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",  # under no-referrer, a browser posts forms with `Origin: null`
        "Cache-Control": "no-store",
    }
