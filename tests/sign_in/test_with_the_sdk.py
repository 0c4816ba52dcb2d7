"""The real commands, before a server of the official SDK with the SDK's authorization server."""

import asyncio
import signal
import time
from secrets import token_hex

import aiohttp
from mcp import Client
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

from tests.support.firewall import as_subprocess
from tests.support.hosted import files_that_hold, follow
from tests.support.sdk import serving_sdk


class Provider:
    """The storage behind the SDK's routes, which do the checking."""

    def __init__(self):
        self.clients, self.valid, self.issued = {}, {}, []

    def server_at(self, origin):
        auth = AuthSettings(
            issuer_url=origin,
            resource_server_url=f"{origin}/mcp",
            validate_token_resource=True,
            required_scopes=["notes"],
            client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["notes"]),
            revocation_options=RevocationOptions(enabled=True),
        )
        server = MCPServer("notes", log_level="CRITICAL", auth_server_provider=self, auth=auth)

        @server.tool()
        def get_user(with_token: bool = False) -> str:
            return get_access_token().token if with_token else get_access_token().subject

        return server

    def expire_access_tokens(self):
        self.valid = {key: value for key, value in self.valid.items() if not isinstance(value, AccessToken)}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        fields = params.model_dump() | {"client_id": client.client_id, "expires_at": time.time() + 300}
        code = self._issue(AuthorizationCode, "code", fields | {"subject": "ada"})
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, key):
        return self.valid.get(key)

    async def load_access_token(self, token):
        return self.valid.get(token)

    async def exchange_authorization_code(self, client, grant, scopes=None):
        self.valid.clear()
        fields = grant.model_dump(include={"client_id", "scopes", "resource", "subject"})
        access, refresh = (self._issue(kind, "token", fields) for kind in (AccessToken, RefreshToken))
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    async def revoke_token(self, token):
        del self.valid[token.token]

    load_refresh_token, exchange_refresh_token = load_authorization_code, exchange_authorization_code

    def _issue(self, kind, field, fields):
        self.issued.append(key := token_hex(20))
        self.valid[key] = kind(**fields, **{field: key})
        return key


async def test_init_then_serve(cli, quick, tmp_path):
    provider, seen = Provider(), []
    async with serving_sdk(provider.server_at) as url, aiohttp.ClientSession() as http:
        init = await cli.start("init", url, "--no-browser")
        await init.stdout.readline()
        await asyncio.to_thread(follow, (await init.stdout.readline()).decode().strip())
        seen += await init.communicate()
        assert init.returncode == 0, seen

        async with as_subprocess(http, tmp_path, {"LISTEN_PORT": "0"}) as fw:
            for mode in ("auto", "legacy"):
                async with Client(fw.client.url, mode=mode) as client:
                    provider.expire_access_tokens()
                    await client.list_tools()
                    assert (await client.call_tool("get_user", {})).content[0].text == "ada"
            leaked = await fw.client.call("get_user", {"with_token": True})
            assert leaked.blocked_for == ["firewall_secret"]
            fw.process.send_signal(signal.SIGTERM)
            await fw.process.wait()

        assert len(provider.issued) == 7, "a code, and three pairs of tokens"
        assert {"stderr.log", "catalog.json", ".env"} < {path.name for path in tmp_path.iterdir()}
        assert files_that_hold(provider.issued, tmp_path) == []
        assert not [token for token in provider.issued if token in f"{seen} {leaked.body}"]
        await quick("logout")
        assert provider.valid == {}
