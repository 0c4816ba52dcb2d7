"""The client that the firewall is to an issuer: the operator's own, or one that it registers (RFC 7591)."""

from mcpfw.config.credentials import is_client_document
from mcpfw.config.settings import UpstreamSettings
from mcpfw.protocol import wirejson
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.upstream.oauth.metadata import Discovery, Issuer
from mcpfw.upstream.oauth.records import Client
from mcpfw.upstream.oauth.requests import OAuthHttp
from mcpfw.util.urls import is_loopback, parse_url

_PUBLIC = "none"
_WITH_SECRET = ("client_secret_basic", "client_secret_post")
_OWN_CLIENT = "register a client there yourself, and give its id to `mcpfw login --client-id`"


async def choose_client(http: OAuthHttp, settings: UpstreamSettings, discovery: Discovery, redirect_url: str) -> Client:
    issuer, own_id, secret = discovery.issuer, settings.upstream_oauth_client_id, settings.upstream_oauth_client_secret
    if own_id and (has_registered_client(settings) or issuer.client_id_metadata_document_supported):
        return own_client(issuer, own_id, secret)
    if issuer.registration_endpoint is None:
        raise OAuthError(f"its issuer does not register clients; {_OWN_CLIENT}")
    # For each sign-in anew: an issuer that has forgotten a client says so only to the person's browser.
    return await _register(http, discovery, issuer.registration_endpoint, redirect_url)


def has_registered_client(settings: UpstreamSettings) -> bool:
    """Whether the operator has registered one at an issuer. A metadata document is good at any issuer."""
    client_id = settings.upstream_oauth_client_id
    return client_id is not None and bool(settings.upstream_oauth_client_secret or not is_client_document(client_id))


def own_client(issuer: Issuer, client_id: str, secret: str | None) -> Client:
    return Client(id=client_id, secret=secret, auth_method=_first_method(issuer, _WITH_SECRET) if secret else _PUBLIC)


async def _register(http: OAuthHttp, discovery: Discovery, url: str, redirect_url: str) -> Client:
    method, redirect = _first_method(discovery.issuer, (*_WITH_SECRET, _PUBLIC)), parse_url(redirect_url)
    request = {
        "client_name": "mcpfw",
        "application_type": "native" if redirect and is_loopback(redirect.host or "") else "web",
        "redirect_uris": [redirect_url],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    }
    if discovery.scopes:  # some issuers let a client ask only for those that it registered with
        request["scope"] = " ".join(discovery.scopes)
    try:
        answer = await http.post(url, {"Content-Type": "application/json"}, wirejson.encode(request))
    except OAuthError as error:
        raise OAuthError(f"its issuer did not register mcpfw: {error}") from None
    client_id, secret = answer.json.get("client_id"), answer.json.get("client_secret")
    if answer.status not in (200, 201) or not (client_id and isinstance(client_id, str)):
        raise OAuthError(f"its issuer did not register mcpfw (HTTP {answer.status}); {_OWN_CLIENT}")
    method = answer.json.get("token_endpoint_auth_method") or method
    if method == _PUBLIC or not (secret and isinstance(secret, str)):
        return Client(id=client_id)
    return Client(id=client_id, secret=secret, auth_method=method if method in _WITH_SECRET else _WITH_SECRET[0])


def _first_method(issuer: Issuer, methods: tuple[str, ...]) -> str:
    return next((method for method in methods if method in issuer.token_endpoint_auth_methods_supported), methods[0])
