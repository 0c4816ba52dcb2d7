"""What is kept of a sign-in."""

from secrets import token_hex

from pydantic import BaseModel, ConfigDict

from mcpfw.upstream.oauth.addresses import Reach

USABLE_SHARE = 0.99  # of a token's life, since it must still be good when it arrives
_RENEW_AHEAD_SECONDS = 60.0


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)

    def __repr_args__(self) -> list[tuple[str | None, object]]:
        return []  # some fields are secrets


class Client(Record):
    """The firewall, as an issuer knows it."""

    id: str
    secret: str | None = None
    auth_method: str = "none"


class TokenEndpoint(Record):
    """Where tokens come from. A refresh token is only ever sent here, whatever the server says later."""

    issuer: str
    url: str
    revocation_url: str | None = None
    client: Client
    resource: str | None = None
    reach: Reach = Reach.PUBLIC


class Tokens(Record):
    """An issuer's answer."""

    access_token: str
    refresh_token: str | None = None
    life_seconds: float | None = None
    scopes: tuple[str, ...] = ()


class SignInRecord(Record):
    caller: str | None  # None: the operator
    key_hash: str | None = None  # of the caller's API key, since its name may be given to another person
    endpoint: TokenEndpoint
    signed_in_at: float
    scopes: tuple[str, ...] = ()
    wanted_scopes: tuple[str, ...] | None = None  # the server has refused a call for want of rights
    # The rest changes with each refresh.
    generation: str
    access_token: str = ""
    replaced_token: str = ""  # the access token before it, which may still be good
    refresh_token: str | None = None
    refresh_at: float | None = None
    expires_at: float | None = None
    refused_at: float = 0  # when the server last refused a token that seemed valid
    is_revoked: bool = False

    @property
    def tokens(self) -> list[str]:
        return [token for token in (self.access_token, self.refresh_token) if token]

    def is_due(self, now: float) -> bool:
        return bool(self.refresh_token) and self.refresh_at is not None and now >= self.refresh_at

    def has_expired(self, now: float) -> bool:
        return self.expires_at is not None and now >= self.expires_at

    def has_ended(self, now: float) -> bool:
        return self.is_revoked or (self.has_expired(now) and not self.refresh_token)

    def revoked(self) -> "SignInRecord":
        """The scopes stay, so that the next sign-in asks for them again."""
        return self.model_copy(
            update={"is_revoked": True, "access_token": "", "replaced_token": "", "refresh_token": None}
        )

    def with_tokens(self, tokens: Tokens, asked_at: float) -> "SignInRecord":
        life = tokens.life_seconds
        return self.model_copy(
            update={
                "generation": token_hex(16),
                "access_token": tokens.access_token,
                "replaced_token": self.access_token,
                "refresh_token": tokens.refresh_token or self.refresh_token,
                "refresh_at": life and asked_at + seconds_until_renewal(life),
                "expires_at": life and asked_at + USABLE_SHARE * life,
            }
        )


def seconds_until_renewal(life: float) -> float:
    return USABLE_SHARE * life - min(_RENEW_AHEAD_SECONDS, life / 2)
