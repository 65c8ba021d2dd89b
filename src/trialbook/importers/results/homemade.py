"""The history of a home-made harness: a row for each case of each run, and people's verdicts."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from sqlite3 import Connection
from typing import Any, NamedTuple

from trialbook.engine.importing import Imported, add_imported_run
from trialbook.importers.results.bare import bare_case, bare_run, bare_trial
from trialbook.importers.results.lines import as_passed
from trialbook.records.base import digest
from trialbook.records.errors import UsageError
from trialbook.records.label import HUMAN, Human, Label
from trialbook.records.run import Slot
from trialbook.records.verdict import DETERMINISTIC, Outcome, Verdict
from trialbook.store import runs
from trialbook.store.labels import set_label
from trialbook.suite.values import kind_of

_CRITERION = "the rubric that the case had then"
_CHECKED = Verdict("pass", "all checks passed")


class Row(NamedTuple):
    run_id: str
    ran_at: str
    git_sha: str | None
    agent_model: str | None
    case_id: str
    passed: bool
    graded_by: str
    reason: str | None

    @property
    def decision(self) -> Human:
        return "pass" if self.passed else "fail"

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.decision, self.graded_by, self.reason)


class Converted(NamedTuple):
    """`skipped` counts the runs that the database held already."""

    runs: list[runs.StoredRun]
    labels: int
    skipped: int


class _CaseRows(NamedTuple):
    trials: list[Row]
    people: list[Row]


_Cases = dict[str, _CaseRows]


def read_rows(name: str, stored: Iterable[Sequence[Any]]) -> list[Row]:
    """Oldest first. Raises UsageError with every row that cannot be read."""
    rows, problems = [], []
    for number, cells in enumerate(stored, 1):
        try:
            rows.append(_row(cells))
        except ValueError as error:
            problems.append(f"{name}: row {number} of results: {error}")
    if problems:
        raise UsageError(*problems, "correct or delete these rows; the file is as it was")
    return sorted(rows, key=lambda row: row.ran_at)


def add_history(db: Connection, rows: Sequence[Row], agent: str) -> Converted:
    added, labels, skipped = [], 0, 0
    for run_id, cases in _grouped(rows).items():
        first = next(iter(cases.values())).trials[0]
        if (own_id := _free_id(db, run_id, first.ran_at)) is None:
            skipped += 1
            continue
        added.append(stored := _add_run(db, own_id, agent, first, cases))
        for position, (trials, people) in enumerate(cases.values()):
            if people:
                slot, label = _label(position, trials, people[-1])
                set_label(db, stored, slot, _CRITERION, label)
                labels += 1
    return Converted(added, labels, skipped)


def _free_id(db: Connection, run_id: str, ran_at: str) -> str | None:
    """The run's own id, unless it is unfit or another run's. None if the run is stored already."""
    for name in filter(runs.is_run_id, (run_id, f"r{digest([run_id, ran_at])[:8]}")):
        if (held := next(runs.newest_runs(db, run_id=name), None)) is None:
            return name
        if held.run.started_at == ran_at:
            break
    return None


def _grouped(rows: Sequence[Row]) -> dict[str, _Cases]:
    """A person's row is about the case in the run that it names or, if it has an id of its own,
    in the last run before it at its commit. With no such trial, it is itself the result."""
    grouped: dict[str, _Cases] = {}
    at_commit: dict[tuple[str | None, str], list[Row]] = {}

    def rows_of(run_id: str, case_id: str) -> _CaseRows:
        return grouped.setdefault(run_id, {}).setdefault(case_id, _CaseRows([], []))

    for row in rows:
        if row.graded_by != HUMAN:
            rows_of(row.run_id, row.case_id).trials.append(row)
            at_commit.setdefault((row.git_sha, row.case_id), []).append(row)
    graded = set(grouped)
    for row in (row for row in rows if row.graded_by == HUMAN):
        run_id = row.run_id
        if run_id not in graded:
            alike = at_commit.get((row.git_sha, row.case_id), [])
            run_id = next((r.run_id for r in reversed(alike) if r.ran_at <= row.ran_at), run_id)
        trials, people = rows_of(run_id, row.case_id)
        (people if trials else trials).append(row)
    return grouped


def _add_run(db: Connection, run_id: str, agent: str, first: Row, cases: _Cases) -> runs.StoredRun:
    repeats = min(len(trials) for trials, _ in cases.values())
    run = bare_run(run_id, first.ran_at, agent, first.agent_model, first.git_sha, repeats)
    planned, imported = [], []
    for position, (case_id, (trials, people)) in enumerate(cases.items()):
        judged = people or any(row.graded_by != DETERMINISTIC for row in trials)
        planned.append(bare_case(case_id, (_CRITERION,) if judged else ()))
        imported += [
            Imported(position, bare_trial(r.ran_at), _verdicts(r), r.outcome) for r in trials
        ]
    return add_imported_run(db, run, planned, imported)


def _verdicts(row: Row) -> list[Verdict]:
    """Only the last word on a trial was kept, so any judge's counts as the strict one's."""
    said = row.decision, row.reason or ""
    if row.graded_by == DETERMINISTIC:
        return [Verdict(*said)]
    return [_CHECKED, Verdict(*said, row.graded_by, rung="strict", criterion=_CRITERION, cost=None)]


def _label(position: int, trials: Sequence[Row], person: Row) -> tuple[Slot, Label]:
    """Of a case's repeats, the one that a review would have shown: the first that failed."""
    repeat = next((number for number, row in enumerate(trials) if not row.passed), 0)
    label = Label(_CRITERION, person.decision, person.ran_at, trials[repeat].outcome, person.reason)
    return Slot(position, repeat, attempt=1), label


def _row(cells: Sequence[Any]) -> Row:
    run_id, ran_at, sha, model, case_id, _, grader, reason = (
        None if cell is None else str(cell).strip() or None for cell in cells
    )
    if not (run_id and case_id and ran_at):
        raise ValueError("run_id, ran_at and case_id must be filled")
    if (passed := as_passed(cells[5])) is None:
        raise ValueError(f"passed must be 1 or 0, not {kind_of(cells[5])}")
    grader = grader or "imported"
    grader = grader.lower() if grader.lower() in (HUMAN, DETERMINISTIC) else grader
    return Row(run_id, _moment(ran_at), sha, model, case_id, passed, grader, reason)


@lru_cache(maxsize=1024)
def _moment(written: str) -> str:
    """A time with no zone is UTC, as SQLite's own are."""
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{9,10}(\.\d+)?", written):
            moment = datetime.fromtimestamp(float(written), UTC)
        else:
            moment = datetime.fromisoformat(written.upper().removesuffix(" UTC"))
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
        return moment.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"
    raise ValueError(f"ran_at must be a time such as 2026-08-05T09:14:22Z, not {kind_of(written)}")
