"""A hosted MCP server that wants an OAuth sign-in, its issuer, and a browser that allows every request."""

import asyncio
import base64
import hashlib
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass
from secrets import token_hex
from urllib.parse import unquote
from urllib.request import ProxyHandler, build_opener

from aiohttp import web
from yarl import URL

from mcpfw.cli.login import browser
from tests.support.credentials import noise
from tests.support.messages import result, text
from tests.support.upstream import Upstream, serving_upstream

TOKEN_KEY = noise(63)
RESOURCE_PATH = "/.well-known/oauth-protected-resource/mcp"


@dataclass
class Grant:
    user: str
    scopes: list
    client_id: str
    is_revoked: bool = False


class Issuer(Upstream):
    """It is strict: a refresh token works once, and its second use ends the whole sign-in."""

    def __init__(self):
        super().__init__()
        self.handler = self._answer
        self.user, self.life, self.gives_refresh_tokens = "operator", 3600, True  # for the next sign-in
        self.metadata, self.answer = {}, {}  # members to change; None leaves one out
        self.clients = {}  # the secret, by id
        self.takes_basic = True  # or else the secret must be in the form
        self.registrations, self.authorizations, self.token_requests, self.issued = [], [], [], []
        self.access_tokens, self.is_down = {}, False
        self.may_answer = asyncio.Event()
        self.may_answer.set()
        self._codes, self._refresh_tokens, self._spent = {}, {}, set()

    @property
    def name(self):
        return self.url.removesuffix("/mcp")

    @property
    def refreshes(self):
        return sum(form["grant_type"] == "refresh_token" for form in self.token_requests)

    def revoke_all(self):
        for grant in self.access_tokens.values():
            grant.is_revoked = True

    def new_access_token(self, grant):
        self.access_tokens[token := self._new_token()] = grant
        return token

    def _new_token(self):
        self.issued.append(token_hex(20))
        return self.issued[-1]

    async def _answer(self, seen):
        request = seen.request
        form = dict(URL.build(query_string=seen.body.decode(), encoded=True).query)
        match request.path:
            case "/.well-known/oauth-authorization-server":
                return web.json_response(_given(self._about() | self.metadata))
            case "/register":
                self.registrations.append(seen.json)
                self.clients[client_id := token_hex(8)] = token_hex(16)
                return web.json_response({"client_id": client_id, "client_secret": self.clients[client_id]}, status=201)
            case "/authorize":
                self.authorizations.append(query := dict(request.query))
                self._codes[code := self._new_token()] = query, self.user
                answer = _given({"code": code, "state": query["state"], "iss": self.name} | self.answer)
                return web.Response(status=302, headers={"Location": str(URL(query["redirect_uri"]) % answer)})
            case "/token":
                self.token_requests.append(form)
                await self.may_answer.wait()
                return web.Response(status=503) if self.is_down else self._grant(self._client_of(request, form), form)
            case "/revoke":
                (self._refresh_tokens | self.access_tokens)[form["token"]].is_revoked = True
                return web.Response()
        return web.Response(status=404)

    def _about(self):
        paths = {"authorization": "authorize", "token": "token", "registration": "register", "revocation": "revoke"}
        return {
            "issuer": self.name,
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": True,
            **{f"{name}_endpoint": f"{self.name}/{path}" for name, path in paths.items()},
        }

    def _client_of(self, request, form):
        client_id, secret = form.get("client_id"), None if self.takes_basic else form.get("client_secret")
        if self.takes_basic and (basic := request.headers.get("Authorization")):
            client_id, secret = map(unquote, base64.b64decode(basic.split()[1]).decode().split(":"))
        return client_id if self.clients.get(client_id) == secret else None

    def _grant(self, client_id, form):
        if client_id is None:
            return web.json_response({"error": "invalid_client"}, status=401)
        if form["grant_type"] == "refresh_token":
            grant = self._refresh_tokens[form["refresh_token"]]
            grant.is_revoked |= form["refresh_token"] in self._spent
            self._spent.add(form["refresh_token"])
        else:
            query, user = self._codes.pop(form["code"])
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
            assert (proof.decode(), form["redirect_uri"]) == (query["code_challenge"], query["redirect_uri"])
            grant = Grant(user, query.get("scope", "").split(), query["client_id"])
        if grant.client_id != client_id or grant.is_revoked:
            return web.json_response({"error": "invalid_grant"}, status=400)
        tokens = {"access_token": self.new_access_token(grant), "token_type": "Bearer", "expires_in": self.life}
        if self.gives_refresh_tokens:
            tokens["refresh_token"] = self._new_token()
            self._refresh_tokens[tokens["refresh_token"]] = grant
        return web.json_response(tokens)


