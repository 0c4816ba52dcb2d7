"""The console's routes, and what guards all of them."""

import hmac
import math
import re
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from urllib.parse import parse_qsl

from aiohttp import web

from mcpfw.admin.approving import ApproverActions
from mcpfw.admin.console.approvals import ApprovalPages
from mcpfw.admin.console.grants import grants_page, revoke_grant
from mcpfw.admin.console.pages import Page, PageRequest, Route, see_other
from mcpfw.admin.console.sessions import ConsoleSessions, csrf_token, new_cookie
from mcpfw.admin.http import Rejected
from mcpfw.admin.remembering import GrantActions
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
_APPROVAL = "/console/approvals/{id:[0-9a-f]+}"
_OWN_PAGE = re.compile(
    r"/console(/approvals/[0-9a-f]{1,64}|/(grants|marks|servers|tools|activity)(/[\w-]+)*)?(\?[\w%&=+.~*/:@,;!$'()?-]*)?",
    re.ASCII,
)
_MAX_FORM_BYTES = 16384
_STATIC = files("mcpfw.admin.console") / "static"
_CONTENT_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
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
        actions: ApproverActions,
        grants: GrantActions,
        pages: Sequence[Route],
    ) -> None:
        self._settings, self._operator_url, self._operators = settings, operator_url, operators
        self._hosts = HostCheck(settings)
        self._sessions = ConsoleSessions(store, operators, audit)
        self._sign_ins = RateLimiter()
        self._approvals = ApprovalPages(actions, store)
        self._grants = grants
        self._pages = pages

    def routes(self) -> list[web.RouteDef]:
        approvals, either = self._approvals, Right.APPROVE | Right.AUDIT
        table: list[tuple[str, str, Right, Page]] = [
            ("GET", _HOME, either, self._home),
            ("GET", "/console/", either, self._home),
            ("GET", "/console/sign-in", either, self._home),
            ("POST", "/console/sign-in", Right.NONE, self._sign_in),
            ("POST", "/console/sign-out", Right.NONE, self._sign_out),
            ("GET", "/console/waiting", Right.APPROVE, approvals.waiting_ids),
            ("GET", _APPROVAL, Right.APPROVE, approvals.one),
            ("GET", f"{_APPROVAL}/card", Right.APPROVE, approvals.card),
            ("POST", f"{_APPROVAL}/{{verb:approve|deny}}", Right.APPROVE, approvals.decide),
            ("GET", "/console/grants", Right.APPROVE, partial(grants_page, self._grants)),
            ("POST", "/console/grants/{id:[0-9a-f]+}/revoke", Right.APPROVE, partial(revoke_grant, self._grants)),
            *self._pages,
        ]
        table += [
            ("GET", f"/console/static/{file.name}", Right.NONE, partial(_asset, file.name))
            for file in _STATIC.iterdir()
        ]
        return [web.route(verb, path, partial(self._guarded, right, page)) for verb, path, right, page in table]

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
        if request.method == "POST":
            page_request.form = await self._read_form(page_request)
        if not any_of:
            return await page(page_request)
        page_request.session = await self._sessions.find(page_request.cookie) if page_request.cookie else None
        if page_request.session is None:
            if request.method == "POST":
                back_to = request.path.rpartition("/")[0]
                return await self._sign_in_form(
                    page_request, back_to, 403, "Your session has ended. Nothing was decided."
                )
            return await self._sign_in_form(page_request, request.raw_path)
        if not page_request.may(any_of):
            needed = "an approver's token" if Right.APPROVE in any_of else "the audit token"
            raise Rejected(403, f"This page needs {needed}. Sign out, then sign in with it.")
        return await page(page_request)

    async def _read_form(self, page_request: PageRequest) -> dict[str, str]:
        body = await intake.read_body(page_request.request, _MAX_FORM_BYTES, self._settings.read_timeout_seconds)
        form = dict(parse_qsl(body.decode(errors="replace")))
        if not (
            page_request.cookie
            and hmac.compare_digest(form.get("csrf", "").encode(), csrf_token(page_request.cookie).encode())
        ):
            raise Rejected(403, "This form is out of date, or cookies are off. Load the page again.")
        return form

    async def _home(self, page_request: PageRequest) -> web.Response:
        return (
            await self._approvals.all(page_request)
            if page_request.may(Right.APPROVE)
            else see_other("/console/activity")
        )

    async def _sign_in_form(
        self, page_request: PageRequest, back_to: str, status: int = 200, problem: str = ""
    ) -> web.Response:
        # This cookie only ties the form to the browser. Signing in replaces it.
        page_request.cookie = page_request.cookie if re.fullmatch("[0-9a-f]{64}", page_request.cookie) else new_cookie()
        name = page_request.form.get("name", "")
        response = await page_request.page("sign_in", status, back_to=_own_page(back_to), problem=problem, name=name)
        return self._with_cookie(response, page_request.cookie)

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
        return f"mcpfw_{token_hash(self._operator_url)[:8]}"

    def _with_cookie(self, response: web.Response, cookie: str) -> web.Response:
        secure = self._operator_url.lower().startswith("https:")
        # Lax, since under Strict a link from a chat would arrive without its session.
        response.set_cookie(self._cookie_name, cookie, path=_HOME, httponly=True, samesite="Lax", secure=secure)
        return response


def _own_page(path: str) -> str:
    return path if _OWN_PAGE.fullmatch(path) else _HOME


async def _asset(name: str, page_request: PageRequest) -> web.Response:
    body = (_STATIC / name).read_bytes()
    return web.Response(body=body, content_type=_CONTENT_TYPES[name.rpartition(".")[2]], charset="utf-8")
