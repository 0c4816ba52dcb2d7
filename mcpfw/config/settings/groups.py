"""Every setting, by group. Each field's name in capitals is the setting's name."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    PrivateAttr,
    model_validator,
)
from yarl import URL

from mcpfw.config import proxies
from mcpfw.config.credentials import (
    authorizing_settings,
    check_upstream_credentials,
    fixed_headers,
    header_secrets,
    is_secret,
)
from mcpfw.config.settings.fields import (
    FilePath,
    Key,
    NamedDigests,
    Names,
    Networks,
    OptionalWebUrl,
    Origins,
    Port,
    RedisUrl,
    Seconds,
    Sha256,
    Token,
    WebUrl,
    Words,
)

MAX_KEY_OVERLAP = timedelta(days=7)


class SettingsGroup(BaseModel):
    """A group of settings. A command that needs only one group loads only that one."""

    model_config = ConfigDict(frozen=True, validate_default=True, hide_input_in_errors=True, defer_build=True)

    mcpfw_env_version: Literal["1"] = "1"
    _variables: dict[str, str] = PrivateAttr(default_factory=dict)

    @property
    def variables(self) -> dict[str, str]:
        """If there is a servers file, all of the environment and `.env`, for its `${NAME}`."""
        return self._variables

    def __repr_args__(self) -> list[tuple[str | None, object]]:
        return []  # some of them are secrets


class AuditPathSettings(SettingsGroup):
    """For a command whose user may not read the audit's key."""

    audit_db_path: FilePath = Path("data/audit.db")


class AuditSettings(AuditPathSettings):
    audit_jsonl_path: FilePath | None = None
    audit_chain_key: Key | None = None
    audit_retention_days: Annotated[float, Field(ge=0, le=36500)] = 0


class LimitSettings(SettingsGroup):
    max_body_bytes: PositiveInt = 65536
    max_response_bytes: PositiveInt = 262144
    max_stream_bytes: PositiveInt = 16 * 1024 * 1024
    max_json_depth: Annotated[int, Field(ge=4, le=200)] = 32
    max_json_nodes: PositiveInt = 10000
    allowed_response_content_types: Words = ()


class ProxySettings(SettingsGroup):
    use_proxy_env: bool = False
    http_proxy: str = ""
    https_proxy: str = ""
    no_proxy: str = ""

    @model_validator(mode="after")
    def _proxies_are_urls(self) -> Self:
        self._proxies()
        return self

    def proxy_for(self, url: str) -> URL | None:
        target = URL(url)
        proxy = self._proxies().get(target.scheme)
        return None if proxy is None or proxies.is_exempt(target, proxy, self.no_proxy) else proxy

    def _proxies(self) -> dict[str, URL]:
        """By scheme. Unless they are switched on, the variables are for other programs, and may hold anything."""
        given = {"http": self.http_proxy, "https": self.https_proxy} if self.use_proxy_env else {}
        return {scheme: proxies.proxy_url(f"{scheme.upper()}_PROXY", text) for scheme, text in given.items() if text}


class UpstreamSettings(LimitSettings, ProxySettings):
    upstream_mcp_url: OptionalWebUrl = ""
    upstream_bearer_token: Token | None = None
    upstream_headers: Annotated[dict[str, str], BeforeValidator(fixed_headers)] = {}
    upstream_sign_in: Literal["one_user", "each_caller"] | None = None
    upstream_oauth_issuer: WebUrl | None = None
    upstream_oauth_redirect_url: WebUrl | None = None
    upstream_oauth_token_url: WebUrl | None = None
    upstream_oauth_client_id: str | None = None
    upstream_oauth_client_secret: str | None = None
    upstream_oauth_scope: str | None = None
    upstream_oauth_audience: str | None = None
    upstream_oauth_resource: str | None = None
    upstream_ca_path: FilePath | None = None
    upstream_client_cert_path: FilePath | None = None
    upstream_client_key_path: FilePath | None = None
    upstream_connect_timeout_seconds: Seconds = 10
    upstream_idle_timeout_seconds: Seconds = 600

    @model_validator(mode="after")
    def _credentials_agree(self) -> Self:
        check_upstream_credentials(self._given())
        return self

    @property
    def sets_authorization(self) -> bool:
        return bool(authorizing_settings(self._given()))

    def _given(self) -> dict[str, object]:
        return {name.upper(): value for name, value in self if value}


class PolicySettings(SettingsGroup):
    policy_path: FilePath | None = None


class CatalogSettings(SettingsGroup):
    """Without a servers file, the catalog and its pin must be set."""

    servers_path: FilePath | None = None
    trusted_tool_catalog_path: FilePath | None = None
    trusted_tool_catalog_sha256: Sha256 | None = None
    catalog_check_interval_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 300


class ServerSettings(CatalogSettings, UpstreamSettings):
    """All that is needed to reach the servers."""


class ListenSettings(SettingsGroup):
    listen_host: str = "127.0.0.1"
    listen_port: Port = 8080
    tls_cert_path: FilePath | None = None
    tls_key_path: FilePath | None = None
    operator_host: str = "127.0.0.1"
    operator_port: Port | None = None
    operator_url: WebUrl | None = None
    allowed_hosts: Words = ()
    allowed_origins: Origins = ()
    max_requests_per_minute: NonNegativeInt = 600
    read_timeout_seconds: Seconds = 30
    stream_keepalive_seconds: Seconds = 15

    @property
    def scheme(self) -> str:
        return "https" if self.tls_cert_path else "http"

    def local_url(self, host: str, port: int) -> str:
        """How a program on this machine reaches a port that is bound to `host`."""
        return str(URL.build(scheme=self.scheme, host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port=port))


