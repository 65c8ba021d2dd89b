"""Which cases a baseline must record, and the baseline that a run makes of them."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from statistics import median
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from trialbook.analysis.changes import all_changes
from trialbook.analysis.comparison import calibration_of
from trialbook.analysis.drift import drift_of, tally_of
from trialbook.records.base import now
from trialbook.records.baseline import FORMAT, Baseline, BaselineCase, BaselinePolicy
from trialbook.records.calibration import Calibrated
from trialbook.records.case import PlannedCase
from trialbook.records.errors import some_of
from trialbook.records.run import JudgeIdentity
from trialbook.stats import rates
from trialbook.stats.paired import fisher_p
from trialbook.store import counts, runs
from trialbook.store.counts import CaseCounts
from trialbook.store.runs import StoredRun
from trialbook.suite.files import shown

# To record a flaky case again whenever it was lucky would, in time, make it look solid.
_CLEARLY_BETTER = 0.1
_RECENT_RUNS = 5
_DOES_BETTER = "does better"


class RecordedCase(msgspec.Struct, frozen=True):
    """`why` is new, edited, another judge, too few trials, does better or recorded afresh."""

    case_id: str
    why: str
    passes: int
    trials: int
    earlier_passes: int | None
    earlier_trials: int | None


class BaselineResult(msgspec.Struct, frozen=True, kw_only=True):
    """If the run was `refused`, the file is as it was. Figures are of the whole baseline."""

    file: str
    written: bool = False
    refused: str | None = None
    exit_code: int = 0
    run_id: str | None = None
    agent_calls: int = 0
    cases: int = 0
    pass_rate: float | None = None
    recorded: list[RecordedCase] = []
    removed: list[str] = []
    unguarded_cases: list[str] = []
    judged: bool = False
    calibration: Calibrated | None = None
    notes: list[str] = []


class Refusal(NamedTuple):
    reason: str
    exit_code: int


def reasons_to_record(
    db: Connection,
    earlier: Baseline,
    cases: Sequence[PlannedCase],
    judge: JudgeIdentity | None,
    agent: str,
    least_trials: int,
) -> dict[str, str]:
    drift = drift_of(earlier, cases, judge, ())
    reasons = {
        **dict.fromkeys(_doing_better(db, earlier, agent), _DOES_BETTER),
        **{c: "too few trials" for c, case in earlier.cases.items() if case.trials < least_trials},
        **dict.fromkeys(drift.rejudged, "another judge"),
        **dict.fromkeys(drift.edited, "edited"),
        **dict.fromkeys(drift.new, "new"),
    }
    return {each.case.id: reasons[each.case.id] for each in cases if each.case.id in reasons}


def _doing_better(db: Connection, baseline: Baseline, agent: str) -> list[str]:
    newest: dict[str, CaseCounts] = {}
    for stored in islice(runs.newest_runs(db, agent=agent), _RECENT_RUNS):
        if stored.run.started_at > baseline.recorded_at:
            newest = {c.case_id: c for c in counts.case_counts(db, stored, retries=True)} | newest
    return [
        case_id
        for case_id, known in baseline.cases.items()
        if (case := newest.get(case_id))
        and case.passes
        and case.hashes == (known.input, known.grading)
        and (not known.passes or fisher_p(case.tally, tally_of(known)) <= _CLEARLY_BETTER)
    ]


def recorded_counts(db: Connection, stored: StoredRun, policy: BaselinePolicy) -> list[CaseCounts]:
    """A case that was tried first is counted without that trial, which had to pass."""
    direct, after_trying = (
        counts.case_counts(db, stored, retries=True, repeats=range(first, first + policy.repeats))
        for first in (0, 1)
    )
    tried = set(policy.tried)
    second_chances = [case for case in after_trying if case.case_id in tried]
    return [*(case for case in direct if case.case_id not in tried), *second_chances]


def refusal(recorded: Sequence[CaseCounts], baseline: Baseline) -> Refusal | None:
    """Why these trials would make a baseline that lets anything through."""
    trials, errors = sum(c.trials for c in recorded), sum(c.agent_errors for c in recorded)
    if ungraded := [case.case_id for case in recorded if case.ungraded]:
        return Refusal(f"the judge or the harness erred on {some_of(ungraded)}", 3)
    if 2 * errors > trials:
        return Refusal(f"{errors:,} of the {trials:,} trials ended in an error of the agent", 3)
    if not any(case.passes for case in baseline.cases.values()):
        return Refusal("no trial passed, so it would guard nothing", 1)
    return None


def kept(earlier: Baseline, cases: Sequence[PlannedCase], removed: Collection[str]) -> Baseline:
    """Without the cases that left the suite, and with today's tags."""
    tags, gone = {each.case.id: each.case.tags for each in cases}, set(removed)
    remaining = {
        case_id: replace(case, tags=tags.get(case_id, case.tags))
        for case_id, case in earlier.cases.items()
        if case_id not in gone
    }
    return replace(earlier, cases=remaining)


