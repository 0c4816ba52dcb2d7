"""How the firewall's cost grows with telemetry, a large policy, a large reply and a hostile one."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from statistics import median
from typing import Any

from yarl import URL

from bench.calling import WARM_UP_CALLS, Expected, caller, error_code, warmed_up, wrong_reply
from bench.compare import Target
from bench.processes import Server
from bench.report import Table, progress
from bench.rig import Rig, cpu_seconds, resident_mib
from bench.scan_cost import INPUTS, LIMIT
from bench.workload import BLOCKED, TOOL, Workload, filled_reply, rows_reply, source_reply, text_reply, workloads

_BASE, _TRACED, _LARGE = "10 tools", "10 tools, exporting every span", "1,000 tools, 200 rules"
_ROWS_AT_LIMIT = 800
_CALLS = 10


def scaling(rig: Rig, seconds: int, repeats: int) -> list[Table]:
    return [*_setups(rig, seconds, repeats), _sizes(rig, repeats), _worst_cases(rig, repeats)]


def _policy(rules: int) -> str:
    tools = [TOOL["name"], TOOL["name"], *(f"read_shelf_{n}" for n in range(2, rules))]
    listed = [
        {"id": f"rule-{n}", "tools": [tool], "when": f"args.lines > {1000 + n}", "decision": "deny"}
        for n, tool in enumerate(tools[:rules])
    ]
    return json.dumps({"version": "1", "tools": {"allow": ["read_*"]}, "rules": listed})


def _setups(rig: Rig, seconds: int, repeats: int) -> list[Table]:
    load = workloads()["1k"]
    rig.answer_with(load)
    exporting = {
        "OTEL_ENABLED": "true",
        "OTEL_EXPORTER_OTLP_ENDPOINT": str(URL(rig.upstream.url).origin()),
        "OTEL_BSP_SCHEDULE_DELAY": "100",  # so that a run pays for its own spans
    }
    starts = {
        _BASE: rig.firewall(_policy(0), tools=10),
        _TRACED: rig.firewall(_policy(0), exporting, tools=10),
        _LARGE: rig.firewall(_policy(200), tools=1000),
    }
    with ExitStack() as stack:
        servers = {label: stack.enter_context(start) for label, start in starts.items()}
        targets = {label: Target(s, warmed_up(s.url, load, guarded=True)) for label, s in servers.items()}
        at_rest = {label: resident_mib(server) for label, server in servers.items()}
        for repeat in range(1, repeats + 1):
            for label, target in targets.items():
                progress(f"{label}, run {repeat}: {target.run(rig, load, seconds).rate:,.0f} calls/s")
    traced = WARM_UP_CALLS + sum(run.calls for run in targets[_TRACED].runs)
    table = Table("Telemetry and a large policy, on 1k", charted=["Share"])
    for label, target in targets.items():
        figures = {"Calls/s": target.rate, "Share": median(target.shares_of(targets[_BASE]))}
        table.rows.append({"Setup": label, **figures, "MiB at rest": at_rest[label]})
    return [table, Table("Spans", [{"Calls answered": traced, "Request spans received": rig.spans_received()}])]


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
                    client.check(Expected(status, body))
                times[name].append((cpu_seconds(server) - before) / _CALLS * 1000)
    return {name: (median(times[name]), outcomes[name]) for name in replies}
