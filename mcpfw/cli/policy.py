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
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def check(file: Path | None, catalog_path: Path | None, strict: bool) -> None:
    """Report a policy's errors, and the parts of it that have no effect on the pinned catalog.

    FILE defaults to POLICY_PATH.
    """
    from mcpfw.app.offline import chosen_catalog, chosen_policy_path, empty_catalog, ruleset_of
    from mcpfw.config.files import YamlFile
    from mcpfw.policy.lint import warnings
    from mcpfw.policy.load import policy_from

    path = chosen_policy_path(os.environ, Path.cwd(), file)
    if path is None:
        raise click.ClickException("there is no policy file to check; name one, or set POLICY_PATH")
    written = YamlFile.read(path)
    loaded = policy_from(written)
    catalog = chosen_catalog(os.environ, Path.cwd(), catalog_path)
    ruleset_of(loaded, catalog or empty_catalog())  # a filter's name and options are checked as it starts
    found = warnings(written, loaded, catalog.definitions if catalog else None)
    for warning in found:
        warn(warning)
    if catalog is None:
        click.echo("No catalog, so tool patterns and argument names were not checked; give --catalog.")
    click.echo(visible(f"{path}: no errors, {len(found)} warning{'' if len(found) == 1 else 's'}"))
    if strict and found:
        raise SystemExit(1)


@policy.command()
@click.argument("tool")
@click.argument("args", default="{}")
@click.option("--caller", default="anonymous", show_default=True, help="The caller's name.")
@click.option("--group", "groups", multiple=True, help="One of the caller's groups. May be repeated.")
@_policy_option
@_catalog_option
def explain(
    tool: str, args: str, caller: str, groups: tuple[str, ...], policy_path: Path | None, catalog_path: Path | None
) -> None:
    """Say what a call of TOOL would lead to, and why. Nothing is sent.

    ARGS is a JSON object, such as '{"to": "sales@example.com"}'.
    """
    from mcpfw.cli import policy_run
    from mcpfw.protocol.messages import Caller

    arguments = policy_run.parsed_arguments(args)
    policy_run.explain(policy_run.ruleset_here(policy_path, catalog_path), tool, arguments, Caller(caller, groups))


@policy.command()
@click.argument("file", type=_FILE)
@_policy_option
@_catalog_option
def test(file: Path, policy_path: Path | None, catalog_path: Path | None) -> None:
    """Run the cases in FILE, and fail unless each gets the decision that it expects."""
    from mcpfw.cli import policy_run
    from mcpfw.policy.cases import read_cases

    cases = read_cases(file)
    if not policy_run.run_cases(policy_run.ruleset_here(policy_path, catalog_path), cases):
        raise SystemExit(1)


@policy.command()
def schema() -> None:
    """Print the policy's JSON Schema, for an editor."""
    click.echo(resources.files("mcpfw.policy").joinpath("schema.json").read_bytes(), nl=False)
