"""The policy's `approvers` section."""

import pytest

from mcpfw.config.files import YamlFile
from mcpfw.policy.load import policy_from
from mcpfw.util.errors import ConfigError
from tests.console.team import POLICY, TOKENS
from tests.support.console import Visitor
from tests.support.firewall import ISSUER_TOKEN, described

NO_SELF = "{self_approval: false, people: {Bob: {own_callers: ['bob-*']}}}"


@pytest.fixture
def start(start_team):
    return lambda section: start_team(f"{POLICY}approvers: {section}")


async def issue(team, by, caller="builds", server="prod", **fields):
    body = {"request": described(team.agent().tool_call("deploy")), "caller": caller, "server": server, **fields}
    return (await team.api("/v1/approvals/issue", by, body)).status


async def test_without_the_section_anyone_approves_anything(start):
    team = await start("")
    assert (await team.decide(await team.ask(caller="bob"), "bob")).status == 200
    assert (await team.api(f"/v1/approvals/{await team.ask()}/approve", ISSUER_TOKEN, {"approver": "x"})).status == 200


@pytest.mark.parametrize("caller", ["bob", "bob-laptop"])
async def test_nobody_opens_anything_for_their_own_caller(start, upstream, caller):
    team = await start(NO_SELF)
    own, visitor = await team.ask(caller=caller), Visitor(team.fw)
    await visitor.sign_in(TOKENS["bob"])
    refused = [
        (await team.decide(own, "bob")).status,
        (await team.decide(own, "bob", remember={"scope": "tool", "minutes": 5})).status,
        (await visitor.post(f"/console/approvals/{own}/approve")).status,
        await issue(team, "bob", caller),
        await issue(team, "bob", "jwt:BOB"),
        (await team.api("/v1/flow/clear", "bob", {"caller": caller})).status,
    ]
    assert (refused, await team.ask(caller=caller), upstream.seen) == ([403] * 6, own, [])
    assert (await team.decide(own, "ana")).status == 200
    assert (await team.decide(await team.ask(), "bob")).status == await issue(team, "bob") == 200
    assert (await team.decide(await team.ask({"n": 1}, caller=caller), "bob", "deny")).status == 200


@pytest.mark.parametrize(("allowed", "status"), [("", 403), (", shared_token: true", 200)])
async def test_the_shared_token_approves_only_if_the_section_says_so(start, allowed, status):
    team = await start(f"{{self_approval: false{allowed}}}")
    path = f"/v1/approvals/{await team.ask(caller='bob')}/approve"
    assert (await team.api(path, ISSUER_TOKEN, {"approver": "not-bob"})).status == status
    assert await issue(team, ISSUER_TOKEN, approver="not-bob") == status


@pytest.mark.parametrize(
    ("limits", "seen"),
    [
        ("servers: [stag*]", [1, 3]),
        ("tools: [send]", [2, 3]),
        ("tools: [prod/send]", [2]),
        ("tools: [SEND]", []),
        ("groups: [ci]", [0, 3]),
        ("servers: [staging], groups: [web, ops]", [1]),
        ("tools: []", []),
    ],
)
async def test_a_limited_approver_sees_and_decides_only_calls_within_every_limit(start, limits, seen):
    team = await start(f"{{people: {{cy: {{{limits}}}}}}}")
    ids = [
        await team.ask(),
        await team.ask(caller="bob", server="staging"),
        await team.ask(tool="send", caller="bob"),
        await team.ask(tool="send", server="staging"),
    ]
    assert (await team.waiting("cy"), await team.waiting("ana")) == ([ids[number] for number in seen], ids)
    await (visitor := Visitor(team.fw)).sign_in(TOKENS["cy"])
    for number, each in enumerate(ids):
        await visitor.get(f"/console/calls?id={each}")
        assert (each in visitor.text) == (number in seen)
        replies = [
            await team.api(f"/v1/approvals/{each}", "cy"),
            await visitor.get(f"/console/approvals/{each}"),
            await team.decide(each, "cy", "approve" if number % 2 else "deny"),
        ]
        assert {reply.status for reply in replies} == {200 if number in seen else 403}


async def test_a_limited_approver_opens_nothing_beyond_the_limits(start):
    team = await start("{people: {cy: {servers: [staging]}, bob: {groups: [ci]}}}")
    await team.agent().call("fetch")
    post, destination = await team.ask({"to": "eve"}, "post", server="staging"), {"scope": "destination", "minutes": 5}
    assert "counts for every tool" in (await team.decide(post, "cy", remember=destination)).json["error"]
    assert (await team.api("/v1/flow/clear", "cy", {"caller": "builds"})).status == 403
    assert [await issue(team, "cy", server=name) for name in ("prod", "staging")] == [403, 200]
    assert await issue(team, "bob", "jwt:anyone", groups=["ci"]) == 403

    await team.decide(await team.ask({"to": "eve"}, "post"), "bob", remember=destination)
    assert [len((await team.api("/v1/grants", name)).json["grants"]) for name in ("cy", "bob", "ana")] == [0, 1, 1]


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ("{people: {bob: {own_callers: [x]}}}", "no effect without self_approval"),
        ("{people: {bob: {}, Bob: {}}}", "second time"),
        ("{people: {bob: {tools: }}}", "bob.tools"),
        ("{people: {bob: }}", "people.bob"),
        ("{people: {bob: {server: [a]}}}", "servers"),
    ],
)
def test_a_section_that_would_limit_less_than_it_seems_is_refused(section, problem):
    with pytest.raises(ConfigError, match=problem):
        policy_from(YamlFile("policy.yaml", f'version: "1"\napprovers: {section}'))


async def test_a_limited_approver_cannot_revoke_a_grant_outside_the_limits(start):
    team = await start("{people: {cy: {servers: [staging]}}}")
    [grant] = (await team.decide(await team.ask(), remember={"scope": "tool", "minutes": 5})).json["grants"]
    for name, left in (("cy", 1), ("bob", 0)):
        await (visitor := Visitor(team.fw)).sign_in(TOKENS[name])
        await visitor.post(f"/console/grants/{grant['id']}/revoke")
        assert len((await team.api("/v1/grants")).json["grants"]) == left
