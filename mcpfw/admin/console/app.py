"""The console's routes, and what guards all of them."""

import hmac
import math
import re
from collections.abc import Sequence
from functools import partial
from importlib.resources import files

from aiohttp import web

from mcpfw.admin.console.pages import Page, PageRequest, Route, see_other
from mcpfw.admin.console.sessions import ConsoleSessions, csrf_token, new_cookie
from mcpfw.admin.http import Rejected
from mcpfw.admin.tokens import OperatorTokens, Right, token_hash
from mcpfw.audit.writer import AuditWriter
from mcpfw.config.settings import Settings
from mcpfw.front import intake
from mcpfw.front.hosts import HostCheck
from mcpfw.protocol.refusals import Refused
from mcpfw.state.store import Store
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.ratelimit import RateLimiter

SIGN_INS_PER_MINUTE = 10

_HOME = "/console"
_SIGN_IN = "/console/sign-in"
_ORIGIN = re.compile(r"\Ahttps?://[^/]*")
_OWN_PAGE = re.compile(
    r"/console(/approvals/[0-9a-f]{1,64}|/(grants|marks|servers|tools|activity)(/[\w-]+)*)?(\?[\w%&=+.~*/:@,;!$'()?-]*)?",
    re.ASCII,
)
_MAX_FORM_BYTES = 16384
_STATIC = files("mcpfw.admin.console") / "static"
_CONTENT_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; worker-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # under no-referrer, a browser posts forms with `Origin: null`
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Console:
    def __init__(
        self,
        settings: Settings,
        operator_url: str,
        operators: OperatorTokens,
        store: Store,
        audit: AuditWriter,
        pages: Sequence[Route],
    ) -> None:
        self._settings, self._operator_url, self._operators = settings, operator_url, operators
        self._hosts = HostCheck(settings)
        self._sessions = ConsoleSessions(store, operators, audit)
        self._sign_ins = RateLimiter()
        self._pages = pages

    def routes(self) -> list[web.RouteDef]:
        table = [
            *self._pages,
            Route("POST", _SIGN_IN, Right.NONE, self._sign_in),
            Route("POST", "/console/sign-out", Right.NONE, self._sign_out),
            Route("GET", "/console/{rest:.*}", Right.NONE, _no_such_page),
        ]
        assets = [web.get(f"/console/static/{file.name}", partial(_asset, file.name)) for file in _STATIC.iterdir()]
        pages = [web.route(verb, path, partial(self._guarded, right, page)) for verb, path, right, page in table]
        return [web.route("*", "/", _root), *assets, *pages]

    async def _guarded(self, any_of: Right, page: Page, request: web.Request) -> web.Response:
        page_request = PageRequest(request, request.cookies.get(self._cookie_name, ""), {})
        try:
            response = await self._admit(any_of, page, page_request)
        except Rejected as rejected:
            response = await page_request.page("problem", rejected.status, problem=str(rejected))
        except Refused as refused:
            response = await page_request.page("problem", refused.refusal.status, problem=refused.message)
        except Unavailable as error:
            response = await page_request.page("problem", 503, problem=str(error))
        except Exception as error:
            log.degraded("internal_error", error=log.fault(error))
            response = web.Response(status=503, text="a fault in the firewall; its log says where")
        response.headers.update(_HEADERS)
        return response

    async def _admit(self, any_of: Right, page: Page, page_request: PageRequest) -> web.Response:
        request = page_request.request
        self._hosts.check(request)
        page_request.session = await self._sessions.find(page_request.cookie) if page_request.cookie else None
        back_to, is_post = request.raw_path, request.method == "POST"
        if is_post:
            page_request.form = await intake.read_form(request, _MAX_FORM_BYTES, self._settings.read_timeout_seconds)
            back_to = page_request.form.get("next") or _ORIGIN.sub("", request.headers.get("Referer", ""))
        if any_of and not page_request.may(any_of):
            if page_request.session:
                needed = "an approver's token" if Right.APPROVE in any_of else "a token with the audit right"
                return await self._sign_in_form(page_request, back_to, 403, f"This page needs {needed}.")
            if is_post:
                return await self._sign_in_form(page_request, back_to, 403, "Your session has ended. Nothing was done.")
            return await self._sign_in_form(page_request, back_to)
        if is_post and not _has_form_token(page_request):
            if request.path != _SIGN_IN:
                raise Rejected(403, "the form was out of date, so nothing was done. Load its page again")
            if page_request.session:  # another tab has signed in since this form was shown
                return see_other(_own_page(back_to))
            return await self._sign_in_form(page_request, back_to, 403, "The form was out of date, or cookies are off.")
        return await page(page_request)

    async def _sign_in_form(
        self, page_request: PageRequest, back_to: str, status: int = 200, problem: str = ""
    ) -> web.Response:
        # This cookie only ties the form to the browser. Signing in replaces it.
        has_cookie = re.fullmatch("[0-9a-f]{64}", page_request.cookie)
        page_request.cookie = page_request.cookie if has_cookie else new_cookie()
        name = page_request.form.get("name", "")
        response = await page_request.page("sign_in", status, back_to=_own_page(back_to), problem=problem, name=name)
        # To set the same cookie again could undo a sign-in that another tab has made since the request left.
        return response if has_cookie else self._with_cookie(response, page_request.cookie)

    async def _sign_in(self, page_request: PageRequest) -> web.Response:
        back_to, address = page_request.form.get("next", ""), page_request.request.remote or ""
        if wait := math.ceil(self._sign_ins.wait_for(address, SIGN_INS_PER_MINUTE)):
            response = await self._sign_in_form(
                page_request, back_to, 429, f"Too many attempts. Try again in {wait} s."
            )
            response.headers["Retry-After"] = str(wait)
            return response
        token, name = page_request.form.get("token", "").strip(), page_request.form.get("name", "").strip()
        identify = self._operators.identify
        if identify(token).rights and identify(name).rights:
            del page_request.form["name"]  # a name goes in the audit and the log, where no token may
            return await self._sign_in_form(page_request, back_to, 400, "Your name: that is a token, not a name.")
        try:
            cookie = await self._sessions.start(token, name)
        except ValueError as error:
            return await self._sign_in_form(page_request, back_to, 400, f"Your name: {error}.")
        if cookie is None:
            log.warning("console_sign_in_failed", address=address)
            return await self._sign_in_form(
                page_request, back_to, 403, "That is not an operator token of this firewall."
            )
        await self._sessions.end(page_request.cookie)
        log.info("console_signed_in", address=address)
        return self._with_cookie(see_other(_own_page(back_to)), cookie)

    async def _sign_out(self, page_request: PageRequest) -> web.Response:
        await self._sessions.end(page_request.cookie)
        return self._with_cookie(see_other(_HOME), new_cookie())

    @property
    def _cookie_name(self) -> str:
        # Cookies ignore ports, so two firewalls on one host would otherwise sign each other out.
        # Replicas listen on different addresses, and must agree on the name.
        has_own_address = self._settings.state_url and not self._settings.operator_url
        firewall = self._settings.namespace if has_own_address else self._operator_url
        return f"mcpfw_{token_hash(firewall)[:8]}"

    def _with_cookie(self, response: web.Response, cookie: str) -> web.Response:
        secure = self._operator_url.lower().startswith("https:")
        # Lax, since under Strict a link from a chat would arrive without its session.
        response.set_cookie(self._cookie_name, cookie, path=_HOME, httponly=True, samesite="Lax", secure=secure)
        return response


def _has_form_token(page_request: PageRequest) -> bool:
    sent, expected = page_request.form.get("csrf", ""), csrf_token(page_request.cookie)
    return bool(page_request.cookie) and hmac.compare_digest(sent.encode(), expected.encode())


def _own_page(path: str) -> str:
    return path if _OWN_PAGE.fullmatch(path) else _HOME


async def _no_such_page(page_request: PageRequest) -> web.Response:
    """A link that is copied from a sentence often takes its punctuation along."""
    path = page_request.request.path
    trimmed = path.rstrip("/.,;:!?)]>'\"`* ")
    if trimmed in ("/console/approvals", _SIGN_IN) or (trimmed != path and _OWN_PAGE.fullmatch(trimmed)):
        return see_other(_own_page(trimmed))
    raise Rejected(404, "the console has no page at this address")


async def _root(request: web.Request) -> web.Response:
    if request.method not in ("GET", "HEAD"):  # an MCP client that was given the wrong address
        raise web.HTTPNotFound
    return see_other(_HOME)


async def _asset(name: str, request: web.Request) -> web.Response:
    body, content_type = (_STATIC / name).read_bytes(), _CONTENT_TYPES[name.rpartition(".")[2]]
    return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)
