"""Replies without bounds are blocked in bounded memory."""

import gzip
import re
import sys
from itertools import repeat
from pathlib import Path

import pytest

from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")

MIB = 2**20
START = b'{"jsonrpc":"2.0","id":1,"result":{"text":"'
ENDLESS = list(repeat(b"x" * 65536, 16384))  # 1 GiB, of which the firewall should read almost nothing.


def peak_memory(process):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024


@pytest.mark.parametrize("case", ["endless body", "endless SSE line", "gzip bomb"])
async def test_blocked_with_peak_memory_up_by_under_16_mib(firewall, upstream, case):
    fw = await firewall(subprocess=True)
    assert (await fw.client.call()).status == 200
    before = peak_memory(fw.process)

    if case == "endless body":
        upstream.stream(START, *ENDLESS, content_type="application/json")
    elif case == "endless SSE line":
        upstream.stream(b"data: " + START, *ENDLESS)
    else:
        bomb = gzip.compress(START + b"x" * 128 * MIB)
        upstream.send(bomb, headers={"Content-Encoding": "gzip"})
        assert len(bomb) < 262144, "the declared length alone must not give it away"

    assert (await fw.client.call()).blocked_for == ["response_too_large"]
    assert peak_memory(fw.process) - before < 16 * MIB
    if case != "gzip bomb":
        await eventually(lambda: upstream.last.hung_up)
