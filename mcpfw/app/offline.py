"""A folder's policy and filters with no daemon around them, for commands that explain a verdict."""

import re
import secrets
from collections.abc import Collection, Mapping
from pathlib import Path

from mcpfw.approvals.service import ApprovalService
from mcpfw.callers.keys import ApiKeys
from mcpfw.catalog.model import Catalog, load_catalog, read_catalog
from mcpfw.chain.ruleset import Ruleset, RulesetBuilder
from mcpfw.config.envfile import ENV_FILE_NAME, given_values, read_env
from mcpfw.config.servers import ServerConfig, ServersFile, chosen_server
from mcpfw.config.settings import (
    ApprovalSettings,
    AuditPathSettings,
    CallerSettings,
    CatalogSettings,
    ListenSettings,
    PolicySettings,
    ServerSettings,
    UpstreamSettings,
    load_settings,
)
from mcpfw.config.settings.fields import FilePath
from mcpfw.flow.state import FlowState
from mcpfw.policy.model import Policy
from mcpfw.policy.own_folder import OwnFolder, own_folder_for
from mcpfw.protocol.messages import Caller
from mcpfw.protocol.paths import DEFAULT_SERVER, SERVER_NAME, SERVER_NAME_RULE
from mcpfw.protocol.revisions import MODERN
from mcpfw.state.memory import MemoryStore
from mcpfw.util.errors import ConfigError

_NEEDED_VARIABLE = re.compile(r"\$\{(\w+)\}")


class PathSettings(ServerSettings, PolicySettings, AuditPathSettings, CallerSettings, ListenSettings):
    """Each setting that names one of the firewall's files. Beside a servers file, none of them needs a secret."""

    audit_jsonl_path: FilePath | None = None


class OfflineServers:
    """The servers of a folder, as far as they can be known without their secrets."""

    def __init__(self, environ: Mapping[str, str], folder: Path, given_catalog: Path | None = None) -> None:
        """`given_catalog` takes the place of the pinned one, for whichever server is chosen."""
        self._environ, self._folder, self._given_catalog = environ, folder, given_catalog
        self.flow = offline_flow_state()  # marks hold across servers
        self._file: ServersFile | None = None
        if is_set("SERVERS_PATH", environ, folder):
            path = load_settings(environ, folder, CatalogSettings).servers_path
            self._file = ServersFile.read(path) if path else None

    @property
    def names(self) -> Collection[str]:
        """Those of the servers file."""
        return self._file.entries if self._file else ()

    def is_in_file(self, server: str) -> bool:
        """Whether the policy is read as it is with a servers file, where a glob may name a server."""
        return self._file is not None or server != DEFAULT_SERVER

    def choose(self, wanted: str | None) -> str:
        if self._file:
            return chosen_server(wanted, self._file.entries)
        if wanted is None or self._given_catalog is None:
            return chosen_server(wanted, {DEFAULT_SERVER: None})
        if not re.fullmatch(SERVER_NAME, wanted):  # a job that has only a policy and a catalog may use any name
            raise ConfigError(f"a server's name {SERVER_NAME_RULE}")
        return wanted

    def locate(self, wanted: str | None, tool: str | None, usual: str | None = None) -> tuple[str, str | None]:
        """The server, and its own name for `tool`. If no server is wanted, that may be written `files/read_file`.

        `usual` is the server if neither names one.
        """
        server, slash, rest = (tool or "").partition("/")
        # The server `default` may be from before the servers file, and so may a case for its tool `a/b`.
        if wanted is None and slash and self._file and (server in self.names or DEFAULT_SERVER not in self.names):
            return self.choose(server), rest
        return self.choose(wanted or usual), tool

    def catalog(self, server: str) -> Catalog | None:
        return Catalog(read_catalog(self._given_catalog)) if self._given_catalog else self.pinned_catalog(server)

    def pinned_catalog(self, server: str) -> Catalog | None:
        if self._file:
            pin = self._file.pin(server)
            with ServerConfig(server, UpstreamSettings()).rewording_errors():
                return load_catalog(*pin)
        if not is_set("TRUSTED_TOOL_CATALOG_PATH", self._environ, self._folder):
            return None
        pinned = load_settings(self._environ, self._folder, CatalogSettings)
        assert pinned.trusted_tool_catalog_path and pinned.trusted_tool_catalog_sha256
        return load_catalog(pinned.trusted_tool_catalog_path, pinned.trusted_tool_catalog_sha256)

    def ruleset(self, policy: Policy, server: str, catalog: Catalog | None) -> Ruleset:
        view = policy.for_server(server) if self.is_in_file(server) else policy
        return ruleset_of(view, catalog or empty_catalog(), self._own_folder(server), self.flow)

    def _own_folder(self, server: str) -> OwnFolder | None:
        if self._file is None or "command" not in self._file.entries[server]:
            return None
        settings = load_settings(self._environ, self._folder, PathSettings)
        for name in _NEEDED_VARIABLE.findall(str(self._file.entries[server])):
            settings.variables.setdefault(name, "(not set)")  # no process is started, so it needs no true value
        return own_folder_for(settings, self._file.server(server, settings))


def empty_catalog() -> Catalog:
    return Catalog({"catalog_version": "1", "protocol_version": MODERN, "tools": []})


def is_set(name: str, environ: Mapping[str, str], folder: Path) -> bool:
    return name in given_values(environ, read_env(folder / ENV_FILE_NAME))


def chosen_policy_path(environ: Mapping[str, str], folder: Path, given: Path | None = None) -> Path | None:
    return given or load_settings(environ, folder, PolicySettings).policy_path


def as_the_daemon_knows(caller: Caller, environ: Mapping[str, str], folder: Path) -> Caller:
    """A key's groups are those in the callers file."""
    path = load_settings(environ, folder, CallerSettings).callers_path
    return ApiKeys(path).by_name.get(caller.name, caller) if path and path.exists() else caller


def offline_approvals() -> ApprovalService:
    """With a key of its own, so that a filter's state works, and starts empty."""
    return ApprovalService(ApprovalSettings(approval_signing_key=secrets.token_hex(32)), MemoryStore())


def offline_flow_state() -> FlowState:
    return FlowState(MemoryStore(), offline_approvals().keyring)


def ruleset_of(
    policy: Policy, catalog: Catalog, own_folder: OwnFolder | None = None, flow: FlowState | None = None
) -> Ruleset:
    builder = RulesetBuilder("", MemoryStore(), offline_approvals(), flow or offline_flow_state())
    return builder.build(policy, catalog, own_folder=own_folder)
