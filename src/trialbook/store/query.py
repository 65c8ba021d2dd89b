"""A user's own query, which can read the database and do nothing else."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from trialbook.records.errors import UsageError

_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_DESCRIBING = ("table_info", "table_xinfo", "table_list")


def run_query(db: sqlite3.Connection, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """The column names, and the rows as they are read."""
    db.execute("PRAGMA query_only = ON")
    db.set_authorizer(_authorize)
    # Python sees Ctrl-C only while it runs code of its own.
    db.set_progress_handler(lambda: None, 100_000)
    try:
        cursor = db.execute(query)
    except (sqlite3.Error, ValueError) as error:
        raise _refusal(error) from None
    if cursor.description is None:
        raise UsageError("the query is empty; try: SELECT * FROM results")
    return list(_distinct(column[0] for column in cursor.description)), _rows(cursor)


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """A join often repeats a name, and a row as a dict would lose a column."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}:{seen[name]}"


def _rows(cursor: sqlite3.Cursor) -> Iterator[tuple[Any, ...]]:
    try:
        yield from cursor
    except sqlite3.Error as error:
        raise _refusal(error) from None


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    describes = action == sqlite3.SQLITE_PRAGMA and (subject or "").lower() in _DESCRIBING
    # SQLite asks this when a query first uses a table function such as json_each.
    declares = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _READING or describes or declares else sqlite3.SQLITE_DENY


def _refusal(error: Exception) -> BaseException:
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
        return KeyboardInterrupt()
    message = str(error)
    if "authoriz" in message or "cannot modify" in message:
        return UsageError("only reading is allowed here: the query must be a SELECT")
    return UsageError(
        f"the query failed: {message.rstrip('.')}. docs/database.md describes the views"
    )
