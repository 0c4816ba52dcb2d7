"""What the settings say about signing in, checked before anything listens."""

from mcpfw.callers.keys import ApiKeys
from mcpfw.config.settings import CallerSettings, Settings
from mcpfw.protocol.paths import MCP_PATH
from mcpfw.util.errors import ConfigError
from mcpfw.util.urls import is_loopback


def load_keys(settings: Settings) -> ApiKeys | None:
    """None if keys are not in use. Raises `ConfigError` for settings that would leave the firewall open by mistake."""
    scopes = settings.jwt_required_scopes + settings.jwt_advertised_scopes
    if not settings.jwt_issuer and (settings.jwt_audience or settings.jwt_jwks_url or settings.jwt_client_id or scopes):
        raise ConfigError("JWT_ISSUER is not set, so the other JWT_ settings would check nothing; set it")
    if settings.jwt_label_claim and not (settings.jwt_issuer and settings.approval_signing_key):
        raise ConfigError("JWT_LABEL_CLAIM needs JWT_ISSUER, and APPROVAL_SIGNING_KEY to encrypt the labels")
    if settings.callers_path:
        return ApiKeys(settings.callers_path)
    if not (settings.jwt_issuer or settings.allow_unauthenticated or is_loopback(settings.listen_host)):
        raise ConfigError(
            "LISTEN_HOST is not loopback, and callers need not sign in; run `mcpfw callers add NAME`, "
            "set JWT_ISSUER, or set ALLOW_UNAUTHENTICATED=true"
        )
    return None


def public_base(settings: CallerSettings) -> str | None:
    """PUBLIC_URL, whether or not it was written with the endpoint's path."""
    return settings.public_url and settings.public_url.rstrip("/").removesuffix(MCP_PATH)
