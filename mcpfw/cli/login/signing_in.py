"""The operator's sign-in to one server. It is held in memory, so a command that fails later leaves nothing behind."""

from dataclasses import dataclass, replace
from secrets import token_hex

from mcpfw.cli.login import browser
from mcpfw.config.keyring import TokenKeyring
from mcpfw.config.servers import ServerConfig
from mcpfw.config.settings import TokenKeySettings, UpstreamSettings
from mcpfw.state.memory import MemoryStore
from mcpfw.upstream.discovery import FetchError, Listing, fetch_catalog
from mcpfw.upstream.http import HttpTransport
from mcpfw.upstream.oauth.authorization import begin, finish, stepped_up
from mcpfw.upstream.oauth.errors import NoOAuth, OAuthError
from mcpfw.upstream.oauth.metadata import discover
from mcpfw.upstream.oauth.records import SignInRecord
from mcpfw.upstream.oauth.registration import choose_client, has_registered_client
from mcpfw.upstream.oauth.user_tokens import UserTokens
from mcpfw.upstream.oauth.vault import TokenStore
from mcpfw.util.urls import is_protected

_MAX_SIGN_INS = 3  # a server may want more scopes after the first, or have moved to another issuer


@dataclass(frozen=True, repr=False)
class SignedIn:
    record: SignInRecord
    keys: dict[str, str]  # for the server's entry
    listing: Listing | FetchError


async def sign_in_if_wanted(config: ServerConfig, failure: FetchError | None, *, no_browser: bool) -> SignedIn | None:
    """For a new server. `failure` is why it gave no tools without a sign-in. Raises `OAuthError`."""
    settings = config.connection
    if not isinstance(settings, UpstreamSettings):
        return None
    if config.sign_in:
        return await sign_in(config, no_browser=no_browser)
    is_free_to = is_protected(settings.upstream_mcp_url) and not settings.sets_authorization
    if not (failure and failure.wants_credential and is_free_to):
        return None
    try:
        settings = settings.model_copy(update={"upstream_sign_in": "one_user"})
        return await sign_in(replace(config, connection=settings), no_browser=no_browser)
    except NoOAuth:
        return None


async def sign_in(config: ServerConfig, earlier: SignInRecord | None = None, *, no_browser: bool) -> SignedIn:
    """It also lists the tools, which shows that the server takes the token. Raises `OAuthError`."""
    keyring = TokenKeyring(TokenKeySettings(token_encryption_key=token_hex(32)))
    tokens = UserTokens(config, TokenStore(MemoryStore(), keyring))
    settings = tokens.settings
    for _ in range(_MAX_SIGN_INS):
        record = await _sign_in_once(tokens, settings, config.label or "the server", earlier, no_browser=no_browser)
        if has_registered_client(settings):  # its secret must never go to another issuer
            settings = settings.model_copy(update={"upstream_oauth_issuer": record.endpoint.issuer})
        await tokens.vault.save(record)
        listing = await _list_tools(tokens)
        earlier = await tokens.vault.read(None)
        if not (isinstance(listing, FetchError) and listing.wants_credential):
            assert earlier
            keys = {"sign_in": config.sign_in, "oauth_issuer": settings.upstream_oauth_issuer}
            return SignedIn(earlier, {key: value for key, value in keys.items() if value}, listing)
    raise OAuthError(f"the server still refuses the token after {_MAX_SIGN_INS} sign-ins")


async def _sign_in_once(
    tokens: UserTokens, settings: UpstreamSettings, subject: str, earlier: SignInRecord | None, *, no_browser: bool
) -> SignInRecord:
    discovery = stepped_up(await discover(tokens.http, settings), earlier)
    if not (no_browser or browser.has_terminal()):
        raise OAuthError(
            "it wants an OAuth sign-in, and there is no terminal; run this command again with --no-browser"
        )
    http = tokens.http.within(discovery.reach)
    async with browser.listening(settings.upstream_oauth_redirect_url) as callback:
        client = await choose_client(http, settings, discovery, callback.url)
        attempt = await begin(http, discovery, client, callback.url)
        answer = await callback.answer_to(attempt, subject, no_browser=no_browser)
    return await finish(http, attempt, answer, None)


async def _list_tools(tokens: UserTokens) -> Listing | FetchError:
    try:
        async with HttpTransport(tokens.settings, tokens) as transport:
            return await fetch_catalog(transport)
    except FetchError as failure:
        return failure
