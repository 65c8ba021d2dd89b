"""What a command found, as a list of tests: the one source of JUnit, Markdown and pytest."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from msgspec.structs import replace

from trialbook.analysis.summary import CaseResult, RunResult, TrialResult
from trialbook.analysis.transcripts import CaseTranscripts
from trialbook.records.errors import some_of
from trialbook.records.limits import clip
from trialbook.report.run import calibration_line, grader, run_lines
from trialbook.report.text import dollars, one_line, percent, short_sha, span
from trialbook.report.transcripts import transcript_lines

# Together these keep the JUnit file of a large, failing suite under GitLab's 30 MB.
_MOST_TRANSCRIPTS = 200
_MOST_REASONS = 3
_MOST_LINES = 60
_LONGEST_LINE = 500

_OUTCOMES = {0: "passed", 1: "failed"}

StoryOf = Callable[[str], CaseTranscripts]


class Finding(NamedTuple):
    """An "error" is no decision. A case that fails is only a "lead" if it may have got worse,
    and "excused" if nothing suggests that."""

    name: str
    status: Literal["pass", "fail", "error", "lead", "excused"]
    label: str = ""
    reason: str = ""
    details: Sequence[str] = ()
    seconds: float = 0.0


class Findings(NamedTuple):
    """`title` and each `label` are our own words. All else may hold other people's text."""

    title: str
    cases: Sequence[Finding]
    agent: str = "trialbook"
    figures: Sequence[tuple[str, str]] = ()
    remarks: Sequence[str] = ()
    console: Sequence[str] = ()
    verdict: Finding | None = None


def no_decision(problems: Sequence[str]) -> Findings:
    """For a command that ended without a result."""
    lines = [one_line(clip(problem)) for problem in problems[:_MOST_LINES]]
    ending = Finding("trialbook", "error", "ERROR", lines[0], lines if len(lines) > 1 else ())
    return Findings("no decision", [ending])


def run_findings(result: RunResult, story_of: StoryOf) -> Findings:
    unpassed = (case.case_id for case in result.results if not case.passed)
    told = set(islice(unpassed, _MOST_TRANSCRIPTS))
    outcome = _OUTCOMES.get(result.exit_code, "no decision")
    return Findings(
        title=f"{outcome}, {result.passed_cases}/{result.cases} cases pass"
        + ("" if result.finished else " (unfinished)"),
        cases=[
            _case_finding(case, story_of(case.case_id) if case.case_id in told else None)
            for case in result.results
        ],
        agent=result.agent,
        figures=list(_figures(result)),
        remarks=list(_remarks(result)),
        console=list(run_lines(result, most_cases=10)),
    )


def _remarks(result: RunResult) -> Iterator[str]:
    if result.stopped:
        yield f"stopped: {result.stopped}"
    if result.uncommitted:
        yield f"uncommitted: {some_of(result.uncommitted)}"
    yield from judge_remarks(result)
    yield from result.notes


def judge_remarks(result: RunResult) -> list[str]:
    return [calibration_line(result.judge.calibration)] if result.judge else []


def _case_finding(case: CaseResult, story: CaseTranscripts | None) -> Finding:
    seconds = sum(trial.seconds or 0.0 for trial in case.trials)
    if case.passed:
        return Finding(case.case_id, "pass", seconds=seconds)
    worst = case.worst
    reasons = dict.fromkeys(_why(each) for each in (worst, *case.trials) if each.status != "pass")
    details = [f"also: {reason}" for reason in islice(reasons, 1, _MOST_REASONS)]
    if story:
        details += _excerpt(story, case.trials.index(worst))
    standing = "FLAKY" if case.flaky else worst.status.upper()
    return Finding(
        name=case.case_id,
        status="fail" if worst.status == "fail" else "error",
        label=f"{standing} {case.passes}/{len(case.trials)}",
        reason=_why(worst),
        details=details,
        seconds=seconds,
    )


def failure_text(finding: Finding) -> str:
    return "\n".join([f"{finding.label}  {finding.reason}", *finding.details])


def _why(trial: TrialResult) -> str:
    return f"{grader(trial.graded_by, trial.blame)}: {one_line(trial.reason or 'not run yet')}"


def _excerpt(story: CaseTranscripts, repeat: int) -> list[str]:
    """One trial's transcript. A long one keeps its start, and its end with the verdicts."""
    alone = replace(story, transcripts=story.transcripts[repeat : repeat + 1])
    lines = list(islice(transcript_lines(alone), 1, None))
    if (over := len(lines) - _MOST_LINES) > 1:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = [f"  ({over:,} lines left out)"]
    return [clip(line, _LONGEST_LINE) for line in lines]


def _figures(result: RunResult) -> Iterator[tuple[str, str]]:
    yield "pass rate per trial", f"{percent(result.pass_rate)} ({span(result.interval)})"
    if (k := max(result.pass_pow_k)) > 1:
        yield f"pass^{k}", percent(result.pass_pow_k[k])
    yield "agent", result.agent
    yield "model", result.agent_model or "unknown"
    yield "commit", short_sha(result.git_sha)
    yield "agent cost", dollars(result.agent_cost)
    yield "run", result.run_id
