"""`compare`, `baseline`, `gate`, `bisect` and `plan`."""

from typing import Any

import click

from trialbook.cli import common


@click.command()
@click.argument("a", default="latest~1")
@click.argument("b", default="latest")
@click.option("--common", is_flag=True, help="Keep to the cases that both runs hold unchanged.")
@common.reporting
def compare(as_json: bool, **arguments: Any) -> None:
    """Tell whether run B differs from run A, on which cases, and what else differs.

    Each is an id or its start, latest, latest~N, a git revision, or RUN:AGENT. By default,
    they are the last two runs.
    """
    from trialbook.api import reading
    from trialbook.report.comparison import comparison_lines

    result = reading.compare(**arguments)
    common.print_json(result) if as_json else common.print_lines(comparison_lines(result))
    raise click.exceptions.Exit(result.exit_code)


COMMANDS = (compare,)
