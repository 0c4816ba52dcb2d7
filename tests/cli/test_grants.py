import pytest

from tests.approvals.people import waiting
from tests.approvals.remembering import BOB, grants, held, passes, with_untrusted_caller
from tests.support.firewall import ISSUER_TOKEN


@pytest.fixture
async def fw(firewall):
    return await with_untrusted_caller(firewall)


@pytest.fixture
def run(quick, fw):
    return lambda *words, typed="": quick(*words, "--url", fw.url, typed=f"{ISSUER_TOKEN}\n{typed}")


async def test_remember_list_and_revoke(run, fw):
    assert (await run("grants", "list")).out == "No approval is remembered.\n"
    entry = await held(fw.client, "post", BOB)
    ran = await run("approvals", "approve", entry, "--remember", "destination", "--name", "ana", typed="y\n")
    assert "Approve post, and remember destination for 45 minutes?" in ran.out
    assert f"Remembered destination {BOB['to']} until" in ran.out
    assert await passes(fw.client, "post", BOB | {"n": 1})
    start = (await grants(fw))[0]["id"][:8]
    assert {start, BOB["to"], "ana"} <= set((await run("grants", "list")).out.split())
    assert "no grant has this id" in (await run("grants", "revoke", "")).one_line
    assert "as bo." in (await run("grants", "revoke", start, "--name", "bo")).out
    assert not await passes(fw.client, "post", BOB | {"n": 1})


async def test_what_cannot_be_remembered_is_not_approved(run, fw):
    entry = await held(fw.client, "edit", {"hook": 1})
    assert "Remember" not in (await run("approvals", "show", entry)).out
    ran = await run("approvals", "approve", entry, "--remember", "tool", "-y")
    assert ran.status == 1 and "always asks" in ran.err
    assert (await run("approvals", "approve", entry, "--minutes", "5", "-y")).status == 2
    assert len(await waiting(fw)) == 1


async def test_the_explanation_and_the_destinations_stay_text(run, fw):
    out = (await run("approvals", "show", await held(fw.client, "post", {"to": [BOB["to"], "\x1b[2J\u202e"]}))).out
    assert "read outside text with fetch" in out
    assert f"Unknown destinations\n  {BOB['to']}\n  \\x1b[2J\\u202e\n" in out
    assert all(line.isprintable() for line in out.split("\n"))


async def test_watch_asks_what_to_remember(run, fw):
    for n in range(2):
        await held(fw.client, "send", BOB | {"n": n})
    await held(fw.client, "edit", {"hook": 1})  # its question meets the end of the input, which ends the command
    out = (await run("approvals", "watch", "--name", "ana", typed="r\nboth\n46\n10\n")).out
    assert "unless you remember both" in out
    assert (out.count("[r]emember"), out.count("[s]kip")) == (1, 2)
    assert [each["scope"] for each in await grants(fw)] == ["destination", "tool"]
    assert await passes(fw.client, "send", BOB | {"n": 1})
