"""A run's sample for review, and the pass rate that people's labels make of it.

The sample is drawn by hashing, so it is random, needs no storing, and is the same on every visit.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from heapq import nsmallest
from sqlite3 import Connection
from typing import NamedTuple

import msgspec

from trialbook.records.base import digest
from trialbook.records.calibration import Calibrated
from trialbook.records.errors import UsageError
from trialbook.records.label import Human
from trialbook.records.run import Slot
from trialbook.records.verdict import Status
from trialbook.stats.judging import confirmable
from trialbook.stats.rates import Interval
from trialbook.store import judged, runs
from trialbook.store.calibrations import calibrated
from trialbook.store.labels import last_labelled, run_labels

SAMPLED_PASSES = 10
REVIEW_PERIOD = timedelta(days=7)


class Entry(msgspec.Struct, frozen=True, gc=False):
    """One criterion of one trial. Nothing in it gives the judge's verdict away."""

    key: str
    case_id: str
    repeat: int
    criterion: str
    human: Human | None
    note: str | None


class Review(msgspec.Struct, frozen=True, kw_only=True):
    """The corrected figures are known once every item is labelled."""

    run_id: str
    calibration: Calibrated | None
    labelled: int
    agreed: int
    next_key: str | None
    last_key: str | None
    judge_pass_rate: float
    corrected_pass_rate: float | None
    corrected_interval: Interval | None
    items: list[Entry]


class Sample(NamedTuple):
    """Every trial that the judge failed, and some of the `all_passes` that it passed."""

    fails: list[Slot]
    passes: list[Slot]
    all_passes: int

    def weights(self) -> dict[Slot, float]:
        """How many trials each one stands for."""
        passes = {slot: self.all_passes / len(self.passes) for slot in self.passes}
        return dict.fromkeys(self.fails, 1.0) | passes


def item_key(run_id: str, position: int, repeat: int, criterion: str) -> str:
    return f"{run_id}-{position}-{repeat}-{digest(criterion)[:8]}"


def key_parts(key: str) -> tuple[str, int, int]:
    if not (parts := re.fullmatch(r"(.+)-(\d{1,9})-(\d{1,9})-\w{8}", key)):
        raise UsageError(f'"{key}" is not the key of an answer to review')
    return parts[1], int(parts[2]), int(parts[3])


def sample_of(run_id: str, statuses: Mapping[Slot, Status]) -> Sample:
    fails = [slot for slot, status in statuses.items() if status == "fail"]
    passes = [slot for slot, status in statuses.items() if status == "pass"]
    drawn = nsmallest(SAMPLED_PASSES, passes, key=lambda slot: digest(("draw", run_id, slot)))
    return Sample(fails, drawn, len(passes))


def newest_judged(db: Connection) -> runs.StoredRun:
    """The gate on a few cases, as before each push, is taken only if there is no other."""
    newest = None
    for stored in judged.judged_runs(db):
        if not (stored.run.kind == "gate" and stored.run.options.partial):
            return stored
        newest = newest or stored
    if newest is None:
        raise UsageError(
            'no finished run has a verdict of a judge; give a case a "rubric", and `trialbook run`'
        )
    return newest


def require_judged(db: Connection, stored: runs.StoredRun) -> runs.StoredRun:
    run_id = stored.run.id
    if not judged.is_finished(db, stored):
        finish = "resume" if stored.grading.judge else "grade"
        raise UsageError(f"run {run_id} is unfinished; first `trialbook {finish} {run_id}`")
    if not judged.has_judged(db, stored):
        raise UsageError(
            f"no trial of run {run_id} went to a judge: only one that has a rubric and "
            "passes its checks does"
        )
    return stored


def this_weeks_review(db: Connection) -> Review:
    """The review that was begun this week and is not done, or else one of the newest run."""
    labelled_at, run_id = last_labelled(db) or (None, None)
    if labelled_at and datetime.now(UTC) - datetime.fromisoformat(labelled_at) < REVIEW_PERIOD:
        stored = next(runs.newest_runs(db, id_prefix=run_id))
        if judged.is_finished(db, stored) and (begun := review_of(db, stored)).next_key:
            return begun
    return review_of(db, newest_judged(db))


def review_of(db: Connection, stored: runs.StoredRun) -> Review:
    run_id = stored.run.id
    sample = sample_of(run_id, judged.judged_slots(db, stored))
    labels = run_labels(db, stored)
    entries: dict[tuple[Slot, str], Entry] = {}
    # Shuffled, and with all of a trial's criteria: neither may hint at the judge's verdict.
    for slot in sorted(sample.weights(), key=lambda slot: digest(("order", run_id, slot))):
        case = judged.case_at(db, stored, slot.position)
        for criterion in case.rubric:
            key = item_key(run_id, slot.position, slot.repeat, criterion)
            label = labels.get((slot, criterion))
            human, note = (label.human, label.note) if label else (None, None)
            entries[slot, criterion] = Entry(key, case.id, slot.repeat + 1, criterion, human, note)
    labels = {which: label for which, label in labels.items() if which in entries}
    next_key = next((entry.key for entry in entries.values() if entry.human is None), None)
    passes, trials = judged.passes_and_trials(db, stored)
    rate = interval = None
    if entries and next_key is None:
        failed = {slot for (slot, _), label in labels.items() if label.human == "fail"}
        rate, interval = _corrected(sample, failed, passes - sample.all_passes, trials)
    return Review(
        run_id=run_id,
        calibration=calibrated(db, stored.grading.judge.hash) if stored.grading.judge else None,
        labelled=len(labels),
        agreed=sum(label.human == label.judge.status for label in labels.values()),
        next_key=next_key,
        last_key=entries[next(reversed(labels))].key if labels else None,
        judge_pass_rate=passes / trials,
        corrected_pass_rate=rate,
        corrected_interval=interval,
        items=list(entries.values()),
    )


def _corrected(
    sample: Sample, failed: set[Slot], unjudged_passes: int, trials: int
) -> tuple[float, Interval]:
    """The interval covers the review's sampling only, not the agent's noise."""
    sure = unjudged_passes + len(set(sample.fails) - failed)
    confirmed, drawn = len(set(sample.passes) - failed), len(sample.passes)
    least, most = confirmable(confirmed, drawn, sample.all_passes)
    estimate = sample.all_passes * confirmed / drawn if drawn else 0
    return (sure + estimate) / trials, ((sure + least) / trials, (sure + most) / trials)
