"""Whether two runs differ, on which cases, and what else differs between them."""

from collections.abc import Sequence
from math import fsum
from pathlib import Path
from sqlite3 import Connection
from statistics import fmean

import msgspec

from trialbook.analysis.changes import Change, all_changes, cause
from trialbook.analysis.comparable import Common, common_cases
from trialbook.records.calibration import Calibrated
from trialbook.records.limits import clip
from trialbook.stats import rates
from trialbook.stats.growth import is_well_above
from trialbook.stats.paired import Finding, paired_test, typical_ratio
from trialbook.stats.rates import Interval, Tally
from trialbook.store import counts
from trialbook.store.calibrations import calibrated
from trialbook.store.counts import CaseCounts, Use
from trialbook.store.runs import StoredRun
from trialbook.store.trials import load_trial

EXIT_CODES = {"regressed": 1, "inconclusive": 3, "improved": 0, "unchanged": 0}
_MOST_EXAMPLES = 100


class Side(msgspec.Struct, frozen=True):
    """One of the runs, with its figures over the cases compared."""

    run_id: str
    ran_at: str
    git_sha: str | None
    agent: str
    agent_model: str | None
    trials: int
    pass_rate: float
    pass_pow_k: dict[int, float]


class Example(msgspec.Struct, frozen=True):
    """One trial. `tool_calls` holds their names, and is None if the agent reports none."""

    repeat: int
    status: str
    reason: str | None
    output: str
    tool_calls: list[str] | None


class CaseSide(msgspec.Struct, frozen=True):
    """`tool_calls` is the mean for a trial."""

    passes: int
    trials: int
    tool_calls: float | None
    example: Example | None


class CaseShift(msgspec.Struct, frozen=True):
    """`shift` is regressed or improved where the case's own test shows it; lower or higher where
    it does not; and busier where only the tool calls grew."""

    case_id: str
    shift: str
    before: CaseSide
    after: CaseSide


class Ratio(msgspec.Struct, frozen=True):
    """After / before for a typical case. `before` and `after` total one trial of each case."""

    ratio: float | None
    interval: Interval | None
    before: float
    after: float
    cases: int


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """`difference` is after less before. `changed` holds the names of `changes`."""

    verdict: Finding
    difference: float
    interval: Interval
    p_value: float
    detectable_drop: float
    regressed_cases: list[str]
    improved_cases: list[str]
    changed: list[str]
    changes: list[Change]
    cause: str
    before: Side
    after: Side
    cases: int
    left_out: list[str]
    ungraded: int
    cost: Ratio | None
    seconds: Ratio | None
    tool_calls: Ratio | None
    shifts: list[CaseShift]
    judged: bool
    calibration: Calibrated | None
    notes: list[str]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict] or (3 if self.ungraded else 0)

    def __repr__(self) -> str:
        return f"<Comparison {self.verdict}: {self.difference:+.1%} on {self.cases} cases>"


def compare_runs(
    db: Connection, root: Path, before: StoredRun, after: StoredRun, *, common: bool = False
) -> Comparison:
    """Raises UsageError if a run is unfinished or, unless `common`, if cases or judge differ."""
    held = common_cases(db, before, after, allow_others=common)
    test = paired_test([(old.tally, new.tally) for old, new in held.pairs])
    old_uses, new_uses = counts.uses(db, before), counts.uses(db, after)
    uses = [
        (mean_use(old_uses.get(old.position, ())), mean_use(new_uses.get(new.position, ())))
        for old, new in held.pairs
    ]
    proven = dict.fromkeys(test.regressed, "regressed") | dict.fromkeys(test.improved, "improved")
    changes = all_changes(db, root, before.origin, after.origin)
    return Comparison(
        verdict=test.verdict,
        difference=test.difference,
        interval=test.interval,
        p_value=test.p_value,
        detectable_drop=test.detectable_drop,
        regressed_cases=[held.pairs[index][0].case_id for index in test.regressed],
        improved_cases=[held.pairs[index][0].case_id for index in test.improved],
        changed=[change.name for change in changes],
        changes=changes,
        cause=cause(changes),
        before=_side(before, [old.tally for old, _ in held.pairs]),
        after=_side(after, [new.tally for _, new in held.pairs]),
        cases=len(held.pairs),
        left_out=held.left_out,
        ungraded=sum(old.ungraded + new.ungraded for old, new in held.pairs),
        cost=_ratio([(old.cost, new.cost) for old, new in uses]),
        seconds=_ratio([(old.seconds, new.seconds) for old, new in uses]),
        tool_calls=_ratio([(old.tool_calls, new.tool_calls) for old, new in uses]),
        shifts=_shifts(db, before, after, held, uses, proven),
        judged=after.grading.judge is not None,
        calibration=calibration_of(db, after),
        notes=held.notes,
    )


