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
    by_trial = [
        (old_uses.get(old.position, []), new_uses.get(new.position, [])) for old, new in held.pairs
    ]
    calls = [(_mean_calls(old), _mean_calls(new)) for old, new in by_trial]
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
        cost=_ratio(by_trial, "cost"),
        seconds=_ratio(by_trial, "seconds"),
        tool_calls=_ratio(by_trial, "tool_calls"),
        shifts=_shifts(db, before, after, held, calls, proven),
        judged=after.grading.judge is not None,
        calibration=calibration_of(db, after),
        notes=held.notes,
    )


def calibration_of(db: Connection, stored: StoredRun) -> Calibrated | None:
    judge = stored.grading.judge
    return calibrated(db, judge.hash) if judge else None


def _mean_calls(uses: Sequence[Use]) -> float | None:
    known = [use.tool_calls for use in uses if use.tool_calls is not None]
    return fmean(known) if known else None


def _example(db: Connection, stored: StoredRun, position: int, *, passing: bool) -> Example:
    slot, status, reason = counts.example(db, stored, position, passing=passing)
    trial = load_trial(db, stored, slot)
    calls = [call.name for call in trial.tool_calls] if trial.reports_tool_calls else None
    return Example(slot.repeat + 1, status, reason, clip(trial.output), calls)


def _side(stored: StoredRun, tallies: Sequence[Tally]) -> Side:
    run = stored.run
    return Side(
        run_id=run.id,
        ran_at=run.started_at,
        git_sha=run.git.sha,
        agent=run.agent.name,
        agent_model=stored.agent_model,
        trials=sum(tally.trials for tally in tallies),
        pass_rate=rates.pass_rate(tallies),
        pass_pow_k=rates.pass_pow_k(tallies),
    )


def _ratio(cases: Sequence[tuple[list[Use], list[Use]]], figure: str) -> Ratio | None:
    def known(uses: list[Use]) -> list[float]:
        return [value for use in uses if (value := getattr(use, figure)) is not None]

    means, alike = [], []
    for old_uses, new_uses in cases:
        if (old := known(old_uses)) and (new := known(new_uses)):
            means.append((fmean(old), fmean(new)))
            # The logarithm of a mean rises with its trials, so the sides must have equally many.
            trials = min(len(old), len(new))
            alike.append((fmean(old[:trials]), fmean(new[:trials])))
    if not any(old or new for old, new in means):
        return None
    before, after = (round(fsum(side), 12) for side in zip(*means, strict=True))
    return Ratio(*typical_ratio(alike), before, after, len(means))


def _shifts(
    db: Connection,
    before: StoredRun,
    after: StoredRun,
    held: Common,
    calls: Sequence[tuple[float | None, float | None]],
    proven: dict[int, str],
) -> list[CaseShift]:
    """The proven and the busier first, and then the largest."""
    rises = [new.passes / new.trials - old.passes / old.trials for old, new in held.pairs]
    found: dict[int, str] = {}
    for index, (rise, (old_calls, new_calls)) in enumerate(zip(rises, calls, strict=True)):
        if rise:
            found[index] = proven.get(index, "higher" if rise > 0 else "lower")
        elif is_well_above(old_calls, new_calls, least_gap=2):
            found[index] = "busier"

    def rank(index: int) -> tuple[bool, float, float]:
        return found[index] in ("higher", "lower"), -abs(rises[index]), rises[index]

    def side(stored: StoredRun, case: CaseCounts, mean: float | None, passing: bool) -> CaseSide:
        shown = len(shifts) < _MOST_EXAMPLES
        example = _example(db, stored, case.position, passing=passing) if shown else None
        return CaseSide(case.passes, case.trials, mean, example)

    shifts: list[CaseShift] = []
    for index in sorted(found, key=rank):
        (old, new), (old_calls, new_calls), rise = held.pairs[index], calls[index], rises[index]
        was = side(before, old, old_calls, passing=rise <= 0)
        now = side(after, new, new_calls, passing=rise >= 0)
        shifts.append(CaseShift(old.case_id, found[index], was, now))
    return shifts
