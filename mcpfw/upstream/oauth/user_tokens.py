"""The token for each call to a server that people sign in to."""

import time

from mcpfw.config.servers import ServerConfig
from mcpfw.config.settings import UpstreamSettings
from mcpfw.protocol.challenges import Challenge, scopes_in
from mcpfw.protocol.paths import SIGN_IN_PATH
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.upstream.oauth.grants import request_tokens, revoke
from mcpfw.upstream.oauth.guard import GuardedHttp
from mcpfw.upstream.oauth.records import SignInRecord, TokenEndpoint, Tokens
from mcpfw.upstream.oauth.refreshing import REQUEST_SECONDS, Refresher
from mcpfw.upstream.oauth.vault import TokenStore
from mcpfw.upstream.transport import SignInNeeded, SignInState, SignInStatus

_REFUSAL_GAP_SECONDS = 10.0  # a server that refuses every token must not turn each call into a refresh
_PROBLEMS = {
    SignInStatus.SIGNED_OUT: "you have not signed in to this server",
    SignInStatus.EXPIRED: "the sign-in to this server has expired",
    SignInStatus.REVOKED: "the sign-in to this server has expired or was revoked",
    SignInStatus.NEEDS_SCOPE: "the server wants more rights than the sign-in gave",
}
_UNKNOWN_KEY = "the sign-in is encrypted under another TOKEN_ENCRYPTION_KEY (reload the firewall if that has changed)"


