from aiohttp import web

from tests.support.credentials import noise
from tests.support.upstream import serving_upstream


async def test_an_oauth_token_that_the_upstream_echoes_is_blocked(firewall, upstream):
    async def grant(seen):
        return web.json_response({"access_token": noise(27), "token_type": "Bearer", "expires_in": 600})

    async with serving_upstream() as issuer:
        issuer.handler = grant
        client = {"UPSTREAM_OAUTH_CLIENT_ID": "firewall", "UPSTREAM_OAUTH_CLIENT_SECRET": noise(22)}
        fw = await firewall(UPSTREAM_OAUTH_TOKEN_URL=issuer.url, **client)
        upstream.reply({"note": f"you sent {noise(27)}"})
        assert (await fw.client.call()).blocked_for == ["firewall_secret"]
