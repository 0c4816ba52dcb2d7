"""The issuer's signing keys: found, kept, and fetched again at a bounded rate."""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any

import aiohttp
import jwt
import orjson
from yarl import URL

from mcpfw.config.settings import CallerSettings
from mcpfw.util import log
from mcpfw.util.aiohttp_internals import MAX_HEADER_BYTES
from mcpfw.util.errors import Unavailable
from mcpfw.util.urls import is_protected

# Each algorithm that may be allowed, with its key's type and curves. None rests on a shared secret.
ALGORITHMS: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"), ("RSA", None)),
    "ES256": ("EC", "P-256"),
    "ES384": ("EC", "P-384"),
    "ES512": ("EC", "P-521"),
    "EdDSA": ("OKP", "Ed25519", "Ed448"),
}

_PAUSE_SECONDS = 10.0
_FRESH_SECONDS = 300.0
_USABLE_SECONDS = 3600.0
_FETCH_SECONDS = 5.0
_MAX_BYTES = 1024 * 1024


class _BadAnswer(Exception):
    """Its message is fixed text."""


class SigningKeys:
    def __init__(self, issuer: str, settings: CallerSettings) -> None:
        self._issuer, self._url, self._algorithms = issuer, settings.jwt_jwks_url, settings.jwt_algorithms
        self._proxy_for = settings.proxy_for
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._tried_at = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def find(self, key_id: str | None, algorithm: str) -> jwt.PyJWK | None:
        """Raises `Unavailable` if there are no keys to judge by."""
        key, now = self._known(key_id, algorithm), time.monotonic()
        wanted = key is None or now - self._fetched_at > _FRESH_SECONDS
        if wanted and not self._fetching and now - self._tried_at >= _PAUSE_SECONDS:
            self._fetching = asyncio.create_task(self._refresh())
        if self._fetching and (key is None or self._is_too_old()):
            await asyncio.shield(self._fetching)  # other calls wait for it too, even if this client disconnects
            key = self._known(key_id, algorithm)
        if self._is_too_old():
            raise Unavailable("the identity provider's keys cannot be fetched")
        return key

    def _is_too_old(self) -> bool:
        return time.monotonic() - self._fetched_at > _USABLE_SECONDS

    def _known(self, key_id: str | None, algorithm: str) -> jwt.PyJWK | None:
        fitting = (key for key in self._keys if key.algorithm_name == algorithm and key_id in (None, key.key_id))
        return next(fitting, None)

    async def _refresh(self) -> None:
        try:
            async with asyncio.timeout(_FETCH_SECONDS), aiohttp.ClientSession(max_field_size=MAX_HEADER_BYTES) as http:
                url = self._url or await self._discover(http)
                listed = (await _get(http, url, self._proxy_for(url))).get("keys")
            if not isinstance(listed, list):
                raise _BadAnswer("the answer is not a key set")
            self._keys = [key for each in listed if isinstance(each, dict) for key in self._usable(each)]
            self._fetched_at = time.monotonic()
        except (_BadAnswer, aiohttp.ClientError, OSError, ValueError) as error:
            log.degraded(
                "jwks_unavailable", error=str(error) if isinstance(error, _BadAnswer) else type(error).__name__
            )
        finally:
            self._fetching, self._tried_at = None, time.monotonic()

    def _usable(self, jwk: dict[str, Any]) -> list[jwt.PyJWK]:
        keys = []
        for algorithm in self._algorithms:
            kind, *curves = ALGORITHMS[algorithm]
            fits = jwk.get("kty") == kind and jwk.get("crv") in curves and jwk.get("alg", algorithm) == algorithm
            if fits and jwk.get("use", "sig") == "sig" and "d" not in jwk:
                with suppress(jwt.PyJWTError, ValueError, TypeError, KeyError):  # one bad key spoils no other
                    keys.append(jwt.PyJWK(jwk, algorithm))
        return keys

    async def _discover(self, http: aiohttp.ClientSession) -> str:
        issuer = URL(self._issuer)
        origin, path = issuer.origin(), issuer.raw_path.rstrip("/")
        for url in (
            f"{origin}{path}/.well-known/openid-configuration",
            f"{origin}/.well-known/oauth-authorization-server{path}",
        ):
            with suppress(_BadAnswer):
                metadata = await _get(http, url, self._proxy_for(url))
                found = metadata.get("jwks_uri")
                if metadata.get("issuer") == self._issuer and isinstance(found, str) and is_protected(found):
                    return found
        raise _BadAnswer("no metadata names JWT_ISSUER exactly, with an https jwks_uri; check it, or set JWT_JWKS_URL")


async def _get(http: aiohttp.ClientSession, url: str, proxy: URL | None) -> dict[str, Any]:
    async with http.get(url, allow_redirects=False, proxy=proxy) as response:
        if response.status != 200:
            raise _BadAnswer(f"HTTP {response.status}")
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > _MAX_BYTES:
                raise _BadAnswer("the answer is larger than 1 MiB")
    with suppress(orjson.JSONDecodeError):
        if isinstance(value := orjson.loads(body), dict):
            return value
    raise _BadAnswer("the answer is not a JSON object")
