"""`.env`, the servers file and the callers file. Each loads or gets a `ConfigError`. No server is started or asked.

An input is a byte that picks the file, and then its content.
"""

from contextlib import suppress

from bench.fuzz.inputs import as_file
from bench.fuzz.policy import YAML_WORDS
from mcpfw.callers.keys import ApiKeys
from mcpfw.config.envfile import read_env, updated_env
from mcpfw.config.servers import ServersFile
from mcpfw.config.settings import ServerSettings, Settings, load_settings, load_without_env_file
from mcpfw.util.errors import ConfigError

_HASH, _NEW_VALUE = "a1" * 32, "it's \\ new"

WORDS = [*YAML_WORDS, *b"= export ${A} ${A:-b} $$ http:// https:// redis:// [::1] :99999 @ /24 inf ~a".split()]
WORDS += [f"\n{name.upper()}=".encode() for name in Settings.model_fields]
WORDS += b"cwd: idle_timeout_seconds: bearer_token: sign_in: oauth_token_url: oauth_client_id: oauth_scope:".split()


def seeds() -> list[bytes]:
    pin = f"catalog: a.json, catalog_sha256: {_HASH}"
    texts = {
        _env: [
            "UPSTREAM_MCP_URL=http://127.0.0.1:9/mcp # a\nexport TRUSTED_TOOL_CATALOG_PATH='a.json'\n"
            f'TRUSTED_TOOL_CATALOG_SHA256="{_HASH}"\nPORT=1\n',
            'SERVERS_PATH=a.yaml\r\nALLOWED_ORIGINS=https://a.test\r\nTRUSTED_PROXIES=127.0.0.0/8\r\nA="b\\"\nc"\r\n',
        ],
        _servers: [
            f"version: 1\nservers:\n  a: {{command: ./a, args: [1, '${{A}}'], env: {{B: c}}, {pin}}}\n",
            f"version: 1\nservers:\n  a: {{url: 'https://a.test/mcp', headers: {{A: 'Bearer ${{A}}'}}, {pin}}}\n",
        ],
        _callers: [f"version: 1\ncallers:\n  a: {{sha256: {_HASH}, groups: [b], expires: 2027-01-01T00:00:00Z}}\n"],
    }
    return [bytes([_LOADERS.index(loader)]) + text.encode() for loader, some in texts.items() for text in some]


def _env(data: bytes) -> None:
    path = as_file(".env", data)
    before = {name: entry.value for name, entry in read_env(path).items()}
    changed = read_env(as_file("changed.env", updated_env(path, {"A": _NEW_VALUE})))
    assert {name: entry.value for name, entry in changed.items()} == before | {"A": _NEW_VALUE}, "a change spread"
    load_settings({}, path.parent)


def _servers(data: bytes) -> None:
    file = ServersFile.read(path := as_file("servers.yaml", data))
    settings = load_without_env_file({"SERVERS_PATH": path.name, "A": "a value"}, path.parent, ServerSettings)
    for name in file.entries:
        assert file.server(name, settings).name == name
        file.pin(name)


def _callers(data: bytes) -> None:
    keys = ApiKeys(as_file("callers.yaml", data))
    assert len(set(keys.hash_by_name.values())) == len(keys.by_name), "two callers have one key"


_LOADERS = (_env, _servers, _callers)


def check(data: bytes) -> None:
    with suppress(ConfigError):
        _LOADERS[sum(data[:1]) % len(_LOADERS)](data[1:])
