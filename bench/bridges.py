"""A stdio server behind the firewall, and behind the bridges that are installed, which check nothing."""

import json
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from statistics import median

from bench import work_profile
from bench.calling import WARM_UP_CALLS, Expected, caller, in_session
from bench.compare import Target
from bench.load import saturate
from bench.processes import Server, reserved_port, started
from bench.report import Table, progress
from bench.rig import ROOT, Rig
from bench.workload import DAY_TOOLS, KIB, LEGACY_REVISION, REVISION, call_of, catalog, source_reply, source_text

_FIREWALL = "mcpfw"
_WARM_UP_SECONDS = 5  # Node compiles the code that it runs most
_LAST_WORDS = "The end of the reply."


def against_bridges(rig: Rig, seconds: int, repeats: int) -> list[Table]:
    """Each gets 1 KiB each way. In a session no two requests may have one id, so all are numbered."""
    load = replace(call_of("search_notes", {"query": source_text()[: 3 * KIB // 4]}), is_numbered=True)
    command = rig.stdio_command(source_reply(KIB - len(_LAST_WORDS)).replace(b'"}]', f'{_LAST_WORDS}"}}]'.encode()))
    expected = Expected(200, _LAST_WORDS.encode(), whole=False)
    with ExitStack() as stack:
        servers = {label: stack.enter_context(start) for label, start in _bridges(rig, command)}
        urls = {label: f"{server.url}/local" if label == _FIREWALL else server.url for label, server in servers.items()}
        loads = {(label, LEGACY_REVISION): in_session(url, load) for label, url in urls.items()}
        loads |= {(label, REVISION): load for label in urls}
        targets = {key: Target(replace(servers[key[0]], url=urls[key[0]]), expected) for key in loads}
        for key, target in targets.items():
            with caller(target.server.url, loads[key]) as client:
                for _ in range(WARM_UP_CALLS):
                    client.check(expected)
            saturate(target.server.url, loads[key], expected, _WARM_UP_SECONDS)
        for repeat in range(1, repeats + 1):
            for key, target in targets.items():
                progress(f"{', '.join(key)}, run {repeat}: {target.run(rig, loads[key], seconds).rate:,.0f} calls/s")
    table = Table("A stdio server", charted=["Calls/s"])
    for (label, revision), target in targets.items():
        shares = target.shares_of(targets[_FIREWALL, revision])
        figures = {"Calls/s": target.rate, "Over mcpfw": median(shares), "Lowest": min(shares), "Highest": max(shares)}
        table.rows.append({"Revision": revision, "Target": label, **figures})
    return [table]


def _bridges(rig: Rig, command: list[str]) -> Iterator[tuple[str, AbstractContextManager[Server]]]:
    entry = {"command": command[0], "args": command[1:], "cwd": str(ROOT)}
    pinned = catalog() | {"tools": DAY_TOOLS}
    yield _FIREWALL, rig.firewall(work_profile.policy(), work_profile.SETTINGS, pinned=pinned, servers={"local": entry})

    (config := rig.new_folder() / "mcp.json").write_text(json.dumps({"mcpServers": {"local": entry}}))
    arguments = {
        "mcp-proxy": ["--host", "127.0.0.1", "--port", "{port}", "--server", "stream", "--", *command],
        "fastmcp": ["run", str(config), "--transport", "http", "--port", "{port}", "--no-banner", "-l", "ERROR"],
    }
    for name, given in arguments.items():
        if program := shutil.which(name):
            with reserved_port() as port:  # until the caller, which starts it, asks for the next
                bridge = [*rig.on_tested_core, program, *(word.replace("{port}", str(port)) for word in given)]
                yield name, started(bridge, port, rig.new_folder() / f"{name}.log", folder=ROOT)
        else:
            progress(f"{name} is not on PATH, so it is left out")
