import pytest

from mcpfw.util.errors import ConfigError
from tests.support.hosted import TOKEN_KEY

EACH = {"UPSTREAM_SIGN_IN": "each_caller", "JWT_ISSUER": "http://127.0.0.1:1", "JWT_AUDIENCE": "fw"}


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"TOKEN_ENCRYPTION_KEY": None}, "needs TOKEN_ENCRYPTION_KEY"),
        ({"UPSTREAM_MCP_URL": "http://server.example/mcp"}, "starts with https://"),
        ({"UPSTREAM_BEARER_TOKEN": TOKEN_KEY[::-1]}, "each set the Authorization header"),
        ({"UPSTREAM_OAUTH_REDIRECT_URL": "https://a.example/callback"}, "must be on loopback"),
        ({"UPSTREAM_OAUTH_CLIENT_SECRET": "s"}, "needs UPSTREAM_OAUTH_CLIENT_ID"),
        ({"UPSTREAM_SIGN_IN": None, "UPSTREAM_OAUTH_ISSUER": "https://a.example"}, "needs UPSTREAM_SIGN_IN"),
        ({"UPSTREAM_SIGN_IN": "each_caller"}, "needs API keys or JWTs"),
        (EACH | {"PUBLIC_URL": "http://firewall.example"}, "PUBLIC_URL that starts with https://"),
        (EACH | {"UPSTREAM_OAUTH_CLIENT_ID": "a", "UPSTREAM_OAUTH_CLIENT_SECRET": "s"}, "needs UPSTREAM_OAUTH_ISSUER"),
    ],
)
async def test_settings_that_cannot_work_stop_the_start(one_user, settings, problem):
    with pytest.raises(ConfigError, match=problem):
        await one_user(**settings)
