"""`python -m bench`: what the firewall costs, as ratios within one run. See docs/performance.md."""

import json
import re
import shutil
from pathlib import Path

import click

from bench import workload
from bench.baseline import against_baseline
from bench.bridges import against_bridges
from bench.calling import Expected
from bench.compare import compare, deployment
from bench.filter_cost import filter_costs
from bench.large import large_messages
from bench.report import publish
from bench.rig import rigged
from bench.scaling import scaling
from mcpfw.app.offline import empty_catalog, ruleset_of
from mcpfw.config.files import YamlFile
from mcpfw.policy.load import policy_from
from mcpfw.util.errors import ConfigError

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_NAMES = list(workload.workloads())


@click.command(context_settings={"show_default": True})
@click.option("--workload", "names", type=click.Choice(_NAMES), multiple=True, help="May be repeated. Left out: all.")
@click.option("--seconds", type=click.IntRange(min=1), default=2, help="Length of each run.")
@click.option("--repeats", type=click.IntRange(min=1), default=3, help="Runs of each target.")
@click.option("--policy", type=_FILE, help="Use this policy and its plugins, and also time each filter.")
@click.option("--baseline", type=_FILE, metavar="PYTHON", help="Compare with the mcpfw that this Python has.")
@click.option("--filters", is_flag=True, help="Only time each filter.")
@click.option("--scaling", "scales", is_flag=True, help="Measure other set-ups, growing replies and hostile ones.")
@click.option("--large", is_flag=True, help="Measure how large messages hold up small calls, and their memory.")
@click.option("--stdio", is_flag=True, help="Measure a stdio server, beside the bridges that are on PATH.")
@click.option("--url", help="Load this deployment of yours, and start nothing. Needs --call.")
@click.option("--call", type=_FILE, help="With --url: the JSON-RPC request. It is sent thousands of times.")
@click.option("--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="With --url. May be repeated.")
@click.option("--expect", help='With --url: text that every reply must hold. Left out: "result".')
@click.option("--output", type=_FOLDER, default="results", help="Where the tables, JSON and chart go.")
def main(
    *,
    names: tuple[str, ...],
    seconds: int,
    repeats: int,
    policy: Path | None,
    baseline: Path | None,
    filters: bool,
    scales: bool,
    large: bool,
    stdio: bool,
    url: str | None,
    call: Path | None,
    headers: tuple[str, ...],
    expect: str | None,
    output: Path,
) -> None:
    """Load a plain proxy, nginx and the firewall in turn, on one core each, and compare them."""
    if bool(url) != bool(call) or ((headers or expect) and not url):
        raise click.UsageError("--url and --call go together, and --header and --expect need them")
    alone = [name for name, on in {"--url": url, "--scaling": scales, "--large": large, "--stdio": stdio}.items() if on]
    if alone and (alone[1:] or names or policy or filters or baseline):
        raise click.UsageError(f"{alone[0]} takes no other kind of run, --workload or --policy")
    if baseline and filters:
        raise click.UsageError("--baseline takes no --filters")
    if url and not re.match(r"https?://[^/]", url):
        raise click.UsageError("--url must start with http:// or https://")
    for program in ("wrk", "taskset"):
        if shutil.which(program) is None:
            raise click.ClickException(f"{program} is not on PATH; the harness needs Linux, wrk and taskset")
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise click.FileError(str(output), error.strerror) from None

    chosen, rules = list(dict.fromkeys(names or _NAMES)), _bench_policy(policy) if policy else None
    if url and call:
        expected = Expected(200, (expect or '"result"').encode(), whole=False)
        stem, tables = "deployment", deployment(url, _own_call(call, headers), expected, seconds, repeats)
    else:
        with rigged() as rig:
            if scales:
                stem, tables = "scaling", scaling(rig, seconds, repeats)
            elif large:
                stem, tables = "large", large_messages(rig, repeats)
            elif stdio:
                stem, tables = "stdio", against_bridges(rig, seconds, repeats)
            elif baseline:
                stem, tables = "baseline", against_baseline(rig, baseline, chosen, seconds, repeats, rules)
            elif filters:
                stem, tables = "filters", []
            else:
                stem, tables = "load", compare(rig, chosen, seconds, repeats, rules)
            if filters or policy:
                tables.append(filter_costs(rig, chosen, rules))
    options: dict[str, int | str] = {} if filters else {"seconds": seconds, "repeats": repeats}
    if policy:
        stem, options["policy"] = f"{stem}-policy", policy.name
    publish(tables, options, output / stem)


def _bench_policy(path: Path) -> str:
    """The user's policy, changed so that each workload gets its verdict."""
    try:  # here, so that a fault is named by the user's own file and line
        file = YamlFile.read(path)
        ruleset_of(policy_from(file), empty_catalog())
    except ConfigError as error:
        raise click.ClickException(str(error)) from None
    tools, output = {"allow": ["read_*"], "deny": ["run_command"]}, file.value.get("output") or {}
    return json.dumps({**file.value, "tools": tools, "output": {**output, "secrets": "block"}}, default=str)


def _own_call(path: Path, lines: tuple[str, ...]) -> workload.Workload:
    """The headers that mirror the body are worked out, unless they are given."""
    try:
        message = json.loads(path.read_bytes())
        params = message.get("params", {})
        mirrored = {
            "Mcp-Method": message["method"],
            "Mcp-Name": params.get("name") or params.get("uri"),
            "MCP-Protocol-Version": params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion"),
        }
    except (ValueError, KeyError, AttributeError):
        raise click.ClickException(f"{path} must hold one JSON-RPC request") from None
    headers = {name.title(): str(value) for name, value in (workload.HEADERS | mirrored).items() if value}
    for line in lines:
        if not (header := re.fullmatch(r"([\w-]+):\s*([ -~]*)", line.strip(), re.ASCII)):
            raise click.UsageError("--header must be 'NAME: VALUE', in ASCII")
        headers[header[1].title()] = header[2]
    return workload.Workload(b"", request=json.dumps(message).encode(), headers=headers)


if __name__ == "__main__":
    main()
