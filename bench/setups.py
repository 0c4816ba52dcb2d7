"""The rate on `1k` in several set-ups, each as a share of the one that it adds to."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from statistics import median
from typing import NamedTuple

from yarl import URL

from bench import work_profile
from bench.calling import WARM_UP_CALLS, in_session, warmed_up
from bench.compare import Target
from bench.processes import Server
from bench.report import Table, progress
from bench.rig import Rig, resident_mib
from bench.workload import DAY_TOOLS, TOOL, Workload, catalog, workloads
from mcpfw.callers.keys import editing, key_hash, new_key

_BASE, _TRACED, _WORK = "10 tools", "10 tools, exporting every span", "The work profile, without flow control"


class Setup(NamedTuple):
    start: AbstractContextManager[Server]
    compared_with: str = _BASE
    load_for: Callable[[str], Workload] = lambda url: workloads()["1k"]


def setups(rig: Rig, seconds: int, repeats: int) -> list[Table]:
    rig.answer_with(workloads()["1k"])
    chosen = _setups(rig)
    with ExitStack() as stack:
        servers = {label: stack.enter_context(setup.start) for label, setup in chosen.items()}
        loads = {label: chosen[label].load_for(server.url) for label, server in servers.items()}
        targets = {label: Target(s, warmed_up(s.url, loads[label], guarded=True)) for label, s in servers.items()}
        at_rest = {label: resident_mib(server) for label, server in servers.items()}
        for repeat in range(1, repeats + 1):
            for label, target in targets.items():
                progress(f"{label}, run {repeat}: {target.run(rig, loads[label], seconds).rate:,.0f} calls/s")
    traced = WARM_UP_CALLS + sum(run.calls for run in targets[_TRACED].runs)
    table = Table("Set-ups, on 1k", charted=["Share"])
    for label, target in targets.items():
        other = chosen[label].compared_with
        figures = {"Calls/s": target.rate, "Share": median(target.shares_of(targets[other]))}
        table.rows.append({"Set-up": label, **figures, "Of": other, "MiB at rest": at_rest[label]})
    return [table, Table("Spans", [{"Calls answered": traced, "Request spans received": rig.spans_received()}])]


def _setups(rig: Rig) -> dict[str, Setup]:
    exporting = {
        "OTEL_ENABLED": "true",
        "OTEL_EXPORTER_OTLP_ENDPOINT": str(URL(rig.upstream.url).origin()),
        "OTEL_BSP_SCHEDULE_DELAY": "100",  # so that a run pays for its own spans
    }
    key, callers = new_key(), rig.new_folder() / "callers.yaml"
    with editing(callers) as entries:
        entries["bench"] = {"sha256": key_hash(key)}
    ten, day = catalog(10), catalog() | {"tools": DAY_TOOLS}
    return {
        _BASE: Setup(rig.firewall(_policy(0), pinned=ten)),
        _TRACED: Setup(rig.firewall(_policy(0), exporting, pinned=ten)),
        "1,000 tools, 200 rules": Setup(rig.firewall(_policy(200), pinned=catalog(1000))),
        "A 2025 client with an API key, in a session": Setup(
            rig.firewall(_policy(0), {"CALLERS_PATH": str(callers)}, pinned=ten),
            load_for=lambda url: in_session(url, workloads()["1k"], {"Authorization": f"Bearer {key}"}),
        ),
        _WORK: Setup(rig.firewall(work_profile.policy(with_flow=False), work_profile.SETTINGS, pinned=day)),
        "The work profile": Setup(rig.firewall(work_profile.policy(), work_profile.SETTINGS, pinned=day), _WORK),
    }


def _policy(rules: int) -> str:
    tools = [TOOL["name"], TOOL["name"], *(f"read_shelf_{n}" for n in range(2, rules))]
    listed = [
        {"id": f"rule-{n}", "tools": [tool], "when": f"args.lines > {1000 + n}", "decision": "deny"}
        for n, tool in enumerate(tools[:rules])
    ]
    return json.dumps({"version": "1", "tools": {"allow": ["read_*"]}, "rules": listed})
