"""A client's file, as `init --from` reads and rewrites it. No server is started or asked.

An input is a byte that picks the file's name, and then its content.
"""

import json
from contextlib import suppress

from bench.fuzz.inputs import as_file
from mcpfw.cli.clients.document import Document
from mcpfw.cli.clients.formats import client_of
from mcpfw.cli.clients.own_address import OwnAddresses
from mcpfw.cli.clients.plan import plan_import
from mcpfw.cli.clients.rewriting import new_entry
from mcpfw.util.errors import ConfigError

_NAMES = ("mcp.json", "config.toml", ".mcp.json", "settings.json", "claude_desktop_config.json")
_URL = "http://127.0.0.1:8080/mcp/a"

WORDS = rb"""{ } [ ] , : = "" // /* */ # null true 1 "mcpServers" "servers" "projects" "inputs" "command": "args":
"env": "url": "httpUrl": "headers": "type": "cwd": "disabled": "sse" ${A} ${A:-b} ${env:A} ${input:a} ${workspaceFolder}
$A ~/ --token= Bearer mcp-remote [mcp_servers.a] [mcp_servers.a.env] \" \u0000 \ud800""".split()
WORDS += [b"\n", b"\r\n", b" ", b"\xef\xbb\xbf"]


def seeds() -> list[bytes]:
    local = {"command": "npx", "args": ["-y", "a", "--key=${A}"], "env": {"API_TOKEN": "b"}}
    hosted = {"type": "http", "url": "https://a.test/mcp?key=b", "headers": {"Authorization": "Bearer ${env:A}"}}
    return [
        *(bytes([name]) + json.dumps({"mcpServers": {"a": local, "B c": hosted}}).encode() for name in (0, 2, 3, 4)),
        b'\0{ // a\n"inputs": [{"id": "a"}], "servers": {"a": {"command": "a ${input:a}", /* b */},},}',
        b'\1# a\n[mcp_servers.a]\ncommand = "a"\nargs = ["b"]\n[mcp_servers.a.env]\nB = "c"\n\n# d\n'
        b'[mcp_servers.b]\nurl = "https://a.test/mcp"\nbearer_token_env_var = "A"\n',
    ]


def check(data: bytes) -> None:
    path = as_file(_NAMES[sum(data[:1]) % len(_NAMES)], data[1:])
    with suppress(ConfigError):
        client = client_of(document := Document.read(path))
        plan = plan_import(document, client, OwnAddresses(path.parent, {}), {"A": "a value"})
        _check_rewriting(
            document, {each.entry.keys: new_entry(each.entry.value, client, _URL) for each in plan.candidates}
        )


def _check_rewriting(document: Document, entries: dict[tuple[str, ...], dict[str, object]]) -> None:
    try:
        rewritten = Document.read(as_file(document.path.name, document.with_entries(entries).encode()))
    except ConfigError as error:
        raise AssertionError("the rewritten file cannot be read") from error
    assert all(repr(sorted(rewritten.at(*keys).items())) == repr(sorted(new.items())) for keys, new in entries.items())
