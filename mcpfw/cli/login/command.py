"""`mcpfw login` and `mcpfw logout`."""

import click

from mcpfw.cli.login.options import SignInOptions, with_sign_in_options


@click.command(short_help="Sign in to a server that uses OAuth.")
@click.argument("server", required=False)
@with_sign_in_options
def login(server: str | None, sign_in: SignInOptions) -> None:
    """Sign in to SERVER in your browser. A firewall that is running uses the new tokens at once.

    Run it again when a sign-in has ended, or the server wants more rights. Options other than --no-browser are saved.
    """
    from mcpfw.cli.login.later import log_in

    log_in(server, sign_in)


@click.command(short_help="End a sign-in to a server.")
@click.argument("server", required=False)
@click.option("--caller", metavar="NAME", help="End this caller's sign-in, in place of your own.")
def logout(server: str | None, caller: str | None) -> None:
    """Delete the tokens for SERVER, and ask their issuer to revoke them. A running firewall needs no reload."""
    from mcpfw.cli.login.later import log_out

    log_out(server, caller)