def updated(
    db: Connection,
    earlier: Baseline | None,
    stored: StoredRun,
    recorded: Sequence[CaseCounts],
) -> Baseline:
    planned, uses = runs.planned_cases(db, stored), counts.uses(db, stored, retries=True)
    judge, fresh = stored.grading.judge, {}
    for each in recorded:
        case, used = planned[each.position].case, uses.get(each.position, [])
        tool_calls, most_tool_calls = _usual([use.tool_calls for use in used])
        cost, most_cost = _usual([use.cost for use in used])
        fresh[case.id] = BaselineCase(
            passes=each.passes,
            trials=each.trials,
            tool_calls=tool_calls,
            most_tool_calls=most_tool_calls,
            cost=cost or None,
            most_cost=most_cost,
            tags=case.tags,
            input=each.input_hash,
            grading=each.grading_hash,
            judge=judge.hash if judge and case.rubric else None,
        )
    cases, origin = (earlier.cases if earlier else {}) | fresh, stored.origin
    code = {path: h for path, h in origin.uncommitted.items() if "evals" not in path.split("/")}
    models = {"cheap": judge.cheap, "strict": judge.strict} if judge else {}
    if earlier and len(cases) > len(fresh):
        # The head stays, so that two branches that each add a case can be merged.
        return replace(earlier, judge=models or earlier.judge, cases=cases)
    agent = replace(origin, uncommitted=code)
    return Baseline(format=FORMAT, recorded_at=now(), agent=agent, judge=models, cases=cases)


def _usual(figures: Sequence[float | None]) -> tuple[float | None, float | None]:
    """The median, and the maximum if it is higher, to four digits."""
    if not (known := [figure for figure in figures if figure is not None]):
        return None, None
    usual, most = (float(f"{each:.4g}") for each in (median(known), max(known)))
    return usual, most if most > usual else None


def baseline_result(
    db: Connection,
    root: Path,
    policy: BaselinePolicy,
    baseline: Baseline,
    stored: StoredRun | None = None,
    recorded: Sequence[CaseCounts] = (),
) -> BaselineResult:
    """With no run, only the suite's removed cases and tags have been taken in."""
    notes, earlier = list(policy.notes), policy.earlier.cases if policy.earlier else {}
    if others := len(baseline.cases) - len(recorded):
        changes = all_changes(db, root, baseline.agent, stored.origin) if stored else []
        since = f", though {some_of(change.name for change in changes)} changed since"
        notes.append(
            f"the counts of the other cases ({others:,}) are kept{since if changes else ''}; "
            "--all records them afresh"
        )
    cases = []
    for case in recorded:
        passes, trials = (
            tally_of(earlier[case.case_id]) if case.case_id in earlier else (None, None)
        )
        why = policy.reasons.get(case.case_id, _DOES_BETTER)
        cases.append(RecordedCase(case.case_id, why, *case.tally, passes, trials))
    return BaselineResult(
        file=shown(root / policy.file),
        run_id=stored and stored.run.id,
        agent_calls=counts.calls_made(db, stored) if stored else 0,
        cases=len(baseline.cases),
        pass_rate=rates.pass_rate([tally_of(case) for case in baseline.cases.values()]),
        recorded=cases,
        removed=list(policy.removed),
        unguarded_cases=[case_id for case_id, case in baseline.cases.items() if not case.passes],
        judged=bool(stored and stored.grading.judge),
        calibration=calibration_of(db, stored) if stored else None,
        notes=notes,
    )
