"""A results.db that a home-made harness wrote: one table, with the columns of our view."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from trialbook.records.errors import UsageError, some_of
from trialbook.store.database import APPLICATION_ID, keep_out_of_git

COLUMNS = ("run_id", "ran_at", "git_sha", "agent_model", "case_id", "passed", "graded_by", "reason")


@contextmanager
def open_homemade(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path)) as db:
            db.text_factory = lambda stored: stored.decode(errors="replace")
            if db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID:
                raise UsageError(
                    f"{path} already is a trialbook database; to bring one of its runs into "
                    "another, use `trialbook export --format run`"
                )
            found = {row[1].lower() for row in db.execute("PRAGMA table_info(results)")}
            if missing := [column for column in COLUMNS if column not in found]:
                lacking = f"lacks the columns {some_of(missing, 8)}" if found else "is missing"
                raise UsageError(f'{path}: the table "results" {lacking}; the file is as it was')
            yield db
    except sqlite3.DatabaseError as error:
        raise UsageError(f"{path}: {error}") from None


def homemade_rows(db: sqlite3.Connection) -> Iterator[tuple[Any, ...]]:
    return db.execute(f"SELECT {', '.join(COLUMNS)} FROM results")


def take_over(homemade: sqlite3.Connection, path: Path, converted: sqlite3.Connection) -> Path:
    """Puts the converted database in the file's place, and returns the backup.

    SQLite does both copies, so each is all or nothing, and takes in a journal beside the file.
    """
    backup, numbers = path.with_name(f"{path.name}-homemade.bak"), count(2)
    while backup.exists():
        backup = path.with_name(f"{path.name}-homemade-{next(numbers)}.bak")
    with closing(sqlite3.connect(backup)) as copy:
        homemade.backup(copy)
    keep_out_of_git(path)
    # This fails at once, where the copy would wait for ever, if another program has it open.
    homemade.execute("PRAGMA journal_mode = DELETE").fetchall()
    homemade.execute("BEGIN EXCLUSIVE")
    homemade.rollback()
    converted.backup(homemade)
    homemade.execute("PRAGMA journal_mode = WAL").fetchall()
    return backup
