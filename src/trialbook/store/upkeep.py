"""What `health` and the failure log read."""

from collections.abc import Iterator, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from trialbook.records.run import Slot
from trialbook.store.runs import StoredRun, load_grading, newest_grading


class AskedCase(NamedTuple):
    id: str
    input_hash: str


class Spread(NamedTuple):
    mean: float
    least: float
    most: float


Spreads = dict[AskedCase, Spread]


def spreads(db: Connection, runs: Sequence[StoredRun]) -> dict[str, Spreads]:
    """Of `tool_calls` and of `cost`, over the trials in which the agent answered and gave them."""
    gradings = ", ".join(f"{each.grading_key:d}" for each in runs)
    rows = db.execute(
        "SELECT c.case_id, c.input_hash, avg(t.tool_calls), min(t.tool_calls), max(t.tool_calls),"
        " avg(t.cost), min(t.cost), max(t.cost)"
        " FROM grading g CROSS JOIN planned_case c ON c.grading = g.key"
        " CROSS JOIN outcome o ON o.grading = g.key AND o.position = c.position"
        " CROSS JOIN trial t ON t.run = g.run AND t.position = o.position"
        " AND t.repeat = o.repeat AND t.attempt = o.attempt"
        f" WHERE g.key IN ({gradings}) AND o.status IN ('pass', 'fail') AND NOT o.retry"
        " GROUP BY 1, 2"
    )
    found: dict[str, Spreads] = {"tool_calls": {}, "cost": {}}
    for case_id, input_hash, *figures in rows:
        for name, spread in (("tool_calls", Spread(*figures[:3])), ("cost", Spread(*figures[3:]))):
            if spread.mean is not None:
                found[name][AskedCase(case_id, input_hash)] = spread
    return found


def all_passed(db: Connection, stored: StoredRun) -> bool:
    query = "SELECT 1 FROM outcome WHERE grading = ? AND status != 'pass' AND NOT retry LIMIT 1"
    return db.execute(query, (stored.grading_key,)).fetchone() is None


def gradings_of(db: Connection, runs: Sequence[StoredRun]) -> Iterator[StoredRun]:
    """Each time that one of these runs was graded, in the order in which that happened."""
    shown = {each.grading_key: each for each in runs}
    keys = ", ".join(f"{each.key:d}" for each in runs)
    query = f"SELECT key FROM grading WHERE run IN ({keys}) AND purpose = 'result' ORDER BY key"
    for (key,) in db.execute(query).fetchall():
        yield shown.get(key) or load_grading(db, key)


def passed_untouched(db: Connection, stored: StoredRun, position: int) -> bool:
    """Whether a trial of a task passed though the agent changed no file."""
    row = db.execute(
        "SELECT 1 FROM outcome o CROSS JOIN trial t ON t.run = ? AND t.repeat = o.repeat"
        " AND t.position = o.position AND t.attempt = o.attempt"
        " WHERE o.grading = ? AND o.position = ? AND o.status = 'pass'"
        " AND json_array_length(t.record, '$.work.files') = 0",
        (stored.key, stored.grading_key, position),
    )
    return row.fetchone() is not None


def trials_named(db: Connection, id_prefix: str) -> list[tuple[StoredRun, Slot]]:
    """The trial with this id, or else the first two whose ids start so."""
    query = "SELECT run, position, repeat, attempt FROM trial WHERE {} ORDER BY rowid DESC LIMIT {}"
    rows = db.execute(query.format("id = ?", 1), (id_prefix,)).fetchall()
    if not rows:
        starting = query.format("id BETWEEN :id AND :id || x'ff'", 2)
        rows = db.execute(starting, {"id": id_prefix}).fetchall()
    return [(newest_grading(db, run), Slot(*slot)) for run, *slot in rows]
