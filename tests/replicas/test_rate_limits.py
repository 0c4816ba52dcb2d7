async def passed(*replicas):
    return [(await fw.client.call("search")).status for fw in replicas * 6].count(200)


async def test_replicas_share_one_allowance(replica):
    assert await passed(await replica(MAX_REQUESTS_PER_MINUTE=4), await replica(MAX_REQUESTS_PER_MINUTE=4)) == 4


async def test_without_redis_each_goes_on_from_its_own_count(replica, server):
    first, second = await replica(MAX_REQUESTS_PER_MINUTE=4), await replica(MAX_REQUESTS_PER_MINUTE=4)
    assert (await passed(first), await passed(second)) == (4, 0)
    server.kill()
    assert (await passed(first), await passed(second)) == (0, 4)
