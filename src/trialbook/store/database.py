"""Opening the database: ours is migrated, and a file that is not ours is never altered."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from trialbook.records.errors import StoreError, UsageError
from trialbook.system.git import ask_git, repository_of

APPLICATION_ID = 0x54424F4B  # "TBOK", in the file's header.
_MIGRATIONS = Path(__file__).parent / "migrations"
_BUSY_SECONDS = 60.0


@contextmanager
def open_database(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    if not path.exists():
        if not create:
            raise UsageError(f"no runs yet: {path} does not exist; `trialbook run` makes it")
        _make_room(path)
    opened = False
    try:
        with closing(_connect(path, create=create)) as db:
            _migrate(db, path)
            # In WAL mode this survives the death of the process; a power cut can lose the
            # last commits, but cannot corrupt the file.
            db.execute("PRAGMA synchronous = NORMAL")
            opened = True
            yield db
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
            raise
        advice = "check the disk's free space and the file's permissions, or name another with --db"
        if not opened:
            raise UsageError(f"{path}: {error}; {advice}") from error
        raise StoreError(
            f"{path}: {error}; {advice}. "
            "What was stored is intact, and `trialbook resume` carries a run on"
        ) from error


@contextmanager
def transaction(db: sqlite3.Connection, kind: str = "IMMEDIATE") -> Iterator[None]:
    """IMMEDIATE takes the write lock at once, so that other writers wait instead of failing."""
    db.execute(f"BEGIN {kind}")
    with db:
        yield


def _connect(path: Path, *, create: bool) -> sqlite3.Connection:
    # Even a reader makes files beside a WAL database. Where it cannot, and no writer has, the
    # file is read as it stands.
    real = path.resolve()
    frozen = not (create or os.access(real.parent, os.W_OK) or Path(f"{real}-wal").exists())
    address = f"{real.as_uri()}?immutable=1" if frozen else real.as_uri()
    return sqlite3.connect(address, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    scripts = sorted(_MIGRATIONS.glob("*.sql"))
    if _version(db, path, len(scripts)) == len(scripts):
        return
    _use_wal(db)
    with transaction(db):
        # Asked again under the lock: another process may have got there first.
        for script in scripts[_version(db, path, len(scripts)) :]:
            # executescript() would commit, and a migration must be all or nothing.
            for statement in script.read_text(encoding="utf-8").split(";\n"):
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(scripts)}")


def _version(db: sqlite3.Connection, path: Path, newest: int) -> int:
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (tables or version or application):
        raise UsageError(
            f"{path} was not made by trialbook, and is left as it is. Convert it with "
            "`trialbook import results`, or name another file with --db"
        )
    if version > newest:
        raise UsageError(f"{path} was written by a newer trialbook; upgrade to open it")
    return int(version)


def _use_wal(db: sqlite3.Connection) -> None:
    # This pragma does not wait for the busy time-out when two processes create the file at once.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _make_room(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make {path.parent}: {error.strerror}") from None
    keep_out_of_git(path)


def keep_out_of_git(path: Path) -> None:
    """Excludes the database, its journal and its locks, without touching a tracked file."""
    folder = path.parent.resolve()
    top = repository_of(folder)
    location = top and ask_git(folder, "rev-parse", "--git-path", "info/exclude")
    if not top or not location:
        return
    relative = (folder / path.name).relative_to(top).as_posix()
    pattern = "/" + "".join(f"\\{c}" if c in "\\*?[" else c for c in relative)
    lines = f"\n{pattern}\n{pattern}-*\n".encode(errors="surrogateescape")
    exclude = folder / location
    with suppress(OSError):  # A checkout that we cannot write to is no reason to refuse a run.
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("a+b") as file:
            file.seek(0)
            if lines not in file.read():
                file.write(lines)
