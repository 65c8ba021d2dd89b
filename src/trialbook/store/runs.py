"""Runs, their gradings and their plans."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.json import Decoder, decode

from trialbook.records.base import digest, to_json
from trialbook.records.case import Case, PlannedCase
from trialbook.records.origin import Origin, origin_of
from trialbook.records.run import Grading, Run, Slot

_case = Decoder(Case)


class StoredRun(NamedTuple):
    """A run seen through one of its gradings."""

    key: int
    grading_key: int
    run: Run
    grading: Grading
    agent_model: str | None
    agent_version: str | None
    cases_hash: str

    @property
    def origin(self) -> Origin:
        return origin_of(self.run, self.agent_model, self.agent_version)


def add_run(db: Connection, run: Run, snapshots: Mapping[str, str]) -> int:
    db.executemany("INSERT OR IGNORE INTO snapshot VALUES (?, ?)", snapshots.items())
    git, agent = run.git, run.agent
    row = db.execute(
        "INSERT INTO run (id, started_at, kind, group_id, agent, agent_model,"
        " git_sha, git_branch, git_changes, record) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            run.id, run.started_at, run.kind, run.group, agent.name, agent.model,
            git.sha, git.branch, git.changes_hash, to_json(run),
        ),
    )  # fmt: skip
    return row.lastrowid or 0


def add_grading(
    db: Connection,
    run_key: int,
    grading: Grading,
    cases: Sequence[PlannedCase],
    slots: Iterable[Slot],
) -> StoredRun:
    """Stores the whole plan, so that a trial not yet run or graded is pending and still counts."""
    hashes = sorted(f"{each.case.id} {each.input_hash} {each.grading_hash}" for each in cases)
    key = db.execute(
        "INSERT INTO grading (run, purpose, cases_hash, judge_hash, record) VALUES (?, ?, ?, ?, ?)",
        (
            run_key,
            grading.purpose,
            digest(hashes),
            grading.judge and grading.judge.hash,
            to_json(grading),
        ),
    ).lastrowid
    db.executemany(
        "INSERT INTO planned_case VALUES (?, ?, ?, ?, ?, ?)",
        (
            (key, position, each.case.id, each.input_hash, each.grading_hash, to_json(each.case))
            for position, each in enumerate(cases)
        ),
    )
    add_slots(db, key or 0, slots)
    return load_grading(db, key or 0)


def add_slots(
    db: Connection, grading_key: int, slots: Iterable[Slot], *, retry: bool = False
) -> None:
    db.executemany(
        "INSERT INTO outcome (grading, retry, position, repeat, attempt)"
        f" VALUES ({grading_key:d}, {retry:d}, ?, ?, ?)",
        slots,
    )


def forget_zero_times(db: Connection, stored: StoredRun) -> None:
    """An imported trial that took no time is one whose time is unknown."""
    db.execute("UPDATE trial SET seconds = NULL WHERE run = ? AND seconds = 0", (stored.key,))


def is_run_id(name: str) -> bool:
    """Whether a name from elsewhere can be typed, printed and made part of a file's name."""
    return re.fullmatch(r"(?!latest)\w[\w.:+-]{0,63}", name, re.ASCII) is not None


def copy_retry_marks(db: Connection, source: StoredRun, target: StoredRun) -> None:
    db.execute(
        "UPDATE outcome SET retry = 1 WHERE grading = ? AND (position, repeat) IN"
        " (SELECT position, repeat FROM outcome WHERE grading = ? AND retry)",
        (target.grading_key, source.grading_key),
    )


def load_grading(db: Connection, grading_key: int) -> StoredRun:
    key, run, grading, *rest = db.execute(
        "SELECT r.key, r.record, g.record, r.agent_model, r.agent_version, g.cases_hash"
        " FROM grading g JOIN run r ON r.key = g.run WHERE g.key = ?",
        (grading_key,),
    ).fetchone()
    return StoredRun(key, grading_key, decode(run, type=Run), decode(grading, type=Grading), *rest)


