"""The sockets that the daemon listens on, and their TLS."""

import contextlib
import resource
import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NoReturn

from yarl import URL

from mcpfw.config.settings import Settings
from mcpfw.util import log
from mcpfw.util.errors import ConfigError

BACKLOG = 2048
_OWN_DESCRIPTORS = 512
_MAX_DESCRIPTORS = 1 << 20


@dataclass
class Port:
    """Bound first and opened later, so that workers can share it and nobody connects before one can answer."""

    prefix: str
    host: str
    number: int
    tls: ssl.SSLContext | None
    sockets: list[socket.socket] = field(default_factory=list)

    @property
    def url(self) -> str:
        return str(URL.build(scheme="https" if self.tls else "http", host=self.host, port=self.number))

    def bind(self) -> None:
        with self._explained():
            found = socket.getaddrinfo(self.host, self.number, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
            for family, kind, protocol, _, address in dict.fromkeys(found):
                self.sockets.append(bound := socket.socket(family, kind, protocol))
                bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
                if family == socket.AF_INET6:
                    bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, True)
                bound.bind((address[0], self.number, *address[2:]))
                self.number = bound.getsockname()[1]

    def open(self) -> None:
        with self._explained():
            for bound in self.sockets:
                bound.listen(BACKLOG)

    def close(self) -> None:
        for bound in self.sockets:
            bound.close()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError) as error:
            problem, fix = getattr(error, "strerror", None) or error, f"{self.prefix}_HOST or {self.prefix}_PORT"
            raise ConfigError(f"cannot listen on {self.host}:{self.number} ({problem}); change {fix}") from None


@contextlib.contextmanager
def bound_ports(settings: Settings) -> Iterator[list[Port]]:
    """The agents' port, and then the operators' if they have their own."""
    tls = _tls_context(settings)
    ports = [Port("LISTEN", settings.listen_host, settings.listen_port, tls)]
    if settings.operator_port is not None:
        ports.append(Port("OPERATOR", settings.operator_host, settings.operator_port, tls))
    with contextlib.ExitStack() as stack:
        for port in ports:
            stack.callback(port.close)
            port.bind()
        yield ports


def raise_descriptor_limit(settings: Settings) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY:
        wanted = min(_descriptors_needed(settings), _MAX_DESCRIPTORS) if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def warn_of_few_descriptors(settings: Settings) -> None:
    allowed, needed = resource.getrlimit(resource.RLIMIT_NOFILE)[0], _descriptors_needed(settings)
    if allowed != resource.RLIM_INFINITY and allowed < needed:
        log.warning("few_file_descriptors", limit=allowed, needed=needed, fix="raise it, or lower MAX_CONNECTIONS")


def _descriptors_needed(settings: Settings) -> int:
    # A call or a stream holds a second socket, to the upstream.
    upstream = min(settings.max_connections, settings.max_streams + settings.max_calls_in_flight)
    return settings.max_connections + upstream + _OWN_DESCRIPTORS


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    if settings.tls_cert_path is None:
        if settings.tls_key_path:
            raise ConfigError("TLS_KEY_PATH needs TLS_CERT_PATH")
        return None
    context, names = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), "TLS_CERT_PATH and TLS_KEY_PATH"
    try:
        context.load_cert_chain(settings.tls_cert_path, settings.tls_key_path, password=_no_prompt)
    except ssl.SSLError:
        raise ConfigError(f"{names} must hold a PEM certificate and its own private key") from None
    except OSError as error:
        raise ConfigError(f"{names}: a file cannot be read: {error.strerror}") from None
    return context


def _no_prompt() -> NoReturn:
    raise ConfigError("TLS_KEY_PATH: the key has a passphrase; give a copy without one (openssl pkey)")
