"""Runs whose plan grows with their results: the gate, the baseline and a bisection."""

from collections import Counter
from collections.abc import Callable, Sequence
from sqlite3 import Connection

from trialbook.engine.job import Job
from trialbook.engine.loop import Engine
from trialbook.engine.session import Session
from trialbook.records.run import RunOptions, Slot
from trialbook.store import counts, runs, trials
from trialbook.store.database import transaction
from trialbook.store.journal import Journal

# For each job, the position of each case that is to be run once more.
Wanted = Sequence[Sequence[int]]


async def follow(
    session: Session, jobs: Sequence[Job], options: RunOptions, wanted: Callable[[], Wanted]
) -> str | None:
    """Runs what is wanted until nothing is. Returns why it stopped early, if it did.

    `wanted` reads only the store, so a run that is taken up again goes on as it would have.
    """
    engine, db = session.engine(jobs, options), session.db
    del session.progress.run_ids[1:]  # The first run speaks for all.
    while (stopped := await _settle(session, engine, jobs)) is None and any(batch := wanted()):
        with transaction(db):
            for job, positions in zip(jobs, batch, strict=False):
                add_trials(db, job.stored, positions, retry=True)
    return stopped


def add_trials(
    db: Connection, stored: runs.StoredRun, positions: Sequence[int], *, retry: bool
) -> None:
    slots = []
    for position, more in Counter(positions).items():
        planned = counts.trials_planned(db, stored, position)
        slots += [Slot(position, planned + number) for number in range(more)]
    runs.add_slots(db, stored.grading_key, slots, retry=retry)


async def _settle(session: Session, engine: Engine, jobs: Sequence[Job]) -> str | None:
    """An error of the judge or the harness is no evidence, so it gets one more try."""
    db = session.db
    for last_try in (False, True):
        await session.finish_pending(engine, jobs)
        errored = [(job, slots) for job in jobs if (slots := trials.errored_slots(db, job.stored))]
        if engine.stopped:
            return engine.stopped
        if not all(counts.is_finished(db, job.stored) for job in jobs):
            return "a rubric needs a judge, and none was chosen"
        if not errored:
            return None
        if not last_try:
            for job, slots in errored:
                Journal(db).reopen(job.stored, slots)
    return counts.first_ungraded(db, errored[0][0].stored)
