"""`mcpfw filters`."""

import os
from pathlib import Path

import click

from mcpfw.cli.terminal import print_table


@click.command()
def filters() -> None:
    """List the installed filters, and whether the policy has them on."""
    from mcpfw.chain.installed import FLOW, Installed, installed_filters
    from mcpfw.config.settings import OpaSettings, PolicySettings, load_settings
    from mcpfw.policy.load import load_policy

    policy = load_policy(load_settings(os.environ, Path.cwd(), PolicySettings).policy_path)
    modes = {choice.name: "on" if choice.mode == "enforce" else choice.mode for choice in policy.filters}
    if load_settings(os.environ, Path.cwd(), OpaSettings).opa_url is None:
        modes["opa"] = "off"

    def state(found: Installed) -> str:
        if found.built_in and found.name == FLOW and policy.flow is None:
            return "off"
        return modes.get(found.name, "on" if found.built_in else "off")

    rows = ((found.name, found.side.name, found.package, state(found)) for found in installed_filters())
    print_table(("Filter", "Side", "Package", "State"), rows)
