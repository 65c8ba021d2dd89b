"""A run on the console: the headline, the cases that did not pass, and then the figures."""

import re
from collections.abc import Iterator
lazy import shlex

from trialbook.analysis.summary import CaseResult, RunResult
from trialbook.records.calibration import Calibrated
from trialbook.records.errors import some_of
from trialbook.records.label import HUMAN
from trialbook.records.verdict import DETERMINISTIC
from trialbook.report.tasks import false_done_line, task_lines
from trialbook.report.text import (
    counted,
    dollars,
    duration,
    moment,
    one_line,
    percent,
    short_sha,
    span,
)
lazy from trialbook.report.audit import audit_lines


def run_lines(result: RunResult, most_cases: int | None = None) -> Iterator[str]:
    yield headline(result)
    if result.audit:
        yield from audit_lines(result.audit)
        return
    unpassed = [c for c in result.results if not c.passed and c.worst.status != "pending"]
    yield from _case_lines(unpassed[:most_cases])
    if most_cases is not None and len(unpassed) > most_cases:
        yield f"and {len(unpassed) - most_cases:,} more: trialbook show {result.run_id}"
    yield from _figures(result)
    yield from (f"note: {one_line(note)}" for note in result.notes)
    yield from _what_next(result, unpassed)


def headline(result: RunResult) -> str:
    return (
        f"run {moment(result.ran_at)}  sha {short_sha(result.git_sha)}  "
        f"model {one_line(result.agent_model or 'unknown')}  "
        f"{result.passed_cases}/{result.cases} pass ({percent(result.passed_cases / result.cases)})"
        + ("" if result.finished else "  UNFINISHED")
    )


def grader(graded_by: str | None, blame: str | None = None) -> str:
    if graded_by in (DETERMINISTIC, HUMAN, "imported", None):
        return blame or graded_by or "pending"
    family = re.match(r"claude-(?:[\d-]+-)?([a-z]+)", graded_by)
    return f"judge({family[1] if family else one_line(graded_by)})"


def calibration_line(calibrated: Calibrated | None) -> str:
    """For every report that rests on a judge."""
    if calibrated is None:
        return "this judge is not calibrated against people's labels: trialbook judge calibrate"
    return (
        f"this judge is {trust(calibrated)}: it agreed with people on "
        f"{percent(calibrated.agreement)} ({span(calibrated.interval)}) of "
        f"{counted(calibrated.labels, 'label')}, calibrated {calibrated.calibrated_at[:10]}"
    )


def trust(calibrated: Calibrated) -> str:
    if not calibrated.trusted:
        return "NOT TRUSTED"
    return "trusted" if calibrated.bar == "met" else "trusted, though 90% is not yet proved"


def _case_lines(cases: list[CaseResult]) -> Iterator[str]:
    heads = [
        f"{'FLAKY' if case.flaky else case.worst.status.upper()} {one_line(case.case_id)}"
        + (f" {case.passes}/{len(case.trials)}" if case.passes else "")
        for case in cases
    ]
    width = min(48, max(map(len, heads), default=0))
    for head, case in zip(heads, cases, strict=True):
        worst = case.worst
        who = grader(worst.graded_by, worst.blame)
        yield f"{head:{width}}  {who}: {one_line(worst.reason or worst.status)}"


def _figures(result: RunResult) -> Iterator[str]:
    yield (
        f"pass rate per trial (pass@1) {percent(result.pass_rate)}, "
        f"95% interval {span(result.interval)} for this suite run again"
    )
    if (k := max(result.pass_at_k)) > 1:
        yield (
            f"pass@{k} {percent(result.pass_at_k[k])} (at least one of {k} passes)  "
            f"pass^{k} {percent(result.pass_pow_k[k])} (all {k} pass)  "
            f"flaky {result.flaky_cases}/{result.cases}"
        )
    blames = ", ".join(f"{n} {blame}" for blame, n in sorted(result.errors_by_blame.items()))
    yield (
        f"{counted(result.trials, 'trial')}: {result.passed:,} passed, {result.failed:,} failed, "
        f"{counted(result.errors, 'error')}"
        + (f" ({blames})" if blames else "")
        + (f", {result.pending:,} pending" if result.pending else "")
        + (f"; {result.reviewed:,} graded by people" if result.reviewed else "")
    )
    if result.false_done_rate is not None:
        yield false_done_line(result)
    if result.tasks:
        yield from task_lines(result.tasks)
    tokens = ""
    if result.input_tokens is not None:
        tokens = f", {result.input_tokens:,} tokens in and {result.output_tokens or 0:,} out"
    yield (
        f"agent {one_line(result.agent)}: cost {dollars(result.agent_cost)}{tokens}, "
        f"median time {duration(result.median_seconds)}"
    )
    if result.user_cost != 0:
        yield f"simulated user: cost {dollars(result.user_cost)}"
    if judge := result.judge:
        yield (
            f"judge: cost {dollars(result.judge_cost)}, {counted(judge.verdicts, 'verdict')} "
            f"({judge.strict_verdicts:,} strict) and {judge.cached_verdicts:,} from the cache"
        )
        yield calibration_line(judge.calibration)
    if result.uncommitted:
        yield f"with uncommitted changes: {one_line(some_of(result.uncommitted))}"


def _what_next(result: RunResult, unpassed: list[CaseResult]) -> Iterator[str]:
    run_id = result.run_id
    if result.stopped:
        yield f"stopped: {one_line(result.stopped)}"
    waiting = (
        [t for case in result.results for t in case.trials if t.status == "pending"]
        if result.pending
        else []
    )
    if any(trial.trial_id is None for trial in waiting) or (waiting and result.judge):
        yield f"to finish: trialbook resume {run_id}"
    elif waiting:
        yield f"to grade the rest: trialbook grade {run_id}"
    if result.errors_by_blame.keys() - {"agent"}:
        yield f"to redo the judge's and harness's errors: trialbook resume {run_id} --errors"
    if unpassed:
        yield f"transcripts: trialbook show {run_id} {one_line(shlex.quote(unpassed[0].case_id))}"
    elif not waiting:
        yield f"stored as {run_id}"
