"""Finding what a judge has decided: its runs, its trials, its audits and what they cost."""

from collections.abc import Iterator
from sqlite3 import Connection

from msgspec.json import Decoder

from trialbook.records.case import Case
from trialbook.records.run import Slot
from trialbook.records.verdict import Status
from trialbook.store.runs import StoredRun, load_grading

_case = Decoder(Case)
_JUDGED = (
    "NOT o.retry AND EXISTS (SELECT 1 FROM verdict v WHERE v.grading = o.grading"
    " AND v.repeat = o.repeat AND v.position = o.position AND v.rung IS NOT NULL)"
)


def judged_runs(db: Connection) -> Iterator[StoredRun]:
    """Finished runs in which a judge decided something, newest first. Bisect's are old code."""
    for (key,) in db.execute(
        "SELECT grading FROM shown_run r WHERE kind != 'bisect'"
        " AND (SELECT judge_hash FROM grading WHERE key = r.grading) IS NOT NULL"
        " ORDER BY started_at DESC, key DESC"
    ):
        stored = load_grading(db, key)
        if is_finished(db, stored) and has_judged(db, stored):
            yield stored


def is_finished(db: Connection, stored: StoredRun) -> bool:
    query = "SELECT 1 FROM outcome WHERE grading = ? AND status = 'pending'"
    return db.execute(query, (stored.grading_key,)).fetchone() is None


def has_judged(db: Connection, stored: StoredRun) -> bool:
    query = f"SELECT 1 FROM outcome o WHERE grading = ? AND {_JUDGED}"
    return db.execute(query, (stored.grading_key,)).fetchone() is not None


def judged_slots(
    db: Connection, stored: StoredRun, position: int | None = None
) -> dict[Slot, Status]:
    """The trials that passed their checks and went to the judge, and how it ended for them."""
    one_case = "" if position is None else f"AND position = {position:d}"
    rows = db.execute(
        f"SELECT position, repeat, attempt, status FROM outcome o WHERE grading = ? AND {_JUDGED}"
        f" {one_case} ORDER BY position, repeat",
        (stored.grading_key,),
    )
    return {Slot(position, repeat, attempt): status for position, repeat, attempt, status in rows}


def passes_and_trials(db: Connection, stored: StoredRun) -> tuple[int, int]:
    passes, trials = db.execute(
        "SELECT sum(status = 'pass'), count(*) FROM outcome WHERE grading = ? AND NOT retry",
        (stored.grading_key,),
    ).fetchone()
    return passes, trials


def case_at(db: Connection, stored: StoredRun, position: int) -> Case:
    query = "SELECT record FROM planned_case WHERE grading = ? AND position = ?"
    return _case.decode(db.execute(query, (stored.grading_key, position)).fetchone()[0])


def last_audited(db: Connection) -> str | None:
    """When the newest finished audit began."""
    for (key,) in db.execute("SELECT key FROM grading WHERE purpose = 'audit' ORDER BY key DESC"):
        if is_finished(db, audit := load_grading(db, key)):
            return audit.grading.started_at
    return None
