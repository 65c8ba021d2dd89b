"""`import results` and `export`."""

import sys
from typing import Any

import click
lazy from msgspec.structs import asdict

from trialbook.cli import common
lazy from trialbook.api import exchanging
lazy from trialbook.report.imported import import_lines


@click.command()
@click.argument("source", required=False)
@click.option("--agent", metavar="NAME", help="The agent's name.  [default: the file's name]")
@click.option("--model", metavar="NAME", help="The model that the lines are of.")
@click.option("--commit", metavar="REVISION", help="The commit that the lines are of.")
@common.reporting
def results(as_json: bool, **arguments: Any) -> None:
    """Store results that were got elsewhere.

    SOURCE holds lines of {"task": "a", "runs": [true, false]}, or is a run from `export --format
    run`, or a home-made results.db. By default it is evals/results.db, which is converted in
    place, with a backup.
    """
    result = exchanging.import_results(**arguments)
    if not as_json:
        return common.print_lines(import_lines(result))
    figures = asdict(result)
    newest = figures.pop("newest")
    return common.print_json((asdict(newest) if newest else {}) | figures)


@click.command()
@common.run_argument
@click.option(
    "--format",
    type=click.Choice(["runs", "csv", "run"]),
    help="runs: a list of passes for each case; csv: a row for each trial; run: all of it, for "
    "`import results`.  [default: csv for an --out that ends so, else runs]",
)
@click.option("--out", metavar="FILE", help="[default: standard output]")
@common.db_option
def export(run: str, format: Any, out: str | None, db: str | None) -> None:
    """Write a run for another program, or for another database."""
    format = format or ("csv" if (out or "").lower().endswith(".csv") else "runs")
    exchanging.export(run, sys.stdout if out in (None, "-") else str(out), format=format, db=db)


COMMANDS = (export,)
IMPORTERS = (results,)