class UserTokens:
    """It implements `SignIns`. A `caller` of None is the firewall itself, which uses the operator's sign-in."""

    def __init__(self, config: ServerConfig, tokens: TokenStore) -> None:
        assert isinstance(config.connection, UpstreamSettings)
        self.settings = config.connection
        self.is_for_each_caller = config.sign_in == "each_caller"
        self.vault = tokens.vault(config.name, self.settings.upstream_mcp_url)
        self.http = GuardedHttp(self.settings)
        self.pages_url = f"{tokens.firewall_url}{SIGN_IN_PATH}/{config.name}"
        self._command = f"mcpfw login {config.label or ''}".strip()
        self._refresher = Refresher(self.vault, self._request_refresh, self.http.seconds)
        self._accepted: dict[str | None, str] = {}  # by owner, the generation that the server took after a refusal

    async def require(self, caller: str | None) -> None:
        await self.current(caller)

    async def current(self, caller: str | None) -> SignInRecord:
        """A sign-in whose access token can be sent. It is as stored, so no refresh token is used before it is safe."""
        owner, failure = self._owner(caller), None
        record = await self.vault.read(owner)
        if record and record.is_due(time.time()):
            failure = await self._refresher.refresh(record)
            record = await self.vault.read(owner)
        if record is None and await self.vault.is_under_unknown_key(owner):
            raise self._needed(owner, _UNKNOWN_KEY)
        if record is None or record.has_ended(time.time()):
            raise self._needed(owner, _PROBLEMS[_status_of(record)])
        if failure and record.has_expired(time.time()):
            detail = f"no token from its OAuth issuer: {failure}; the call was not sent"
            raise Refused(Refusal.UPSTREAM_UNREACHABLE, detail)
        return record

    def note_acceptance(self, used: SignInRecord) -> None:
        if time.time() < used.refused_at + _REFUSAL_GAP_SECONDS:
            self._accepted[used.caller] = used.generation

    async def after_refusal(self, used: SignInRecord, status: int, challenge: Challenge) -> None:
        """The server has refused the token of `used`. Raises `Refused`, unless there is a newer one by now."""
        owner, now = used.caller, time.time()

        def note_wanted(record: SignInRecord) -> SignInRecord | None:
            wanted = scopes_in(" ".join((*challenge.scopes, *(record.wanted_scopes or ()))))
            is_known = record.wanted_scopes is not None and set(wanted) == set(record.wanted_scopes)
            return None if is_known else record.model_copy(update={"wanted_scopes": wanted})

        def note_refused(record: SignInRecord) -> SignInRecord | None:
            is_futile = now < record.refused_at + _REFUSAL_GAP_SECONDS and self._accepted.get(owner) != used.generation
            if record.generation != used.generation or record.is_revoked or is_futile:
                return None
            if not record.refresh_token:
                return record.revoked()
            return record.model_copy(update={"refresh_at": now, "expires_at": now, "refused_at": now})

        if status == 403 and challenge.error not in (None, "insufficient_scope", "invalid_token"):
            raise Refused(Refusal.UPSTREAM_UNREACHABLE, "it does not let the user who is signed in do this (HTTP 403)")
        if status == 403 and challenge.error != "invalid_token":
            await self.vault.update(owner, note_wanted)
            raise self._needed(owner, _PROBLEMS[SignInStatus.NEEDS_SCOPE])
        if not used.refresh_token and await self._is_still_accepted(used):
            raise Refused(Refusal.UPSTREAM_UNREACHABLE, "it refused this call, though it takes the sign-in for others")
        await self.vault.update(owner, note_refused)
        if (await self.current(owner)).generation == used.generation:
            raise self._needed(owner, _PROBLEMS[SignInStatus.REVOKED])

    async def state(self, caller: str | None) -> SignInState:
        owner = self._owner(caller)
        return state_of(owner, await self.vault.read(owner))

    async def states(self) -> list[SignInState]:
        records = await self.vault.read_all() if self.is_for_each_caller else []
        return [await self.state(None), *(state_of(each.caller, each) for each in records if each.caller is not None)]

    async def sign_out(self, caller: str | None) -> bool:
        """Whether the issuer has revoked the tokens too."""
        record = await self.vault.read(caller)
        await self.vault.delete(caller)
        if record is None:
            return False
        http, endpoint = self.http.within(record.endpoint.reach), self._endpoint(record)
        # The refresh token goes first. With it, many issuers end the access token too.
        return all([await revoke(http, endpoint, token) for token in reversed(record.tokens)])

    async def close(self) -> None:
        await self._refresher.close()

    async def _is_still_accepted(self, record: SignInRecord) -> bool:
        """One tool that answers 401 must not end a sign-in that cannot be refreshed. In doubt, it stays."""
        try:
            return await self.http.within(record.endpoint.reach).probe(record.access_token) is None
        except OAuthError:
            return True

    def _owner(self, caller: str | None) -> str | None:
        return caller if self.is_for_each_caller else None

    def _needed(self, owner: str | None, problem: str) -> SignInNeeded:
        if owner is None:
            advice = f"run `{self._command}` in the firewall's folder"
            return SignInNeeded(Refusal.SIGN_IN_REQUIRED, f"{problem}; {advice}")
        link = f"{self.pages_url}/{self.vault.link_ids(owner)[0]}"
        detail = f"{problem}. Sign in at {link} - and then make the same call again"
        return SignInNeeded(Refusal.SIGN_IN_REQUIRED, detail, {"url": link})

    async def _request_refresh(self, record: SignInRecord) -> Tokens:
        http = self.http.within(record.endpoint.reach)
        http.seconds = REQUEST_SECONDS
        return await request_tokens(http, self._endpoint(record), "refresh_token", refresh_token=record.refresh_token)

    def _endpoint(self, record: SignInRecord) -> TokenEndpoint:
        """The operator may have changed the secret of an own client since the sign-in."""
        endpoint, settings = record.endpoint, self.settings
        own = (settings.upstream_oauth_issuer, settings.upstream_oauth_client_id)
        if (endpoint.issuer, endpoint.client.id) != own or not settings.upstream_oauth_client_secret:
            return endpoint
        client = endpoint.client.model_copy(update={"secret": settings.upstream_oauth_client_secret})
        return endpoint.model_copy(update={"client": client})


def state_of(caller: str | None, record: SignInRecord | None) -> SignInState:
    if record is None:
        return SignInState(caller, SignInStatus.SIGNED_OUT)
    secrets = (*record.tokens, record.replaced_token, record.endpoint.client.secret) if record.tokens else ()
    return SignInState(caller, _status_of(record), record.signed_in_at, tuple(filter(None, secrets)))


def _status_of(record: SignInRecord | None) -> SignInStatus:
    if record is None:
        return SignInStatus.SIGNED_OUT
    if record.has_ended(time.time()):
        return SignInStatus.REVOKED if record.is_revoked else SignInStatus.EXPIRED
    return SignInStatus.SIGNED_IN if record.wanted_scopes is None else SignInStatus.NEEDS_SCOPE
