"""Finding what a judge has decided: its runs, its trials, its audits and what they cost."""

from collections.abc import Iterator
from sqlite3 import Connection

from msgspec.json import Decoder

from trialbook.records.case import Case
from trialbook.records.run import Slot
from trialbook.records.verdict import Status, Verdict
from trialbook.store.runs import StoredRun, load_grading
from trialbook.store.trials import cached_verdict

_case = Decoder(Case)
_verdict = Decoder(Verdict)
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


def audited_grading(db: Connection, audit: StoredRun) -> StoredRun:
    """The grading that was the run's newest when the audit began."""
    (key,) = db.execute(
        "SELECT max(key) FROM grading WHERE run = ? AND purpose = 'result' AND key < ?",
        (audit.key, audit.grading_key),
    ).fetchone()
    return load_grading(db, key)


def copy_checks(db: Connection, source: StoredRun, target: StoredRun) -> None:
    """Gives the target's trials the verdicts that the checks gave them in the source."""
    db.execute(
        "INSERT INTO verdict (grading, repeat, position, attempt, cached, cost, record)"
        " SELECT o.grading, v.repeat, v.position, v.attempt, 1, 0, v.record"
        " FROM outcome o JOIN verdict v USING (repeat, position, attempt)"
        " WHERE o.grading = ? AND v.grading = ? AND v.rung IS NULL ORDER BY v.rowid",
        (target.grading_key, source.grading_key),
    )


def verdicts_as_bought(db: Connection, stored: StoredRun) -> Iterator[Verdict]:
    """One verdict for each different question to a judge, with its cost even if it was cached."""
    seen = set()
    for (record,) in db.execute(
        "SELECT record FROM verdict WHERE grading = ? AND rung IS NOT NULL", (stored.grading_key,)
    ):
        verdict = _verdict.decode(record)
        if verdict.decision == "error":
            yield verdict
        elif (key := verdict.cache_key or "") not in seen:
            seen.add(key)
            yield (cached_verdict(db, key) if verdict.cached else None) or verdict


def newest_audit(db: Connection, stored: StoredRun) -> StoredRun | None:
    """The run's newest audit, if it is newer than this grading."""
    query = "SELECT max(key) FROM grading WHERE run = ? AND purpose = 'audit' AND key > ?"
    (key,) = db.execute(query, (stored.key, stored.grading_key)).fetchone()
    return load_grading(db, key) if key else None
