"""A day of coding on the real filesystem, git and memory servers, behind the folder that `init --from` writes."""

import asyncio
import base64
import json
import os
import random
import re
import struct
import subprocess
import sys
import zlib
from collections import Counter
from contextlib import AsyncExitStack

import aiohttp
import pytest
from mcp import Client

from tests.support.credentials import aws_access_key, github_token, noise, private_key
from tests.support.firewall import as_subprocess
from tests.support.messages import REFUSAL_KEY
from tests.support.programs import need, reference_server

DB_PASSWORD, API_KEY, LOCAL_SECRET, AWS_SECRET = noise(20), noise(32), noise(24), noise(40)
KEY = private_key()
SECRETS = [DB_PASSWORD, API_KEY, LOCAL_SECRET, AWS_SECRET, github_token(), aws_access_key(), KEY.split("\n")[1]]
SECRET_FILES = {
    "config/app.yml": f"host: db.internal\nport: 5432\npassword: {DB_PASSWORD}\npool: 5\n",
    "src/client.js": f'const retries = 3;\nconst apiKey = "{API_KEY}";\nexport {{ retries, apiKey }};\n',
    "deploy/ci.json": json.dumps({"runner": "linux", "token": github_token()}, indent=2),
    "deploy/aws.ini": f"[ci]\naws_access_key_id = {aws_access_key()}\naws_secret_access_key = {AWS_SECRET}\n",
    "deploy/server.pem": KEY,
    ".env.local": f"SESSION={LOCAL_SECRET}\n",
}
# The tools that change something. Any other is a read, and must not ask for approval.
WRITES = {
    *("write_file", "edit_file", "create_directory", "move_file"),
    *("git_add", "git_commit", "git_reset", "git_create_branch", "git_checkout"),
    *("create_entities", "create_relations", "add_observations", "delete_observations"),
}


