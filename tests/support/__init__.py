"""The kit behind the black-box tests: a scriptable upstream, a raw client and a firewall between them.

    async def test_example(firewall, upstream):
        fw = await firewall(MAX_RESPONSE_BYTES=1024)
        upstream.reply(text("x" * 2000))
        reply = await fw.client.call("search", {"query": "cats"})
        assert reply.blocked_for == ["response_too_large"]
        assert upstream.last.json["params"]["name"] == "search"

The fixtures are in `tests/conftest.py`.
"""
