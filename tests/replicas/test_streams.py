from tests.support.messages import LEGACY

PROGRESS = b'{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}'
RESULT = b'{"jsonrpc":"2.0","id":1,"result":{"content":[]}}'


async def test_a_2025_stream_passes_without_redis(replica, server, upstream):
    fw = await replica()
    server.kill()
    upstream.stream(b"id: a\ndata: %s\n\n" % PROGRESS, 0.05, b"id: b\ndata: %s\n\n" % RESULT)
    reply = await fw.speaking(LEGACY).call("search")
    assert [message.get("result") for message in reply.messages] == [None, {"content": []}]
