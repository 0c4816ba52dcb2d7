"""The settings, and the files that they name, as they were at start-up or at one reload."""

from dataclasses import dataclass
from typing import Any, Self

from mcpfw.callers.keys import ApiKeys
from mcpfw.callers.setup import load_keys
from mcpfw.catalog.model import read_pinned_catalog
from mcpfw.config.files import YamlFile, read_text
from mcpfw.config.servers import Command, ServerConfig, configured_servers
from mcpfw.config.settings import Settings, UpstreamSettings
from mcpfw.policy.load import load_policy, policy_from
from mcpfw.policy.model import Policy
from mcpfw.util.errors import ConfigError
from mcpfw.util.urls import is_loopback, is_protected

# A local database often has one of these. Looking for it would block every message with that word in it.
_STOCK_PASSWORDS = frozenset({"postgres", "postgresql", "password", "changeme", "database", "clickhouse", "minioadmin"})


@dataclass(frozen=True, repr=False)
class Configuration:
    """It is plain data, so a new worker can be given what the others enforce, whatever the files say by then."""

    settings: Settings
    keys: ApiKeys | None
    policy_text: str | None  # None: the built-in policy
    servers: dict[str, ServerConfig]
    catalogs: dict[str, dict[str, Any]]  # by server

    @classmethod
    def read(cls, settings: Settings, workers: int = 1) -> Self:
        keys, configured = load_keys(settings), configured_servers(settings)
        policy_text = read_text(settings.policy_path) if settings.policy_path else None
        servers, catalogs = {}, {}
        for name in configured.entries:
            server = servers[name] = configured.server(name, settings)
            _check_one_process(server, settings, workers)
            pin = configured.pin(name)
            with server.rewording_errors():
                _check_sign_in(server, settings)
                catalogs[name] = read_pinned_catalog(*pin)
        return cls(settings, keys, policy_text, servers, catalogs)

    def policy(self) -> Policy:
        if self.policy_text is None:
            return load_policy(None)
        return policy_from(YamlFile(str(self.settings.policy_path), self.policy_text))

    def secrets(self) -> list[str]:
        """Those of every server, so that no agent can carry one server's credential to another."""
        of_servers = (secret for server in self.servers.values() for secret in server.secrets)
        return [*self.settings.secrets(), *(secret for secret in of_servers if secret.lower() not in _STOCK_PASSWORDS)]


def _check_one_process(server: ServerConfig, settings: Settings, workers: int) -> None:
    if isinstance(server.connection, Command) and (workers > 1 or settings.state_url):
        option, other = ("--workers", "worker") if workers > 1 else ("STATE_URL", "replica")
        raise ConfigError(
            f"the stdio server {server.name} cannot be used with {option}: a session lives in one child process, which "
            f"another {other} cannot reach. Serve the stdio servers from a firewall of their own, without {option}"
        )


def _check_sign_in(server: ServerConfig, settings: Settings) -> None:
    if server.sign_in and not settings.token_encryption_key:
        raise ConfigError("UPSTREAM_SIGN_IN needs TOKEN_ENCRYPTION_KEY; `mcpfw login` puts one in .env")
    if server.sign_in != "each_caller":
        return
    assert isinstance(server.connection, UpstreamSettings)
    if not (settings.callers_path or settings.jwt_issuer):
        raise ConfigError("each_caller needs API keys or JWTs; run `mcpfw callers add NAME`, or set JWT_ISSUER")
    if not (is_protected(settings.public_url) if settings.public_url else is_loopback(settings.listen_host)):
        raise ConfigError(
            "each_caller needs a PUBLIC_URL that starts with https://, at which people reach the firewall"
        )
    if server.connection.upstream_oauth_client_secret and not server.connection.upstream_oauth_issuer:
        raise ConfigError("each_caller with a client's secret needs UPSTREAM_OAUTH_ISSUER; `mcpfw login` sets it")
