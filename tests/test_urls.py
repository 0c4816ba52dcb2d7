import pytest

from mcpfw.config.settings import UpstreamSettings, load_settings
from mcpfw.util.errors import ConfigError
from mcpfw.util.urls import is_protected


@pytest.mark.parametrize("text", ["https://[]@", "https://[", "https://localhost:port", "https://xn--a.invalid"])
def test_a_malformed_url_is_refused_without_being_quoted(text, tmp_path):
    assert not is_protected(text)
    for name in ("UPSTREAM_MCP_URL", "UPSTREAM_OAUTH_TOKEN_URL"):
        with pytest.raises(ConfigError, match=f"^{name}: is not a valid URL; percent-encode unusual characters$"):
            load_settings({"UPSTREAM_MCP_URL": "http://127.0.0.1/mcp", name: text}, tmp_path, UpstreamSettings)
