"""Runs over time."""

from itertools import islice
from sqlite3 import Connection

import msgspec

from trialbook.analysis.summary import case_results
from trialbook.records.errors import UsageError, unknown
from trialbook.stats import rates
from trialbook.stats.rates import Interval
from trialbook.store import runs
from trialbook.store.trials import trial_rows


class Point(msgspec.Struct, frozen=True, kw_only=True):
    run_id: str
    ran_at: str
    kind: str
    git_sha: str | None
    uncommitted: bool
    agent: str
    agent_model: str | None
    finished: bool
    cases: int
    passed_cases: int
    trials: int
    passed: int
    pass_rate: float
    interval: Interval
    reason: str | None


class History(msgspec.Struct, frozen=True):
    """Newest first."""

    case_id: str | None
    runs: list[Point]


def history_of(db: Connection, case_id: str | None, agent: str | None, limit: int) -> History:
    holding = (
        stored
        for stored in runs.newest_runs(db, agent=agent)
        if case_id is None or runs.planned_case(db, stored, case_id)
    )
    found = list(islice(holding, limit))
    if not found and (latest := next(runs.newest_runs(db), None)):
        agents = {each.run.agent.name for each in runs.newest_runs(db)}
        if agent is not None and agent not in agents:
            raise UsageError(unknown("agent", agent, agents))
        raise UsageError(unknown("case", case_id or "", runs.case_ids(db, latest)))
    return History(case_id, [_point(db, stored, case_id) for stored in found])


def _point(db: Connection, stored: runs.StoredRun, case_id: str | None) -> Point:
    run = stored.run
    held = runs.planned_case(db, stored, case_id) if case_id else None
    rows = list(trial_rows(db, stored, held[0] if held else None))
    results = case_results(runs.case_ids(db, stored), rows)
    tallies = [result.tally for result in results]
    return Point(
        run_id=run.id,
        ran_at=run.started_at,
        kind=run.kind,
        git_sha=run.git.sha,
        uncommitted=bool(run.git.changes),
        agent=run.agent.name,
        agent_model=stored.agent_model,
        finished=all(row.status != "pending" for row in rows),
        cases=len(results),
        passed_cases=sum(result.passed for result in results),
        trials=len(rows),
        passed=sum(tally.passes for tally in tallies),
        pass_rate=rates.pass_rate(tallies),
        interval=rates.rerun_interval(tallies),
        reason=results[0].worst.reason if held and not results[0].passed else None,
    )
