import asyncio

import pytest

from tests.approvals.people import ask, code, decide, waiting
from tests.support.callers import AUDIENCE, bearer, serving_issuer
from tests.support.credentials import github_token
from tests.support.upstream import ABORT, FOREVER, serving_upstream
from tests.support.waiting import eventually


@pytest.fixture
async def hook():
    async with serving_upstream() as server:
        yield server


async def test_an_entry_is_announced_once_without_its_arguments(start, hook):
    fw = await start(APPROVAL_WEBHOOK_URL=hook.url)
    entries = [await ask(fw.client, {"text": text}) for text in ("at noon", "at noon", "at one")]
    await eventually(lambda: any(entries[2].encode() in seen.body for seen in hook.seen))
    link = f"{fw.url}/console/approvals/{entries[0]}"
    body = {"text": f"mcpfw: `send` from `anonymous` is waiting for approval: {link}", "unfurl_links": False}
    assert len(hook.seen) == 2
    assert body in [seen.json for seen in hook.seen]


@pytest.mark.parametrize(("steps", "status"), [((), 500), ((ABORT,), 200), ((FOREVER,), 200)])
async def test_its_failure_blocks_nothing(start, hook, steps, status):
    hook.stream(*steps, status=status)
    fw = await start(APPROVAL_WEBHOOK_URL=hook.url)
    entry = await ask(fw.client)
    await eventually(lambda: hook.seen)
    await decide(fw, entry)
    assert code(await fw.client.call("send")) is None


async def test_a_caller_that_hangs_up_while_joining_is_still_announced(start, hook, monkeypatch):
    fw = await start(APPROVAL_WEBHOOK_URL=hook.url)
    queue = fw.daemon.firewall.approvals.queue
    join = queue.join

    async def join_as_it_hangs_up(*arguments):
        joined = await join(*arguments)
        call.cancel()
        await asyncio.sleep(0.05)
        return joined

    monkeypatch.setattr(queue, "join", join_as_it_hangs_up)
    call = asyncio.create_task(fw.client.call("send"))
    await eventually(lambda: hook.seen)


async def test_a_name_stays_text(start, hook):
    async with serving_issuer() as issuer:
        fw = await start(APPROVAL_WEBHOOK_URL=hook.url, JWT_ISSUER=issuer.url, JWT_AUDIENCE=AUDIENCE)
        await ask(fw.client.with_headers(bearer(issuer.token(sub="`<!channel>"))))
    await eventually(lambda: hook.seen)
    assert "from `jwt:'&lt;!channel&gt;` is" in hook.last.json["text"]


async def test_a_credential_in_a_name_is_for_the_approver_alone(firewall, hook, capsys):
    policy = """
    default_decision: approval_required
    filters: [{name: catalog, mode: report}, {name: outbound-secrets, mode: report}]
    """
    fw, name = await firewall(policy, APPROVAL_WEBHOOK_URL=hook.url), github_token()
    await fw.client.call(name)
    (entry,) = await waiting(fw)
    await decide(fw, entry["id"], "deny")
    await eventually(lambda: hook.seen)
    assert (entry["tool_name"], entry["other_params"]) == ("(withheld)", {"name": name})
    assert hook.last.json["text"].startswith("mcpfw: `(withheld)` from")
    logged = capsys.readouterr().err
    assert "approval_decided" in logged and name not in logged
