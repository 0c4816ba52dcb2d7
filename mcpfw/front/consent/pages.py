"""The steps of a caller's sign-in to a server: show who you are, consent, sign in at the issuer, come back.

The link proves nothing. Otherwise one caller could send its link to another person, and get that person's rights.
"""

import hmac
from collections.abc import Mapping
from functools import partial

from aiohttp import web
from yarl import URL

from mcpfw.audit.actions import record_action
from mcpfw.audit.writer import AuditWriter
from mcpfw.callers.challenges import NotSignedIn
from mcpfw.config.settings import Settings
from mcpfw.front.consent.browser import Browser, PageGuard, Problem
from mcpfw.front.consent.provider import IdentityProvider
from mcpfw.front.consent.visits import Visit, Visits
from mcpfw.front.sign_in import SignIn
from mcpfw.protocol.paths import SIGN_IN_PATH
from mcpfw.upstream.oauth.authorization import begin, finish, stepped_up
from mcpfw.upstream.oauth.metadata import discover
from mcpfw.upstream.oauth.registration import choose_client
from mcpfw.upstream.oauth.user_tokens import UserTokens
from mcpfw.upstream.oauth.vault import TokenStore
from mcpfw.upstream.server import Server
from mcpfw.util import log
from mcpfw.util.text import visible

_PROVIDER_CALLBACK = f"{SIGN_IN_PATH}/callback"
_START_AGAIN = "This sign-in has ended, or was begun in another browser. Open your own link again."


