"""`show`, `history` and `sql`."""

from itertools import islice

import click
lazy from msgspec.structs import asdict

from trialbook.cli import common
from trialbook.cli.publishing import publish, publishing
lazy from trialbook.api import reading
lazy from trialbook.records.errors import UsageError
lazy from trialbook.report.history import history_lines
lazy from trialbook.report.text import table
lazy from trialbook.report.transcripts import transcript_lines

_ROWS_PER_TABLE = 1000


@click.command()
@common.run_argument
@click.argument("case", required=False)
@publishing
@common.reporting
def show(run: str, case: str | None, as_json: bool, db: str | None) -> None:
    """Show a run, or one case with its transcripts.

    RUN is an id or its start, latest, latest~N, a git revision, or RUN:AGENT. A case's id
    alone means that case in the latest run.
    """
    if case:
        story = reading.transcripts(case, run, db=db)
    else:
        try:
            results = reading.show_agents(run, db=db)
        except UsageError as not_a_run:
            try:
                story = reading.transcripts(run, db=db)
            except UsageError as not_a_case:
                raise UsageError(*dict.fromkeys(not_a_run.problems + not_a_case.problems)) from None
        else:
            publish(*results)
            return common.print_runs(results, as_json)
    if as_json:
        result = reading.show(story.run_id, db=db)
        own = [each for each in result.results if each.case_id == story.case.id]
        return common.print_json(asdict(result) | {"results": own} | asdict(story))
    return common.print_lines(transcript_lines(story))


@click.command()
@click.argument("case", required=False)
@click.option("--agent", metavar="NAME", help="Only this agent's runs.")
@click.option("--limit", type=click.IntRange(1), default=20, metavar="N", help="[default: 20]")
@common.reporting
def history(case: str | None, agent: str | None, limit: int, as_json: bool, db: str | None) -> None:
    """Show the pass rate over time, or one case's story."""
    found = reading.history(case, agent=agent, limit=limit, db=db)
    if as_json:
        common.print_json(found)
    else:
        common.print_lines(history_lines(found))


@click.command()
@click.argument("query")
@common.reporting
def sql(query: str, as_json: bool, db: str | None) -> None:
    """Run a read-only SQL query on the results.

    The views are results, runs, trials, verdicts and agreement.
    """
    with reading.query_rows(query, db) as (columns, rows):
        if as_json:
            records = [dict(zip(columns, row, strict=True)) for row in rows]
            return common.print_json({"columns": columns, "rows": records})
        heading = [columns]
        while (page := list(islice(rows, _ROWS_PER_TABLE))) or heading:
            filled = (["" if cell is None else cell for cell in row] for row in page)
            common.print_lines(table([*heading, *filled]))
            heading = []
    return None


COMMANDS = (show, history, sql)
