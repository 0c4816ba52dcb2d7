"""TLS with a private CA or a client certificate. A context of None means the system's defaults."""

import ssl
from pathlib import Path
from typing import NoReturn

from mcpfw.config.files import read_text
from mcpfw.config.settings import UpstreamSettings
from mcpfw.util.errors import ConfigError


def upstream_context(settings: UpstreamSettings) -> ssl.SSLContext | None:
    """With a private CA, no other is trusted."""
    authority, certificate = settings.upstream_ca_path, settings.upstream_client_cert_path
    if not (authority or certificate):
        return None
    context = _trusting(authority, system=not authority)
    if certificate:
        names = "UPSTREAM_CLIENT_CERT_PATH and UPSTREAM_CLIENT_KEY_PATH"
        try:
            context.load_cert_chain(certificate, settings.upstream_client_key_path, password=_no_prompt)
        except ssl.SSLError:
            raise ConfigError(f"{names} must hold a PEM certificate and its own private key") from None
        except OSError as error:
            raise ConfigError(f"{names}: a file cannot be read: {error.strerror}") from None
    return context


def issuer_context(settings: UpstreamSettings) -> ssl.SSLContext | None:
    """A private server often has a public identity provider, so both kinds of CA are trusted."""
    return _trusting(settings.upstream_ca_path, system=True) if settings.upstream_ca_path else None


def _trusting(authority: Path | None, *, system: bool) -> ssl.SSLContext:
    context = ssl.create_default_context() if system else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if authority:
        try:
            # A bundle's comments may be in any alphabet, and `cadata` takes only ASCII.
            context.load_verify_locations(cadata=read_text(authority).encode("ascii", "ignore").decode())
        except ConfigError as error:
            raise ConfigError(f"UPSTREAM_CA_PATH: {error}") from None
        except (ssl.SSLError, ValueError):
            raise ConfigError(f"UPSTREAM_CA_PATH: {authority}: must hold certificates in PEM form") from None
    return context


def _no_prompt() -> NoReturn:
    raise ConfigError("UPSTREAM_CLIENT_KEY_PATH: the key has a passphrase; give a copy without one (openssl pkey)")
