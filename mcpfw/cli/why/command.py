"""`mcpfw why`."""

import click


@click.command(short_help="Show why a call was stopped, and the narrowest remedy.")
@click.argument("ref")
def why(ref: str) -> None:
    """Print the audit records of the call with the reference REF, and the smallest change that would let it pass.

    A refusal gives its reference, and so do `mcpfw audit tail` and `mcpfw audit summary`. REF may also be the id
    of an approval, which finds its calls. No file is changed.
    """
    from mcpfw.audit.selection import reference_in
    from mcpfw.cli.why.report import print_report

    found = reference_in(ref)
    if not found:
        raise click.UsageError("REF must be the 32 digits and letters that the refusal gave, or an approval's id")
    print_report(found)
