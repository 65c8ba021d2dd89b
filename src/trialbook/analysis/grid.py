"""Cases by runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from sqlite3 import Connection
from statistics import fmean
from typing import NamedTuple

from trialbook.records.run import Run
from trialbook.stats.rates import Tally
from trialbook.store.browsing import statuses_by_case, statuses_of_case
from trialbook.store.runs import StoredRun


class Cell(NamedTuple):
    """One case in one run. `rate` is None while a trial is pending."""

    tally: Tally
    standing: str
    rate: float | None


class Row(NamedTuple):
    """`cells` is by the run's id, newest first."""

    case_id: str
    cells: dict[str, Cell]


def cells_of(db: Connection, stored: StoredRun) -> dict[str, Cell]:
    return {case_id: _cell(text) for case_id, text in statuses_by_case(db, stored).items()}


def case_over_time(
    db: Connection, runs: Iterable[StoredRun], case_id: str
) -> Iterator[tuple[Run, Cell]]:
    for stored in runs:
        if statuses := statuses_of_case(db, stored, case_id):
            yield stored.run, _cell(statuses)


def grid_rows(db: Connection, newest_first: Sequence[StoredRun]) -> list[Row]:
    """The newest run's cases lead, those that fell most first."""
    cases: defaultdict[str, dict[str, Cell]] = defaultdict(dict)
    for stored in newest_first:
        run_id = stored.run.id
        for case_id, cell in cells_of(db, stored).items():
            cases[case_id][run_id] = cell

    def urgency(row: Row) -> tuple[bool, float, float]:
        rates = [cell.rate for cell in row.cells.values() if cell.rate is not None] or [1]
        usual = fmean(rates)
        return newest_first[0].run.id not in row.cells, min(0, rates[0] - usual), usual

    return sorted((Row(case_id, cells) for case_id, cells in cases.items()), key=urgency)


# A run has many cases, but few different cells.
@lru_cache(maxsize=4096)
def _cell(text: str) -> Cell:
    statuses = text.split(",")
    tally = Tally(statuses.count("pass"), len(statuses))
    rate = None if "pending" in statuses else tally.passes / tally.trials
    return Cell(tally, _standing(set(statuses)), rate)


def _standing(statuses: set[str]) -> str:
    if "pass" in statuses and statuses & {"fail", "agent's error"}:
        return "flaky"
    if "fail" in statuses:
        return "fail"
    if statuses & {"error", "agent's error"}:
        return "error"
    return "pending" if "pending" in statuses else "pass"
