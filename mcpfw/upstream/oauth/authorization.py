"""The authorization code flow: the link for a person's browser, and the answer that the browser brings back."""

import time
from collections.abc import Mapping
from secrets import token_urlsafe

from mcpfw.protocol.challenges import scopes_in
from mcpfw.upstream.oauth.errors import ClientRefused, OAuthError
from mcpfw.upstream.oauth.grants import known_error, request_tokens
from mcpfw.upstream.oauth.metadata import Discovery
from mcpfw.upstream.oauth.records import Client, Record, SignInRecord, TokenEndpoint, Tokens
from mcpfw.upstream.oauth.requests import OAuthHttp

SECONDS_TO_FINISH = 600
_OFFLINE = "offline_access"


class Attempt(Record):
    link: str
    state: str
    verifier: str
    redirect_url: str
    scopes: tuple[str, ...]
    endpoint: TokenEndpoint
    needs_issuer_in_answer: bool


def stepped_up(discovery: Discovery, earlier: SignInRecord | None) -> Discovery:
    """With the scopes of the last sign-in and those that the server has asked for since, so that no right is lost."""
    scopes = discovery.scopes
    if earlier and earlier.endpoint.issuer == discovery.issuer.issuer:
        scopes = (*earlier.scopes, *(earlier.wanted_scopes or ()), *scopes)
    if scopes and _OFFLINE in discovery.issuer.scopes_supported:  # alone, it would replace the issuer's defaults
        scopes = (*scopes, _OFFLINE)
    return discovery.model_copy(update={"scopes": scopes_in(" ".join(scopes))})


async def begin(http: OAuthHttp, discovery: Discovery, client: Client, redirect_url: str) -> Attempt:
    from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
    from authlib.oauth2.rfc7636 import create_s256_code_challenge

    issuer, state, verifier = discovery.issuer, token_urlsafe(32), token_urlsafe(48)
    try:
        page = (await http.route(issuer.authorization_endpoint)).url.with_fragment(None)
        await http.route(issuer.token_endpoint)  # so that nobody signs in for nothing
    except OAuthError as error:
        raise OAuthError(f"its issuer's endpoints cannot be used: {error}") from None
    link = prepare_grant_uri(
        str(page),
        client.id,
        "code",
        redirect_url,
        " ".join(discovery.scopes),
        state,
        code_challenge=create_s256_code_challenge(verifier),
        code_challenge_method="S256",
        resource=discovery.resource,
        audience=discovery.audience,
    )
    endpoint = TokenEndpoint(
        issuer=issuer.issuer,
        url=issuer.token_endpoint,
        revocation_url=issuer.revocation_endpoint,
        client=client,
        resource=discovery.resource,
        reach=discovery.reach,
    )
    return Attempt(
        link=link,
        state=state,
        verifier=verifier,
        redirect_url=redirect_url,
        scopes=discovery.scopes,
        endpoint=endpoint,
        needs_issuer_in_answer=issuer.authorization_response_iss_parameter_supported,
    )


async def finish(http: OAuthHttp, attempt: Attempt, answer: Mapping[str, str], caller: str | None) -> SignInRecord:
    """`answer` is the query of the address to which the issuer sent the browser."""
    if answer.get("state") != attempt.state:
        raise OAuthError("the answer belongs to another sign-in")
    # RFC 9207. Otherwise one issuer could have the code of another sent to its own token endpoint.
    if (attempt.needs_issuer_in_answer or "iss" in answer) and answer.get("iss") != attempt.endpoint.issuer:
        raise OAuthError("the answer does not come from the issuer that was asked")
    if "error" in answer or not answer.get("code"):
        raise OAuthError(f"the issuer did not allow it{known_error(answer.get('error'))}")
    asked_at = time.time()
    grant = {"code": answer["code"], "redirect_uri": attempt.redirect_url, "code_verifier": attempt.verifier}
    try:
        endpoint, tokens = await _redeem(http, attempt.endpoint, grant)
    except OAuthError as error:
        raise OAuthError(f"the issuer gave no token: {error}") from None
    scopes = attempt.scopes or tokens.scopes
    record = SignInRecord(caller=caller, endpoint=endpoint, signed_in_at=time.time(), scopes=scopes, generation="")
    return record.with_tokens(tokens, asked_at)


async def _redeem(http: OAuthHttp, endpoint: TokenEndpoint, grant: Mapping[str, str]) -> tuple[TokenEndpoint, Tokens]:
    """Nothing tells in which of the two ways an operator's own client was registered to send its secret."""
    try:
        return endpoint, await request_tokens(http, endpoint, "authorization_code", **grant)
    except ClientRefused:
        if endpoint.client.auth_method != "client_secret_basic":
            raise
    client = endpoint.client.model_copy(update={"auth_method": "client_secret_post"})
    endpoint = endpoint.model_copy(update={"client": client})
    return endpoint, await request_tokens(http, endpoint, "authorization_code", **grant)
