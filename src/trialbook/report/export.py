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

_FORMULA = re.compile(r"\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")


def write_runs(db: Connection, stored: StoredRun, file: TextIO) -> None:
    require_finished(db, stored)  # These lines have no word for a pending trial.
    passes: dict[int, list[bool]] = {}
    for row in trial_rows(db, stored):
        passes.setdefault(row.position, []).append(row.status == "pass")
    for position, task in enumerate(runs.case_ids(db, stored)):
        print(json.dumps({"task": task, "runs": passes[position]}), file=file)


def write_csv(db: Connection, stored: StoredRun, file: TextIO) -> None:
    writer = csv.writer(file)
    for number, row in enumerate(_table(db, stored)):
        if number == 0:
            writer.writerow(row.keys())
        writer.writerow(map(_as_text, row.values()))


def write_run(db: Connection, stored: StoredRun, file: TextIO) -> None:
    count = 0
    for line in lines_of(db, stored):
        count += 1
        file.write(to_json(line) + "\n")
    file.write(to_json(EndLine(count)) + "\n")


WRITERS = {"runs": write_runs, "csv": write_csv, "run": write_run}


def _table(db: Connection, stored: StoredRun) -> Iterator[dict[str, object]]:
    run, case_ids = stored.run, runs.case_ids(db, stored)
    for row in trial_rows(db, stored):
        slot = Slot(row.position, row.repeat, row.attempt)
        trial = load_trial(db, stored, slot) if row.attempt else None
        yield {
            "run_id": run.id,
            "ran_at": run.started_at,
            "git_sha": run.git.sha,
            "agent": run.agent.name,
            "agent_model": stored.agent_model,
            "case_id": case_ids[row.position],
            "repeat": row.repeat + 1,
            "status": row.status,
            "graded_by": row.graded_by,
            "reason": row.reason,
            "blame": row.blame,
            "seconds": row.seconds,
            "cost": row.cost,
            "input_tokens": row.input_tokens,
            "output_tokens": row.output_tokens,
            "tool_calls": row.tool_calls,
            "output": trial and trial.output,
            "diff": trial and trial.work and trial.work.shown_diff,
        }


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula, and a terminal its escapes."""
    if not isinstance(cell, str):
        return cell
    text = inert(cell.replace("\r\n", "\n"))
    return f"'{text}" if _FORMULA.match(text) else text
