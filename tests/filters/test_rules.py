import json

import pytest

from tests.support.messages import LEGACY, MODERN, request, result, text
from tests.support.waiting import eventually

POLICY = """
tools: {allow: ["*"]}
rules:
  - id: mail-stays-inside
    tools: [send_email]
    when: '!args.to.endsWith("@example.com")'
    decision: deny
    message: Write to colleagues only
  - {id: admins-only, tools: [shell], when: '!("admins" in caller.groups)', decision: deny}
  - {id: by-key, tools: [search], when: '{"a": true}[args.query]', decision: deny}
  - {id: no-drafts, methods: [resources/read], when: 'args.uri.endsWith(".draft")', decision: deny}
resources: {allow: ["note://*"], deny: ["note://private/*"]}
prompts: {deny: [internal_review]}
server_requests: {sampling: deny, roots: deny, elicitation: deny}
"""


async def test_a_rule_decides_and_is_named(firewall, upstream, version):
    fw = await firewall(POLICY)
    client = fw.speaking(version)
    assert (await client.call("send_email", {"to": "team@example.com"})).result
    denied = await client.call("send_email", {"to": "team@other.test"})
    assert "Write to colleagues only (rules: mail-stays-inside)" in denied.error["message"]
    assert len(upstream.seen) == 1
    assert "rules: mail-stays-inside" in json.dumps(await fw.audit())


async def test_an_error_denies_and_its_text_is_kept_nowhere(firewall, upstream):
    fw = await firewall(POLICY, subprocess=True)
    denied = await fw.client.call("search", {"query": "quarterly-figures"})
    await eventually(lambda: fw.logs("decision"))
    kept = denied.body.decode() + json.dumps(await fw.audit()) + (fw.folder / "stderr.log").read_text()
    assert "rules: by-key (error)" in denied.error["message"]
    assert "quarterly-figures" not in kept
    assert not upstream.seen


async def test_lists_hide_what_is_denied(firewall, upstream, version):
    client = (await firewall(POLICY)).speaking(version)
    listed = (await client.request("tools/list")).result
    assert {"shell", "send_email"} & {tool["name"] for tool in listed["tools"]} == {"send_email"}
    assert listed.get("cacheScope") == ("private" if version == MODERN else None)
    upstream.reply({"resources": [{"uri": uri} for uri in ("note://a", "note://private/a", "other://a")]})
    assert (await client.request("resources/list")).result["resources"] == [{"uri": "note://a"}]
    upstream.reply({"prompts": [{"name": "internalReview"}, {"name": "greet"}]})
    assert (await client.request("prompts/list")).result["prompts"] == [{"name": "greet"}]


async def test_each_way_to_a_resource_or_prompt_is_covered(firewall, upstream):
    fw = await firewall(POLICY)
    for uri, prompt, passes in ("note://private/a", "internal_review", False), ("note://a", "greet", True):
        for client, method, params in [
            (fw.client, "resources/read", {"uri": uri}),
            (fw.legacy, "resources/subscribe", {"uri": uri}),
            (fw.client, "subscriptions/listen", {"notifications": {"resourceSubscriptions": ["note://b", uri]}}),
            (fw.client, "completion/complete", {"ref": {"type": "ref/resource", "uri": uri}}),
            (fw.client, "completion/complete", {"ref": {"type": "ref/prompt", "name": prompt}}),
            (fw.client, "prompts/get", {"name": prompt}),
        ]:
            upstream.seen.clear()
            reply = await client.request(method, params)
            assert (bool(upstream.seen), b".deny: " in reply.body) == (passes, not passes), method
    assert "no-drafts" in (await fw.client.request("resources/read", {"uri": "note://a.draft"})).error["message"]


@pytest.mark.parametrize(
    ("method", "params", "blocked"),
    [
        ("sampling/createMessage", {}, True),
        ("roots/list", {}, True),
        ("elicitation/create", {"message": "Name?"}, True),
        ("elicitation/create", {"mode": "url", "requestedSchema": {}}, True),
        ("elicitation/create", {"mode": "url", "url": "https://example.com/"}, False),
    ],
)
async def test_a_denied_server_request_is_blocked(firewall, upstream, method, params, blocked):
    fw = await firewall(POLICY)
    upstream.stream(request(method, params, id=7, version=LEGACY), result(text("done")))
    body = (await fw.legacy.call("read_file")).body
    assert (b"server_request_denied" in body, method.encode() in body) == (blocked, not blocked)
    asks = {"inputRequests": {"a": {"method": method, "params": params}}}
    for value in (
        {"resultType": "input_required", **asks},
        {"resultType": "task", "taskId": "t", "status": "input_required", **asks},
    ):
        upstream.reply(value)
        body = (await fw.client.call("read_file")).body
        assert (b"server_request_denied" in body, method.encode() in body) == (blocked, not blocked)