class ApprovalSettings(SettingsGroup):
    approval_signing_key: Key | None = None
    approval_previous_signing_key: Key | None = None
    approval_previous_key_expires_at: AwareDatetime | None = None
    approval_default_ttl_seconds: PositiveInt = 300
    approval_max_ttl_seconds: Annotated[int, Field(gt=0, le=86400)] = 900
    approval_wait_seconds: Annotated[float, Field(ge=0, le=3600)] = 45
    approval_queue_seconds: Annotated[float, Field(gt=0, le=86400)] = 900
    approval_queue_size: PositiveInt = 200
    approval_queue_size_per_caller: PositiveInt = 20
    approval_webhook_url: WebUrl | None = None

    @property
    def receipt_seconds(self) -> int:
        return min(self.approval_default_ttl_seconds, self.approval_max_ttl_seconds)

    @model_validator(mode="after")
    def _previous_key_ends(self) -> Self:
        end = self.approval_previous_key_expires_at
        if self.approval_previous_signing_key and not (end and self.approval_signing_key):
            raise ValueError("APPROVAL_PREVIOUS_SIGNING_KEY needs APPROVAL_PREVIOUS_KEY_EXPIRES_AT and a current key")
        if end and end > datetime.now(UTC) + MAX_KEY_OVERLAP:
            raise ValueError(f"APPROVAL_PREVIOUS_KEY_EXPIRES_AT must be at most {MAX_KEY_OVERLAP.days} days from now")
        return self

    @model_validator(mode="after")
    def _default_ttl_fits(self) -> Self:
        chosen = "approval_default_ttl_seconds" in self.model_fields_set
        if chosen and self.approval_default_ttl_seconds > self.approval_max_ttl_seconds:
            raise ValueError("APPROVAL_DEFAULT_TTL_SECONDS must not be above APPROVAL_MAX_TTL_SECONDS")
        return self


class OperatorSettings(SettingsGroup):
    approval_issuer_token: Token | None = None
    approval_issuer_token_sha256: Sha256 | None = None
    audit_read_token: Token | None = None
    audit_read_token_sha256: Sha256 | None = None
    approvers: NamedDigests = {}
    approvers_with_audit: Names = ()

    def unknown_approvers(self) -> list[str]:
        """A message for each name that has the audit right and no token.

        It is not an error: a reload that failed for it would keep alive the token that was just taken out.
        """
        return [
            f"APPROVERS_WITH_AUDIT names {name}, who is not in APPROVERS and so has no rights; fix or remove it"
            for name in self.approvers_with_audit
            if name not in self.approvers
        ]


class CallerSettings(ProxySettings):
    callers_path: FilePath | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    jwt_jwks_url: WebUrl | None = None
    jwt_algorithms: Words = ("RS256", "ES256")
    jwt_groups_claim: str = "groups"
    jwt_label_claim: str | None = None
    jwt_required_scopes: Words = ()
    jwt_advertised_scopes: Words = ()
    jwt_client_id: str | None = None
    jwt_client_secret: str | None = None
    public_url: WebUrl | None = None
    trusted_proxies: Networks = ()
    allow_unauthenticated: bool = False


class OpaSettings(SettingsGroup):
    opa_url: WebUrl | None = None
    opa_bearer_token: Token | None = None
    opa_timeout_seconds: Seconds = 0.25
    opa_on_failure: Literal["local", "deny"] = "local"


class StateSettings(SettingsGroup):
    state_url: RedisUrl | None = None
    state_namespace: str | None = None


class TokenKeySettings(SettingsGroup):
    token_encryption_key: Key | None = None
    token_previous_encryption_key: Key | None = None


class StoreSettings(TokenKeySettings, StateSettings, AuditPathSettings, ServerSettings):
    """All that is needed to open the state store, and the sign-ins in it."""

    @property
    def namespace(self) -> str:
        """The name that all replicas of this firewall share."""
        return self.state_namespace or self.upstream_mcp_url


class TelemetrySettings(SettingsGroup):
    otel_enabled: bool = False
    otel_service_name: str = "mcp-agent-firewall"
    otel_exporter_otlp_endpoint: WebUrl | None = None
    metrics_enabled: bool = False
    audit_otlp_enabled: bool = False


class DaemonSettings(SettingsGroup):
    max_connections: PositiveInt = 8000
    max_streams: PositiveInt = 5000
    max_held_bytes: PositiveInt = 64 * 1024 * 1024
    max_calls_in_flight: PositiveInt = 5000
    write_timeout_seconds: Seconds = 30
    drain_seconds: Seconds = 20


class Settings(
    DaemonSettings,
    TelemetrySettings,
    OpaSettings,
    CallerSettings,
    OperatorSettings,
    ApprovalSettings,
    ListenSettings,
    AuditSettings,
    PolicySettings,
    StoreSettings,
):
    """All that the daemon needs."""

    def secrets(self) -> list[str]:
        """Each value that must not cross the firewall in a message."""
        found = [value for name, value in self if is_secret(name) and isinstance(value, str)]
        found += header_secrets(self.upstream_headers)
        urls = [URL(self.state_url or ""), *self._proxies().values()]
        return [*found, *(url.password for url in urls if url.password)]
