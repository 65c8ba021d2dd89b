"""`show`, `history` and `sql`. They read while a run writes, and need no valid settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from trialbook.analysis.history import History, history_of
from trialbook.analysis.summary import RunResult, summarize
from trialbook.analysis.transcripts import CaseTranscripts, transcripts_of
from trialbook.store.database import open_database, transaction
from trialbook.store.query import run_query
from trialbook.store.references import find_run, find_runs
from trialbook.suite.project import database_path, find_root

if TYPE_CHECKING:
    from trialbook.api.arguments import Database


@contextmanager
def reading(db: "Database") -> Iterator[tuple[Connection, Path]]:
    """The database as it stands at one moment, and the project's folder."""
    root = find_root()
    with open_database(database_path(root, db)) as connection, transaction(connection, "DEFERRED"):
        yield connection, root


def show(run: str = "latest", *, db: "Database" = None) -> RunResult:
    """A stored run, by id, `latest`, `latest~N`, git revision or `RUN:AGENT`."""
    with reading(db) as (connection, root):
        return summarize(connection, find_run(connection, run, root))


def show_agents(run: str = "latest", *, db: "Database" = None) -> list[RunResult]:
    """Like `show`, with a result for each of the agents that ran together."""
    with reading(db) as (connection, root):
        return [summarize(connection, stored) for stored in find_runs(connection, run, root)]


def transcripts(case: str, run: str = "latest", *, db: "Database" = None) -> CaseTranscripts:
    """One case of a run, with each trial's replies, tool calls and verdicts."""
    with reading(db) as (connection, root):
        return transcripts_of(connection, find_run(connection, run, root), case)


def history(
    case: str | None = None, *, agent: str | None = None, limit: int = 20, db: "Database" = None
) -> History:
    """The newest runs, or one case's results in them."""
    with reading(db) as (connection, _):
        return history_of(connection, case, agent, limit)


def sql(query: str, *, db: "Database" = None) -> list[dict[str, Any]]:
    """The rows of a read-only query."""
    with query_rows(query, db) as (columns, rows):
        return [dict(zip(columns, row, strict=True)) for row in rows]


@contextmanager
def query_rows(query: str, db: "Database") -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
    with open_database(database_path(find_root(), db)) as connection:
        yield run_query(connection, query)
