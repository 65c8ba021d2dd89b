"""What a gate found. Rates and the difference leave out re-tries, which were chosen by results."""

from pathlib import Path
from sqlite3 import Connection

import msgspec

from trialbook.analysis.changes import Change, all_changes, cause
from trialbook.analysis.comparison import EXIT_CODES, calibration_of
from trialbook.analysis.drift import tally_of
from trialbook.analysis.standing import Growth, Standing
from trialbook.records.baseline import GatePolicy
from trialbook.records.calibration import Calibrated
from trialbook.stats import rates, sequential
from trialbook.stats.paired import Finding, paired_test
from trialbook.stats.rates import Interval
from trialbook.store import counts, runs
from trialbook.store.counts import CaseCounts
from trialbook.store.policies import policy_of
from trialbook.store.runs import StoredRun
from trialbook.store.trials import agent_spending, judge_totals


class GatedCase(msgspec.Struct, frozen=True, gc=False):
    """Over all its graded trials. A new case has no baseline. `fails_gate` is why the exit is 1.

    `odds` that the case has halved or broken are given for the suspects.
    """

    case_id: str
    baseline_passes: int | None
    baseline_trials: int | None
    passes: int
    trials: int
    odds: float | None
    fails_gate: bool
    reason: str | None


class GateResult(msgspec.Struct, frozen=True, kw_only=True):
    """`verdict` is about the baseline's cases; a new case that fails also makes `exit_code` 1.

    `suspects` are leads, not findings. `spent` is what is known of the agent's and judge's costs.
    """

    verdict: Finding
    exit_code: int
    stopped: str | None
    run_id: str
    git_sha: str | None
    agent: str
    agent_model: str | None
    baseline_sha: str | None
    cases: int
    agent_calls: int
    spent: float
    pass_rate: float | None
    baseline_pass_rate: float | None
    difference: float | None
    interval: Interval | None
    regressed_cases: list[str]
    improved_cases: list[str]
    suspects: list[str]
    new_cases: list[str]
    failed_new_cases: list[str]
    unguarded_cases: list[str]
    growth: list[Growth]
    changed: list[str]
    changes: list[Change]
    cause: str
    judged: bool
    calibration: Calibrated | None
    notes: list[str]
    results: list[GatedCase]

    def __repr__(self) -> str:
        return f"<GateResult {self.run_id}: {self.verdict} after {self.agent_calls} calls>"


def gate_result(standing: Standing, root: Path, stopped: str | None = None) -> GateResult:
    stopped = stopped or standing.live_trouble
    db, baseline, guarded = standing.db, standing.policy.baseline, standing.guarded
    stored = runs.load_grading(db, standing.stored.grading_key)  # Replies may have named a model.
    first_tries = [
        (tally_of(baseline.cases[case.case_id]), case.tally)
        for case in counts.case_counts(db, stored)
        if case.case_id in baseline.cases and not (case.pending or case.ungraded)
    ]
    test = paired_test(first_tries) if first_tries else None
    verdict = "inconclusive" if stopped else _verdict(standing, test and test.verdict)
    odds = _suspects(standing)
    regressed = _regressed(standing, odds) if verdict == "regressed" else []
    failed_new = [case.case_id for case in standing.new if case.failures]
    failing = set() if stopped else {*regressed, *failed_new}
    changes = all_changes(db, root, baseline.agent, stored.origin)
    unreported = (
        f"the agent no longer reports its {figure.replace('_', ' ')}, so growth cannot be seen"
        for figure in standing.unreported
    )
    both = [stored, standing.live] if standing.live else [stored]
    return GateResult(
        verdict=verdict,
        exit_code=3 if stopped else _exit_code(verdict, failing, standing.policy),
        stopped=stopped,
        run_id=stored.run.id,
        git_sha=stored.run.git.sha,
        agent=stored.run.agent.name,
        agent_model=stored.agent_model,
        baseline_sha=baseline.agent.commit,
        cases=len(standing.cases),
        agent_calls=sum(counts.calls_made(db, each) for each in both),
        spent=round(sum(agent_spending(db, e) + judge_totals(db, e).cost for e in both), 12),
        pass_rate=test and rates.pass_rate([now for _, now in first_tries]),
        baseline_pass_rate=test and rates.pass_rate([before for before, _ in first_tries]),
        difference=test and test.difference,
        interval=test and test.interval,
        regressed_cases=regressed,
        improved_cases=[guarded[i].case_id for i in test.improved] if test and not stopped else [],
        suspects=list(odds),
        new_cases=[case.case_id for case in standing.new],
        failed_new_cases=failed_new,
        unguarded_cases=[case_id for case_id, case in baseline.cases.items() if not case.passes],
        growth=standing.growth,
        changed=[change.name for change in changes],
        changes=changes,
        cause=cause(changes),
        judged=stored.grading.judge is not None,
        calibration=calibration_of(db, stored),
        notes=[*standing.policy.notes, *unreported],
        results=[_case(standing, c, odds.get(c.case_id), failing) for c in standing.cases],
    )


