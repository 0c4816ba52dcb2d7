"""Finding a server's issuer and that issuer's endpoints (RFC 9728 and RFC 8414)."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError
from yarl import URL

from mcpfw.config.settings import UpstreamSettings
from mcpfw.protocol.challenges import Challenge, scopes_in
from mcpfw.upstream.oauth.addresses import Reach
from mcpfw.upstream.oauth.errors import NoOAuth, OAuthError
from mcpfw.upstream.oauth.guard import GuardedHttp
from mcpfw.upstream.oauth.records import Record
from mcpfw.upstream.oauth.requests import OAuthHttp
from mcpfw.util.text import short_name
from mcpfw.util.urls import is_protected, parse_url

_RESOURCE = "/.well-known/oauth-protected-resource"
_OAUTH = "/.well-known/oauth-authorization-server"
_OPENID = "/.well-known/openid-configuration"


class Issuer(Record):
    """An authorization server's metadata, under the names of RFC 8414."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str | None = None
    revocation_endpoint: str | None = None
    scopes_supported: tuple[str, ...] = ()
    code_challenge_methods_supported: tuple[str, ...] = ()
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)
    client_id_metadata_document_supported: bool = False
    authorization_response_iss_parameter_supported: bool = False


class Discovery(Record):
    """Where to sign in, and what to ask for."""

    issuer: Issuer
    resource: str | None
    scopes: tuple[str, ...]
    audience: str | None = None
    reach: Reach = Reach.PUBLIC


async def discover(http: GuardedHttp, settings: UpstreamSettings) -> Discovery:
    """Raises `NoOAuth` if the server shows no sign of OAuth."""
    http, server = http.within(Reach.PUBLIC), URL(settings.upstream_mcp_url)
    try:
        challenge = await http.probe() or Challenge()
    except OAuthError as error:
        raise OAuthError(f"the server cannot be asked where to sign in: {error}") from None
    if about := await _resource_metadata(http, server, challenge):
        resource, names = _resource_in(about, server), about.get("authorization_servers")
    else:  # before 2025-06-18, a server was its own issuer
        resource, names = None, [str(server.origin()), f"{server.origin()}/"]
    issuer = await find_issuer(http, *_issuers_to_accept(names, settings.upstream_oauth_issuer, is_own=not about))
    if issuer is None:
        raise (OAuthError if about else NoOAuth)("no metadata of its issuer was found")
    if "S256" not in issuer.code_challenge_methods_supported:
        raise OAuthError("its issuer does not say that it supports PKCE with S256, which the protocol requires")

    supported = about.get("scopes_supported")
    offered = scopes_in(" ".join(map(str, supported))) if isinstance(supported, list) else ()
    return Discovery(
        issuer=issuer,
        resource=resource_of(settings, resource),
        scopes=scopes_in(settings.upstream_oauth_scope) or challenge.scopes or offered,
        audience=settings.upstream_oauth_audience,
        reach=http.reach,
    )


def resource_of(settings: UpstreamSettings, published: str | None = None) -> str | None:
    server = URL(settings.upstream_mcp_url).with_query(None).with_fragment(None)  # a query may hold a key
    resource = settings.upstream_oauth_resource or published or str(server)
    return None if resource.lower() == "none" else resource


async def find_issuer(http: OAuthHttp, name: str, *other_spellings: str) -> Issuer | None:
    if not is_protected(name):
        raise OAuthError(f"its issuer, {short_name(name)}, does not start with https://")
    parts = urlsplit(name)
    origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    places = dict.fromkeys([origin + _OAUTH + path, origin + _OPENID + path, origin + path + _OPENID])
    if not (found := await _first_document(http, places, "its issuer's metadata")):
        return None
    if found.get("issuer") not in (name, *other_spellings):
        raise OAuthError(f"the metadata of its issuer, {short_name(name)}, names another issuer")
    try:
        return Issuer.model_validate({key: value for key, value in found.items() if value is not None})
    except ValidationError as failure:
        raise OAuthError(f"its issuer's metadata has no valid {failure.errors()[0]['loc'][0]}") from None


async def _resource_metadata(http: OAuthHttp, server: URL, challenge: Challenge) -> dict[str, Any]:
    if challenge.metadata_url is None:
        places = dict.fromkeys(f"{server.origin()}{_RESOURCE}{path}" for path in (server.raw_path.rstrip("/"), ""))
        try:
            return await _first_document(http, places, "its OAuth metadata")
        except OAuthError as error:
            raise NoOAuth(str(error)) from None
    if not (found := await _first_document(http, [challenge.metadata_url], "its OAuth metadata")):
        raise OAuthError("its OAuth metadata is not at the address that it gave")
    return found


async def _first_document(http: OAuthHttp, urls: Iterable[str], what: str) -> dict[str, Any]:
    for url in urls:
        try:
            answer = await http.get(url)
        except OAuthError as error:
            raise OAuthError(f"{what} cannot be read: {error}") from None
        if answer.json:
            return answer.json
    return {}


def _resource_in(about: dict[str, Any], server: URL) -> str:
    """A server that named another's resource would get a token that is good there."""
    resource = about.get("resource")
    if isinstance(resource, str) and (url := parse_url(resource)):
        is_same_origin = (url.scheme, url.host, url.port) == (server.scheme, server.host, server.port)
        if is_same_origin and f"{server.path}/".startswith(f"{url.path.rstrip('/')}/"):
            return resource
    raise OAuthError(f"its OAuth metadata is for another address: {short_name(str(resource))}")


def _issuers_to_accept(names: Any, wanted: str | None, *, is_own: bool) -> list[str]:
    """One issuer. It has two spellings only if the server is its own issuer."""
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise OAuthError("its OAuth metadata names no issuer")
    if wanted and wanted not in names:
        raise OAuthError(f"its issuer is {short_name(names[0])}, and not that of UPSTREAM_OAUTH_ISSUER")
    return [wanted] if wanted else names if is_own else names[:1]