def newest_grading(db: Connection, run_key: int) -> StoredRun:
    (key,) = db.execute(
        "SELECT max(key) FROM grading WHERE run = ? AND purpose = 'result'", (run_key,)
    ).fetchone()
    return load_grading(db, key)


def run_by_id(db: Connection, run_id: str) -> StoredRun:
    """Of whatever kind."""
    (key,) = db.execute("SELECT key FROM run WHERE id = ?", (run_id,)).fetchone()
    return newest_grading(db, key)


def first_finished_grading(db: Connection, stored: StoredRun) -> StoredRun:
    """The run as it was graded at the time; `stored` itself if that is the same."""
    (key,) = db.execute(
        "SELECT min(key) FROM grading g WHERE run = ? AND purpose = 'result'"
        " AND NOT EXISTS (SELECT 1 FROM outcome INDEXED BY outcome_pending"
        " WHERE grading = g.key AND status = 'pending')",
        (stored.key,),
    ).fetchone()
    return stored if key in (None, stored.grading_key) else load_grading(db, key)


def newest_runs(
    db: Connection,
    *,
    run_id: str | None = None,
    id_prefix: str | None = None,
    git_sha: str | None = None,
    agent: str | None = None,
    group: str | None = None,
) -> Iterator[StoredRun]:
    """The runs that fit, newest first, each through the grading that it shows.

    The trials of a bisection and of a live baseline are no measure of a commit, so these runs are
    left out, unless one of a bisection is asked for by its id.
    """
    conditions = {
        "id = :run": run_id,
        "id BETWEEN :id AND :id || x'ff'": id_prefix,
        # An imported run may know its commit by a short name.
        "git_sha BETWEEN substr(:sha, 1, 4) AND :sha AND instr(:sha, git_sha) = 1": git_sha,
        "agent = :agent": agent,
        "group_id = :group": group,
    }
    kinds = "kind != 'live'" if run_id or id_prefix else "kind NOT IN ('live', 'bisect')"
    where = " AND ".join([kinds, *(sql for sql, value in conditions.items() if value is not None)])
    for (grading_key,) in db.execute(
        f"SELECT grading FROM shown_run WHERE {where} ORDER BY started_at DESC, key DESC",
        {"run": run_id, "id": id_prefix, "sha": git_sha, "agent": agent, "group": group},
    ):
        yield load_grading(db, grading_key)


def agent_names(db: Connection) -> list[str]:
    """Steps through the index, where DISTINCT would visit every run."""
    rows = db.execute(
        "WITH RECURSIVE names (name) AS (SELECT min(agent) FROM run UNION ALL"
        " SELECT (SELECT min(agent) FROM run WHERE agent > name) FROM names WHERE name NOT NULL)"
        " SELECT name FROM names WHERE name NOT NULL"
        " AND EXISTS (SELECT 1 FROM run WHERE agent = name AND kind NOT IN ('live', 'bisect'))"
    )
    return [name for (name,) in rows]


def planned_cases(db: Connection, stored: StoredRun) -> list[PlannedCase]:
    rows = db.execute(
        "SELECT record, input_hash, grading_hash FROM planned_case"
        " WHERE grading = ? ORDER BY position",
        (stored.grading_key,),
    )
    return [PlannedCase(_case.decode(record), *hashes) for record, *hashes in rows]


def planned_case(db: Connection, stored: StoredRun, case_id: str) -> tuple[int, PlannedCase] | None:
    """A case and its position, if the run holds it."""
    row = db.execute(
        "SELECT position, record, input_hash, grading_hash FROM planned_case"
        " WHERE grading = ? AND case_id = ?",
        (stored.grading_key, case_id),
    ).fetchone()
    return (row[0], PlannedCase(_case.decode(row[1]), *row[2:])) if row else None


def case_ids(db: Connection, stored: StoredRun) -> list[str]:
    query = "SELECT case_id FROM planned_case WHERE grading = ? ORDER BY position"
    return [case_id for (case_id,) in db.execute(query, (stored.grading_key,))]


def snapshot(db: Connection, content_hash: str) -> str | None:
    row = db.execute("SELECT content FROM snapshot WHERE hash = ?", (content_hash,)).fetchone()
    return str(row[0]) if row else None
