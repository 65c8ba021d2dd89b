"""The file of drafts. It is a suite file that no command runs unless it is named."""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from trialbook.records.case import Case
from trialbook.suite.appending import append_cases, cases_of, existing_entries
from trialbook.suite.files import read_text, replacing, write_text

_as_line = json.JSONEncoder(ensure_ascii=False).encode


def default_drafts_file(root: Path) -> Path:
    return root / "evals" / "drafts.jsonl"


def trace_key(case: Case) -> str | None:
    key = case.metadata.get("trace_key") if isinstance(case.metadata, dict) else None
    return key and str(key)


def as_accepted(draft: dict[str, Any]) -> dict[str, Any]:
    """What the agent answered is there for whoever decides, and stays out of the suite."""
    if isinstance(facts := draft.get("metadata"), dict) and "trace_key" in facts:
        return draft | {"metadata": {key: fact for key, fact in facts.items() if key != "answer"}}
    return draft


def read_cases(path: Path) -> Iterator[Case]:
    """The cases of a file, which need not exist."""
    return cases_of(existing_entries(path), path)


def add_drafts(path: Path, drafts: Iterator[dict[str, Any]]) -> None:
    """Adds them all or none. To JSON Lines they are streamed, in any number."""
    if path.suffix.lower() != ".jsonl":
        append_cases(path, list(drafts))
    elif first := next(drafts, None):
        with replacing(path) as file:
            if path.is_file() and (size := path.stat().st_size):
                with path.open("rb") as old:
                    shutil.copyfileobj(old, file.buffer)
                    old.seek(size - 1)
                    file.write("" if old.read() == b"\n" else "\n")
            for draft in chain([first], drafts):
                file.write(_as_line(draft) + "\n")


def replace_drafts(path: Path, read: Sequence[Case], left: Sequence[Case]) -> None:
    """Drafts that were added since the file was read stay. The file goes with its last draft."""
    known = {case.id for case in read}
    if not (left := [*left, *(case for case in read_cases(path) if case.id not in known)]):
        path.unlink(missing_ok=True)
        return
    with TemporaryDirectory() as folder:
        append_cases(fresh := Path(folder, path.name), left)
        write_text(path, read_text(fresh))


def rejected_keys(drafts: Path) -> list[str]:
    path = drafts.with_suffix(".rejected")
    return read_text(path).split() if path.is_file() else []


def add_rejected(drafts: Path, cases: Iterable[Case]) -> None:
    """Only a hash of each trace is kept, since its text may be why it was rejected."""
    if keys := [key for case in cases if (key := trace_key(case))]:
        lines = (f"{key}\n" for key in (*rejected_keys(drafts), *keys))
        write_text(drafts.with_suffix(".rejected"), "".join(lines))
