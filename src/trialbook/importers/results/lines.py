"""Lines of {"task": "add-pagination", "runs": [true, true, false]}, or the same as a table."""

from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from trialbook.engine.importing import Imported, add_imported_run
from trialbook.importers.results.bare import bare_case, bare_run, bare_trial
from trialbook.records.base import now
from trialbook.records.errors import UsageError
from trialbook.records.limits import MAX_REPEATS, MAX_TRIALS
from trialbook.records.run import new_run_id
from trialbook.records.verdict import Verdict
from trialbook.store.runs import StoredRun
from trialbook.suite import values
from trialbook.suite.case_fields import read_id
from trialbook.suite.cases import SUFFIXES, read_entries
from trialbook.suite.entries import Entry, field_name
from trialbook.suite.files import read_text, shown
from trialbook.suite.jsonl_format import read_jsonl

_WORDS = {"pass": True, "passed": True, "fail": False, "failed": False, "1.0": True, "0.0": False}
_BETWEEN_RUNS = r"\s,;|\[\]"
_VERDICTS = {
    True: (Verdict("pass", "passed", "imported"),),
    False: (Verdict("fail", "failed", "imported"),),
}


def read_passes(path: Path) -> dict[str, list[bool]]:
    """Each task's trials. Raises UsageError with every problem of the file."""
    tasks: dict[str, list[bool]] = {}
    first_seen: dict[str, int] = {}
    problems, name = [], shown(path)
    for line, fields, problem in _entries(path):
        try:
            if problem:
                raise ValueError(problem)
            task, passes = _task(fields)
            if task in tasks:
                raise ValueError(
                    f'the task "{task}" is already on line {first_seen[task]}; '
                    "give all its runs in one list, or import each run from a file of its own"
                )
            tasks[task], first_seen[task] = passes, line
        except ValueError as error:
            problems.append(f"{name}:{line}: {error}")
    if sum(map(len, tasks.values())) > MAX_TRIALS:
        problems.append(f"{name}: a run is limited to {MAX_TRIALS:,} trials")
    if problems or not tasks:
        raise UsageError(*problems or [f"{name}: holds no results"])
    return tasks


def add_passes(
    db: Connection, tasks: dict[str, list[bool]], agent: str, model: str | None, sha: str | None
) -> StoredRun:
    run = bare_run(new_run_id(), now(), agent, model, sha, min(map(len, tasks.values())))
    trials = (
        Imported(position, bare_trial(run.started_at), _VERDICTS[passed])
        for position, passes in enumerate(tasks.values())
        for passed in passes
    )
    return add_imported_run(db, run, [bare_case(task) for task in tasks], trials)


def as_passed(value: Any) -> bool | None:
    if isinstance(value, bool):
        return value
    return _WORDS.get(str(value).strip().lower(), values.truth(value))


def _entries(path: Path) -> Iterator[Entry]:
    if path.suffix.lower() in SUFFIXES:
        return read_entries(path, "task")
    return read_jsonl(read_text(path))


def _task(written: Any) -> tuple[str, list[bool]]:
    """Other fields, such as a note or a cost, cannot change a result, and are passed over."""
    fields = {field_name(k): v for k, v in written.items()} if isinstance(written, dict) else {}
    task, runs = fields.get("task"), fields.get("runs", fields.get("run"))
    if task is None or runs is None:
        raise ValueError('needs "task" and "runs", as in {"task": "a", "runs": [true, false]}')
    try:
        task = read_id(task)
    except ValueError as error:
        raise ValueError(f'"task" {error}') from None
    runs = [] if type(runs) in (int, float) else values.items(runs, _BETWEEN_RUNS)
    if not 0 < len(runs) <= MAX_REPEATS:
        raise ValueError(f'"runs" must be a list of 1 to {MAX_REPEATS:,} results')
    passes = []
    for each in runs:
        if (passed := as_passed(each)) is None:
            raise ValueError(
                f'"runs" must hold true or false, not {values.kind_of(each)}; '
                "a trial that ended in an error is false"
            )
        passes.append(passed)
    return task, passes
