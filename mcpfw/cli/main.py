"""The entry point, and the one place where a fault becomes a line on the terminal."""

import os
import sys
from typing import Any

import click

from mcpfw import __version__
from mcpfw.cli import (
    approvals,
    approvers,
    audit,
    callers,
    catalog,
    filters,
    flow,
    grants,
    init,
    keys,
    policy,
    scan,
    serve,
)
from mcpfw.cli.connect.command import connect
from mcpfw.cli.demo.command import demo
from mcpfw.cli.login.command import login, logout
from mcpfw.cli.servers.command import servers
from mcpfw.cli.why.command import why
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import visible


class _OneLineErrors(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # A closed standard stream would lend its number to the next file that is opened, such as the audit.
        for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
            if getattr(sys, name) is None:
                setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115, PTH123
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # `mcpfw audit tail | head`: click ends quietly.
        except (ConfigError, OSError) as error:
            raise click.ClickException(visible(str(error))) from error


@click.group(
    cls=_OneLineErrors,
    commands=[
        init.init,
        serve.serve,
        servers,
        login,
        logout,
        connect,
        demo,
        catalog.catalog,
        policy.policy,
        callers.callers,
        scan.scan,
        filters.filters,
        audit.audit,
        why,
        approvals.approvals,
        approvers.approvers,
        grants.grants,
        flow.flow,
        keys.keys,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="mcpfw", message="%(prog)s %(version)s")
def main() -> None:
    """A deterministic firewall between an MCP client and its MCP servers.

    Try `mcpfw demo`. For your own servers, run `mcpfw init --from FILE` or `mcpfw init URL`, and then `mcpfw serve`.
    """
