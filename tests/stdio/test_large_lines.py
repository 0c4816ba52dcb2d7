"""A line over 256 KiB is not parsed on the event loop, and still goes where a short one would."""

import asyncio

import pytest

from mcpfw.protocol.refusals import Refused
from mcpfw.upstream.stdio import channel
from tests.stdio.peers import read_all, text_of
from tests.support.messages import MODERN

PAD, LIMIT = 300_000, 400_000
RESULT = '{"content":[{"type":"text","text":"$PAD"}],"echo":$ID}'
NOTE = '{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"$PAD%s"}}\n'


async def start(peer, tool, id=None, **arguments):
    return await peer.send(peer.tool_call(tool, id, **arguments), max_reply_bytes=LIMIT)


@pytest.mark.parametrize(
    "form",
    [
        '{"jsonrpc":"2.0","id":$ID,"result":%s}',
        '{"result":%s,"jsonrpc":"2.0","id":$ID}',
        '{"error":null,"id":$ID,"jsonrpc":"2.0","result":%s}',
        '{"jsonrpc":"2.0","result":%s,"id":$ID,"error":null}',
        '{ "jsonrpc" : "2.0" , "took" : 3 , "id" : $ID , "result" : %s }',
    ],
)
async def test_an_answer_in_any_form_reaches_its_call_and_only_its_id_changes(peer, form):
    (answer,) = await read_all(await start(peer, "raw", 7, text=form % RESULT + "\n", pad=PAD))
    assert (answer["id"], text_of(answer)) == (7, "x" * PAD)
    assert (answer["result"]["echo"] == 7) == (peer.version != MODERN)  # a shared process knows it by another id


@pytest.mark.parametrize(("fault", "messages"), [("", 2), ("\t", 1), ("a\rb", 1)])
async def test_a_notification_keeps_its_turn_and_a_broken_one_is_skipped(peer, fault, messages):
    received = await read_all(await start(peer, "raw", text=NOTE % fault, pad=PAD, then="done"))
    assert (len(received), text_of(received[-1])) == (messages, "done")


async def test_an_answer_that_nobody_reads_holds_no_other_up_until_there_are_many(peer, monkeypatch):
    monkeypatch.setattr(channel, "SLOW_READER_SECONDS", 0.1)
    unread = [await start(peer, "big", size=PAD) for _ in range(3)]
    assert await peer.call("echo", text="short") == "short"
    first, second, third = await asyncio.gather(*map(read_all, unread), return_exceptions=True)
    assert len(text_of(first[-1])) == len(text_of(second[-1])) == PAD
    assert isinstance(third, Refused)
