"""Reading a run's trials, verdicts and outcomes."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.json import Decoder

from trialbook.records.run import Slot
from trialbook.records.trial import Blame, Trial
from trialbook.records.verdict import Status, Verdict
from trialbook.store.runs import StoredRun

_trial = Decoder(Trial)
_verdict = Decoder(Verdict)


class TrialRow(NamedTuple):
    """A planned trial's outcome and figures, without its evidence."""

    position: int
    repeat: int
    attempt: int
    status: Status
    graded_by: str | None
    reason: str | None
    blame: Blame | None
    trial_id: str | None
    seconds: float | None
    cost: float | None
    input_tokens: int | None
    output_tokens: int | None
    tool_calls: int | None
    claimed_done: int | None


class JudgeTotals(NamedTuple):
    """`cost` adds up the verdicts that have one; `unpriced` counts answers that do not."""

    asked: int
    cached: int
    strict: int
    unpriced: int
    cost: float
    input_tokens: int | None
    output_tokens: int | None

    @property
    def known_cost(self) -> float | None:
        return None if self.unpriced else round(self.cost, 12)


def trial_rows(
    db: Connection,
    stored: StoredRun,
    position: int | None = None,
    *,
    retries: bool = False,
    reviewed: bool = False,
) -> Iterator[TrialRow]:
    """In the order of the cases, and within a case of its repeats.

    People's labels count only if `reviewed`: a reviewed run must compare like any other.
    """
    outcomes = "shown_outcome" if reviewed else "outcome"
    one_case = "" if position is None else f"AND o.position = {position:d}"
    first_tries = "" if retries else "AND NOT o.retry"
    rows = db.execute(
        "SELECT o.position, o.repeat, o.attempt, o.status, o.graded_by, o.reason, o.blame, t.id,"
        " t.seconds, t.cost, t.input_tokens, t.output_tokens, t.tool_calls, t.claimed_done"
        f" FROM {outcomes} o LEFT JOIN trial t ON t.run = ? AND t.repeat = o.repeat"
        " AND t.position = o.position AND t.attempt = o.attempt"
        f" WHERE o.grading = ? {one_case} {first_tries} ORDER BY o.position, o.repeat",
        (stored.key, stored.grading_key),
    )
    return map(TrialRow._make, rows)


def slots(db: Connection, stored: StoredRun, *, pending_only: bool = False) -> list[Slot]:
    """Every case's first repeat comes before any second, so a stopped run covers the suite."""
    pending = "AND status = 'pending'" if pending_only else ""
    rows = db.execute(
        f"SELECT position, repeat, attempt FROM outcome WHERE grading = ? {pending}"
        " ORDER BY repeat, position",
        (stored.grading_key,),
    )
    return list(map(Slot._make, rows))


def errored_slots(db: Connection, stored: StoredRun) -> list[Slot]:
    """Where the judge or the harness erred. An agent's error is a result, and is not among them."""
    rows = db.execute(
        "SELECT position, repeat, attempt FROM outcome"
        " WHERE grading = ? AND blame IN ('judge', 'harness') ORDER BY repeat, position",
        (stored.grading_key,),
    )
    return list(map(Slot._make, rows))


def load_trial(db: Connection, stored: StoredRun, slot: Slot) -> Trial:
    (record,) = db.execute(
        "SELECT record FROM trial WHERE run = ? AND position = ? AND repeat = ? AND attempt = ?",
        (stored.key, *slot),
    ).fetchone()
    return _trial.decode(record)


def load_verdicts(db: Connection, stored: StoredRun, slot: Slot) -> list[Verdict]:
    return verdicts_in(db, stored.grading_key, slot)


def verdicts_in(db: Connection, grading_key: int, slot: Slot) -> list[Verdict]:
    rows = db.execute(
        "SELECT record FROM verdict"
        " WHERE grading = ? AND position = ? AND repeat = ? AND attempt = ? ORDER BY rowid",
        (grading_key, *slot),
    )
    return [_verdict.decode(record) for (record,) in rows]


def cached_verdict(db: Connection, cache_key: str) -> Verdict | None:
    row = db.execute(
        "SELECT record FROM verdict WHERE cache_key = :key"
        " UNION ALL SELECT record FROM example_verdict WHERE cache_key = :key LIMIT 1",
        {"key": cache_key},
    ).fetchone()
    return _verdict.decode(row[0]) if row else None


def judge_totals(db: Connection, stored: StoredRun) -> JudgeTotals:
    row = db.execute(
        "SELECT count(*) FILTER (WHERE NOT cached), count(*) FILTER (WHERE cached),"
        " count(*) FILTER (WHERE rung = 'strict' AND NOT cached), count(*) - count(cost),"
        " total(cost), sum(input_tokens), sum(output_tokens)"
        " FROM verdict WHERE grading = ? AND rung IS NOT NULL",
        (stored.grading_key,),
    ).fetchone()
    return JudgeTotals._make(row)


def agent_spending(db: Connection, stored: StoredRun) -> float:
    row = db.execute(
        "SELECT total(cost) + total(user_cost) FROM trial WHERE run = ?", (stored.key,)
    ).fetchone()
    return float(row[0])


def user_spending(db: Connection, stored: StoredRun) -> float | None:
    """What the simulated user cost; None if any part is unknown."""
    query = "SELECT total(user_cost IS NULL), total(user_cost) FROM trial WHERE run = ?"
    unpriced, cost = db.execute(query, (stored.key,)).fetchone()
    return None if unpriced else round(cost, 12)
