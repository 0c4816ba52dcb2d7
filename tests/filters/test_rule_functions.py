import json

from tests.support.waiting import eventually

POLICY = """
tools: {allow: ["*"]}
rules:
  - {id: repo, tools: [read_file], when: '!pathInside(args.path, "/repo")', decision: deny}
  - {id: docs, tools: [search], when: 'url(args.query).host != "docs.example.com"', decision: deny}
  - {id: mail, tools: [send_email], when: '!addresses(args.to).all(a, a.endsWith("@example.com"))', decision: deny}
"""
ALLOWED = [
    ("read_file", {"path": "/repo/src/../README.md"}),
    ("search", {"query": "https://Docs.Example.com/a"}),
    ("send_email", {"to": "Ann <ann@example.com>, bob@example.com"}),
]
DENIED = [
    ("read_file", {"path": "/repo/../quarterly/x"}, "rules: repo)"),
    ("read_file", {"path": "/repo/%2e%2e/quarterly"}, "rules: repo (error)"),
    ("search", {"query": "https://docs.example.com.quarterly.test/"}, "rules: docs)"),
    ("search", {"query": "https://docs.example.com@quarterly.test/"}, "rules: docs (error)"),
    ("send_email", {"to": "quarterly@other.test, ann@example.com"}, "rules: mail)"),
    ("send_email", {"to": "quarterly%other.test@example.com"}, "rules: mail (error)"),
]


async def test_the_functions_decide_and_no_argument_is_kept(firewall, upstream):
    fw = await firewall(POLICY, subprocess=True)
    for tool, arguments in ALLOWED:
        assert (await fw.client.call(tool, arguments)).result
    for tool, arguments, reason in DENIED:
        assert reason in (await fw.client.call(tool, arguments)).error["message"]
    assert [seen.json["params"]["arguments"] for seen in upstream.seen] == [arguments for _, arguments in ALLOWED]
    await eventually(lambda: len(fw.logs("decision")) == len(ALLOWED) + len(DENIED))
    assert "quarterly" not in json.dumps(await fw.audit()) + (fw.folder / "stderr.log").read_text()