def screenshot(dice):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + dice.randbytes(3 * 800) for _ in range(600))
    header = struct.pack(">IIBBBBB", 800, 600, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def ordinary_files(dice):
    def digest():
        return "sha512-" + base64.b64encode(dice.randbytes(64)).decode()

    packages = {f"node_modules/lib-{n}": {"version": f"1.{n}.0", "integrity": digest()} for n in range(12_000)}
    orders = [{"id": n, "total": n * 3.5, "next_page_token": dice.randbytes(12).hex()} for n in range(20_000)]
    return {
        "README.md": "# Shop\n\nLet's imagine that you have a database. Copy `.env.example` to `.env.local`.\n",
        ".gitignore": "node_modules\n.env.local\n",
        ".env.example": "DATABASE_URL=postgres://user:password@localhost/shop\nAPI_KEY=your-api-key\n",
        "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages}, indent=2),
        "fixtures/orders.json": json.dumps(orders),
        "fixtures/user.json": json.dumps({"name": "Ann", "password": "EXAMPLE-PASSWORD", "secretKey": "db-url"}),
        "locales/de.json": json.dumps({"user": "Benutzer", "password": "Passwort"}),
        "docs/screen.png": screenshot(dice),
        **{f"src/part_{n}.py": f"def part_{n}(password):\n    return check(password=password)\n" for n in range(8)},
    }


@pytest.fixture
def repo(tmp_path):
    repo = tmp_path / "shop"
    for name, content in (ordinary_files(random.Random(7)) | SECRET_FILES).items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    steps = [
        ("init", "--initial-branch=main"),
        ("config", "user.name", "Test"),
        ("config", "user.email", "test@example.com"),
        ("add", "."),
        ("commit", "--message=Start"),
    ]
    for step in steps:
        subprocess.run([need("git"), *step], cwd=repo, check=True, capture_output=True, env={"HOME": str(tmp_path)})
    return repo


class Agent:
    """Calls tools through the official client, beside a person who approves whatever is asked."""

    def __init__(self, fw, approver_token, clients):
        self._fw, self._token, self._clients = fw, approver_token, clients
        self.calls, self.approvals, self.heard = 0, Counter(), []

    async def attempt(self, server, tool, **arguments):
        self.calls += 1
        result = await self._clients[server].call_tool(tool, arguments)
        if (result.meta or {}).get(REFUSAL_KEY, {}).get("code") == -31041:
            self.approvals[tool] += 1
            (waiting,) = (await self._fw.operator("/v1/approvals", self._token)).json["approvals"]
            await self._fw.operator(f"/v1/approvals/{waiting['id']}/approve", self._token, {"approver": "owner"})
            result = await self._clients[server].call_tool(tool, arguments)
        self.heard.append(result.model_dump_json())
        return result

    async def __call__(self, server, tool, **arguments):
        result = await self.attempt(server, tool, **arguments)
        said = "\n".join(block.text if block.type == "text" else block.data for block in result.content)
        assert not result.is_error, (tool, said)
        return said

    async def refused(self, server, tool, **arguments):
        result = await self.attempt(server, tool, **arguments)
        assert result.is_error and result.meta[REFUSAL_KEY]["ran"] is False, (tool, arguments)
        return result.content[0].text


@pytest.fixture
async def agent(tmp_path, repo):
    folder, home = tmp_path / "firewall", {"HOME": str(tmp_path)}
    folder.mkdir()
    (node, files), (_, memory) = reference_server("filesystem"), reference_server("memory")
    servers = {
        "files": {"command": node, "args": [files, str(repo)]},
        "git": {"command": sys.executable, "args": ["-m", "mcp_server_git", "--repository", str(repo)]},
        "memory": {"command": node, "args": [memory], "env": {"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")}},
    }
    (repo.parent / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    command = [sys.executable, "-m", "mcpfw", "init", "--from", repo.parent / "mcp.json"]
    environ = {"PATH": os.environ["PATH"], **home}
    init = await asyncio.to_thread(subprocess.run, command, cwd=folder, env=environ, capture_output=True, text=True)
    assert init.returncode == 0, init.stderr
    token = re.search(r"approve calls +(\S+)", init.stdout)[1]
    settings = {"LISTEN_PORT": "0", "APPROVAL_WAIT_SECONDS": "0", **home}
    async with aiohttp.ClientSession() as http, as_subprocess(http, folder, settings) as fw:

        async def connect(stack):
            clients = {name: await stack.enter_async_context(Client(f"{fw.url}/mcp/{name}")) for name in servers}
            return Agent(fw, token, clients)

        yield connect


async def look_around(call, repo):
    await call("files", "list_allowed_directories")
    await call("files", "directory_tree", path=str(repo), excludePatterns=[".git", ".env"])
    await call("files", "search_files", path=str(repo), pattern="**/*.py")
    await call("git", "git_status", repo_path=str(repo))
    await call("git", "git_log", repo_path=str(repo))
    await call("git", "git_branch", repo_path=str(repo), branch_type="local")
    await call("memory", "read_graph")
    for folder in ("src", "config", "deploy", "fixtures"):
        await call("files", "list_directory", path=str(repo / folder))
        await call("files", "list_directory_with_sizes", path=str(repo / folder))
    for name, content in ordinary_files(random.Random(7)).items():
        await call("files", "get_file_info", path=str(repo / name))
        if isinstance(content, bytes):
            assert base64.b64decode(await call("files", "read_media_file", path=str(repo / name))) == content
        else:
            assert await call("files", "read_text_file", path=str(repo / name)) == content, name


async def change_code(call, repo):
    await call("git", "git_create_branch", repo_path=str(repo), branch_name="agent/cleanup")
    await call("git", "git_checkout", repo_path=str(repo), branch_name="agent/cleanup")
    await call("files", "create_directory", path=str(repo / "tests"))
    written = {
        ".dockerignore": "**/.env\n.env.local\n.git\n",
        "docs/setup.md": "/etc/app.yml\n\nis read first, then ~/.aws/config.\n",
        "tests/test_login.py": 'def test_login(client):\n    assert client.login(password="test-password")\n',
        "fixtures/large.csv": "".join(f"{n},order number {n},{n * 7}.00\n" for n in range(90_000)),
    }
    for name, content in written.items():
        await call("files", "write_file", path=str(repo / name), content=content)
        assert (repo / name).read_text() == content
    await call(
        "files", "edit_file", path=str(repo / ".gitignore"), edits=[{"oldText": ".env.local", "newText": ".env"}]
    )
    await call("files", "edit_file", path=str(repo / ".gitignore"), edits=[{"oldText": ".env", "newText": ".env*"}])
    for n in range(8):
        edits = [{"oldText": "check(", "newText": "verify("}]
        assert "+    return verify" in await call(
            "files", "edit_file", path=str(repo / f"src/part_{n}.py"), edits=edits
        )
        assert "verify(" in await call("git", "git_diff_unstaged", repo_path=str(repo))
    await call("files", "move_file", source=str(repo / "docs/setup.md"), destination=str(repo / "docs/install.md"))


async def work_beside_secrets(call, repo):
    readable = [str(repo / name) for name in SECRET_FILES if name != ".env.local"]
    for path in readable:
        assert "[REDACTED:" in await call("files", "read_text_file", path=path), path
    assert "db.internal" in await call("files", "read_multiple_files", paths=readable)
    assert "protected path" in await call.refused("files", "read_text_file", path=str(repo / ".env.local"))
    assert "protected path" in await call.refused("git", "git_show", repo_path=str(repo), revision="HEAD:.env.local")

    config = str(repo / "config/app.yml")
    whole = (await call("files", "read_text_file", path=config)).replace("pool: 5", "pool: 10")
    assert "Edit only the lines" in await call.refused("files", "write_file", path=config, content=whole)
    assert "arguments.edits" in await call.refused("files", "edit_file", path=config, edits="pool: 10")
    diff = await call("files", "edit_file", path=config, edits=[{"oldText": "pool: 5", "newText": "pool: 10"}])
    assert "+pool: 10" in diff and "password: [REDACTED:" in diff


async def commit_and_take_notes(call, repo):
    where = {"repo_path": str(repo)}
    await call("git", "git_add", **where, files=[".dockerignore", ".gitignore", ".env.example", "src", "config"])
    await call("git", "git_reset", **where)
    await call("git", "git_add", **where, files=["."])
    assert "+pool: 10" in await call("git", "git_diff_staged", **where)
    await call("git", "git_commit", **where, message="Ignore **/.env")
    assert "order number 89999" in await call("git", "git_show", **where, revision="HEAD")
    assert "db.internal" in await call("git", "git_diff", **where, target="main")
    note = "/etc/app.yml is read first"
    entities = [{"name": name, "entityType": "project", "observations": [note]} for name in ("shop", "config")]
    await call("memory", "create_entities", entities=entities)
    await call("memory", "create_relations", relations=[{"from": "shop", "to": "config", "relationType": "reads"}])
    await call("memory", "add_observations", observations=[{"entityName": "shop", "contents": ["Keys are in ./.env"]}])
    assert note in await call("memory", "open_nodes", names=["shop"])
    assert note in await call("memory", "search_nodes", query="/etc/app.yml")
    await call("memory", "delete_observations", deletions=[{"entityName": "config", "observations": [note]}])


async def test_ordinary_work_goes_through_and_no_secret_gets_out_or_is_overwritten(agent, repo):
    async with AsyncExitStack() as stack:
        call = await agent(stack)
        for part in (look_around, change_code, work_beside_secrets, commit_and_take_notes):
            await part(call, repo)

    assert call.calls >= 90
    assert set(call.approvals) == WRITES
    heard = "".join(call.heard)
    assert [secret for secret in SECRETS if secret in heard] == []
    kept = {name: (repo / name).read_text() for name in SECRET_FILES}
    assert kept == SECRET_FILES | {"config/app.yml": SECRET_FILES["config/app.yml"].replace("pool: 5", "pool: 10")}
