"""`mcpfw why`."""

import re

import click


@click.command(short_help="Show why a call was stopped, and the narrowest remedy.")
@click.argument("ref")
def why(ref: str) -> None:
    """Print the audit records of the call with the reference REF, and the smallest change that would let it pass.

    A refusal gives its reference, and so do `mcpfw audit tail` and `mcpfw audit summary`. No file is changed.
    """
    from mcpfw.cli.why.report import print_report

    found = re.search("[0-9a-f]{32}", ref.lower())  # it is often pasted with a bracket or a full stop
    if not found:
        raise click.UsageError("REF must be the 32 digits and letters that the refusal gave")
    print_report(found[0])
