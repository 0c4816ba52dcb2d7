"""What a person is told about flow control when tools are pinned."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import click

from mcpfw.cli.terminal import first_few, print_table, warn
from mcpfw.policy.drafting.gaps import flow_gaps
from mcpfw.policy.model import Decision, Policy
from mcpfw.util.text import short_name

_NAMES_SHOWN = 4


def print_flow_table(policy: Policy, tools_by_server: Mapping[str | None, Sequence[dict[str, Any]]]) -> None:
    """As the policy has it. The server is None without a servers file."""
    rows = [
        [*filter(None, [server]), *row]
        for server, tools in tools_by_server.items()
        for row in _rows(policy.for_server(server) if server else policy, tools)
    ]
    if rows:
        click.echo()
        print_table(("Flow control", "Tools") if None in tools_by_server else ("Server", "Flow control", "Tools"), rows)


def warn_of_flow_gaps(policy: Policy, tools: Iterable[dict[str, Any]], server: str | None) -> None:
    if policy.flow is None:
        return
    view = policy.for_server(server) if server else policy
    for tool in tools:
        for advice in flow_gaps(view, tool, server):
            warn(f"flow control does not cover {short_name(tool['name'])} in full; {advice}")


def _rows(policy: Policy, tools: Sequence[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    if (flow := policy.flow) is None:
        return
    names = [tool["name"] for tool in tools if policy.tool_decision(tool["name"]) is not Decision.DENY]
    groups = {
        "brings text in": list(filter(flow.untrusted.match_name, names)),
        "reads private data": list(filter(flow.private.match_name, names)),
        "can send": [name for name in names if flow.guards_of("tools/call", name)],
    }
    yield from ((role, _cell(group, len(names))) for role, group in groups.items() if group)


def _cell(names: Sequence[str], total: int) -> str:
    if len(names) == total > _NAMES_SHOWN:
        return f"all {total} tools"
    return first_few(list(map(short_name, names)), _NAMES_SHOWN)
