"""Options and ways of printing that several commands share."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any

import click
lazy import msgspec

lazy from trialbook.analysis.rivals import against_first
lazy from trialbook.analysis.summary import RunResult
lazy from trialbook.report.comparison import agents_table
lazy from trialbook.report.run import run_lines
lazy from trialbook.report.text import one_line

INTERRUPTED = 130
_COLOURS = {"PASS": "green", "FAIL": "red", "ERROR": "magenta", "FLAKY": "yellow"}


def options[F: Callable[..., Any]](*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


db_option = click.option("--db", metavar="FILE", help="The database.  [default: evals/results.db]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
run_argument = click.argument("run", default="latest")
reporting = options(json_option, db_option)
selecting = options(
    click.argument("suite", nargs=-1, callback=lambda _, __, paths: paths or None),
    click.option("--set", "tags", metavar="TAG", multiple=True, help="Only cases with this tag."),
    click.option("--case", "cases", metavar="ID", multiple=True, help="Only this case."),
)
AGENT_HELP = (
    "A URL, module:function, cmd:LINE, anthropic:MODEL, openai:MODEL or a name from "
    "trialbook.toml.  [default: the only one configured, else $AGENT_URL]"
)
agent_option = click.option("--agent", metavar="AGENT", help=AGENT_HELP)
model_option = click.option("--model", metavar="NAME", help="The agent's model, or a label for it.")
timeout_option = click.option(
    "--timeout", type=float, metavar="SECONDS", help="The limit for one call.  [default: 120]"
)
spending = options(
    click.option("--concurrency", type=int, metavar="N", help="Calls at once.  [default: 4]"),
    click.option("--max-cost", type=float, metavar="USD", help="Stop once this much is spent."),
)
batching = options(
    click.option("--batch", is_flag=True, help="Judge through the provider's batches: half price."),
    click.option(
        "--no-wait",
        "wait",
        flag_value=False,
        default=True,
        help="Submit a batch and leave; `resume` collects it.",
    ),
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Run coding tasks on this Dask cluster."
)
sandbox_option = click.option(
    "--no-sandbox",
    "sandbox",
    flag_value=False,
    default=True,
    help="Run coding tasks unconfined, with all your own rights.",
)
judge_models = options(
    click.option("--judge-cheap", metavar="PROVIDER:MODEL", help="The judge that is asked first."),
    click.option("--judge-strict", metavar="PROVIDER:MODEL", help="The judge of doubtful trials."),
)
judging = options(
    judge_models,
    click.option(
        "--no-judge", "judge", flag_value=False, default=True, help="Leave rubrics ungraded."
    ),
)


@contextmanager
def output_aside(as_json: bool) -> Iterator[None]:
    """What a Python agent prints goes to standard error, and not into the report."""
    with ExitStack() as stack:
        if as_json:  # Its child processes write past sys.stdout, and one line spoils the object.
            stack.callback(os.close, report := os.dup(1))
            stack.callback(os.dup2, report, 1)
            stack.callback(sys.stdout.flush)
            os.dup2(2, 1)
        stack.enter_context(redirect_stdout(sys.stderr))
        yield


def print_lines(lines: Iterable[str]) -> None:
    text = "\n".join(lines)
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        labels = re.compile(rf"^({'|'.join(_COLOURS)})\b", re.M)
        text = labels.sub(lambda label: click.style(label[0], _COLOURS[label[0]], bold=True), text)
    click.echo(text)


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def print_runs(results: Sequence[RunResult], as_json: bool, most_cases: int | None = None) -> None:
    if as_json:
        print_json(results[0] if len(results) == 1 else _together(results))
        for stopped in {result.stopped for result in results if result.stopped}:
            print_error(f"stopped: {stopped}")
        return
    for number, result in enumerate(results):
        if number:
            click.echo()
        print_lines(run_lines(result, most_cases))
    if len(results) > 1:
        print_lines(["", *agents_table(results)])


def _together(results: Sequence[RunResult]) -> dict[str, object]:
    return {"runs": results, "comparisons": against_first(results)}


def print_error(message: str) -> None:
    click.echo(one_line(message), err=True)
