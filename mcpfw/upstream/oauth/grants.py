"""Asking an issuer for tokens, and giving them back. Authlib is imported late, since most daemons never need it."""

import math
import re
from typing import Any

from mcpfw.protocol.challenges import scopes_in
from mcpfw.upstream.oauth.errors import ClientRefused, GrantRefused, OAuthError
from mcpfw.upstream.oauth.records import Client, TokenEndpoint, Tokens
from mcpfw.upstream.oauth.requests import Answer, OAuthHttp

_TOKEN = re.compile(r"[!-~]+")
_CLIENT_ERRORS = ("invalid_client", "unauthorized_client")
_FINAL_ERRORS = ("invalid_grant", *_CLIENT_ERRORS)
# The only words of the issuer's that are repeated (RFC 6749 and 8707).
_ERROR_CODES = (
    *_FINAL_ERRORS,
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "unsupported_grant_type",
    "unsupported_response_type",
    "access_denied",
    "server_error",
    "temporarily_unavailable",
)


async def request_tokens(http: OAuthHttp, endpoint: TokenEndpoint, grant_type: str, **fields: str | None) -> Tokens:
    from authlib.oauth2.rfc6749.parameters import prepare_token_request

    given: dict[str, Any] = {name: value for name, value in fields.items() if value}
    form = prepare_token_request(grant_type, resource=endpoint.resource, **given)
    return _tokens_in(await _post_form(http, endpoint.url, endpoint.client, form))


async def revoke(http: OAuthHttp, endpoint: TokenEndpoint, token: str) -> bool:
    """Whether the issuer has confirmed it."""
    from authlib.oauth2.rfc7009.parameters import prepare_revoke_token_request

    if endpoint.revocation_url is None:
        return False
    form, _ = prepare_revoke_token_request(token)
    try:
        return (await _post_form(http, endpoint.revocation_url, endpoint.client, form)).status == 200
    except OAuthError:
        return False


def known_error(error: object) -> str:
    return f" ({error})" if error in _ERROR_CODES else ""


async def _post_form(http: OAuthHttp, url: str, client: Client, form: str) -> Answer:
    from authlib.oauth2.auth import ClientAuth

    authentication = ClientAuth(client.id, client.secret, client.auth_method)
    _, headers, body = authentication.prepare("POST", url, {"Content-Type": "application/x-www-form-urlencoded"}, form)
    return await http.post(url, headers, body.encode())


def _tokens_in(answer: Answer) -> Tokens:
    fields, error = answer.json, answer.json.get("error")
    if answer.status != 200 or (error and "access_token" not in fields):  # some issuers send errors with 200
        # Without an OAuth error, the answer may be that of a gateway.
        is_final = answer.status < 500 and error in (*_FINAL_ERRORS, "bad_refresh_token")
        refusal = ClientRefused if error in _CLIENT_ERRORS else GrantRefused
        raise (refusal if is_final else OAuthError)(f"it answered {answer.status}{known_error(error)}")
    token, kind = fields.get("access_token"), fields.get("token_type", "bearer")
    if not (isinstance(token, str) and _TOKEN.fullmatch(token) and str(kind).lower() == "bearer"):
        raise OAuthError("its answer holds no bearer token")
    try:
        life = float(fields["expires_in"])  # some issuers send a string
    except (KeyError, TypeError, ValueError):
        life = 0
    refresh_token, scope = fields.get("refresh_token"), fields.get("scope")
    return Tokens(
        access_token=token,
        refresh_token=refresh_token if isinstance(refresh_token, str) else None,
        life_seconds=life if 0 < life < math.inf else None,
        scopes=scopes_in(scope) if isinstance(scope, str) else (),
    )
