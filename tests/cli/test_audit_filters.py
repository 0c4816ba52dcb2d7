"""Choosing records in `audit tail` and `export`, and `audit summary`."""

import json

import pytest

from tests.support.callers import add_key
from tests.support.credentials import github_token
from tests.support.defaults import POLICY
from tests.support.fleet import at, http
from tests.support.messages import text

TRIAL = POLICY + "rules: [{id: small, tools: [search], when: 'args.limit > 10', decision: deny, mode: report}]"


@pytest.fixture
async def day(fleet, upstream, tmp_path):
    ann, bob = (add_key(tmp_path / "callers.yaml", name) for name in ("ann", "bob"))
    servers = {"files": http(upstream), "shell": http(upstream)}
    fw = await fleet(servers, TRIAL, folder=tmp_path, CALLERS_PATH="callers.yaml")
    for _ in range(3):
        await at(fw, "files").call("shell", headers=ann)
    await at(fw, "files").call("shell", headers=bob)
    await at(fw, "shell").call("search", {"limit": 11}, headers=bob)
    await at(fw, "shell").call("send_email", headers=bob)
    for blocks in (1, 2):
        upstream.reply({"content": text(github_token())["content"] * blocks})
        fw.last = await at(fw, "files").call("read_file", headers=ann)
    await fw.audit()  # all is committed by now
    return fw


@pytest.mark.parametrize("command", [("tail", "--json"), ("export",)])
@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        (("--caller", "bob", "--decision", "deny"), ["files/shell deny"]),
        (
            ("--server", "shell", "--decision", "allow", "--decision", "clean"),
            ["shell/search allow", "shell/search clean"],
        ),
        (("--tool", "se*", "--decision", "approval_required"), ["shell/send_email approval_required"]),
        (("--tool", "files/read_*", "--decision", "blocked", "--since", "1h"), ["files/read_file blocked"] * 2),
        (("--tool", "shell*"), ["files/shell deny"] * 4),
        (("--tool", "[!s]*", "--decision", "allow"), ["files/read_file allow"] * 2),
        (("--until", "1h"), []),
        (("--since", "2999-01-01"), []),
        (("--caller", "' OR 1 --"), []),
    ],
)
async def test_records_are_chosen(quick, day, command, flags, wanted):
    events = map(json.loads, (await quick("audit", *command, *flags)).out.splitlines())
    assert [f"{e['server']}/{e['tool_name']} {e.get('decision') or e['outcome']}" for e in events] == wanted


async def test_tail_gives_the_reference_and_says_when_nothing_matches(quick, day):
    assert (await quick("audit", "tail", "-n", "1")).out.endswith(f"ref {day.last.ref}\n")
    assert (await quick("audit", "tail", "--server", "nowhere")).err == "No record matches.\n"


async def test_the_summary_counts_by_rule_tool_and_caller(quick, day):
    rows = [json.loads(line) for line in (await quick("audit", "summary", "--json")).out.splitlines()]
    assert [(r["count"], r["result"], r["rule"], r["server"], r["tool_name"], r["caller"]) for r in rows] == [
        (3, "deny", "tools.deny: shell", "files", "shell", "ann"),
        (2, "blocked", "secrets: github_token", "files", "read_file", "ann"),
        (1, "deny", "tools.deny: shell", "files", "shell", "bob"),
        (1, "would block", "rules: small", "shell", "search", "bob"),
        (1, "approval_required", "tools.require_approval: send_*", "shell", "send_email", "bob"),
    ]
    assert (await quick("audit", "summary", "--tool", "read_file")).out.split() == (
        f"2 blocked secrets: github_token files/read_file, from ann; last ref {day.last.ref}".split()
    )
    assert (await quick("audit", "summary", "--decision", "clean")).out.startswith("Nothing was stopped")
