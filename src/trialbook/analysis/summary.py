"""A run's figures. Every planned trial is in every denominator, whatever became of it."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from math import fsum
from operator import attrgetter
from sqlite3 import Connection
from statistics import median

import msgspec

from trialbook.analysis.audit import Audit, audit_of
from trialbook.analysis.task_figures import TaskFigures, task_figures
from trialbook.records.calibration import Calibrated
from trialbook.records.fold import WORST_FIRST
from trialbook.records.label import HUMAN
from trialbook.records.run import JudgeIdentity
from trialbook.records.trial import Blame, total_cost
from trialbook.records.verdict import Status
from trialbook.stats import rates
from trialbook.stats.rates import Interval, Tally
from trialbook.store import runs
from trialbook.store.calibrations import calibrated
from trialbook.store.judged import audited_grading
from trialbook.store.trials import JudgeTotals, TrialRow, judge_totals, trial_rows, user_spending


class TrialResult(msgspec.Struct, frozen=True, gc=False):
    status: Status
    graded_by: str | None
    reason: str | None
    blame: Blame | None
    trial_id: str | None
    seconds: float | None
    cost: float | None
    input_tokens: int | None
    output_tokens: int | None
    tool_calls: int | None

    @property
    def is_failure(self) -> bool:
        """The agent's doing: a fail, or an error of its own."""
        return self.status == "fail" or self.blame == "agent"


_result_fields = attrgetter(*TrialResult.__struct_fields__)


class CaseResult(msgspec.Struct, frozen=True, gc=False):
    """A case has passed when every repeat has."""

    case_id: str
    passed: bool
    passes: int
    trials: list[TrialResult]

    @property
    def tally(self) -> Tally:
        return Tally(self.passes, len(self.trials))

    @property
    def flaky(self) -> bool:
        return self.passes > 0 and any(trial.is_failure for trial in self.trials)

    @property
    def worst(self) -> TrialResult:
        return min(
            self.trials, key=lambda each: (WORST_FIRST[each.status], each.graded_by != HUMAN)
        )


class JudgeUse(msgspec.Struct, frozen=True):
    cheap: str
    strict: str
    verdicts: int
    strict_verdicts: int
    cached_verdicts: int
    input_tokens: int | None
    output_tokens: int | None
    calibration: Calibrated | None


class RunResult(msgspec.Struct, frozen=True, kw_only=True):
    """Rates are fractions of 1, costs are US dollars, and an unknown figure is None."""

    run_id: str
    ran_at: str
    kind: str
    git_sha: str | None
    git_branch: str | None
    uncommitted: list[str]
    agent: str
    agent_model: str | None
    agent_version: str | None
    watched: dict[str, dict[str, str]]
    finished: bool
    stopped: str | None
    cases: int
    passed_cases: int
    flaky_cases: int
    trials: int
    passed: int
    failed: int
    errors: int
    pending: int
    reviewed: int
    errors_by_blame: dict[str, int]
    pass_rate: float
    interval: Interval
    sample_interval: Interval
    pass_at_k: dict[int, float]
    pass_pow_k: dict[int, float]
    claimed_done: int
    false_done_rate: float | None
    agent_cost: float | None
    judge_cost: float | None
    user_cost: float | None
    input_tokens: int | None
    output_tokens: int | None
    median_seconds: float | None
    judge: JudgeUse | None
    tasks: TaskFigures | None
    notes: list[str]
    results: list[CaseResult]
    audit: Audit | None = None
    """Only from `resume`, when what it took up was the run's audit."""

    @property
    def exit_code(self) -> int:
        if self.audit:
            return self.audit.exit_code
        return 1 if self.failed else 3 if self.errors or self.pending else 0

    def __repr__(self) -> str:
        return f"<RunResult {self.run_id}: {self.passed_cases}/{self.cases} cases passed>"


