"""A run's outcomes, counted by case. These are the graders' own: no label changes them."""

from collections import Counter
from sqlite3 import Connection
from typing import NamedTuple

from trialbook.records.run import Slot
from trialbook.stats.rates import Tally
from trialbook.store.runs import StoredRun

_FAILURE = "(o.status = 'fail' OR o.blame IS 'agent')"
_TRIAL = (
    "LEFT JOIN trial t ON t.run = :run AND t.repeat = o.repeat"
    " AND t.position = o.position AND t.attempt = o.attempt"
)


class CaseCounts(NamedTuple):
    """`failures` are fails and the agent's errors; `ungraded`, the judge's and the harness's.

    Imported results have empty hashes.
    """

    position: int
    case_id: str
    input_hash: str
    grading_hash: str
    trials: int
    passes: int
    failures: int
    agent_errors: int
    ungraded: int
    pending: int

    @property
    def tally(self) -> Tally:
        return Tally(self.passes, self.trials)

    @property
    def hashes(self) -> tuple[str, str]:
        return self.input_hash, self.grading_hash


class Use(NamedTuple):
    """What a trial took. None is unknown."""

    tool_calls: float | None
    cost: float | None
    seconds: float | None


def case_counts(
    db: Connection,
    stored: StoredRun,
    position: int | None = None,
    *,
    retries: bool = False,
    repeats: range | None = None,
) -> list[CaseCounts]:
    rows = db.execute(
        "SELECT position, case_id, input_hash, grading_hash, trials, passes, failures,"
        " agent_errors, ungraded, pending FROM (SELECT grading, position, count(*) AS trials,"
        f" sum(status = 'pass') AS passes, sum({_FAILURE}) AS failures,"
        " sum(blame IS 'agent') AS agent_errors, sum(status = 'pending') AS pending,"
        " sum(status = 'error' AND blame IS NOT 'agent') AS ungraded FROM outcome o"
        f" WHERE {_among(stored, position, retries, repeats)} GROUP BY position)"
        " CROSS JOIN planned_case USING (grading, position) ORDER BY position"
    )
    return list(map(CaseCounts._make, rows))


def tallies(db: Connection, stored: StoredRun, position: int | None = None) -> list[Tally]:
    """In no order. Much faster than `case_counts`, as it reads no case and makes few objects."""
    rows = db.execute(
        "SELECT passes, trials, count(*) FROM (SELECT sum(status = 'pass') AS passes,"
        f" count(*) AS trials FROM outcome o WHERE {_among(stored, position)} GROUP BY position)"
        " GROUP BY passes, trials"
    )
    return list(Counter({Tally(passes, trials): n for passes, trials, n in rows}).elements())


def is_finished(db: Connection, stored: StoredRun) -> bool:
    # Left to itself, SQLite reads all the run's outcomes by their primary key.
    query = (
        "SELECT 1 FROM outcome INDEXED BY outcome_pending WHERE grading = ? AND status = 'pending'"
    )
    return db.execute(query, (stored.grading_key,)).fetchone() is None


def trials_planned(db: Connection, stored: StoredRun, position: int) -> int:
    query = f"SELECT count(*) FROM outcome o WHERE {_among(stored, position, retries=True)}"
    return int(db.execute(query).fetchone()[0])


def calls_made(db: Connection, stored: StoredRun) -> int:
    return int(db.execute("SELECT count(*) FROM trial WHERE run = ?", (stored.key,)).fetchone()[0])


def first_ungraded(db: Connection, stored: StoredRun) -> str | None:
    """In words, the first error of the judge or the harness."""
    row = db.execute(
        "SELECT o.blame, c.case_id, o.reason FROM outcome o JOIN planned_case c"
        " USING (grading, position) WHERE o.grading = ? AND o.blame IN ('judge', 'harness')",
        (stored.grading_key,),
    ).fetchone()
    return "the {} erred on {}: {}".format(*row) if row else None


def uses(db: Connection, stored: StoredRun, *, retries: bool = False) -> dict[int, list[Use]]:
    """By position, for the trials in which the agent answered."""
    found: dict[int, list[Use]] = {}
    for position, tool_calls, cost, seconds in db.execute(
        f"SELECT o.position, t.tool_calls, t.cost, t.seconds FROM outcome o {_TRIAL}"
        f" WHERE {_among(stored, None, retries)} AND o.status IN ('pass', 'fail')",
        {"run": stored.key},
    ):
        found.setdefault(position, []).append(Use(tool_calls, cost, seconds))
    return found


def steps_and_failures(
    db: Connection, stored: StoredRun, position: int | None = None
) -> tuple[int, int] | None:
    """The tool calls and the failures of the graded trials that record their tool calls."""
    steps, failures = db.execute(
        f"SELECT sum(t.tool_calls), sum({_FAILURE}) FROM outcome o {_TRIAL}"
        f" WHERE {_among(stored, position)} AND t.tool_calls IS NOT NULL"
        f" AND (o.status = 'pass' OR {_FAILURE})",
        {"run": stored.key},
    ).fetchone()
    return None if steps is None else (steps, failures)


def example(
    db: Connection, stored: StoredRun, position: int, *, passing: bool, retries: bool = False
) -> tuple[Slot, str, str | None]:
    """A case's first trial that passed, or that did not, else its first: with status and reason."""
    repeat, attempt, status, reason = db.execute(
        "SELECT repeat, attempt, status, reason FROM outcome o"
        f" WHERE {_among(stored, position, retries)}"
        " ORDER BY status = 'pending', (status = 'pass') != ?, repeat LIMIT 1",
        (passing,),
    ).fetchone()
    return Slot(position, repeat, attempt), status, reason


def _among(
    stored: StoredRun, position: int | None, retries: bool = False, repeats: range | None = None
) -> str:
    conditions = [f"o.grading = {stored.grading_key:d}"]
    if position is not None:
        conditions.append(f"o.position = {position:d}")
    if not retries:
        conditions.append("NOT o.retry")
    if repeats is not None:
        conditions.append(f"o.repeat >= {repeats.start:d} AND o.repeat < {repeats.stop:d}")
    return " AND ".join(conditions)
