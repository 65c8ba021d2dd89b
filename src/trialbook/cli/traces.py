"""`import traces`, `import langfuse` and `accept`."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click
lazy from msgspec.structs import asdict

from trialbook.cli import common
lazy from trialbook.api.drafts import Drafts, accept_drafts
lazy from trialbook.api.traces import import_langfuse, import_traces
lazy from trialbook.cli.accepting import walk_through
lazy from trialbook.importers.traces.result import TraceImport
lazy from trialbook.report.text import counted, one_line
lazy from trialbook.report.traces import import_lines

_AT_LEAST_ONE = click.IntRange(min=1)
_suite_option = click.option("--suite", metavar="PATH", help="The suite.  [default: evals/]")
_importing = common.options(
    click.option("--out", metavar="FILE", help="Add drafts here.  [default: evals/drafts.jsonl]"),
    click.option("--preview", is_flag=True, help="Show what one trace becomes, and write nothing."),
    click.option("--input-path", metavar="JMESPATH", help="Where a trace holds the question."),
    click.option("--output-path", metavar="JMESPATH", help="Where a trace holds the answer."),
    click.option("--limit", type=_AT_LEAST_ONE, metavar="N", help="Only the N most interesting."),
    click.option("--keep-duplicates", is_flag=True, help="Also draft near-duplicate questions."),
    click.option("--link", metavar="URL", help="The address of a trace, with {id} for its id."),
    click.option(
        "--no-redact", "redact", flag_value=False, default=True, help="Keep personal data."
    ),
    click.option("--accept", is_flag=True, help="Add the drafts to the suite, unreviewed."),
    _suite_option,
    click.option("--as-run", is_flag=True, help="Store the answers as a run, for `grade`."),
    click.option("--id-path", metavar="JMESPATH", help="For --as-run: where the case's id is."),
    click.option("--model", metavar="NAME", help="For --as-run: a label for the agent's model."),
    common.reporting,
)


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@_importing
def traces(as_json: bool, **arguments: Any) -> None:
    """Draft cases from files of traces or chat logs.

    SOURCE is a file or a folder of Langfuse downloads, OTLP/JSON, ATIF, or lines of
    {"id", "messages"} in OpenAI's or Anthropic's shape.
    """
    _print_import(import_traces(**arguments), as_json)


@click.command()
@click.argument("url", required=False)
@click.option("--since", metavar="WHEN", help="An age (36h, 7d) or a date.  [default: the start]")
@click.option("--until", metavar="WHEN", help="An age or a date.  [default: now]")
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only traces with this tag.")
@click.option("--trace", "traces", metavar="ID", multiple=True, help="Only this trace.")
@click.option("--max-traces", type=_AT_LEAST_ONE, metavar="N", help="Read only the newest N.")
@_importing
def langfuse(as_json: bool, **arguments: Any) -> None:
    """Draft cases from the traces on a Langfuse server.

    URL defaults to $LANGFUSE_BASE_URL. The keys are $LANGFUSE_PUBLIC_KEY and $LANGFUSE_SECRET_KEY.
    """

    def show(line: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{line}", nl=False, err=True)

    try:
        result = import_langfuse(seen=lambda count: show(f"{count:,} traces read"), **arguments)
    finally:
        show("")
    _print_import(result, as_json)


def _print_import(result: TraceImport, as_json: bool) -> None:
    if as_json:
        fields = asdict(result)
        common.print_json((asdict(run) if (run := fields.pop("run")) else {}) | fields)
    else:
        common.print_lines(import_lines(result))


@click.command()
@click.argument("drafts", required=False)
@click.option("--all", "everything", is_flag=True, help="Accept every draft, without asking.")
@click.option(
    "--case", "cases", metavar="ID", multiple=True, help="Accept this one, without asking."
)
@_suite_option
@common.agent_option
@common.reporting
def accept(
    everything: bool, agent: str | None, as_json: bool, db: str | None, **arguments: Any
) -> None:
    """Go through draft cases, and add the right ones to the suite.

    DRAFTS is a file that an import of traces wrote; by default, evals/drafts.jsonl.
    """
    if everything or arguments["cases"]:
        result = accept_drafts(**arguments)
    else:
        with Drafts(**arguments) as drafts, redirect_stdout(sys.stderr if as_json else sys.stdout):
            walk_through(drafts, agent)
        result = drafts.result
    if as_json:
        common.print_json(result)
    else:
        added = f"added {counted(len(result.accepted), 'case')} to {one_line(result.suite)}"
        click.echo(f"{added}; {len(result.rejected):,} rejected, {result.left:,} left")


COMMANDS = (accept,)
IMPORTERS = (traces, langfuse)
