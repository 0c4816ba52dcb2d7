"""Settings, from the environment or `.env`. Each field's name in capitals is the setting's name."""

import difflib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar, overload

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from yarl import URL

from mcpfw import log
from mcpfw.credentials import FILE_SUFFIX, check_upstream_credentials, fixed_headers, is_secret, read_secret
from mcpfw.envfile import ENV_FILE_NAME, EnvEntry, read_env
from mcpfw.errors import ConfigError
from mcpfw.text import visible

MAX_KEY_OVERLAP = timedelta(days=7)


def _in_folder(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context["folder"] if info.context else Path()
    return folder / path.expanduser()


def _parsed(text: str) -> URL:
    try:
        return URL(text)
    except (ValueError, IndexError):  # its message quotes the URL, which may hold a password
        raise ValueError("is not a valid URL; percent-encode unusual characters") from None


def _web_url(text: str) -> str:
    url = _parsed(text)
    if url.scheme not in ("http", "https") or not url.host or " " in url.host:
        raise ValueError("must be a URL that starts with http:// or https://")
    if url.user or url.password:
        raise ValueError("must not hold a user name or password")
    return text


def _redis_url(text: str) -> str:
    url = _parsed(text)
    if url.scheme not in ("redis", "rediss") or not url.host:
        raise ValueError("must be a URL that starts with redis:// or rediss://")
    if "password" in url.query:
        raise ValueError("must give its password as redis://:PASSWORD@host")
    return text


def _long_key(text: str) -> str:
    if len(text.encode()) < 32:
        raise ValueError("must be 32 bytes or more; make one with: openssl rand -hex 32")
    return text


def _header_safe(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("must be printable ASCII, since it travels in a header")
    return text


def _sha256(text: str) -> str:
    if len(text) != 64 or set(text.lower()) - set("0123456789abcdef"):
        raise ValueError("must be a SHA-256 digest: 64 hexadecimal digits")
    return text.lower()


def _comma_list(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _named_values(value: object) -> object:
    if not isinstance(value, str):
        return value
    pairs = [part.rpartition(":") for part in value.split(",") if part.strip()]
    named = {name.strip(): item.strip() for name, _, item in pairs}
    if "" in named or len(named) < len(pairs):
        raise ValueError("must be name:value pairs with commas between them, and each name once")
    return named


Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}$")]
FilePath = Annotated[Path, AfterValidator(_in_folder)]
WebUrl = Annotated[str, AfterValidator(_web_url)]
Key = Annotated[str, AfterValidator(_long_key)]
Token = Annotated[str, AfterValidator(_header_safe)]
Sha256 = Annotated[str, AfterValidator(_sha256)]
Words = Annotated[tuple[str, ...], BeforeValidator(_comma_list)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Port = Annotated[int, Field(ge=0, le=65535)]


class _Group(BaseModel):
    """A group of settings. A command that needs only one group loads only that one."""

    model_config = ConfigDict(frozen=True, validate_default=True, hide_input_in_errors=True, defer_build=True)

    mcpfw_env_version: Literal["1"] = "1"

    def __repr_args__(self) -> list[tuple[str | None, object]]:
        return []  # some of them are secrets


class AuditSettings(_Group):
    audit_db_path: FilePath = Path("data/audit.db")
    audit_jsonl_path: FilePath | None = None
    audit_chain_key: Key | None = None
    audit_retention_days: Annotated[float, Field(ge=0, le=36500)] = 0


class LimitSettings(_Group):
    max_body_bytes: PositiveInt = 65536
    max_response_bytes: PositiveInt = 262144
    max_stream_bytes: PositiveInt = 16 * 1024 * 1024
    max_json_depth: Annotated[int, Field(ge=4, le=200)] = 32
    max_json_nodes: PositiveInt = 10000
    allowed_response_content_types: Words = ()


class UpstreamSettings(LimitSettings):
    upstream_mcp_url: WebUrl
    upstream_bearer_token: Token | None = None
    upstream_headers: Annotated[dict[str, str], BeforeValidator(fixed_headers)] = {}
    upstream_oauth_token_url: WebUrl | None = None
    upstream_oauth_client_id: str | None = None
    upstream_oauth_client_secret: str | None = None
    upstream_oauth_scope: str | None = None
    upstream_ca_path: FilePath | None = None
    upstream_client_cert_path: FilePath | None = None
    upstream_client_key_path: FilePath | None = None
    upstream_connect_timeout_seconds: Seconds = 10
    upstream_idle_timeout_seconds: Seconds = 600

    @model_validator(mode="after")
    def _credentials_agree(self) -> Self:
        check_upstream_credentials({name.upper(): value for name, value in self if value})
        return self


class PolicySettings(_Group):
    policy_path: FilePath | None = None


class CatalogSettings(_Group):
    trusted_tool_catalog_path: FilePath
    trusted_tool_catalog_sha256: Sha256
    catalog_check_interval_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 300


class ListenSettings(_Group):
    listen_host: str = "127.0.0.1"
    listen_port: Port = 8080
    tls_cert_path: FilePath | None = None
    tls_key_path: FilePath | None = None
    operator_host: str = "127.0.0.1"
    operator_port: Port | None = None
    operator_url: WebUrl | None = None
    allowed_hosts: Words = ()
    allowed_origins: Annotated[tuple[WebUrl, ...], BeforeValidator(_comma_list)] = ()
    max_requests_per_minute: NonNegativeInt = 600
    read_timeout_seconds: Seconds = 30
    stream_keepalive_seconds: Seconds = 15


class ApprovalSettings(_Group):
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


class OperatorSettings(_Group):
    approval_issuer_token: Token | None = None
    approval_issuer_token_sha256: Sha256 | None = None
    audit_read_token: Token | None = None
    audit_read_token_sha256: Sha256 | None = None
    approvers: Annotated[dict[Name, Sha256], BeforeValidator(_named_values)] = {}


class CallerSettings(_Group):
    callers_path: FilePath | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    jwt_jwks_url: WebUrl | None = None
    jwt_algorithms: Words = ("RS256", "ES256")
    jwt_groups_claim: str = "groups"
    jwt_required_scopes: Words = ()
    public_url: WebUrl | None = None
    trusted_proxies: Annotated[tuple[IPvAnyNetwork, ...], BeforeValidator(_comma_list)] = ()
    allow_unauthenticated: bool = False


class OpaSettings(_Group):
    opa_url: WebUrl | None = None
    opa_bearer_token: Token | None = None
    opa_timeout_seconds: Seconds = 0.25
    opa_on_failure: Literal["local", "deny"] = "local"


class StateSettings(_Group):
    state_url: Annotated[str, AfterValidator(_redis_url)] | None = None


class TelemetrySettings(_Group):
    otel_enabled: bool = False
    otel_service_name: str = "mcp-agent-firewall"
    otel_exporter_otlp_endpoint: WebUrl | None = None
    metrics_enabled: bool = False
    audit_otlp_enabled: bool = False


class DaemonSettings(_Group):
    max_connections: PositiveInt = 10000
    max_streams: PositiveInt = 5000
    max_calls_in_flight: PositiveInt = 5000
    write_timeout_seconds: Seconds = 30
    drain_seconds: Seconds = 20


class Settings(
    DaemonSettings,
    TelemetrySettings,
    StateSettings,
    OpaSettings,
    CallerSettings,
    OperatorSettings,
    ApprovalSettings,
    ListenSettings,
    AuditSettings,
    CatalogSettings,
    PolicySettings,
    UpstreamSettings,
):
    """All that the daemon needs."""

    def secrets(self) -> list[str]:
        """Each value that must not cross the firewall in a message."""
        found = [value for name, value in self if is_secret(name) and isinstance(value, str)]
        for name, value in self.upstream_headers.items():
            # What follows the scheme is the whole credential, with or without it.
            found.append(value.split(maxsplit=1)[-1] if name.lower() == "authorization" else value)
        return [*found, *filter(None, [self.state_url and URL(self.state_url).password])]


Group = TypeVar("Group", bound=_Group)


@overload
def load_settings(environ: Mapping[str, str], folder: Path) -> Settings: ...
@overload
def load_settings(environ: Mapping[str, str], folder: Path, model: type[Group]) -> Group: ...
def load_settings(environ: Mapping[str, str], folder: Path, model: type[_Group] = Settings) -> _Group:
    """The environment wins over `folder/.env`. An empty value is the same as none."""
    return _load(environ, read_env(folder / ENV_FILE_NAME), folder, model)


def load_without_env_file(environ: Mapping[str, str], folder: Path, model: type[Group]) -> Group:
    return _load(environ, {}, folder, model)


def _load(environ: Mapping[str, str], stored: Mapping[str, EnvEntry], folder: Path, model: type[Group]) -> Group:
    env_file = folder / ENV_FILE_NAME
    given = {name: entry.value for name, entry in stored.items()} | dict(environ)
    values = {field: text for field in model.model_fields if (text := given.get(field.upper(), "").strip())}
    known = [field.upper() for field in Settings.model_fields]
    known += [name + FILE_SUFFIX for name in known if is_secret(name)]
    for name in stored.keys() - known:
        if name.startswith("OTEL_"):
            continue  # the SDK has many more
        cutoff = 0.6 if name.upper().startswith("POLICY") else 0.9  # or the built-in policy would apply unnoticed
        if close := difflib.get_close_matches(name.upper(), known, n=1, cutoff=cutoff):
            log.warning("unknown_setting", place=f"{env_file}:{stored[name].line}", name=name, did_you_mean=close[0])

    def placed(name: str) -> str:
        return f"{env_file}:{stored[name].line}: {name}" if name in stored and name not in environ else name

    from_files = {}
    for field in filter(is_secret, model.model_fields):
        name = field.upper() + FILE_SUFFIX
        if path := given.get(name, "").strip():
            if field in values:
                raise ConfigError(f"{placed(field.upper())} and {name} are both set; keep one")
            values[field] = read_secret(placed(name), folder / Path(path).expanduser())
            from_files[field.upper()] = name
    try:
        return model.model_validate(values, context={"folder": folder})
    except ValidationError as failure:
        error = failure.errors()[0]
        problem = visible(error["msg"].removeprefix("Value error, ").replace("Input should", "must"))
        if not error["loc"]:
            raise ConfigError(problem) from None
        name = str(error["loc"][0]).upper()
        if error["type"] == "missing":
            fix = f"set it in the environment or {env_file}, or run: mcpfw init URL"
            raise ConfigError(f"{name} is not set; {fix}") from None
        raise ConfigError(f"{placed(from_files.get(name, name))}: {problem}") from None
