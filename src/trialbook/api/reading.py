"""The commands that only read. They work while a run writes, and need no valid settings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from trialbook.analysis.summary import RunResult, summarize
from trialbook.analysis.transcripts import CaseTranscripts, transcripts_of
from trialbook.records.errors import UsageError
from trialbook.store.database import open_database, transaction
from trialbook.store.query import run_query
from trialbook.store.references import find_run, find_runs
from trialbook.suite.project import database_path, find_root
lazy from trialbook.analysis.comparison import Comparison, compare_runs
lazy from trialbook.analysis.history import History, history_of
lazy from trialbook.analysis.plan import Plan, plan_from
lazy from trialbook.api.arguments import Database


@contextmanager
def reading(db: Database) -> Iterator[tuple[Connection, Path]]:
    """The database as it stands at one moment, and the project's folder."""
    root = find_root()
    with open_database(database_path(root, db)) as connection, transaction(connection, "DEFERRED"):
        yield connection, root


def show(run: str = "latest", *, db: Database = None) -> RunResult:
    """A stored run, by id, `latest`, `latest~N`, git revision or `RUN:AGENT`."""
    with reading(db) as (connection, root):
        return summarize(connection, find_run(connection, run, root))


def show_agents(run: str = "latest", *, db: Database = None) -> list[RunResult]:
    """Like `show`, with a result for each of the agents that ran together."""
    with reading(db) as (connection, root):
        return [summarize(connection, stored) for stored in find_runs(connection, run, root)]


def transcripts(case: str, run: str = "latest", *, db: Database = None) -> CaseTranscripts:
    """One case of a run, with each trial's replies, tool calls and verdicts."""
    with reading(db) as (connection, root):
        return transcripts_of(connection, find_run(connection, run, root), case)


def history(
    case: str | None = None, *, agent: str | None = None, limit: int = 20, db: Database = None
) -> History:
    """The newest runs, or one case's results in them."""
    with reading(db) as (connection, _):
        return history_of(connection, case, agent, limit)


def compare(
    a: str | RunResult = "latest~1",
    b: str | RunResult = "latest",
    *,
    common: bool = False,
    db: Database = None,
) -> Comparison:
    """Whether run `b` differs from run `a`, on which cases, and what else differs.

    Runs whose cases or judge differ are refused, unless `common` keeps to the unchanged cases.
    """
    with reading(db) as (connection, root):
        names = (each if isinstance(each, str) else each.run_id for each in (a, b))
        before, after = (find_run(connection, name, root) for name in names)
        if before.key == after.key:
            raise UsageError(f"both name run {before.run.id}; compare it with another")
        return compare_runs(connection, root, before, after, common=common)


def plan(
    run: str = "latest",
    *,
    drops: Sequence[float] = (0.03, 0.05, 0.1),
    concurrency: int | None = None,
    db: Database = None,
) -> Plan:
    """The repeats, calls, money and time that `compare` needs to see each drop, a fraction of 1."""
    if not all(0.0001 <= drop <= 1 for drop in drops):
        raise UsageError("a drop must be from 0.0001 (0.01 points) to 1 (100 points)")
    with reading(db) as (connection, root):
        return plan_from(connection, find_run(connection, run, root), drops, concurrency)


def sql(query: str, *, db: Database = None) -> list[dict[str, Any]]:
    """The rows of a read-only query."""
    with query_rows(query, db) as (columns, rows):
        return [dict(zip(columns, row, strict=True)) for row in rows]


@contextmanager
def query_rows(query: str, db: Database) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
    with open_database(database_path(find_root(), db)) as connection:
        yield run_query(connection, query)
