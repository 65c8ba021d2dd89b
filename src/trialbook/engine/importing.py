"""Storing trials that were made elsewhere as a run."""

from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from trialbook.records.base import now
from trialbook.records.case import PlannedCase
from trialbook.records.fold import outcome_of
from trialbook.records.run import Grading, Run, Slot
from trialbook.records.trial import Trial
from trialbook.records.verdict import Outcome, Verdict
from trialbook.store import runs
from trialbook.store.journal import Journal

_TRIALS_PER_WRITE = 500


class Imported(NamedTuple):
    """A trial of the case at `position`. With no verdict it stays pending, for `grade`.

    `outcome` takes the place of the fold, where only the last of its verdicts was kept.
    """

    position: int
    trial: Trial
    verdicts: Sequence[Verdict] = ()
    outcome: Outcome | None = None


def add_imported_run(
    db: Connection, run: Run, cases: Sequence[PlannedCase], trials: Iterable[Imported]
) -> runs.StoredRun:
    """Within the caller's transaction. Every case needs a trial; `trials` is read only once."""
    stored = runs.add_grading(db, runs.add_run(db, run, {}), Grading(now()), cases, ())
    journal, repeats = Journal(db), [0] * len(cases)
    slots: list[Slot] = []

    def write() -> None:
        runs.add_slots(db, stored.grading_key, slots)
        journal.write()
        slots.clear()

    for position, trial, verdicts, outcome in trials:
        slots.append(slot := Slot(position, repeats[position], attempt=1))
        repeats[position] += 1
        outcome = outcome or outcome_of(cases[position].case.rubric, trial, verdicts)
        journal.add(stored, slot, outcome, trial, verdicts)
        if len(slots) == _TRIALS_PER_WRITE:
            write()
    write()
    runs.forget_zero_times(db, stored)
    return stored