class SignInPages:
    def __init__(
        self, settings: Settings, servers: Mapping[str, Server], callers: SignIn, tokens: TokenStore, audit: AuditWriter
    ) -> None:
        self._servers, self._callers, self._audit = servers, callers, audit
        self._url, self._visits = tokens.firewall_url, Visits(tokens)
        self._guard = PageGuard(settings, tokens.firewall_url)
        self._provider = IdentityProvider(settings) if settings.jwt_client_id else None
        self._takes_tokens = bool(settings.jwt_issuer) and not self._provider

    def routes(self) -> list[web.RouteDef]:
        server = SIGN_IN_PATH + "/{server}"
        link = server + "/{link_id:[0-9a-f]{32}}{punctuation:[/.,;:!)]*}"  # copied from a sentence
        pages = [
            ("GET", link, self._ask_who),
            ("POST", link, self._check_who),
            ("GET", _PROVIDER_CALLBACK, self._back_from_provider),
            ("POST", f"{server}/consent", self._act_on_consent),
            # Each server has its own, so that an answer for one can never be taken for another's.
            ("GET", f"{server}/callback", self._back_from_issuer),
        ]
        return [web.route(verb, path, partial(self._guard.serve, page)) for verb, path, page in pages]

    async def _ask_who(self, browser: Browser, status: int = 200, problem: str = "") -> web.Response:
        name = browser.request.match_info["server"]
        self._tokens_of(name)
        ways = {"keys": bool(self._callers.keys), "tokens": self._takes_tokens, "provider": bool(self._provider)}
        return browser.page("who", status, server=name, problem=problem, **ways)

    async def _check_who(self, browser: Browser) -> web.Response:
        name, link_id = browser.request.match_info["server"], browser.request.match_info["link_id"]
        visit = Visit(server=name, vault=self._tokens_of(name).vault.prefix, link_id=link_id)
        if self._provider and "provider" in browser.form:
            endpoint_url = self._url + self._servers[name].config.path
            attempt = await self._provider.begin(endpoint_url, self._url + _PROVIDER_CALLBACK)
            await self._visits.keep(browser.cookie, _PROVIDER_CALLBACK, visit.model_copy(update={"attempt": attempt}))
            return _see_other(attempt.link)
        try:
            return await self._ask_consent(browser, visit, browser.form.get("credential", "").strip())
        except NotSignedIn as failure:
            return await self._ask_who(browser, 403, f"That did not work: {failure}.")

    async def _back_from_provider(self, browser: Browser) -> web.Response:
        visit = await self._take(browser, _PROVIDER_CALLBACK, browser.request.query.get("state", ""))
        if not (self._provider and visit.attempt):
            raise Problem(403, _START_AGAIN)
        token = await self._provider.access_token(visit.attempt, browser.request.query)
        try:
            return await self._ask_consent(browser, visit, token)
        except NotSignedIn as failure:
            raise Problem(403, f"The firewall does not accept your identity provider's token: {failure}.") from None

    async def _ask_consent(self, browser: Browser, visit: Visit, credential: str) -> web.Response:
        tokens = self._tokens_of(visit.server)
        caller = (await self._callers.holder_of(credential, self._servers[visit.server].config.path)).name
        visit = visit.model_copy(update={"caller": caller, "key_hash": self._callers.key_hash(caller), "attempt": None})
        if not any(hmac.compare_digest(visit.link_id, own) for own in tokens.vault.link_ids(caller)):
            log.warning("sign_in_link_refused", server=visit.server, caller=caller)
            raise Problem(403, "This link was made for another caller. Use only a link that your own agent gives you.")
        earlier = await tokens.vault.read(caller)
        discovery = stepped_up(await discover(tokens.http, tokens.settings), earlier)
        visit = visit.model_copy(update={"discovery": discovery})
        return browser.page(
            "consent",
            server=visit.server,
            caller=visible(caller),
            address=URL(tokens.settings.upstream_mcp_url).origin(),
            issuer=visible(discovery.issuer.issuer),
            scopes=discovery.scopes,
            is_signed_in=bool(earlier and earlier.tokens),
            action=URL(f"{tokens.pages_url}/consent").raw_path,
            visit_id=await self._visits.keep(browser.cookie, f"{visit.server}/consent", visit),
        )

    async def _act_on_consent(self, browser: Browser) -> web.Response:
        name, choice = browser.request.match_info["server"], browser.form.get("choice")
        visit = await self._take(browser, f"{name}/consent", browser.form.get("visit", ""))
        tokens = self._tokens_of(name)
        assert visit.caller
        assert visit.discovery
        if choice == "sign-out":
            await tokens.sign_out(visit.caller)
            record_action(self._audit, "server_sign_out", visit.caller, server=name, caller=visit.caller)
            return browser.page("signed-out", server=name)
        if choice != "allow":
            return browser.page("cancelled", server=name)
        http, redirect_url = tokens.http.within(visit.discovery.reach), f"{tokens.pages_url}/callback"
        client = await choose_client(http, tokens.settings, visit.discovery, redirect_url)
        attempt = await begin(http, visit.discovery, client, redirect_url)
        await self._visits.keep(browser.cookie, f"{name}/callback", visit.model_copy(update={"attempt": attempt}))
        return _see_other(attempt.link)

    async def _back_from_issuer(self, browser: Browser) -> web.Response:
        name, answer = browser.request.match_info["server"], browser.request.query
        visit, tokens = await self._take(browser, f"{name}/callback", answer.get("state", "")), self._tokens_of(name)
        assert visit.caller
        assert visit.attempt
        record = await finish(tokens.http.within(visit.attempt.endpoint.reach), visit.attempt, answer, visit.caller)
        await tokens.vault.save(record.model_copy(update={"key_hash": visit.key_hash}))
        record_action(self._audit, "server_sign_in", visit.caller, server=name, caller=visit.caller)
        return browser.page("signed-in", server=name, caller=visible(visit.caller))

    async def _take(self, browser: Browser, step: str, visit_id: str) -> Visit:
        visit = await self._visits.take(browser.cookie, step, visit_id)
        if visit is None or visit.vault != self._tokens_of(visit.server).vault.prefix:
            raise Problem(403, _START_AGAIN)
        if visit.caller and visit.key_hash != self._callers.key_hash(visit.caller):
            raise Problem(403, "Your key has expired, or has been revoked.")
        return visit

    def _tokens_of(self, name: str) -> UserTokens:
        tokens = server.transport.sign_ins if (server := self._servers.get(name)) else None
        if not (isinstance(tokens, UserTokens) and tokens.is_for_each_caller):
            raise Problem(404, "No server here has this sign-in link.")
        return tokens


def _see_other(url: str) -> web.Response:
    return web.Response(status=303, headers={"Location": url})
