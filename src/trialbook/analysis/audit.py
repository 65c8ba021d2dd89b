"""The strict judge's grading of a run, beside the ladder's."""

from collections import Counter
from sqlite3 import Connection

import msgspec

from trialbook.analysis.agreement import BAR
from trialbook.records.calibration import Calibrated
from trialbook.records.fold import all_of, climb
from trialbook.records.run import Slot
from trialbook.records.trial import total_cost
from trialbook.records.verdict import Outcome
from trialbook.stats.rates import Interval, wilson
from trialbook.store import judged
from trialbook.store.calibrations import calibrated
from trialbook.store.runs import StoredRun
from trialbook.store.trials import judge_totals, load_verdicts

_BATCH_DISCOUNT = 0.5  # At both providers.


class Difference(msgspec.Struct, frozen=True):
    case_id: str
    repeat: int
    criterion: str
    ladder: Outcome
    strict: Outcome


class Audit(msgspec.Struct, frozen=True, kw_only=True):
    """`trials` are those that went to the judge, and an error on either side is no agreement.

    `cost` is what this audit paid. `ladder_cost` and `strict_cost` are what each way of grading
    would cost with no cache and no batch, so that they can be compared.
    """

    run_id: str
    strict: str
    calibration: Calibrated | None
    finished: bool
    stopped: str | None
    trials: int
    agreed: int
    only_ladder_passed: int
    only_strict_passed: int
    errors: int
    pending: int
    agreement: float
    interval: Interval
    ladder_pass_rate: float
    strict_pass_rate: float
    cost: float | None
    ladder_cost: float | None
    strict_cost: float | None
    saved: float | None
    differences: list[Difference]

    @property
    def exit_code(self) -> int:
        differing = self.only_ladder_passed + self.only_strict_passed
        if (self.trials - differing) / self.trials < BAR:
            return 1
        return 3 if self.errors or self.pending else 0


def audit_of(db: Connection, audit: StoredRun, stopped: str | None = None) -> Audit:
    audited = judged.audited_grading(db, audit)
    assert audit.grading.judge and audited.grading.judge
    by_ladder, by_strict = judged.judged_slots(db, audited), judged.judged_slots(db, audit)
    both = {slot: (status, by_strict.get(slot, "pending")) for slot, status in by_ladder.items()}
    table = Counter(both.values())
    agreed = table["pass", "pass"] + table["fail", "fail"]
    strict_statuses = Counter(strict for _, strict in both.values())
    passes, trials = judged.passes_and_trials(db, audited)
    unjudged_passes = passes - list(by_ladder.values()).count("pass")
    pending = strict_statuses["pending"]
    ladder_cost, strict_cost = _worth(db, audited), None if pending else _worth(db, audit)
    return Audit(
        run_id=audit.run.id,
        strict=audit.grading.judge.strict,
        calibration=calibrated(db, audited.grading.judge.hash),
        finished=not pending,
        stopped=stopped,
        trials=len(both),
        agreed=agreed,
        only_ladder_passed=table["pass", "fail"],
        only_strict_passed=table["fail", "pass"],
        errors=sum("error" in pair and "pending" not in pair for pair in both.values()),
        pending=pending,
        agreement=agreed / len(both),
        interval=wilson(agreed / len(both), len(both)),
        ladder_pass_rate=passes / trials,
        strict_pass_rate=(unjudged_passes + strict_statuses["pass"]) / trials,
        cost=judge_totals(db, audit).known_cost,
        ladder_cost=ladder_cost,
        strict_cost=strict_cost,
        saved=None if strict_cost is None or ladder_cost is None else strict_cost - ladder_cost,
        differences=[
            difference
            for slot, (ladder, strict) in both.items()
            if strict != "pending" and (ladder != strict or ladder == "error")
            for difference in _differences(db, audited, audit, slot)
        ],
    )


def _differences(
    db: Connection, audited: StoredRun, audit: StoredRun, slot: Slot
) -> list[Difference]:
    case = judged.case_at(db, audit, slot.position)
    gradings = [load_verdicts(db, each, slot) for each in (audited, audit)]
    found = []
    for criterion in case.rubric:
        ladder, strict = (all_of([climb(criterion, verdicts)]) for verdicts in gradings)
        if ladder.status != strict.status or ladder.status == "error":
            found.append(Difference(case.id, slot.repeat + 1, criterion, ladder, strict))
    return found


def _worth(db: Connection, stored: StoredRun) -> float | None:
    return total_cost(
        verdict.cost / _BATCH_DISCOUNT if verdict.batch and verdict.cost else verdict.cost
        for verdict in judged.verdicts_as_bought(db, stored)
    )
