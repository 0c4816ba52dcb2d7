"""The servers behind the firewall: those of the servers file, or the one that UPSTREAM_MCP_URL names."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from mcpfw.config.credentials import fixed_headers, header_secrets
from mcpfw.config.files import Place, Schema, YamlFile, packaged_schema
from mcpfw.config.settings import ServerSettings, UpstreamSettings
from mcpfw.config.settings.fields import path_in
from mcpfw.config.settings.loading import first_problem
from mcpfw.config.variables import Variables
from mcpfw.protocol import wirejson
from mcpfw.protocol.paths import DEFAULT_SERVER, MCP_PATH, SERVER_NAME, SERVER_NAME_RULE
from mcpfw.util.errors import ConfigError, suggestion
from mcpfw.util.text import short_name

SERVERS_FILE_NAME = "servers.yaml"

_CATALOG_KEYS = ("catalog", "catalog_sha256")
_COMMAND_LIMITS = ("start_timeout_seconds", "process_idle_seconds", "max_processes", "max_processes_per_caller")
_COMMAND_KEYS = ("command", "args", "env", "cwd", *_COMMAND_LIMITS)
_SETTING = re.compile(r"\b(?:UPSTREAM_(?:MCP_)?|TRUSTED_TOOL_)([A-Z0-9_]+)")


@dataclass(frozen=True, kw_only=True)
class Command:
    """How a stdio server is started, and the limits on its processes."""

    program: str
    args: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None  # None: the home folder
    idle_timeout_seconds: float = 600  # how long it may be silent about a call
    start_timeout_seconds: float = 120  # for its first answer; `npx` may have a package to download
    process_idle_seconds: float = 1800  # how long a process is kept with no call and no stream
    max_processes: int = 64
    max_processes_per_caller: int = 16


class CatalogPin(NamedTuple):
    path: Path
    sha256: str


@dataclass(frozen=True, repr=False)
class ServerConfig:
    name: str
    connection: UpstreamSettings | Command
    is_in_file: bool = True  # False for the server of UPSTREAM_MCP_URL
    secrets: tuple[str, ...] = ()

    @property
    def path(self) -> str:
        """Where agents reach it."""
        return f"{MCP_PATH}/{self.name}" if self.is_in_file else MCP_PATH

    @property
    def label(self) -> str | None:
        """Its name for the log. A firewall of one server needs none."""
        return self.name if self.is_in_file else None

    @property
    def sign_in(self) -> str | None:
        """`one_user` or `each_caller`, if people sign in to it."""
        return self.connection.upstream_sign_in if isinstance(self.connection, UpstreamSettings) else None

    @property
    def identity(self) -> str:
        """What an approval is bound to. It changes if the name comes to stand for another server."""
        connection = self.connection
        if isinstance(connection, UpstreamSettings):
            return f"{self.name} {connection.upstream_mcp_url}" if self.is_in_file else connection.upstream_mcp_url
        env = {name: value for name, value in connection.env.items() if value not in self.secrets}
        return wirejson.digest([self.name, connection.program, connection.args, str(connection.cwd), env])

    def reworded(self, message: str) -> str:
        """`message`, with each UPSTREAM_ setting under the name that it has for this server."""
        return _in_file_terms(message) if self.is_in_file else message

    @contextmanager
    def rewording_errors(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            problem = self.reworded(str(error))
            raise ConfigError(f"server {self.name}: {problem}" if self.is_in_file else problem) from None


class ServersFile:
    """Its form is checked at once. Variables are needed only for `server`, so a policy can be tested without them."""

    def __init__(self, path: Path, file: YamlFile) -> None:
        self._folder, self._file = path.parent, file
        if file.value is None:
            raise file.error((), "is empty; start it with the line version: 1")
        file.check(_schema())
        self.entries: dict[str, dict[str, Any]] = file.value.get("servers") or {}
        for name, entry in self.entries.items():
            if not re.fullmatch(SERVER_NAME, name):
                raise file.error(("servers", name), f"a server's name {SERVER_NAME_RULE}")
            if ("url" in entry) == ("command" in entry):
                raise file.error(("servers", name), "give either url or command")
            for key in entry.keys() - {*_CATALOG_KEYS, "idle_timeout_seconds"}:
                if (key in _COMMAND_KEYS) != ("command" in entry):
                    kind = "command" if key in _COMMAND_KEYS else "url"
                    raise file.error(("servers", name, key), f"is only for a server that has a {kind}")

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path, YamlFile.read(path))

    def pin(self, name: str) -> CatalogPin:
        entry = self.entries[name]
        if missing := [key for key in _CATALOG_KEYS if key not in entry]:
            raise self._file.error(("servers", name), f"has no {missing[0]}; run `mcpfw catalog pin --server {name}`")
        with self._at(name, "catalog"):
            return CatalogPin(path_in(self._folder, Path(entry["catalog"])), entry["catalog_sha256"].lower())

    def catalog_path(self, name: str) -> Path | None:
        """Unlike `pin`, it does not need the entry to be pinned."""
        with self._at(name, "catalog"):
            return path_in(self._folder, Path(text)) if (text := self.entries[name].get("catalog")) else None

    def users_of(self, catalog: Path) -> list[str]:
        paths = {name: self.catalog_path(name) for name in self.entries}
        return [name for name, path in paths.items() if path and path.resolve() == catalog.resolve()]

    def server(self, name: str, settings: ServerSettings) -> ServerConfig:
        """`settings` has the variables, the proxies and the default timeouts."""
        variables = Variables(settings.variables, self._folder)
        entry = {
            key: self._expanded(value, variables, (name, key))
            for key, value in self.entries[name].items()
            if key not in _CATALOG_KEYS and value is not None
        }
        connection = self._http(name, entry, settings) if "url" in entry else self._command(name, entry, settings)
        if isinstance(connection, UpstreamSettings) and isinstance(entry.get("headers"), str):
            variables.secrets += header_secrets(connection.upstream_headers)  # as those of UPSTREAM_HEADERS are
        return ServerConfig(name, connection, secrets=tuple(dict.fromkeys(variables.secrets)))

    def _expanded(self, value: Any, variables: Variables, place: Place) -> Any:
        if isinstance(value, dict):
            return {key: self._expanded(_as_text(item), variables, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._expanded(_as_text(item), variables, (*place, at)) for at, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        with self._at(*place):
            expanded = variables.expand(value, str(place[-1]), in_header=place[1] == "headers")
            if "\0" in f"{place[-1]}{expanded}" or (place[1] == "env" and "=" in str(place[-1])):
                raise ValueError("holds a NUL character, or has = in its name")
            return expanded

    def _command(self, name: str, entry: dict[str, Any], settings: ServerSettings) -> Command:
        with self._at(name):
            program = entry["command"]
            return Command(
                program=str(path_in(self._folder, Path(program)).absolute()) if "/" in program else program,
                args=tuple(entry.get("args", ())),
                env=entry.get("env", {}),
                cwd=path_in(self._folder, Path(entry["cwd"])).absolute() if "cwd" in entry else None,
                idle_timeout_seconds=entry.get("idle_timeout_seconds", settings.upstream_idle_timeout_seconds),
                **{key: entry[key] for key in _COMMAND_LIMITS if key in entry},
            )

    def _http(self, name: str, entry: dict[str, Any], settings: ServerSettings) -> UpstreamSettings:
        values = {setting: getattr(settings, setting) for setting in UpstreamSettings.model_fields}
        values |= {f"upstream_{'mcp_url' if key == 'url' else key}": value for key, value in entry.items()}
        with self._at(name, "headers"):
            values["upstream_headers"] = fixed_headers(entry.get("headers", {}))
        try:
            return UpstreamSettings.model_validate(values, context={"folder": self._folder})
        except ValidationError as failure:
            setting, problem = first_problem(failure)
            place = ("servers", name, _in_file_terms(setting)) if setting else ("servers", name)
            raise self._file.error(place, _in_file_terms(problem)) from None

    @contextmanager
    def _at(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self._file.error(("servers", *place), str(error)) from None


class OneServer:
    """What stands in for the servers file when the settings name one server."""

    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self.entries: dict[str, dict[str, Any]] = {DEFAULT_SERVER: {}}

    def pin(self, name: str) -> CatalogPin:
        assert self._settings.trusted_tool_catalog_path
        return CatalogPin(self._settings.trusted_tool_catalog_path, self._settings.trusted_tool_catalog_sha256 or "")

    def server(self, name: str, settings: ServerSettings) -> ServerConfig:
        values = {setting: getattr(settings, setting) for setting in UpstreamSettings.model_fields}
        return ServerConfig(name, UpstreamSettings.model_construct(**values), is_in_file=False)


def configured_servers(settings: ServerSettings) -> ServersFile | OneServer:
    return ServersFile.read(settings.servers_path) if settings.servers_path else OneServer(settings)


def chosen_server(wanted: str | None, names: Mapping[str, object]) -> str:
    """The server that a command or a route acts on. With no name given, that is `default`, or the only one."""
    if wanted is None and (DEFAULT_SERVER in names or len(names) == 1):
        return DEFAULT_SERVER if DEFAULT_SERVER in names else next(iter(names))
    if not names:
        raise ConfigError("there are no servers; add one with `mcpfw servers add`")
    if wanted is None:
        raise ConfigError(f"there are several servers, so name one of: {', '.join(sorted(names))}")
    if wanted not in names:
        raise ConfigError(f"there is no server {short_name(wanted)}; {suggestion(wanted, names)}")
    return wanted


@cache
def _schema() -> Schema:
    return Schema(packaged_schema("mcpfw.config", "servers.schema.json"))


def _as_text(value: str | int | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _in_file_terms(text: str) -> str:
    """An HTTP server's keys are the UPSTREAM_ settings, in lower case and without that prefix."""
    return _SETTING.sub(lambda setting: setting[1].lower(), text)
