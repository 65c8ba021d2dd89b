"""Reading and writing the failure log, and reading the tables that people kept before it."""

import fcntl
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trialbook.records.base import digest, to_json
from trialbook.records.errors import UsageError, unknown
from trialbook.records.failure import LAYERS, Failure
from trialbook.suite import values
from trialbook.suite.case_fields import Readers, read_fields, read_id
from trialbook.suite.cases import SUFFIXES, read_entries
from trialbook.suite.entries import Entry, field_name
from trialbook.suite.files import read_text, shown, write_text
from trialbook.suite.jsonl_format import read_jsonl
from trialbook.suite.markdown_format import table_rows

_COLUMNS = ("task", "happened", "layer")
_OTHER_NAMES = {
    **dict.fromkeys(("what_happened", "what_went_wrong", "result", "outcome"), "happened"),
    "date": "logged_at",
}
_INDONESIAN_LAYERS = {
    "spesifikasi": "specification",
    "konteks": "context",
    "lingkungan": "environment",
    "verifikasi": "verification",
    "keadaan": "state",
}


def log_path(root: Path) -> Path:
    return root / "evals" / "failures.jsonl"


def read_log(root: Path) -> list[Failure]:
    return read_failures(log_path(root)) if log_path(root).exists() else []


def read_failures(path: Path) -> list[Failure]:
    """From a Markdown table, or any format that cases come in."""
    failures, problems = [], []
    for line, fields, problem in _entries(path):
        try:
            if problem:
                raise UsageError(problem)
            failures.append(read_failure(fields))
        except UsageError as error:
            problems += [f"{shown(path)}:{line}: {each}" for each in error.problems]
    if problems:
        raise UsageError(*problems)
    return failures


def read_failure(fields: Any) -> Failure:
    if isinstance(fields, dict):
        fields = {_OTHER_NAMES.get(field_name(key), key): value for key, value in fields.items()}
    read = read_fields(fields, _READERS)
    if missing := [f'"{name}"' for name in _COLUMNS if name not in read]:
        parts = f"the task, what happened, and its layer: {', '.join(LAYERS)}"
        raise UsageError(f"no {' and no '.join(missing)}; an entry has {parts}")
    return Failure(**{"id": failure_id(read["task"], read["happened"]), **read})


def failure_id(*parts: object) -> str:
    """Made of the content and not counted, so that entries from two branches do not collide."""
    return "f" + digest(parts)[:7]


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    """Writers replace the whole file, so they take turns by a lock on its folder."""
    log_path(root).parent.mkdir(exist_ok=True)
    folder = os.open(log_path(root).parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def append_failures(root: Path, failures: Iterable[Failure]) -> None:
    path = log_path(root)
    with _locked(root):
        kept = read_text(path) if path.exists() else ""
        if kept and not kept.endswith("\n"):
            kept += "\n"
        write_text(path, kept + "".join(to_json(each) + "\n" for each in failures))


def update_failure(root: Path, failure: Failure) -> None:
    """Rewrites the entry's line, and no other."""
    with _locked(root):
        text = read_text(log_path(root))
        lines = text.split("\n")
        for entry in read_jsonl(text):
            if read_failure(entry.fields).id == failure.id:
                lines[entry.line - 1] = to_json(failure)
        write_text(log_path(root), "\n".join(lines))


def _entries(path: Path) -> Iterator[Entry]:
    if path.suffix.lower() in (".md", ".markdown", ".txt"):
        return _table_entries(read_text(path))
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"{shown(path)}: the name must end in one of .md, {', '.join(SUFFIXES)}")
    entries = read_entries(path, key_column="layer")
    if path.suffix.lower() not in (".csv", ".tsv"):
        return entries
    return (
        Entry(line, row and _row(_names(list(row)), row.values()), problem)
        for line, row, problem in entries
    )


def _row(names: Iterable[str], cells: Iterable[Any]) -> dict[str, Any]:
    """A table's other columns, such as its own numbering, are its keeper's business."""
    named = zip(names, cells, strict=False)
    return {name: cell for name, cell in named if cell and name in (*_COLUMNS, "logged_at")}


def _table_entries(text: str) -> Iterator[Entry]:
    rows = list(table_rows(text))
    # A page may hold other tables too.
    for line, heading, cells in [row for row in rows if "layer" in _names(row.heading)] or rows:
        names = _column_names(heading)
        if names is None:
            yield Entry(line, problem=f"name three columns of the table {', '.join(_COLUMNS)}")
        elif any(cells[len(names) :]):
            yield Entry(line, problem="more cells than the heading has; write | in text as \\|")
        else:
            yield Entry(line, _row(names, cells))


def _names(heading: Sequence[str]) -> list[str]:
    names = [field_name(cell.strip("*_`?: ")) for cell in heading]
    return [_OTHER_NAMES.get(name, name) for name in names]


def _column_names(heading: Sequence[str]) -> Sequence[str] | None:
    """Three columns under other names, as in another language, are taken in the usual order."""
    names = _names(heading)
    if set(_COLUMNS) <= set(names):
        return names
    left_over = iter([name for name in _COLUMNS if name not in names])
    if len(names) != len(_COLUMNS) or len(set(names)) != len(names):
        return None
    return [name if name in _COLUMNS else next(left_over) for name in names]


def _layer(value: Any) -> str:
    """Also `env`, `**Context**` and `task specification`."""
    written = values.name(value)
    words = [_INDONESIAN_LAYERS.get(w, w) for w in re.findall(r"[^\W\d_]{3,}", written.lower())]
    named = {layer for layer in LAYERS if any(map(layer.startswith, words))}
    if len(named) > 1:
        raise ValueError(f'names several layers in "{written}"; keep the one that broke first')
    if not named:
        raise ValueError(f"is an {unknown('layer', written, LAYERS)}")
    return named.pop()


_READERS: Readers = {
    "id": read_id,
    "task": values.name,
    "happened": values.name,
    "layer": _layer,
    "logged_at": values.name,
    "run_id": values.name,
    "trial_id": values.name,
    "case_id": values.name,
}
