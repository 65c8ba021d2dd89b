"""A run as a file for other programs."""

import csv
import json
import re
from collections.abc import Iterator
from sqlite3 import Connection
from typing import TextIO

from trialbook.analysis.comparable import require_finished
from trialbook.records.archive import EndLine
from trialbook.records.base import to_json
from trialbook.records.run import Slot
from trialbook.report.text import inert
from trialbook.store import runs
from trialbook.store.archive import lines_of
from trialbook.store.runs import StoredRun
from trialbook.store.trials import load_trial, trial_rows

_COLUMNS = (
    *("run_id", "ran_at", "git_sha", "agent", "agent_model", "case_id", "repeat", "status"),
    *("graded_by", "reason", "blame", "seconds", "cost", "input_tokens", "output_tokens"),
    *("tool_calls", "output", "diff"),
)
_FORMULA = re.compile(r"\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")


def write_runs(db: Connection, stored: StoredRun, file: TextIO) -> None:
    require_finished(db, stored)  # These lines have no word for a pending trial.
    passes: dict[int, list[bool]] = {}
    for row in trial_rows(db, stored):
        passes.setdefault(row.position, []).append(row.status == "pass")
    for position, task in enumerate(runs.case_ids(db, stored)):
        print(json.dumps({"task": task, "runs": passes[position]}), file=file)


def write_csv(db: Connection, stored: StoredRun, file: TextIO) -> None:
    csv.writer(file).writerows(map(_as_text, row) for row in _table(db, stored))


def write_run(db: Connection, stored: StoredRun, file: TextIO) -> None:
    count = 0
    for line in lines_of(db, stored):
        count += 1
        file.write(to_json(line) + "\n")
    file.write(to_json(EndLine(count)) + "\n")


WRITERS = {"runs": write_runs, "csv": write_csv, "run": write_run}


def _table(db: Connection, stored: StoredRun) -> Iterator[tuple[object, ...]]:
    run, case_ids = stored.run, runs.case_ids(db, stored)
    yield _COLUMNS
    for row in trial_rows(db, stored):
        trial = load_trial(db, stored, Slot(*row[:3])) if row.attempt else None
        yield (
            *(run.id, run.started_at, run.git.sha, run.agent.name, stored.agent_model),
            *(case_ids[row.position], row.repeat + 1, row.status, row.graded_by, row.reason),
            *(
                row.blame,
                row.seconds,
                row.cost,
                row.input_tokens,
                row.output_tokens,
                row.tool_calls,
            ),
            trial and trial.output,
            trial and trial.work and trial.work.shown_diff,
        )


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula, and a terminal its escapes."""
    if not isinstance(cell, str):
        return cell
    text = inert(cell.replace("\r\n", "\n"))
    return f"'{text}" if _FORMULA.match(text) else text
