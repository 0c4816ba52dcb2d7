"""Having a person sign in at the team's identity provider, to learn which caller they are."""

from collections.abc import Mapping

from mcpfw.config.settings import Settings
from mcpfw.upstream.oauth.authorization import Attempt, begin, finish
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.upstream.oauth.metadata import Discovery, find_issuer
from mcpfw.upstream.oauth.registration import own_client
from mcpfw.upstream.oauth.requests import OAuthHttp

_SECONDS = 10.0


class IdentityProvider:
    """It asks for the token that the person's MCP client would get, so that the same checks give the same name."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._http = OAuthHttp(settings.proxy_for, None, _SECONDS)

    async def begin(self, endpoint_url: str, redirect_url: str) -> Attempt:
        settings = self._settings
        if (issuer := await find_issuer(self._http, settings.jwt_issuer or "")) is None:
            raise OAuthError("the metadata of JWT_ISSUER was not found")
        scopes = settings.jwt_advertised_scopes or settings.jwt_required_scopes
        discovery = Discovery(issuer=issuer, resource=endpoint_url, scopes=scopes, audience=settings.jwt_audience)
        client = own_client(issuer, settings.jwt_client_id or "", settings.jwt_client_secret)
        return await begin(self._http, discovery, client, redirect_url)

    async def access_token(self, attempt: Attempt, answer: Mapping[str, str]) -> str:
        return (await finish(self._http, attempt, answer, None)).access_token
