"""Batches that are out, and their answers on the way to the trials that asked."""

from collections.abc import Iterable, Mapping
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.json import decode

from trialbook.records.base import to_json
from trialbook.records.batch import Batch
from trialbook.records.verdict import Verdict
from trialbook.store.database import transaction


class Answer(NamedTuple):
    """An answer that is not `final` is an error whose question gets one more try."""

    verdict: Verdict
    final: bool


def save_batch(db: Connection, run_key: int, judge_hash: str, batch: Batch) -> None:
    """Flushed to the disk: a power cut that lost this row would cost the whole batch."""
    (usual,) = db.execute("PRAGMA synchronous").fetchone()
    db.execute("PRAGMA synchronous = FULL")
    row = (batch.token, run_key, judge_hash, to_json(batch))
    db.execute("INSERT OR REPLACE INTO batch VALUES (?, ?, ?, ?)", row)
    db.execute(f"PRAGMA synchronous = {usual:d}")


def open_batches(db: Connection, run_key: int) -> list[tuple[str, Batch]]:
    """A run's batches that are not collected yet, each with the hash of its judge."""
    rows = db.execute("SELECT judge_hash, record FROM batch WHERE run = ?", (run_key,))
    return [(judge_hash, decode(record, type=Batch)) for judge_hash, record in rows]


def close_batch(db: Connection, batch: Batch, answers: Mapping[str, Answer]) -> None:
    rows = [(key, final, to_json(verdict)) for key, (verdict, final) in answers.items()]
    with transaction(db):
        db.executemany("INSERT OR REPLACE INTO batch_answer VALUES (?, ?, ?)", rows)
        db.execute("DELETE FROM batch WHERE token = ?", (batch.token,))


def batch_answer(db: Connection, cache_key: str) -> Answer | None:
    query = "SELECT record, final FROM batch_answer WHERE cache_key = ?"
    row = db.execute(query, (cache_key,)).fetchone()
    return Answer(decode(row[0], type=Verdict), bool(row[1])) if row else None


def forget_answers(db: Connection, cache_keys: Iterable[str]) -> None:
    with transaction(db):
        db.executemany("DELETE FROM batch_answer WHERE cache_key = ?", zip(cache_keys))
