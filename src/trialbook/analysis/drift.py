"""How today's suite differs from the one that a baseline was recorded with."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trialbook.records.baseline import Baseline, BaselineCase
from trialbook.records.case import PlannedCase
from trialbook.records.errors import UsageError, some_of
from trialbook.records.run import JudgeIdentity
from trialbook.stats.rates import Tally


class Drift(NamedTuple):
    new: list[str]
    edited: list[str]
    rejudged: list[str]
    removed: list[str]


def tally_of(case: BaselineCase) -> Tally:
    return Tally(case.passes, case.trials)


def drift_of(
    baseline: Baseline,
    cases: Sequence[PlannedCase],
    judge: JudgeIdentity | None,
    unselected: Collection[str],
) -> Drift:
    """`unselected` holds the cases that are still in the suite, but not among `cases`."""
    drift = Drift([], [], [], [])
    for planned in cases:
        case = planned.case
        if (known := baseline.cases.get(case.id)) is None:
            drift.new.append(case.id)
        elif (known.input, known.grading) != (planned.input_hash, planned.grading_hash):
            drift.edited.append(case.id)
        elif case.rubric and judge and known.judge != judge.hash:
            drift.rejudged.append(case.id)
    present = {each.case.id for each in cases}.union(unselected)
    drift.removed.extend(case_id for case_id in baseline.cases if case_id not in present)
    return drift


def guarding(
    baseline: Baseline,
    cases: Sequence[PlannedCase],
    judge: JudgeIdentity | None,
    unselected: Collection[str],
    tags: Sequence[str] = (),
) -> Baseline:
    """The part of the baseline that guards these cases. Refuses a suite that has been weakened,
    so that the weakening has to show in review."""
    drift = drift_of(baseline, cases, judge, unselected)
    untagged = [
        c for c in unselected if c in baseline.cases and {*tags} & {*baseline.cases[c].tags}
    ]
    changes = {
        "edited": drift.edited,
        "removed": drift.removed,
        f"taken out of the set {', '.join(tags)}": untagged,
        _other_judge(baseline, judge): drift.rejudged,
    }
    if found := [
        f"{how} since the baseline: {some_of(ids, 20)}" for how, ids in changes.items() if ids
    ]:
        raise UsageError(
            *found,
            "run `trialbook baseline` and commit the file, so that this shows in review; "
            "it pays only for these cases",
        )
    ids = (each.case.id for each in cases)
    held = {case_id: baseline.cases[case_id] for case_id in ids if case_id in baseline.cases}
    if not drift.new and not any(case.passes for case in held.values()):
        raise UsageError(
            "none of these cases ever passed in the baseline, so the gate could not fail; "
            "choose others, or run `trialbook baseline` if they pass now"
        )
    return replace(baseline, cases=held)


def _other_judge(baseline: Baseline, judge: JudgeIdentity | None) -> str:
    """The names may be equal, as when only CI sets a base URL; then they are no clue."""
    if judge and baseline.judge == {"cheap": judge.cheap, "strict": judge.strict}:
        return "given to the same judge models with another address, parameters or prompt"
    return "given to another judge"
