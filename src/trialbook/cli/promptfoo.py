"""`import promptfoo`."""

import click

from trialbook.cli import common
lazy from trialbook.api.promptfoo import import_promptfoo
lazy from trialbook.report.promptfoo import import_lines


@click.command()
@click.argument("source", metavar="CONFIG")
@click.option(
    "--out", metavar="DIR", help="The project to add to, or to make.  [default: this one]"
)
@click.option(
    "--drop",
    metavar="TYPE",
    multiple=True,
    help="Do without the assertions of this type that cannot be carried over.",
)
@common.json_option
def promptfoo(source: str, out: str | None, drop: tuple[str, ...], as_json: bool) -> None:
    """Turn a promptfoo configuration into cases and agents.

    None of its code is run, and no address in it is contacted. A case that loses an assertion
    cannot pass until you have replaced it.
    """
    result = import_promptfoo(source, out, drop=drop)
    common.print_json(result) if as_json else common.print_lines(import_lines(result))


IMPORTERS = (promptfoo,)
