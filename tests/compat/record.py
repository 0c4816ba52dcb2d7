"""Records a release's folder: `python -m tests.compat.record PYTHON FOLDER`, where PYTHON has that release installed.

FOLDER must already hold `policy.yaml`, `cases.yaml` and `plugin/`. Once recorded, it is never changed.
"""

import asyncio
import base64
import hashlib
import json
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.compat import scenario
from tests.compat.scenario import APPROVER_TOKEN, AUDIT_TOKEN, run, serving, signed_in
from tests.support.firewall import described
from tests.support.redis import redis_server

# The daemon's clock is a century ahead, so that what it stores does not expire.
LATER = "import time; now = time.time; time.time = lambda: now() + 3.2e9; from mcpfw.cli.main import main; main()"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


async def write_configuration(python, folder, url):
    """With the release's own commands. Then the random keys are replaced by made-up ones."""
    with TemporaryDirectory() as name:
        fresh = Path(name)
        await run(fresh, python, "-m", "mcpfw", "init", url)
        for caller, groups in (("agent", ["--group", "staff"]), ("guest", [])):
            await run(fresh, python, "-m", "mcpfw", "callers", "add", caller, *groups)
        env, callers = (fresh / ".env").read_text(), (fresh / "callers.yaml").read_text()
        shutil.copy(fresh / "catalog.json", folder)
    for setting, value in {
        "APPROVAL_SIGNING_KEY": scenario.SIGNING_KEY,
        "AUDIT_CHAIN_KEY": scenario.CHAIN_KEY,
        "APPROVAL_ISSUER_TOKEN_SHA256": sha256(APPROVER_TOKEN),
        "AUDIT_READ_TOKEN_SHA256": sha256(AUDIT_TOKEN),
    }.items():
        env = re.sub(f"(?m)^{setting}=.*", f"{setting}={value}", env)
    hashes = map(sha256, scenario.CALLER_KEYS.values())
    (folder / ".env").write_text(env)
    (folder / "callers.yaml").write_text(re.sub("[0-9a-f]{64}", lambda _: next(hashes), callers))


async def leave_state(fw, upstream):
    """A waiting call, an approved one, a spent and an unspent receipt, a session, a task and a quarantine."""
    client, left = signed_in(fw.client), {}
    for name, call in (("waiting", scenario.WAITING), ("approved", scenario.APPROVED)):
        left[name] = (await client.call(*call)).error["data"]["approval_id"]
    decided = await fw.operator(f"/v1/approvals/{left['approved']}/approve", APPROVER_TOKEN, {"approver": "on-call"})
    assert decided.status == 200
    for name, call in (("spent", scenario.SPENT), ("unspent", scenario.UNSPENT)):
        asked = {"request": described(client.tool_call(*call)), "approver": "on-call", "caller": "agent"}
        left[name] = (await fw.operator("/v1/approvals/issue", APPROVER_TOKEN, asked)).json["receipt"]
    assert (await client.call(*scenario.SPENT, headers={"X-Human-Approval": left["spent"]})).result
    assert (await signed_in(fw.legacy).request("initialize")).result
    assert (await client.call("search", {"query": "task"})).result
    upstream.tools = scenario.CHANGED
    await client.request("tools/list")
    await asyncio.sleep(2.5)  # quarantines are stored once a second
    left["drift"] = (await fw.operator("/v1/catalog/drift", AUDIT_TOKEN)).json["tools"][-1]
    left["queue"] = (await fw.operator("/v1/approvals", APPROVER_TOKEN)).json["approvals"]
    upstream.tools = scenario.PINNED
    return left


async def redis_contents(redis):
    contents = {}
    for key in sorted(await redis.command("KEYS", "*")):
        if await redis.command("TYPE", key) == b"zset":
            contents[key.decode()] = [member.decode() for member in await redis.command("ZRANGE", key, 0, -1)]
        elif b":bucket:" not in key:
            contents[key.decode()] = base64.b64encode(await redis.command("GET", key)).decode()
    return contents


async def record(python, folder):
    recorded = {}
    async with scenario.scripted_upstream() as upstream, redis_server() as redis:
        await write_configuration(python, folder, upstream.url)
        async with serving(folder, python, "-c", LATER, "serve", "--workers", "2") as fw:
            recorded["verdicts"] = await scenario.verdicts(fw)
            recorded["sqlite"] = await leave_state(fw, upstream)
        with TemporaryDirectory() as other:
            settings = {"STATE_URL": redis.url, "AUDIT_DB_PATH": f"{other}/audit.db"}
            async with serving(folder, python, "-c", LATER, "serve", **settings) as fw:
                recorded["redis"] = await leave_state(fw, upstream)
        recorded["redis keys"] = await redis_contents(redis)
    recorded["outputs"] = await scenario.outputs(folder, python)
    recorded["verify"] = await run(folder, python, "-m", "mcpfw", "audit", "verify")
    for form in ("jsonl", "csv"):
        (folder / f"audit.{form}").write_text(
            await run(folder, python, "-m", "mcpfw", "audit", "export", "--format", form)
        )
    (folder / "recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")
    for leftover in [folder / "stderr.log", *folder.glob("data/*.db-*")]:
        assert not leftover.name.endswith("-wal") or not leftover.stat().st_size
        leftover.unlink()


if __name__ == "__main__":
    asyncio.run(record(sys.argv[1], Path(sys.argv[2]).resolve()))
