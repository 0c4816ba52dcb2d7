"""What is done with a release when its folder is recorded, and again with the current code."""

import asyncio
import json
import os
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
from aiohttp import web

from tests.support.credentials import github_token
from tests.support.defaults import TOOLS, tool
from tests.support.firewall import Firewall, described, logged
from tests.support.messages import INJECTION, result, text
from tests.support.upstream import serving_upstream
from tests.support.waiting import eventually

# Receipts and Redis keys are bound to the server's URL, so its port cannot vary.
UPSTREAM_PORT = 28762
SIGNING_KEY, CHAIN_KEY = "made-up-signing-key-" + "1" * 32, "made-up-chain-key-" + "2" * 32
APPROVER_TOKEN, AUDIT_TOKEN = "made-up-approver-token-" + "3" * 32, "made-up-audit-token-" + "4" * 32
CALLER_KEYS = {"agent": "mcpfw_key_" + "5" * 64, "guest": "mcpfw_key_" + "6" * 64}

PINNED = [*TOOLS, tool("changing")]
CHANGED = [*TOOLS, tool("changing", {"added": {"type": "string"}})]
SESSION, TASK = "session-1", "task-1"
WAITING, APPROVED = ("send_email", {"to": "waiting@example.com"}), ("send_email", {"to": "approved@example.com"})
SPENT, UNSPENT = ("delete_file", {"path": "spent.txt"}), ("delete_file", {"path": "unspent.txt"})

REPLIES = {
    "credential": f"the key is {github_token()}",
    "mask": f"the key is {github_token()}",
    "injection": INJECTION,
    "large.txt": "word " * 1000,
}
CALLS = [
    ("agent", "search", {"query": "notes"}),
    ("nobody", "search", {}),
    ("agent", "shell", {"command": "ls"}),
    ("agent", "unpinned", {}),
    ("agent", "search", {"query": 7}),
    ("agent", "search", {"query": "purple monkey"}),
    ("agent", "search", {"query": github_token()}),
    ("agent", "search", {"query": "credential"}),
    ("agent", "search", {"query": "injection"}),
    ("agent", "read_file", {"path": "/etc/shadow"}),
    ("agent", "read_file", {"path": "large.txt"}),
    ("agent", "get_report", {"note": "credential"}),
    ("guest", "get_report", {}),
    ("agent", "send_email", {"to": "someone@example.org"}),
    *(("agent", "search", {"query": query}) for query in ("forbidden", "describe", "rewrite", "note", "mask")),
]
DRY_RUNS = [("search", {"limit": 5000}), ("search", {"query": "ask"}), ("shell", {}), WAITING]
COMMANDS = [("policy", "check"), ("policy", "test", "cases.yaml"), ("catalog", "hash")]


@asynccontextmanager
async def scripted_upstream():
    async with AsyncExitStack() as stack:
        for _ in range(600):  # another test may have the port
            try:
                upstream = await stack.enter_async_context(serving_upstream(UPSTREAM_PORT))
                break
            except OSError:
                await asyncio.sleep(0.1)
        else:
            raise RuntimeError(f"the port {UPSTREAM_PORT} is taken")

        async def answer(seen):
            message = seen.json
            values = list(message.get("params", {}).get("arguments", {}).values())
            if values == ["task"]:
                return web.json_response(result({"resultType": "task", "taskId": TASK}))
            if values and values[0] in REPLIES:
                return web.json_response(result(text(REPLIES[values[0]])))
            response = await upstream.behave(seen)
            if message.get("method") == "initialize":
                response.headers["Mcp-Session-Id"] = SESSION
            return response

        upstream.tools, upstream.handler = PINNED, answer
        yield upstream


def environment(folder, **settings):
    return {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(folder / "plugin"),
        "PYTHONDONTWRITEBYTECODE": "1",
        **settings,
    }


async def run(folder, *command):
    options = {"cwd": folder, "env": environment(folder), "capture_output": True, "text": True}
    done = await asyncio.to_thread(subprocess.run, command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@asynccontextmanager
async def serving(folder, *command, **settings):
    environ = environment(folder, LISTEN_PORT="0", APPROVAL_WAIT_SECONDS="0", **settings)
    with (folder / "stderr.log").open("wb") as log:
        process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=environ, stderr=log)
    try:
        await eventually(lambda: process.returncode is not None or logged(folder, "listening"))
        assert process.returncode is None, (folder / "stderr.log").read_text()
        async with aiohttp.ClientSession() as http:
            yield Firewall(http, logged(folder, "listening")[0]["url"], folder, process=process)
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


def signed_in(client, caller="agent"):
    return client.with_headers({"Authorization": f"Bearer {CALLER_KEYS.get(caller, 'mcpfw_key_unknown')}"})


async def verdicts(fw):
    """What clients and operators get, less the wording of messages, which may change."""
    seen = []
    for caller, name, arguments in CALLS:
        reply = await signed_in(fw.client, caller).call(name, arguments)
        answer = reply.json.get("result") or {key: reply.error.get(key) for key in ("code", "data")}
        answer = json_without_credential(answer)
        seen.append(
            {"status": reply.status, "inspection": reply.inspection, "signals": reply.signals, "answer": answer}
        )
    for call in DRY_RUNS:
        judged = await fw.operator("/v1/evaluate", AUDIT_TOKEN, described(fw.client.tool_call(*call)))
        seen.append({key: value for key, value in judged.json.items() if key != "message"})
    return seen


def json_without_credential(value):
    """So that the recording holds nothing that a secret scanner would report."""
    return json.loads(json.dumps(value).replace(github_token(), "(the credential)"))


async def outputs(folder, python):
    """The last line of each command, and what the plugin's own test prints."""
    printed = [(await run(folder, python, "-m", "mcpfw", *command)).splitlines()[-1] for command in COMMANDS]
    return [*(line.replace(f"{folder}/", "") for line in printed), await run(folder, python, "plugin/house_rules.py")]
