"""Who sent a request, by its API key or its token."""

import math
import time
from collections.abc import Iterable

from aiohttp import web

from mcpfw.callers.challenges import BadToken, NotSignedIn, challenge
from mcpfw.callers.keys import PREFIX, ApiKeys
from mcpfw.callers.label_writer import LabelWriter
from mcpfw.config.settings import Settings
from mcpfw.front.hosts import HostCheck
from mcpfw.protocol.messages import ANONYMOUS, Caller
from mcpfw.util import log
from mcpfw.util.text import timestamp


class SignIn:
    def __init__(self, settings: Settings, keys: ApiKeys | None, labels: LabelWriter) -> None:
        self.keys = keys  # a reload replaces them
        self._hosts = HostCheck(settings)
        self._settings = settings
        self._logged_expiries: set[tuple[str, float]] = set()
        self._tokens = None
        if settings.jwt_issuer:
            from mcpfw.callers.tokens import TokenVerifier  # PyJWT takes memory that others need not spend

            self._tokens = TokenVerifier(settings.jwt_issuer, settings, labels)

    async def identify(self, request: web.BaseRequest) -> Caller:
        self._hosts.check(request)
        if self.keys is None and self._tokens is None:
            return ANONYMOUS
        try:
            return await self.holder_of(_credential(request), _endpoint(request))
        except NotSignedIn as failure:
            raise challenge(self._settings, request.host, _endpoint(request), failure) from None

    async def holder_of(self, credential: str, path: str) -> Caller:
        """Raises `NotSignedIn` unless it is a key or a token for the endpoint at `path`."""
        if self._tokens and not credential.startswith(PREFIX):
            return await self._tokens.holder_of(credential, path)
        return self._holder_of_key(credential)

    def confirm(self, request: web.BaseRequest, caller: Caller) -> Caller:
        """Look an identified caller's key up again. A reload changes nothing about a token."""
        if self.keys is None and self._tokens is None:
            return caller
        try:
            credential = _credential(request)
            if self._tokens and not credential.startswith(PREFIX):
                return caller
            if (holder := self._holder_of_key(credential)).name != caller.name:
                raise BadToken("the key belongs to another caller now")
        except NotSignedIn as failure:
            raise challenge(self._settings, request.host, _endpoint(request), failure) from None
        return holder

    def key_names(self) -> Iterable[str]:
        return self.keys.by_name if self.keys else ()

    def key_hash(self, name: str) -> str | None:
        """None unless that caller has an API key that is good now."""
        if self.keys is None or time.time() >= self.keys.expiry_by_name.get(name, math.inf):
            return None
        return self.keys.hash_by_name.get(name)

    def key_expiry(self, caller: Caller) -> float | None:
        return self.keys.expiry_by_name.get(caller.name) if self.keys else None

    def _holder_of_key(self, credential: str) -> Caller:
        if not (self.keys and (caller := self.keys.holder_of(credential))):
            raise BadToken("the key is not known, or has been revoked")
        if (expiry := self.key_expiry(caller)) is not None and time.time() >= expiry:
            if (caller.name, expiry) not in self._logged_expiries:
                self._logged_expiries.add((caller.name, expiry))
                log.warning("key_expired", caller=caller.name, expired_at=timestamp(expiry))
            raise BadToken("the key has expired")
        return caller


def _endpoint(request: web.BaseRequest) -> str:
    return request.path.removesuffix("/")


def _credential(request: web.BaseRequest) -> str:
    sent = request.headers.getall("Authorization", [""])
    scheme, _, credential = sent[0].partition(" ")
    if len(sent) > 1 or scheme.lower() != "bearer" or not credential.strip():
        raise NotSignedIn("send one Authorization header: Bearer, then a key or a token")
    return credential.strip()
