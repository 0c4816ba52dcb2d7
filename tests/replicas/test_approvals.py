import asyncio
from collections import Counter

from mcpfw.util.errors import Unavailable
from tests.approvals.people import REQUIRED, USED, code, decide, hold
from tests.support.waiting import PATIENCE_SECONDS


async def back(fw):
    while True:
        try:
            return await fw.daemon.firewall.store.ping()
        except Unavailable:
            await asyncio.sleep(0.01)


async def test_a_hundred_uses_of_a_receipt_make_one_call(replica, upstream):
    pair = await replica(), await replica()
    message = pair[0].client.tool_call("send")
    receipt = await pair[0].approve(message)
    replies = await asyncio.gather(*(fw.client.send(message, receipt) for fw in pair * 50))
    assert (Counter(map(code, replies)), len(upstream.seen)) == ({None: 1, USED: 99}, 1)


async def test_a_call_held_on_one_wakes_when_approved_on_the_other(replica, upstream, version):
    holder, other = await replica(APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS), await replica()
    call, entry = await hold(other, holder.speaking(version))
    assert (await decide(other, entry), code(await call), len(upstream.seen)) == (200, None, 1)


async def test_a_flush_refuses_an_unused_receipt_and_revives_no_used_one(replica, server, upstream):
    fw = await replica()
    message = fw.client.tool_call("send")
    used, unused = await fw.approve(message), await fw.approve(message)
    assert code(await fw.client.send(message, used)) is None
    await server.command("FLUSHALL")
    for receipt in (used, unused):
        assert "no record" in (await fw.client.send(message, receipt)).error["message"]
    assert len(upstream.seen) == 1


async def test_without_redis_only_calls_that_need_approval_are_refused(replica, server, upstream, version):
    before = await replica()
    message = before.speaking(version).tool_call("send")
    receipt = await before.approve(message)
    server.kill()
    during = await replica()
    for client in (before.speaking(version), during.speaking(version)):
        assert code(await client.call("search")) is None
        assert [(await client.send(message, sent)).status for sent in (receipt, None)] == [503, 503]
    assert len(upstream.seen) == 2
    await server.start()
    for fw in (before, during):
        await back(fw)
        assert code(await fw.client.call("send")) == REQUIRED
