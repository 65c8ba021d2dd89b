"""People's labels, and the outcomes that they override.

The judge's outcomes are never touched: only `show` and the views lay the labels over them.
"""

from collections.abc import Iterable
from sqlite3 import Connection

from msgspec.json import Decoder

from trialbook.records.base import to_json
from trialbook.records.case import Case
from trialbook.records.fold import reviewed_outcome
from trialbook.records.label import Label
from trialbook.records.run import Slot
from trialbook.store.runs import StoredRun
from trialbook.store.trials import verdicts_in

_label = Decoder(Label)
_case = Decoder(Case)
_OF_TRIAL = "run = ? AND position = ? AND repeat = ? AND attempt = ?"


def set_label(
    db: Connection, stored: StoredRun, slot: Slot, criterion: str, label: Label | None
) -> None:
    """Gives, replaces or takes back a label, within the caller's transaction."""
    key = (stored.key, *slot, criterion)
    db.execute(f"DELETE FROM label WHERE {_OF_TRIAL} AND criterion = ?", key)
    if label:
        row = (*key, label.labelled_at, to_json(label))
        db.execute("INSERT INTO label VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    for (grading,) in db.execute("SELECT key FROM grading WHERE run = ?", key[:1]).fetchall():
        _refold(db, grading, slot.position, slot.repeat)


def apply_labels(db: Connection, written: Iterable[tuple[int, int, int]]) -> None:
    """Keeps labels in force over new outcomes, each given as (grading, position, repeat)."""
    changed = set(written)
    for grading in {each[0] for each in changed}:
        labelled = db.execute(
            "SELECT DISTINCT g.key, position, repeat FROM grading g JOIN label l ON l.run = g.run"
            " WHERE g.key = ?",
            (grading,),
        )
        for each in changed.intersection(labelled):
            _refold(db, *each)


def labels_of(db: Connection, stored: StoredRun, slot: Slot) -> list[Label]:
    return _labels(db, stored.key, slot)


def run_labels(db: Connection, stored: StoredRun) -> dict[tuple[Slot, str], Label]:
    """By trial and criterion, in the order in which they were given."""
    rows = db.execute(
        "SELECT position, repeat, attempt, criterion, record FROM label WHERE run = ?"
        " ORDER BY rowid",
        (stored.key,),
    )
    return {(Slot(*row[:3]), row[3]): _label.decode(row[4]) for row in rows}


def last_labelled(db: Connection) -> tuple[str, str] | None:
    """When the newest label was given, and the id of its run."""
    row = db.execute(
        "SELECT labelled_at, id FROM label JOIN run ON run.key = label.run"
        " ORDER BY label.rowid DESC LIMIT 1"
    ).fetchone()
    return (row[0], row[1]) if row else None


def _labels(db: Connection, run_key: int, slot: Slot) -> list[Label]:
    rows = db.execute(f"SELECT record FROM label WHERE {_OF_TRIAL}", (run_key, *slot))
    return [_label.decode(record) for (record,) in rows]


def _refold(db: Connection, grading: int, position: int, repeat: int) -> None:
    key = (grading, position, repeat)
    db.execute("DELETE FROM reviewed WHERE grading = ? AND position = ? AND repeat = ?", key)
    settled = db.execute(
        "SELECT g.run, o.attempt, c.record FROM outcome o JOIN grading g ON g.key = o.grading"
        " JOIN planned_case c ON c.grading = o.grading AND c.position = o.position"
        " WHERE o.grading = ? AND o.position = ? AND o.repeat = ? AND o.status != 'pending'",
        key,
    ).fetchone()
    if settled is None:
        return
    run_key, attempt, case = settled
    slot = Slot(position, repeat, attempt)
    verdicts, labels = verdicts_in(db, grading, slot), _labels(db, run_key, slot)
    if outcome := reviewed_outcome(_case.decode(case).rubric, verdicts, labels):
        db.execute(
            "INSERT INTO reviewed VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*key, outcome.status, outcome.graded_by, outcome.reason, outcome.blame),
        )
