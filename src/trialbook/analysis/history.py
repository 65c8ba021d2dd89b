"""Runs over time."""

from collections.abc import Sequence
from itertools import islice
from sqlite3 import Connection
from typing import NamedTuple

import msgspec

from trialbook.analysis.changes import recorded_changes
from trialbook.analysis.reliability import Reliability, reliability_of
from trialbook.records.errors import UsageError, unknown
from trialbook.stats import rates
from trialbook.stats.rates import Interval
from trialbook.store import counts, runs
from trialbook.store.runs import StoredRun

_LOOK_BACK = 10  # Runs beyond the last one listed, in which to find what it changed from.


class Point(msgspec.Struct, frozen=True, kw_only=True):
    """`changed` names what differs from the same agent's run before: model, version, settings,
    a watched thing, cases or judge. Runs of one `series` have the same agent, cases and judge."""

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
    changed: list[str]
    series: int


class Trend(msgspec.Struct, frozen=True):
    """The finished runs of one series, oldest first."""

    agent: str
    cases: int
    run_ids: list[str]
    pass_rates: list[float]


class History(msgspec.Struct, frozen=True):
    """Newest first. `reliability` is a single case's, over the runs listed."""

    case_id: str | None
    runs: list[Point]
    trends: list[Trend]
    reliability: Reliability | None


class _Held(NamedTuple):
    """A run, with the position of the one case asked about. `cases` is a hash."""

    stored: StoredRun
    position: int | None
    cases: str
    judge: str | None


def history_of(
    db: Connection, case_id: str | None, agent: str | None, limit: int, skip: int = 0
) -> History:
    holding = (_held(db, stored, case_id) for stored in runs.newest_runs(db, agent=agent))
    found = list(islice(filter(None, holding), skip, skip + limit + _LOOK_BACK))
    if not found and not skip and (latest := next(runs.newest_runs(db), None)):
        agents = runs.agent_names(db)
        if agent is not None and agent not in agents:
            raise UsageError(unknown("agent", agent, agents))
        raise UsageError(unknown("case", case_id or "", runs.case_ids(db, latest)))
    points = _points(db, found, limit)
    listed = [held.stored for held in found[:limit]]
    reliability = reliability_of(db, listed, case_id) if case_id else None
    return History(case_id, points, _trends(points), reliability)


def points_of(db: Connection, newest_first: Sequence[StoredRun]) -> list[Point]:
    """With the marks and the series among exactly these runs."""
    found = [held for stored in newest_first if (held := _held(db, stored, None))]
    return _points(db, found, len(found))


def _points(db: Connection, found: Sequence[_Held], limit: int) -> list[Point]:
    earlier: dict[str, _Held] = {}
    changed = {}
    for held in reversed(found):
        name = held.stored.run.agent.name
        changed[held.stored.key] = _marks(db, earlier[name], held) if name in earlier else []
        earlier[name] = held
    series: dict[tuple[str, str, str | None], int] = {}
    points = []
    for held in found[:limit]:
        number = series.setdefault(
            (held.stored.run.agent.name, held.cases, held.judge), len(series)
        )
        points.append(_point(db, held, changed[held.stored.key], number))
    return points


def _held(db: Connection, stored: StoredRun, case_id: str | None) -> _Held | None:
    judge = stored.grading.judge.hash if stored.grading.judge else None
    if case_id is None:
        return _Held(stored, None, stored.cases_hash, judge)
    if (found := runs.planned_case(db, stored, case_id)) is None:
        return None
    position, planned = found
    hashes = planned.input_hash + planned.grading_hash
    return _Held(stored, position, hashes, judge if planned.case.rubric else None)


def _marks(db: Connection, before: _Held, after: _Held) -> list[str]:
    marks = [change.name for change in recorded_changes(before.stored.origin, after.stored.origin)]
    if before.cases != after.cases and not _alike_by_id(db, before, after):
        marks.append("cases")
    if before.judge and after.judge and before.judge != after.judge:
        marks.append("judge")
    return marks


def _alike_by_id(db: Connection, before: _Held, after: _Held) -> bool:
    """Imported results have no hashes, so only their ids can be seen to change."""
    if before.stored.run.agent.hash and after.stored.run.agent.hash:
        return False
    if before.position is not None:  # Both hold the one case that was asked about.
        return True
    return set(runs.case_ids(db, before.stored)) == set(runs.case_ids(db, after.stored))


def _point(db: Connection, held: _Held, changed: list[str], series: int) -> Point:
    stored, position, run = held.stored, held.position, held.stored.run
    tallies = counts.tallies(db, stored, position)
    passed, trials = map(sum, zip(*tallies, strict=True))
    reason = None
    if position is not None and passed < trials:
        *_, reason = counts.example(db, stored, position, passing=False)
    return Point(
        run_id=run.id,
        ran_at=run.started_at,
        kind=run.kind,
        git_sha=run.git.sha,
        uncommitted=bool(run.git.changes),
        agent=run.agent.name,
        agent_model=stored.agent_model,
        finished=counts.is_finished(db, stored),
        cases=len(tallies),
        passed_cases=sum(passes == trials for passes, trials in tallies),
        trials=trials,
        passed=passed,
        pass_rate=rates.pass_rate(tallies),
        interval=rates.rerun_interval(tallies),
        reason=reason,
        changed=changed,
        series=series,
    )


def _trends(points: Sequence[Point]) -> list[Trend]:
    trends: dict[int, Trend] = {}
    for point in points:
        if point.finished:
            trend = trends.setdefault(point.series, Trend(point.agent, point.cases, [], []))
            trend.run_ids.insert(0, point.run_id)
            trend.pass_rates.insert(0, point.pass_rate)
    return [trend for trend in trends.values() if len(trend.run_ids) > 1]
