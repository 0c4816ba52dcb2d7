"""Why a step of OAuth failed."""


class OAuthError(Exception):
    """The message holds no secret. That of a request for tokens is fixed text, which an agent may read."""


class NoOAuth(OAuthError):
    """Nothing says that the server uses OAuth."""


class GrantRefused(OAuthError):
    """The issuer will never accept this code, refresh token or client again."""


class ClientRefused(GrantRefused):
    """The issuer did not take the client's id and secret, so it has not looked at the grant."""
