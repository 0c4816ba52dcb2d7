"""`mcpfw demo`."""

import click


@click.command()
@click.option("--serve", is_flag=True, help="After the tour, stay up for your own client until Ctrl-C.")
def demo(serve: bool) -> None:
    """Show the firewall at work on a bundled server.

    All of it runs on loopback, in a temporary folder. It fails if any step's outcome is not the expected one.
    """
    import asyncio

    from mcpfw.cli.demo.run import run_demo

    asyncio.run(run_demo(stay_up=serve))
