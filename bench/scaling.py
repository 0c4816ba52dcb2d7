"""How the firewall's cost grows with its set-up, a large reply and a hostile one."""

import json
from collections.abc import Mapping
from statistics import median
from typing import Any

from bench.calling import Expected, caller, error_code, wrong_reply
from bench.processes import Server
from bench.report import Table, progress
from bench.rig import Rig, cpu_seconds
from bench.scan_cost import INPUTS, LIMIT
from bench.setups import setups
from bench.workload import BLOCKED, Workload, filled_reply, rows_reply, source_reply, text_reply

_ROWS_AT_LIMIT = 800
_CALLS = 10


def scaling(rig: Rig, seconds: int, repeats: int) -> list[Table]:
    return [*setups(rig, seconds, repeats), _sizes(rig, repeats), _worst_cases(rig, repeats)]


def _sizes(rig: Rig, repeats: int) -> Table:
    table = Table("Reply size", charted=["CPU a byte, over 1x"])
    with rig.firewall(None, {"MAX_RESPONSE_BYTES": str(10 * LIMIT), "MAX_JSON_NODES": "100000"}) as server:
        for kind, build, unit in (("source", source_reply, LIMIT), ("rows", rows_reply, _ROWS_AT_LIMIT)):
            replies = {f"{kind}, {times}x": build(unit * times) for times in (1, 2, 5, 10)}
            costs = _costs(rig, server, replies, repeats, may_block=False)
            per_byte = {name: cost / len(replies[name]) for name, (cost, _) in costs.items()}
            for name, (cost, _) in costs.items():
                figures = {"CPU ms a call": cost, "CPU a byte, over 1x": per_byte[name] / per_byte[f"{kind}, 1x"]}
                table.rows.append({"Reply": name, "KiB": len(replies[name]) // 1024, **figures})
    return table


def _worst_cases(rig: Rig, repeats: int) -> Table:
    with rig.firewall() as server:
        costs = _costs(rig, server, hostile_replies(), repeats, may_block=True)
    table = Table("Replies at the size limit", charted=["Over source"])
    for name, (cost, outcome) in costs.items():
        ratios = {"Over source": cost / costs["source"][0], "Over rows": cost / costs["rows"][0]}
        table.rows.append({"Reply": name, "Outcome": outcome, "CPU ms a call": cost, **ratios})
    return table


def hostile_replies() -> dict[str, bytes]:
    """Two ordinary replies and the worst that we know, all of the default limit's size."""
    nest: Any = 0
    for _ in range(27):
        nest = [nest]
    rows = rows_reply(_ROWS_AT_LIMIT)
    replies = {
        "source": source_reply(LIMIT),
        "rows": rows,
        **{name: filled_reply(build(), LIMIT) for name, build in INPUTS.items() if not name.startswith("ordinary")},
        "tiny nodes": _structured({f"k{n}": "v" for n in range(9_900)}),
        "tiny nodes, past their limit": text_reply("", structuredContent={"all": [{}] * (LIMIT // 3 - 100)}),
        "deep nesting": _structured({"all": [nest] * 350}),
        "deep nesting, past its limit": text_reply("", structuredContent=0.5).replace(
            b"0.5", b"[" * (LIMIT // 2 - 100) + b"]" * (LIMIT // 2 - 100)
        ),
        "rows and a lone surrogate": rows.replace(b'"isError"', b'"note":"\\ud800","isError"'),
    }
    return {name: reply.ljust(LIMIT) for name, reply in replies.items()}


def _structured(content: dict[str, Any]) -> bytes:
    """With source text in the room that is left."""
    room = LIMIT - len(text_reply("", structuredContent=content))
    text = json.loads(source_reply(room))["result"]["content"][0]["text"]
    return text_reply(text, structuredContent=content)


def _costs(
    rig: Rig, server: Server, replies: Mapping[str, bytes], repeats: int, *, may_block: bool
) -> dict[str, tuple[float, str]]:
    """The daemon's CPU milliseconds for each reply, from the call's first byte to the reply's last."""
    times: dict[str, list[float]] = {name: [] for name in replies}
    outcomes = {}
    for repeat in range(1, repeats + 1):
        progress(f"Timing {len(replies)} large replies, run {repeat}")
        for name, reply in replies.items():
            load = Workload(reply)
            rig.answer_with(load)
            with caller(server.url, load) as client:
                status, body = client.call()
                if status == 200 and error_code(body) is None:
                    outcomes[name] = "passed" if body == reply else "flagged"
                elif may_block and error_code(body) == BLOCKED:
                    outcomes[name] = "blocked"
                else:
                    raise wrong_reply("a result", status, body)
                before = cpu_seconds(server)
                for _ in range(_CALLS):
                    client.check(Expected.like(status, body))
                times[name].append((cpu_seconds(server) - before) / _CALLS * 1000)
    return {name: (median(times[name]), outcomes[name]) for name in replies}
