"""API keys, and an identity provider on loopback."""

import base64
import time
from contextlib import asynccontextmanager

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec

from mcpfw.callers.keys import editing, key_hash, new_key
from tests.support.credentials import noise

AUDIENCE = "mcpfw-under-test"
CLIENT_SECRET = noise(32)


def bearer(credential):
    return {"Authorization": f"Bearer {credential}"}


def add_key(path, name, *groups):
    """Put a caller in the file, and return the header that signs it in."""
    key = new_key()
    with editing(path) as entries:
        entries[name] = {"sha256": key_hash(key), "groups": list(groups)}
    return bearer(key)


class Issuer:
    def __init__(self):
        self.url, self.kid, self.fetches, self.down, self.resources = None, "", 0, False, []
        self.rotate()

    def rotate(self):
        self.key, self.kid = ec.generate_private_key(ec.SECP256R1()), self.kid + "k"

    def token(self, *, key=None, algorithm="ES256", kid=None, **claims):
        """A claim of `None` is left out."""
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": "build-bot", "exp": time.time() + 300, **claims}
        given = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(given, None if algorithm == "none" else key or self.key, algorithm, {"kid": kid or self.kid})

    async def metadata(self, request):
        urls = {"authorization_endpoint": "/authorize", "token_endpoint": "/token", "jwks_uri": "/keys"}
        about = {
            "issuer": self.url,
            "response_types_supported": ["code"],
            "grant_types_supported": ["client_credentials"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic"],
        }
        return web.json_response(about | {name: self.url + path for name, path in urls.items()})

    async def keys(self, request):
        self.fetches += 1
        jwk = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True) | {"kid": self.kid}
        return web.json_response({"keys": [{"kty": "RSA"}, jwk]}, status=503 if self.down else 200)

    async def grant(self, request):
        form = await request.post()
        assert base64.b64decode(request.headers["Authorization"].split()[1]).decode() == f"build-bot:{CLIENT_SECRET}"
        self.resources.append(form["resource"])
        token = self.token(scope=form.get("scope"))
        return web.json_response({"access_token": token, "token_type": "Bearer", "expires_in": 300})


@asynccontextmanager
async def serving_issuer():
    issuer, app = Issuer(), web.Application()
    app.router.add_get("/.well-known/oauth-authorization-server", issuer.metadata)
    app.router.add_get("/keys", issuer.keys)
    app.router.add_post("/token", issuer.grant)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    issuer.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield issuer
    finally:
        await runner.cleanup()
