"""A whole run, as `export --format run` wrote it."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection, IntegrityError

from msgspec.json import Decoder

from trialbook.records.archive import EndLine, Line, RunLine
from trialbook.records.errors import UsageError
from trialbook.store import runs
from trialbook.store.archive import add_lines
from trialbook.suite.files import shown

_line: Decoder[Line] = Decoder(Line)


def add_exported(db: Connection, path: Path) -> runs.StoredRun | None:
    """Within the caller's transaction. None if the database holds the run already."""
    number = 0

    def read() -> Iterator[Line]:
        nonlocal number
        count, end = 0, None
        with path.open("rb") as file:
            for text in file:
                number += 1
                if not (text := text.removeprefix(b"\xef\xbb\xbf").strip()):
                    continue
                if end:
                    raise ValueError("a file holds one run")
                if isinstance(line := _line.decode(text), EndLine):
                    end = line
                else:
                    count += 1
                    yield line
        if end != EndLine(count):
            raise ValueError("the file is cut short, or lines were added or taken out")

    lines = read()
    try:
        head = next(lines)
        if not isinstance(head, RunLine) or not _is_sound(head):
            raise ValueError("this is not the start of a run")
        if next(runs.newest_runs(db, run_id=head.run.id), None):
            return None
        return add_lines(db, head, lines)
    except (ValueError, IntegrityError, OverflowError, RecursionError) as error:
        raise UsageError(f"{shown(path)}:{number}: {error}; export the run again") from None


def _is_sound(head: RunLine) -> bool:
    run = head.run
    has_zone = datetime.fromisoformat(run.started_at).tzinfo is not None
    return has_zone and runs.is_run_id(run.id) and run.kind.isalpha() and run.kind != "live"