def stored_gate(db: Connection, root: Path, stored: StoredRun) -> GateResult | None:
    """What a stored run of the gate found. None for any other run."""
    if not isinstance(policy := policy_of(db, stored), GatePolicy):
        return None
    live = runs.run_by_id(db, policy.live) if policy.live else None
    standing = Standing(db, policy, runs.first_finished_grading(db, stored), live)
    return gate_result(standing, root, None if standing.is_over else "it is unfinished")


def _verdict(standing: Standing, by_first_tries: Finding | None) -> Finding:
    if any(each.confirmed for each in standing.growth):
        return "regressed"
    verdict = standing.verdict
    if verdict == "unchanged" and (standing.unproven() or standing.growing()):
        return "inconclusive"  # A stored run cannot be given the trials that would settle these.
    return "improved" if (verdict, by_first_tries) == ("unchanged", "improved") else verdict


def _exit_code(verdict: Finding, failing: set[str], policy: GatePolicy) -> int:
    if failing:
        return 1
    return 0 if verdict == "inconclusive" and policy.allow_inconclusive else EXIT_CODES[verdict]


def _suspects(standing: Standing) -> dict[str, float]:
    if not (pairs := standing.pairs):
        return {}
    evidence = sequential.weigh(pairs)
    found = sequential.suspects(pairs, evidence)
    return {standing.guarded[index].case_id: evidence.cases[index] for index in found}


def _regressed(standing: Standing, odds: dict[str, float]) -> list[str]:
    """If only the suite as a whole has slipped, there may be none."""
    never_passed = {case.case_id for case in standing.guarded if not case.passes}
    beyond_chance = max(sequential.CONVINCING, len(standing.guarded))
    found = [c for c in odds if odds[c] >= beyond_chance or c in never_passed]
    if standing.verdict != "regressed":
        found = []
    cases = zip(standing.guarded, standing.pairs, strict=True)
    found += [case.case_id for case, pair in cases if sequential.is_dead(pair)]
    found += [each.case_id for each in standing.growth if each.confirmed]
    return list(dict.fromkeys(found))


def _case(standing: Standing, case: CaseCounts, odds: float | None, failing: set[str]) -> GatedCase:
    known, reason = standing.policy.baseline.cases.get(case.case_id), None
    if case.failures or case.ungraded:
        _, _, reason = counts.example(
            standing.db, standing.stored, case.position, passing=False, retries=True
        )
    return GatedCase(
        case_id=case.case_id,
        baseline_passes=known.passes if known else None,
        baseline_trials=known.trials if known else None,
        passes=case.passes,
        trials=case.passes + case.failures,
        odds=odds,
        fails_gate=case.case_id in failing,
        reason=reason,
    )
