"""`judge` and `review`."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import click

from trialbook.cli import common
from trialbook.cli.publishing import alerting
lazy from trialbook.api import reviewing
lazy from trialbook.api.auditing import aaudit
lazy from trialbook.api.calibrating import acalibrate
lazy from trialbook.api.probing import aprobe
lazy from trialbook.cli.reviewing import Sitting
lazy from trialbook.cli.working import work
lazy from trialbook.report.audit import audit_lines
lazy from trialbook.report.calibration import calibration_lines
lazy from trialbook.report.probes import probe_lines


@click.group()
def judge() -> None:
    """Measure the judge: against people, for bias, and against the strict judge."""


@judge.command()
@click.argument("labels", required=False)
@click.option("--suite", metavar="FILE", multiple=True, help="Where the labels' cases are today.")
@common.spending
@common.judge_models
@common.reporting
def calibrate(suite: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Measure the judge against people's labels.

    LABELS is a JSONL, CSV or YAML file; by default, evals/labels.jsonl.
    """
    _end(work(acalibrate, as_json, suite=suite or None, **arguments), calibration_lines, as_json)


@judge.command()
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option(
    "--only",
    metavar="PROBE",
    multiple=True,
    help="length, self-preference, position or vague-rubric.",
)
@click.option("--labels", metavar="FILE", help="Take the answers from labels, not from runs.")
@click.option(
    "--second-judge", metavar="PROVIDER:MODEL", help="Of another family, for self-preference."
)
@click.option(
    "--items", type=int, metavar="N", help="For each probe.  [default: 30, or all labels]"
)
@click.option("--dry-run", is_flag=True, help="Only say what it would cost.")
@common.spending
@common.judge_models
@common.reporting
def probe(as_json: bool, **arguments: Any) -> None:
    """Test the judge for four biases, on stored answers.

    With no RUN, the answers come from the newest judged runs.
    """
    _end(work(aprobe, as_json, **arguments), probe_lines, as_json)


@judge.command()
@click.argument("run", required=False)
@click.option("--judge-strict", metavar="PROVIDER:MODEL", help="The judge that audits.")
@common.batching
@common.spending
@alerting
@common.reporting
def audit(as_json: bool, **arguments: Any) -> None:
    """Have the strict judge grade a whole run, beside the ladder.

    RUN is by default the newest one that was judged.
    """
    _end(work(aaudit, as_json, **arguments), audit_lines, as_json)


@click.command()
@click.argument("run", required=False)
@common.reporting
def review(run: str | None, as_json: bool, db: str | None) -> None:
    """Label this week's sample: every judge fail, and ten random passes.

    RUN is by default the one whose review you began this week, or else the newest that was
    judged. With --json, it prints where the review stands and asks nothing.
    """
    if as_json:
        return common.print_json(reviewing.review(run, db=db))
    return Sitting(run, db).hold()


def _end(result: Any, lines: Callable[[Any], Iterable[str]], as_json: bool) -> NoReturn:
    if as_json:
        common.print_json(result)
    else:
        common.print_lines(lines(result))
    raise click.exceptions.Exit(result.exit_code)


COMMANDS = (judge, review)
