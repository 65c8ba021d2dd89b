"""`import results` and `export`."""

import os
from contextlib import nullcontext
from pathlib import Path
from sqlite3 import Connection
from tempfile import TemporaryDirectory
from typing import Literal, TextIO

from msgspec.structs import replace

from trialbook.analysis.imported import ImportResult, import_result
from trialbook.api.reading import reading
from trialbook.records.archive import TAG
from trialbook.records.errors import UsageError, unknown
from trialbook.store.database import open_database, transaction
from trialbook.store.references import find_run
from trialbook.suite.files import replacing, shown
from trialbook.suite.project import database_path, find_project, find_root
from trialbook.system.git import commit_of
lazy from trialbook.api.arguments import Database
lazy from trialbook.importers.results.exported import add_exported
lazy from trialbook.importers.results.homemade import add_history, read_rows
lazy from trialbook.importers.results.lines import add_passes, read_passes
lazy from trialbook.report.export import WRITERS
lazy from trialbook.store.homemade import homemade_rows, open_homemade, take_over

File = str | os.PathLike[str]


def import_results(
    source: File | None = None,
    *,
    agent: str | None = None,
    model: str | None = None,
    commit: str | None = None,
    db: Database = None,
) -> ImportResult:
    """Stores lines of {"task", "runs"}, an exported run, or a home-made results.db.

    By default the source is the project's own database, which is converted in place and kept as
    a backup. `agent`, `model` and `commit` say what the lines do not.
    """
    root = find_root()
    target = database_path(root, db)
    path = Path(source or target).absolute()
    if not path.exists():
        raise UsageError(f"{shown(path)} does not exist; name the file to import")
    start = b""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(40)
    is_homemade, is_exported = start.startswith(b"SQLite format 3\0"), f'"{TAG}"'.encode() in start
    if (is_homemade or is_exported) and (model or commit or (agent and is_exported)):
        raise UsageError(f"{shown(path)} says itself what was run; leave out the options that do")
    if is_homemade:
        return _import_homemade(path, target, agent or _default_agent())
    if is_exported:
        with open_database(target, create=True) as connection, transaction(connection):
            stored = add_exported(connection, path)
            return import_result(connection, [stored] if stored else [], skipped=int(not stored))
    tasks, sha = read_passes(path), commit and commit_of(root, commit)
    if commit and not sha:
        raise UsageError(f'--commit "{commit}" is no git revision here')
    with open_database(target, create=True) as connection, transaction(connection):
        return import_result(
            connection, [add_passes(connection, tasks, agent or path.stem, model, sha)]
        )


def _import_homemade(path: Path, target: Path, agent: str) -> ImportResult:
    def add_to(connection: Connection) -> ImportResult:
        with transaction(connection):
            return import_result(connection, *add_history(connection, rows, agent))

    with open_homemade(path) as homemade:
        rows = read_rows(shown(path), homemade_rows(homemade))
        if not (target.exists() and path.samefile(target)):
            with open_database(target, create=True) as connection:
                return add_to(connection)
        with (
            TemporaryDirectory() as folder,
            open_database(Path(folder, "new.db"), create=True) as new,
        ):
            return replace(add_to(new), backup=shown(take_over(homemade, path, new)))


def _default_agent() -> str:
    """The name that the next `run` will have, so that the history carries on."""
    configured = find_project().settings.agents
    return next(iter(configured)) if len(configured) == 1 else "default"


def export(
    run: str,
    out: File | TextIO,
    *,
    format: Literal["runs", "csv", "run"] = "runs",
    db: Database = None,
) -> None:
    """Writes a run as lines of {"task", "runs"}, as a row for each trial, or whole."""
    if format not in WRITERS:
        raise UsageError(unknown("format", format, WRITERS))
    with reading(db) as (connection, root):
        stored = find_run(connection, run, root)
        if (
            isinstance(out, str | os.PathLike)
            and Path(out).resolve() == database_path(root, db).resolve()
        ):
            raise UsageError(f"{out} is the database itself; name another file")
        opened = replacing(Path(out)) if isinstance(out, str | os.PathLike) else nullcontext(out)
        with opened as file:
            WRITERS[format](connection, stored, file)
