"""A new grading of stored trials: by today's checks and judge, or as an audit."""

from collections.abc import Mapping, Sequence

from trialbook.engine.job import Job
from trialbook.engine.session import Session
from trialbook.records.case import PlannedCase
from trialbook.records.errors import UsageError, some_of
from trialbook.store import batches, judged, runs, trials
from trialbook.store.database import transaction


def cases_to_grade_by(
    session: Session, stored: runs.StoredRun, today: Mapping[str, PlannedCase]
) -> tuple[list[PlannedCase], list[str]]:
    """The run's cases as they stand today, and notes on those to which that cannot apply."""
    cases, edited, removed = [], [], []
    for planned in runs.planned_cases(session.db, stored):
        if planned.input_hash == "":
            raise UsageError(
                f"run {stored.run.id} holds imported results, with no replies to grade"
            )
        current = today.get(planned.case.id)
        if current is None:
            removed.append(planned.case.id)
        elif planned.input_hash not in (current.input_hash, None):
            edited.append(planned.case.id)
        else:
            planned = current
        cases.append(planned)
    if len(edited) + len(removed) == len(cases):
        raise UsageError(
            f"no case of run {stored.run.id} is in the suite with the same input "
            f"({some_of(edited + removed)}); `trialbook run` makes new trials"
        )
    reasons = {
        "their input has changed and needs a new run": edited,
        "they left the suite": removed,
    }
    notes = [
        f"graded by their old checks, as {reason}: {some_of(ids)}"
        for reason, ids in reasons.items()
        if ids
    ]
    return cases, notes


def begin_grading(session: Session, stored: runs.StoredRun, cases: Sequence[PlannedCase]) -> Job:
    db = session.db
    with transaction(db):
        # The newest grading knows every trial that has been run.
        newest = runs.newest_grading(db, stored.key)
        added = session.add_grading(stored.key, cases, trials.slots(db, newest))
        runs.copy_retry_marks(db, newest, added)
    return Job(added, cases, session.project.root)


def begin_audit(session: Session, audited: runs.StoredRun) -> Job:
    """A grading of the trials that went to the judge. Their checks stand, and are not run again."""
    db, cases = session.db, runs.planned_cases(session.db, audited)
    # What an earlier audit has sent in a batch is collected, not paid for again.
    session.batch |= bool(batches.open_batches(db, audited.key))
    with transaction(db):
        slots = list(judged.judged_slots(db, audited))
        added = session.add_grading(audited.key, cases, slots, purpose="audit")
        judged.copy_checks(db, audited, added)
    return Job(added, cases, session.project.root)
