"""`keys rotate` and `approvers`, on a folder that `init` set up."""

import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from mcpfw.config.envfile import read_env, update_env
from mcpfw.config.keyring import SigningKey
from tests.support.defaults import TOOLS
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN, in_process
from tests.support.messages import tool_call

KEY, END = "APPROVAL_SIGNING_KEY", "APPROVAL_PREVIOUS_KEY_EXPIRES_AT"
EMAIL = tool_call("send_email", {"to": "receipt"})


@pytest.fixture
async def env(quick, upstream, tmp_path):
    upstream.tools = TOOLS
    said = (await quick("init", upstream.url)).out
    assert "http://127.0.0.1:8080/console" in said and "mcpfw approvals watch" in said
    return tmp_path / ".env"


@asynccontextmanager
async def started(env):
    tokens = {"APPROVAL_ISSUER_TOKEN": ISSUER_TOKEN, "AUDIT_READ_TOKEN": AUDIT_TOKEN}
    environ = {"LISTEN_PORT": "0", "APPROVAL_WAIT_SECONDS": "0", **tokens}
    async with aiohttp.ClientSession() as http, in_process(http, env.parent, environ) as fw:
        yield fw


async def queued(fw, to):
    return (await fw.client.call("send_email", {"to": to})).error["data"]["approval_id"]


def approve(quick, fw, id, token=ISSUER_TOKEN):
    return quick("approvals", "approve", id, "-y", "--name", "me", "--url", fw.url, typed=token)


async def signer(fw):
    return (await fw.approve(EMAIL))["X-Human-Approval"].split(".")[1]


async def test_calls_receipts_and_the_chain_survive_a_rotation(quick, env):
    async with started(env) as fw:
        waiting, receipt, old = await queued(fw, "waiting"), await fw.approve(EMAIL), await signer(fw)
        await approve(quick, fw, await queued(fw, "approved"))
    ran = await quick("keys", "rotate")
    assert ran.status == 0 and not re.search("[0-9a-f]{13}", ran.out + ran.err)
    assert env.stat().st_mode & 0o777 == 0o600
    async with started(env) as fw:
        assert await signer(fw) == SigningKey(read_env(env)[KEY].value).id != old
        assert (await approve(quick, fw, waiting)).status == 0
        for to in ("waiting", "approved"):
            assert (await fw.client.call("send_email", {"to": to})).result
        assert (await fw.client.send(EMAIL, receipt)).result
    assert (await quick("audit", "verify")).status == 0


async def test_replicas_one_step_apart_honour_each_others_receipts(quick, env):
    signers = []
    for step in ("--stage", "--swap"):
        async with started(env) as behind:
            assert (await quick("keys", "rotate", step)).status == 0
            async with started(env) as ahead:
                for one, other in ((behind, ahead), (ahead, behind)):
                    assert (await other.client.send(EMAIL, await one.approve(EMAIL))).result
                    signers.append(await signer(one))
    assert signers[0] == signers[1] == signers[2] != signers[3]
    assert "no key is staged" in (await quick("keys", "rotate", "--swap")).one_line


async def test_a_key_in_force_is_dropped_only_when_told(quick, env):
    await quick("keys", "rotate")
    before = env.read_bytes()
    for options in ([], ["--stage"]):
        assert "--force" in (await quick("keys", "rotate", *options)).one_line
    assert env.read_bytes() == before
    assert (await quick("keys", "rotate", "--force")).status == 0
    update_env(env, {END: datetime.now(UTC).isoformat()})
    assert (await quick("keys", "rotate")).status == 0


async def test_a_staged_key_near_its_end_is_not_swapped_in(quick, env):
    await quick("keys", "rotate", "--stage")
    update_env(env, {END: (datetime.now(UTC) + timedelta(hours=1)).isoformat()})
    assert "ends within a day" in (await quick("keys", "rotate", "--swap")).one_line


async def test_the_end_outlasts_the_longest_lifetimes_and_an_override_is_named(quick, env):
    ran = await quick("keys", "rotate", APPROVAL_QUEUE_SECONDS="86400", APPROVAL_MAX_TTL_SECONDS="86400", **{KEY: "x"})
    assert f"{KEY} is set in your environment" in ran.err
    assert 2.9 < (datetime.fromisoformat(read_env(env)[END].value) - datetime.now(UTC)) / timedelta(days=1) <= 3


async def test_too_far_an_end_stops_start_up(quick, cli, env):
    await quick("keys", "rotate")
    update_env(env, {END: (datetime.now(UTC) + timedelta(days=8)).isoformat()})
    assert "at most 7 days" in (await cli("serve", "--port", "0")).one_line


async def test_an_approver_approves_under_their_own_name_until_revoked(quick, env):
    token = (await quick("approvers", "add", "ana")).out.strip()
    await quick("approvers", "add", "bo")
    assert token not in env.read_text()
    assert "already" in (await quick("approvers", "add", "Ana")).one_line
    for name in ("a,b", "a:b", "a\n", ""):
        assert (await quick("approvers", "add", name)).status == 2
    async with started(env) as fw:
        assert "as ana." in (await approve(quick, fw, await queued(fw, "one"), token)).out
    assert (await quick("approvers", "revoke", "ana")).status == 0
    assert "not an approver" in (await quick("approvers", "revoke", "ana")).one_line
    assert (await quick("approvers", "list")).out == "bo\n"
    async with started(env) as fw:
        assert "refused" in (await approve(quick, fw, await queued(fw, "two"), token)).one_line


async def test_the_audit_right_is_given_taken_and_revoked(quick, env):
    await quick("approvers", "add", "bo")
    assert "APPROVERS_WITH_AUDIT" not in read_env(env)
    token = (await quick("approvers", "add", "ana", "--audit")).out.strip()
    assert (await quick("approvers", "list")).out == "bo\nana\taudit\n"
    async with started(env) as fw:
        assert [(await fw.operator(path, token)).status for path in ("/v1/approvals", "/v1/audit")] == [200, 200]
    tokens = read_env(env)["APPROVERS"]
    await quick("approvers", "set", "BO", "--audit")
    await quick("approvers", "set", "ana", "--no-audit")
    assert ((await quick("approvers", "list")).out, read_env(env)["APPROVERS"]) == ("bo\taudit\nana\n", tokens)
    assert (await quick("approvers", "set", "ana")).status == 2
    assert "not an approver" in (await quick("approvers", "set", "cy", "--audit")).one_line
    await quick("approvers", "revoke", "bo")
    assert read_env(env)["APPROVERS_WITH_AUDIT"].value == ""


async def test_a_name_with_no_token_is_reported_and_passes_no_right_on(quick, env):
    update_env(env, {"APPROVERS_WITH_AUDIT": "ana"})
    assert "names ana, who is not in APPROVERS" in (await quick("approvers", "list")).err
    await quick("approvers", "add", "ana")
    assert (await quick("approvers", "list")).out == "ana\n"
    update_env(env, {"APPROVERS_WITH_AUDIT": f"ana:{'a' * 64}"})
    assert "must be names alone" in (await quick("approvers", "list")).one_line
