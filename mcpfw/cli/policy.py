"""`mcpfw policy`."""

import os
from importlib import resources
from pathlib import Path

import click

from mcpfw.cli.terminal import warn
from mcpfw.util.text import visible

_FILE = click.Path(dir_okay=False, path_type=Path)
_policy_option = click.option("--policy", "policy_path", type=_FILE, help="In place of POLICY_PATH.")
_catalog_option = click.option(
    "--catalog", "catalog_path", type=_FILE, help="In place of the pinned catalog. It is not checked against a pin."
)


@click.group()
def policy() -> None:
    """Check, explain and test the policy, with no firewall running."""


@policy.command()
@click.argument("file", type=_FILE, required=False)
@_catalog_option
@click.option("--server", metavar="NAME", help="The server whose catalog --catalog is, if there are several.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def check(file: Path | None, catalog_path: Path | None, server: str | None, strict: bool) -> None:
    """Report a policy's errors, its unsafe conditions, and the parts of it that have no effect on the pinned catalogs.

    FILE defaults to POLICY_PATH.
    """
    from mcpfw.app.offline import chosen_policy_path
    from mcpfw.cli.policy_run import lint
    from mcpfw.config.files import YamlFile

    if server and not catalog_path:
        raise click.UsageError("--server goes with --catalog; without them, every server is checked")
    path = chosen_policy_path(os.environ, Path.cwd(), file)
    if path is None:
        raise click.ClickException(
            "there is no policy file to check; name one, run this in the firewall's folder, or set POLICY_PATH"
        )
    found, had_catalog = lint(YamlFile.read(path), catalog_path, server)
    for warning in found:
        warn(warning)
    if not had_catalog:
        click.echo("No catalog, so tool patterns and argument names were not checked; give --catalog.")
    click.echo(visible(f"{path}: no errors, {len(found)} warning{'' if len(found) == 1 else 's'}"))
    if strict and found:
        raise SystemExit(1)


@policy.command()
@click.argument("tool")
@click.argument("args", default="{}")
@click.option("--server", metavar="NAME", help="The tool's server, if there are several. Or write TOOL as NAME/TOOL.")
@click.option("--caller", default="anonymous", show_default=True, help="The caller's name.")
@click.option("--group", "groups", multiple=True, help="One of the caller's groups. May be repeated.")
@click.option(
    "--mark",
    "marks",
    multiple=True,
    type=click.Choice(["untrusted", "private"]),
    help="A flow control mark that the caller has. May be repeated.",
)
@click.option(
    "--after",
    multiple=True,
    metavar="TOOL[=REPLY]",
    help="A tool that the caller called before, and the text that it got. May be repeated.",
)
@_policy_option
@_catalog_option
def explain(
    tool: str,
    args: str,
    server: str | None,
    caller: str,
    groups: tuple[str, ...],
    marks: tuple[str, ...],
    after: tuple[str, ...],
    policy_path: Path | None,
    catalog_path: Path | None,
) -> None:
    """Say what a call of TOOL would lead to, and why. Nothing is sent.

    ARGS is a JSON object, such as '{"to": "sales@example.com"}'.
    """
    from mcpfw.cli import policy_run
    from mcpfw.policy.cases import EarlierCall, History
    from mcpfw.protocol.messages import Caller

    arguments = policy_run.parsed_arguments(args)
    earlier = [EarlierCall(name, reply=reply) for name, _, reply in (written.partition("=") for written in after)]
    rulesets = policy_run.Rulesets(policy_path, catalog_path)
    policy_run.explain(rulesets, server, tool, arguments, Caller(caller, groups), History(marks, earlier))


@policy.command()
@click.argument("file", type=_FILE)
@_policy_option
@_catalog_option
def test(file: Path, policy_path: Path | None, catalog_path: Path | None) -> None:
    """Run the cases in FILE, and fail unless each gets the decision that it expects."""
    from mcpfw.cli import policy_run
    from mcpfw.policy.cases import read_cases

    cases = read_cases(file)
    if not policy_run.run_cases(policy_run.Rulesets(policy_path, catalog_path), cases):
        raise SystemExit(1)


@policy.command()
def schema() -> None:
    """Print the policy's JSON Schema, for an editor."""
    click.echo(resources.files("mcpfw.policy").joinpath("schema.json").read_bytes(), nl=False)