def summarize(
    db: Connection,
    stored: runs.StoredRun,
    stopped: str | None = None,
    notes: Sequence[str] = (),
    *,
    reviewed: bool = True,
) -> RunResult:
    """Whatever sets runs side by side asks for them with `reviewed` off."""
    if stored.grading.purpose == "audit":
        audited = summarize(db, audited_grading(db, stored), stopped, notes, reviewed=reviewed)
        return msgspec.structs.replace(audited, audit=audit_of(db, stored, stopped))
    stored = runs.load_grading(db, stored.grading_key)  # The replies may have named a model since.
    run, judge = stored.run, stored.grading.judge
    rows = list(trial_rows(db, stored, reviewed=reviewed))
    results = _case_results(runs.case_ids(db, stored), rows)
    tallies = [result.tally for result in results]
    statuses = Counter(row.status for row in rows)
    claims = [row.status for row in rows if row.claimed_done and row.status in ("pass", "fail")]
    seconds = [row.seconds for row in rows if row.seconds is not None]
    judged = judge_totals(db, stored)
    tasks = task_figures(db, stored, rows) if run.options.sandbox else None
    judge_cost = total_cost([judged.known_cost, tasks.claim_cost if tasks else 0.0])
    agent_cost = _total(rows, "cost")
    tokens_in, tokens_out = _total(rows, "input_tokens"), _total(rows, "output_tokens")
    return RunResult(
        run_id=run.id,
        ran_at=run.started_at,
        kind=run.kind,
        git_sha=run.git.sha,
        git_branch=run.git.branch,
        uncommitted=sorted(run.git.changes),
        agent=run.agent.name,
        agent_model=stored.agent_model,
        agent_version=stored.agent_version,
        watched=run.watched,
        finished=not statuses["pending"],
        stopped=stopped,
        cases=len(results),
        passed_cases=sum(result.passed for result in results),
        flaky_cases=sum(result.flaky for result in results if not result.passed),
        trials=len(rows),
        passed=statuses["pass"],
        failed=statuses["fail"],
        errors=statuses["error"],
        pending=statuses["pending"],
        reviewed=sum(row.graded_by == HUMAN for row in rows),
        errors_by_blame=dict(Counter(row.blame for row in rows if row.blame)),
        pass_rate=rates.pass_rate(tallies),
        interval=rates.rerun_interval(tallies),
        sample_interval=rates.sample_interval(tallies),
        pass_at_k=rates.pass_at_k(tallies),
        pass_pow_k=rates.pass_pow_k(tallies),
        claimed_done=len(claims),
        false_done_rate=claims.count("fail") / len(claims) if claims else None,
        agent_cost=agent_cost,
        judge_cost=judge_cost and round(judge_cost, 12),
        user_cost=user_spending(db, stored),
        input_tokens=None if tokens_in is None else int(tokens_in),
        output_tokens=None if tokens_out is None else int(tokens_out),
        median_seconds=median(seconds) if seconds else None,
        judge=_judge_use(db, judge, judged) if judge else None,
        tasks=tasks,
        notes=[*notes, *_warnings(stored, agent_cost if seconds else 0.0)],
        results=results,
    )


def _case_results(case_ids: Sequence[str], rows: Sequence[TrialRow]) -> list[CaseResult]:
    results = []
    for position, repeats in groupby(rows, key=attrgetter("position")):
        trials = [TrialResult(*_result_fields(row)) for row in repeats]
        passes = [trial.status for trial in trials].count("pass")
        results.append(CaseResult(case_ids[position], passes == len(trials), passes, trials))
    return results


def _judge_use(db: Connection, judge: JudgeIdentity, totals: JudgeTotals) -> JudgeUse:
    return JudgeUse(
        cheap=judge.cheap,
        strict=judge.strict,
        verdicts=totals.asked,
        strict_verdicts=totals.strict,
        cached_verdicts=totals.cached,
        input_tokens=totals.input_tokens,
        output_tokens=totals.output_tokens,
        calibration=calibrated(db, judge.hash),
    )


def _total(rows: Sequence[TrialRow], figure: str) -> float | None:
    """Unknown if a graded reply lacks the figure. An agent that erred could not have told us."""
    known = []
    for row in rows:
        if (value := getattr(row, figure)) is not None:
            known.append(value)
        elif row.attempt and row.status != "error":
            return None
    return round(fsum(known), 12) if known else None


def _warnings(stored: runs.StoredRun, agent_cost: float | None) -> list[str]:
    warnings = []
    if stored.run.options.max_cost is not None and agent_cost is None:
        warnings.append("the agent's cost is unknown, so --max-cost could not count it")
    if stored.agent_version and ", " in stored.agent_version:
        warnings.append(f"more than one version of the agent answered: {stored.agent_version}")
    return warnings
