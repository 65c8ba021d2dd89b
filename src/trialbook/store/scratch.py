"""A database on disk that ends with the command, so that sorting and grouping need no memory."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter

from trialbook.records.errors import StoreError

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
PRAGMA cache_size = -8000;
CREATE TABLE parts (whole TEXT, content BLOB);
CREATE TABLE ranked (rank REAL, content BLOB);
CREATE TABLE marks (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE filed (content BLOB);
CREATE TABLE labels (label INTEGER PRIMARY KEY, filed INTEGER);
BEGIN;
"""


class Scratch:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add_part(self, whole: str, content: bytes) -> None:
        self._db.execute("INSERT INTO parts VALUES (?, ?)", (whole, content))

    def wholes(self) -> Iterator[tuple[str, list[bytes]]]:
        self._db.execute("CREATE INDEX by_whole ON parts (whole)")
        rows = self._db.execute("SELECT whole, content FROM parts ORDER BY whole, rowid")
        for whole, parts in groupby(rows, itemgetter(0)):
            yield whole, [content for _, content in parts]

    def add_ranked(self, rank: float, content: bytes) -> None:
        self._db.execute("INSERT INTO ranked VALUES (?, ?)", (rank, content))

    def highest_first(self) -> Iterator[bytes]:
        """Equal ranks come in the order in which they were added."""
        self._db.execute("CREATE INDEX by_rank ON ranked (rank DESC)")
        rows = self._db.execute("SELECT content FROM ranked ORDER BY rank DESC, rowid")
        return map(itemgetter(0), rows)

    def mark(self, name: str) -> bool:
        """Whether this is the first time that the name is marked."""
        return bool(self._db.execute("INSERT OR IGNORE INTO marks VALUES (?)", (name,)).rowcount)

    def file(self, content: bytes, labels: Iterable[int]) -> None:
        """A label stays with the first content that was filed under it."""
        row = self._db.execute("INSERT INTO filed VALUES (?)", (content,)).lastrowid
        self._db.executemany(
            "INSERT OR IGNORE INTO labels VALUES (?, ?)", [(label, row) for label in labels]
        )

    def filed_under(self, labels: Sequence[int]) -> list[bytes]:
        rows = self._db.execute(
            "SELECT content FROM filed WHERE rowid IN "
            f"(SELECT filed FROM labels WHERE label IN ({','.join('?' * len(labels))}))",
            labels,
        )
        return [content for (content,) in rows]


@contextmanager
def open_scratch() -> Iterator[Scratch]:
    """SQLite unlinks a nameless database at once, so even a crash leaves no copy of the data."""
    try:
        with closing(sqlite3.connect("", isolation_level=None)) as db:
            db.executescript(_SCHEMA)
            yield Scratch(db)
    except sqlite3.OperationalError as error:
        raise StoreError(f"no temporary space ({error}); set TMPDIR to a larger disk") from None
