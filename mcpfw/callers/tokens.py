"""Access tokens (JWTs) from the team's identity provider."""

from typing import Any

import jwt

from mcpfw.callers.challenges import BadToken, MissingScope
from mcpfw.callers.jwks import ALGORITHMS, SigningKeys
from mcpfw.callers.label_writer import LabelWriter
from mcpfw.callers.setup import public_base
from mcpfw.config.settings import CallerSettings
from mcpfw.protocol.messages import TOKEN_PREFIX, Caller
from mcpfw.protocol.paths import MCP_PATH
from mcpfw.protocol.tree import value_at
from mcpfw.util.errors import ConfigError
from mcpfw.util.urls import is_protected

_LEEWAY_SECONDS = 30
_MAX_SUBJECT_LENGTH = 255
_SIGN_IN_CLAIMS = ("auth_time", "amr", "nonce", "at_hash")  # OpenID Connect writes these when a person signs in
_PROBLEMS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "the token has expired",
    jwt.ImmatureSignatureError: "the token is not valid yet",
    jwt.InvalidAudienceError: "the token is for another audience",
    jwt.InvalidIssuerError: "the token is from another issuer",
    jwt.InvalidSignatureError: "the token's signature is wrong",
    jwt.MissingRequiredClaimError: "the token lacks one of iss, aud, exp and sub",
}


class TokenVerifier:
    def __init__(self, issuer: str, settings: CallerSettings, labels: LabelWriter) -> None:
        for name, url in (("JWT_ISSUER", issuer), ("JWT_JWKS_URL", settings.jwt_jwks_url)):
            if url and not is_protected(url):
                raise ConfigError(f"{name} must be an https:// URL, unless it is on loopback")
        if not settings.jwt_algorithms or set(settings.jwt_algorithms) - ALGORITHMS.keys():
            raise ConfigError(f"JWT_ALGORITHMS must be among {', '.join(ALGORITHMS)}")
        for name, scopes in (
            ("JWT_REQUIRED_SCOPES", settings.jwt_required_scopes),
            ("JWT_ADVERTISED_SCOPES", settings.jwt_advertised_scopes),
        ):
            if not all("!" <= c <= "~" and c not in '"\\' for c in "".join(scopes)):
                raise ConfigError(f"{name} must be scope names with commas between them")
        if not (settings.jwt_audience or settings.public_url):
            raise ConfigError("JWT_ISSUER needs JWT_AUDIENCE or PUBLIC_URL, or a token for any service would do")
        self._issuer, self._settings, self._labels = issuer, settings, labels
        self._keys = SigningKeys(issuer, settings)

    async def holder_of(self, token: str, path: str) -> Caller:
        """`path` is that of the endpoint that is called."""
        claims = await self._claims(token, self._audiences(path))
        subject = claims["sub"]
        if not (0 < len(subject) <= _MAX_SUBJECT_LENGTH and subject.isprintable()):
            raise BadToken(f"the token's subject must be 1 to {_MAX_SUBJECT_LENGTH} printable characters")
        granted = _granted_scopes(claims)
        if any(scope not in granted for scope in self._settings.jwt_required_scopes):
            raise MissingScope("the token lacks a required scope")
        caller = Caller(TOKEN_PREFIX + subject, self._groups(claims))
        if name := self._settings.jwt_label_claim:
            issued_at = max(0, int(claims.get("iat", 0)))  # PyJWT has checked that it is a time in the past
            self._labels.note(caller.name, _claim(claims, name), issued_at)
        return caller

    def _audiences(self, path: str) -> list[str]:
        """A token for /mcp is for every server, and one for /mcp/NAME is for that server alone."""
        if self._settings.jwt_audience:
            return [self._settings.jwt_audience]
        return [f"{public_base(self._settings)}{each}" for each in (MCP_PATH, path)]

    async def _claims(self, token: str, audiences: list[str]) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token)
            algorithm = header.get("alg", "")
            if algorithm not in self._settings.jwt_algorithms:
                raise BadToken("the token's algorithm is not in JWT_ALGORITHMS")
            if (key := await self._keys.find(header.get("kid"), algorithm)) is None:
                raise BadToken("the token is not signed with a key of the issuer")
            return jwt.decode(
                token,
                key,
                [algorithm],
                options={"require": ["iss", "aud", "exp", "sub"]},
                audience=audiences,
                issuer=self._issuer,
                leeway=_LEEWAY_SECONDS,
            )
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise BadToken(_PROBLEMS.get(type(error), "the token is malformed")) from None

    def _groups(self, claims: dict[str, Any]) -> tuple[str, ...]:
        name = self._settings.jwt_groups_claim
        found = _claim(claims, name)
        groups = [] if found is None else found if isinstance(found, list) else [found]
        # A rule may deny by group, so groups that were left out or cannot be read are not the same as none.
        left_out = value_at(claims, "_claim_names", name) or (found is None and claims.get("hasgroups"))
        if left_out or not all(isinstance(group, str) for group in groups):
            raise BadToken("the token's groups claim is not a list of names")
        return tuple(groups)


def _claim(claims: dict[str, Any], name: str) -> Any:
    """A name with dots is a claim's whole name, as a URL is, or else the path to a nested claim."""
    return claims[name] if name in claims else value_at(claims, *name.split("."))


def _granted_scopes(claims: dict[str, Any]) -> list[Any]:
    """A user's roles say what the user may do, not what the user let this client do. So only an application's count."""
    if "scope" in claims or "scp" in claims:
        scopes = claims.get("scope", claims.get("scp"))
        return scopes.split() if isinstance(scopes, str) else scopes if isinstance(scopes, list) else []
    roles = claims.get("roles")
    return roles if isinstance(roles, list) and not _names_a_user(claims) else []


def _names_a_user(claims: dict[str, Any]) -> bool:
    """An ID token has a user's roles and no scopes. `idtyp` and `oid` are Entra ID's ways to tell who holds a token."""
    if any(name in claims for name in _SIGN_IN_CLAIMS):
        return True
    if "idtyp" in claims:
        return bool(claims["idtyp"] != "app")
    return "oid" in claims and claims["oid"] != claims["sub"]
