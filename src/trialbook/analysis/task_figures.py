"""The figures that only coding tasks have."""

from collections import Counter
from collections.abc import Sequence
from sqlite3 import Connection
from statistics import median

import msgspec

from trialbook.records.trial import total_cost
from trialbook.store.runs import StoredRun
from trialbook.store.trials import TrialRow
from trialbook.store.work import work_rows


class Spread(msgspec.Struct, frozen=True):
    median: float
    maximum: int


class TaskFigures(msgspec.Struct, frozen=True, kw_only=True):
    """A "task" here is one trial of one. The price of a solved one includes the failed.

    The blast radius, `files_changed` and `lines_changed`, is over the trials that failed.
    """

    sandbox: str | None
    trials: int
    solved: int
    claims_from: dict[str, int]
    claim_cost: float | None
    files_changed: Spread | None
    lines_changed: Spread | None
    cost_per_task: float | None
    cost_per_solved: float | None
    minutes_per_task: float | None
    minutes_per_solved: float | None


def task_figures(db: Connection, stored: StoredRun, rows: Sequence[TrialRow]) -> TaskFigures:
    extents = dict(work_rows(db, stored))
    worked = [(row, extents[row.trial_id]) for row in rows if row.trial_id in extents]
    failed = [
        extent.files for row, extent in worked if row.status == "fail" or row.blame == "agent"
    ]
    solved = sum(row.status == "pass" for row, _ in worked)
    cost = total_cost(row.cost for row, _ in worked if row.status != "error" or row.cost)
    minutes = sum(row.seconds or 0 for row, _ in worked) / 60
    claims = (extent.claim_source for row, extent in worked if row.status in ("pass", "fail"))
    return TaskFigures(
        sandbox=stored.run.options.sandbox,
        trials=len(worked),
        solved=solved,
        claims_from=dict(Counter(source for source in claims if source)),
        claim_cost=total_cost([0.0, *(extent.claim_cost for extent in extents.values())]),
        files_changed=_spread([len(files) for files in failed]),
        lines_changed=_spread([sum(f.added + f.deleted for f in files) for files in failed]),
        cost_per_task=_per(cost, len(worked)),
        cost_per_solved=_per(cost, solved),
        minutes_per_task=_per(minutes, len(worked)),
        minutes_per_solved=_per(minutes, solved),
    )


def _spread(values: Sequence[int]) -> Spread | None:
    return Spread(median(values), max(values)) if values else None


def _per(total: float | None, count: int) -> float | None:
    return round(total / count, 12) if count and total is not None else None