def calibration_of(db: Connection, stored: StoredRun) -> Calibrated | None:
    judge = stored.grading.judge
    return calibrated(db, judge.hash) if judge else None


def mean_use(uses: Sequence[Use]) -> Use:
    known = (
        [figure for figure in column if figure is not None] for column in zip(*uses, strict=True)
    )
    return (
        Use(*(fmean(each) if each else None for each in known)) if uses else Use(None, None, None)
    )


def example_of(
    db: Connection, stored: StoredRun, position: int, *, passing: bool, retries: bool = False
) -> Example:
    slot, status, reason = counts.example(db, stored, position, passing=passing, retries=retries)
    trial = load_trial(db, stored, slot)
    calls = [call.name for call in trial.tool_calls] if trial.reports_tool_calls else None
    return Example(slot.repeat + 1, status, reason, clip(trial.output), calls)


def _side(stored: StoredRun, tallies: Sequence[Tally]) -> Side:
    run = stored.run
    return Side(
        *(run.id, run.started_at, run.git.sha, run.agent.name, stored.agent_model),
        trials=sum(tally.trials for tally in tallies),
        pass_rate=rates.pass_rate(tallies),
        pass_pow_k=rates.pass_pow_k(tallies),
    )


def _ratio(pairs: Sequence[tuple[float | None, float | None]]) -> Ratio | None:
    known = [(old, new) for old, new in pairs if old is not None and new is not None]
    if not any(old or new for old, new in known):
        return None
    before, after = (round(fsum(side), 12) for side in zip(*known, strict=True))
    return Ratio(*typical_ratio(known), before, after, len(known))


def _shifts(
    db: Connection,
    before: StoredRun,
    after: StoredRun,
    held: Common,
    uses: Sequence[tuple[Use, Use]],
    proven: dict[int, str],
) -> list[CaseShift]:
    """The proven first, and then the largest."""
    found = []
    for index, ((old, new), (old_use, new_use)) in enumerate(zip(held.pairs, uses, strict=True)):
        rise = new.passes / new.trials - old.passes / old.trials
        if rise:
            shift = proven.get(index, "higher" if rise > 0 else "lower")
            found.append((index not in proven, -abs(rise), rise, index, shift))
        elif is_well_above(old_use.tool_calls, new_use.tool_calls, least_gap=2):
            found.append((False, 0.0, rise, index, "busier"))

    def side(stored: StoredRun, case: CaseCounts, use: Use, passing: bool) -> CaseSide:
        shown = len(shifts) < _MOST_EXAMPLES
        example = example_of(db, stored, case.position, passing=passing) if shown else None
        return CaseSide(case.passes, case.trials, use.tool_calls, example)

    shifts: list[CaseShift] = []
    for *_, rise, index, shift in sorted(found):
        (old, new), (old_use, new_use) = held.pairs[index], uses[index]
        sides = side(before, old, old_use, rise <= 0), side(after, new, new_use, rise >= 0)
        shifts.append(CaseShift(old.case_id, shift, *sides))
    return shifts
