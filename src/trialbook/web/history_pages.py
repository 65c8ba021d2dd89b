"""Runs over time: the answer, the list and the grid."""

from collections.abc import Iterable
from itertools import combinations, islice
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from trialbook.analysis.changes import all_changes
from trialbook.analysis.comparison import CaseShift, compare_runs
from trialbook.analysis.gate import stored_gate
from trialbook.analysis.grid import grid_rows
from trialbook.analysis.history import Point, history_of, points_of
from trialbook.analysis.outlook import Outlook, outlooks
from trialbook.analysis.summary import CaseResult, RunResult, summarize
from trialbook.api.reading import reading
from trialbook.records.errors import UsageError, unknown
from trialbook.report.html.contents import worst_first
from trialbook.store import counts, runs
from trialbook.system.git import ask_git
from trialbook.web.visit import Page, Visit, paged

_RUNS = 20
_EVERY_AGENT = "*"


def overview(visit: Visit) -> Page:
    with reading(visit.database) as (db, root):
        if (agent := _agent(db, visit)) is None:
            return Page("no_runs.html", {"section": "Overview"})
        recent = list(islice(runs.newest_runs(db, agent=agent), _RUNS))
        found = outlooks(db, recent)
        context = {
            "agents": runs.agent_names(db),
            "agent": agent,
            "unfinished": None if counts.is_finished(db, recent[0]) else recent[0].run,
            "outlooks": found,
            "outlook": None,
        }
        if found:
            asked = (each for each in found if each.runs[0].run.id == visit.text("run"))
            context |= _explained(db, root, next(asked, found[0]))
    return Page("overview.html", context)


def _explained(db: Connection, root: Path, outlook: Outlook) -> dict[str, Any]:
    latest, before = outlook.runs[0], outlook.before
    result = summarize(db, latest, reviewed=False)
    comparison = compare_runs(db, root, before, latest, common=True) if before else None
    changes, commits = comparison.changes if comparison else [], []
    if before and (since := outlook.since):
        if since is not latest:
            changes = all_changes(db, root, before.origin, since.origin)
        commits = _subjects(root, before.run.git.sha, since.run.git.sha)
    shifts = {each.case_id: each for each in comparison.shifts} if comparison else {}
    gate = stored_gate(db, root, latest)
    blamed = {case.case_id: case for case in gate.results if case.fails_gate} if gate else {}
    return {
        "outlook": outlook,
        "run": result,
        "gate": gate,
        "blamed": blamed,
        "comparison": comparison,
        "changes": changes,
        "commits": commits,
        "shifts": shifts,
        "worrying": _worrying(result, blamed, shifts),
        "points": points_of(db, outlook.runs),
    }


def _worrying(
    result: RunResult, blamed: Iterable[str], shifts: dict[str, CaseShift]
) -> list[CaseResult]:
    """The cases that a gate blamed, those that got worse, and the others that did not pass."""
    cases = {case.case_id: case for case in result.results}
    worse = [name for name, each in shifts.items() if each.shift not in ("improved", "higher")]
    leading = [cases.pop(name) for name in dict.fromkeys([*blamed, *worse])]
    return leading + worst_first(case for case in cases.values() if not case.passed)


def _subjects(root: Path, old: str | None, new: str | None) -> list[str]:
    """Of the commits after the old one, up to the new one; none if this clone lacks them."""
    if not (old and new):
        return []
    log = ("log", "--format=%s", "--no-show-signature", "--end-of-options", f"{old}..{new}", "--")
    return (ask_git(root, *log) or "").encode(errors="replace").decode().splitlines()


def listing(visit: Visit) -> Page:
    page = visit.number("page") or 1
    with reading(visit.database) as (db, _):
        agents = runs.agent_names(db)
        agent = _agent(db, visit) if visit.text("agent") else None
        points = history_of(db, None, agent, _RUNS + 1, (page - 1) * _RUNS).runs
    if not agents:
        return Page("no_runs.html", {"section": "Runs"})
    if not points:
        raise UsageError(f"the runs end before page {page}")
    return Page(
        "runs.html",
        {
            "agents": agents,
            "agent": agent,
            "points": points[:_RUNS],
            "suggested": _suggested_pair(points[:_RUNS]),
            "page": page,
            "more": len(points) > _RUNS,
        },
    )


def _suggested_pair(newest_first: list[Point]) -> dict[str, str]:
    """The newest finished run that has an earlier one like it, and that one."""
    finished = [point for point in newest_first if point.finished]
    for after, before in combinations(finished, 2):
        if after.series == before.series:
            return {"before": before.run_id, "after": after.run_id}
    return {}


def grid(visit: Visit) -> Page:
    search = visit.text("search").strip()
    with reading(visit.database) as (db, _):
        agents = runs.agent_names(db)
        agent = None if visit.text("agent") == _EVERY_AGENT else _agent(db, visit)
        if not (shown := list(islice(runs.newest_runs(db, agent=agent), _RUNS))):
            return Page("no_runs.html", {"section": "Grid"})
        points = points_of(db, shown)
        rows = grid_rows(db, shown)
    fitting = [row for row in rows if search.casefold() in row.case_id.casefold()]
    return Page(
        "grid.html",
        {
            "agents": agents,
            "every_agent": _EVERY_AGENT,
            "filters": {"agent": agent or _EVERY_AGENT, "search": search},
            "points": points,
            "cases": paged(fitting, visit),
        },
    )


def _agent(db: Connection, visit: Visit) -> str | None:
    """The one asked for, or else the newest run's. None if there is no run."""
    if agent := visit.text("agent"):
        if agent not in (agents := runs.agent_names(db)):
            raise UsageError(unknown("agent", agent, agents))
        return agent
    newest = next(runs.newest_runs(db), None)
    return newest.run.agent.name if newest else None
