"""`mcpfw filters`."""

import os
from pathlib import Path

import click

from mcpfw.cli.terminal import print_table


@click.command()
def filters() -> None:
    """List the installed filters, and whether the policy has them on."""
    from mcpfw.chain.loading import installed_filters
    from mcpfw.policy.load import load_policy
    from mcpfw.settings import PolicySettings, load_settings

    policy = load_policy(load_settings(os.environ, Path.cwd(), PolicySettings).policy_path)
    modes = {choice.name: "on" if choice.mode == "enforce" else choice.mode for choice in policy.filters}
    rows = (
        (found.name, found.side.name, found.package, modes.get(found.name, "on" if found.built_in else "off"))
        for found in installed_filters()
    )
    print_table(("Filter", "Side", "Package", "State"), rows)