class Hosted(Upstream):
    """Each tool answers with the name of the user who is signed in. Only requests with a good token are `seen`."""

    def __init__(self, issuer):
        super().__init__()
        self.issuer, self.metadata, self.challenge = issuer, {}, {}
        self.scope_of_calls, self.hidden_from = None, {}  # the latter: names of tools, by user
        self.refused = []

    def token_of(self, seen):
        return seen.headers.get("Authorization", "").removeprefix("Bearer ")

    async def behave(self, seen):
        user, message = self.issuer.access_tokens[self.token_of(seen)].user, seen.json
        if message.get("method") == "tools/call":
            return web.json_response(result({"resultType": "complete", **text(user)}, message["id"]))
        if message.get("method") == "tools/list" and user in self.hidden_from:
            tools = [tool for tool in self.tools if tool["name"] not in self.hidden_from[user]]
            return web.json_response(result({"resultType": "complete", "tools": tools}, message["id"]))
        return await super().behave(seen)

    async def _handle(self, request):
        if request.path == RESOURCE_PATH:
            about = {"resource": self.url, "authorization_servers": [self.issuer.name], "scopes_supported": ["read"]}
            return web.json_response(_given(about | self.metadata))
        if request.path != "/mcp":
            return web.Response(status=404)
        grant = self.issuer.access_tokens.get(self.token_of(request))
        if grant is None or grant.is_revoked:
            return self._refuse(request, 401)
        if self.scope_of_calls not in (None, *grant.scopes) and b'"tools/call"' in await request.read():
            return self._refuse(request, 403, error="insufficient_scope", scope=self.scope_of_calls)
        return await super()._handle(request)

    def _refuse(self, request, status, **fields):
        self.refused.append(request.headers)
        fields = _given({"resource_metadata": str(URL(self.url).with_path(RESOURCE_PATH)), **fields} | self.challenge)
        challenge = "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items())
        return web.Response(status=status, headers={"WWW-Authenticate": challenge})


def _given(members):
    return {name: value for name, value in members.items() if value is not None}


@asynccontextmanager
async def serving_hosted():
    async with serving_upstream(upstream=Issuer()) as issuer, serving_upstream(upstream=Hosted(issuer)) as hosted:
        yield hosted


def follow(link):
    build_opener(ProxyHandler({})).open(link).close()


def pretend_desktop(monkeypatch):
    """Commands find a terminal at which nobody types, and a browser that follows each link."""
    monkeypatch.setattr(browser, "has_terminal", lambda: True)
    monkeypatch.setattr(browser.Callback, "_reading_terminal", browser.nullcontext)
    monkeypatch.setattr(browser.webbrowser, "open", follow)


def said(reply):
    return reply.result["content"][0]["text"]


def files_that_hold(secrets, folder):
    """Also in Base64, at any alignment, and in hex."""
    forms = [secret.encode() for secret in secrets]
    forms += [base64.b64encode(form[skip:])[:40] for form in forms for skip in range(3)] + [
        form.hex().encode() for form in forms
    ]
    pattern = re.compile(b"|".join(map(re.escape, forms)))
    return [path.name for path in folder.rglob("*") if path.is_file() and pattern.search(path.read_bytes())]
