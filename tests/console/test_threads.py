"""Pages that the browser has given up on must not take the threads that calls need."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcpfw.admin.console import pages, search, tools
from tests.support.console import Visitor
from tests.support.firewall import AUDIT_TOKEN
from tests.support.waiting import PATIENCE_SECONDS, eventually


@pytest.mark.parametrize(
    ("path", "module", "name"),
    [("activity", search, "search"), ("tools", tools, "change_cards"), ("servers", pages, "_environment")],
)
async def test_a_slow_page_takes_no_default_thread(fw, monkeypatch, path, module, name):
    await (visitor := Visitor(fw)).sign_in(AUDIT_TOKEN)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    started, may_end, work = threading.Event(), threading.Event(), getattr(module, name)

    def slow(*arguments):
        started.set()
        may_end.wait()
        return work(*arguments)

    monkeypatch.setattr(module, name, slow)
    loading = asyncio.create_task(visitor.get(f"/console/{path}"))
    try:
        await eventually(started.is_set)
        async with asyncio.timeout(PATIENCE_SECONDS):
            await asyncio.to_thread(int)
    finally:
        may_end.set()
    assert (await loading).status == 200
