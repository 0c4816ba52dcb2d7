"""The budget of bytes, by itself."""

import asyncio

import pytest

from mcpfw.pipeline.budget import ByteBudget, Holding


async def asked(budget, size, server="a", caller="ann", side="reply"):
    holding = Holding(server, caller, side)
    growing = asyncio.create_task(budget.grow(holding, size))
    await asyncio.sleep(0)
    return holding, growing


async def test_past_the_limit_one_message_overdraws_and_the_next_waits():
    budget = ByteBudget(100)
    (_, fitting), (over, overdrawing), (_, waiting) = [await asked(budget, 60) for _ in range(3)]
    assert [task.done() for task in (fitting, overdrawing, waiting)] == [True, True, False]
    assert budget.used == 120
    budget.give_back(over)
    await waiting
    assert budget.used == 120


@pytest.mark.parametrize("other", [{"server": "b"}, {"side": "request"}])
async def test_a_full_budget_stops_no_other_server_and_no_request(other):
    budget = ByteBudget(100)
    await asked(budget, 100)
    await asked(budget, 100)
    assert (await asked(budget, 100, **other))[1].done()


async def test_one_caller_leaves_room_for_another():
    budget = ByteBudget(100)
    tasks = [(await asked(budget, 10))[1] for _ in range(10)]
    assert sum(task.done() for task in tasks) == 6  # half of it, and the one that overdraws
    assert (await asked(budget, 30, caller="bob"))[1].done()
    for task in tasks:
        task.cancel()


async def test_a_call_that_stops_waiting_takes_nothing():
    budget = ByteBudget(100)
    (first, _), (second, _), (_, waiting) = [await asked(budget, 100) for _ in range(3)]
    waiting.cancel()
    budget.give_back(first)
    budget.give_back(second)
    await asyncio.gather(waiting, return_exceptions=True)
    assert budget.used == 0
