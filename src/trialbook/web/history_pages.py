"""Runs over time: the answer, the list and the grid."""

from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from trialbook.analysis.changes import all_changes
from trialbook.analysis.comparison import compare_runs
from trialbook.analysis.gate import stored_gate
from trialbook.analysis.history import history_of, points_of
from trialbook.analysis.outlook import Outlook, outlooks
from trialbook.analysis.summary import summarize
from trialbook.api.reading import reading
from trialbook.records.errors import UsageError, unknown
from trialbook.report.html.contents import worst_first
from trialbook.store import counts, runs
from trialbook.store.counts import CaseCounts
from trialbook.store.runs import StoredRun
from trialbook.system.git import ask_git
from trialbook.web.visit import Page, Visit, paged

_RUNS = 20


def overview(visit: Visit) -> Page:
    with reading(visit.database) as (db, root):
        agents, agent = _agents(db, visit)
        newest = next(runs.newest_runs(db, agent=agent), None)
        if newest is None:
            return Page("no_runs.html", {"section": "Overview"})
        agent = newest.run.agent.name
        found = outlooks(db, islice(runs.newest_runs(db, agent=agent), _RUNS))
        context = {
            "agents": agents,
            "agent": agent,
            "unfinished": None if counts.is_finished(db, newest) else newest.run,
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
    down = (name for name, each in shifts.items() if each.shift not in ("improved", "higher"))
    fell = {name: place for place, name in enumerate(down)}
    worrying = worst_first(c for c in result.results if not c.passed or c.case_id in fell)
    return {
        "outlook": outlook,
        "run": result,
        "gate": stored_gate(db, root, latest),
        "comparison": comparison,
        "changes": changes,
        "commits": commits,
        "shifts": shifts,
        "worrying": sorted(worrying, key=lambda case: fell.get(case.case_id, len(fell))),
        "points": points_of(db, outlook.runs),
    }


def _subjects(root: Path, old: str | None, new: str | None) -> list[str]:
    """Of the commits after the old one, up to the new one; none if this clone lacks them."""
    if not (old and new):
        return []
    log = ("log", "--format=%s", "--no-show-signature", "--end-of-options", f"{old}..{new}", "--")
    return (ask_git(root, *log) or "").encode(errors="replace").decode().splitlines()


def listing(visit: Visit) -> Page:
    page = visit.number("page") or 1
    with reading(visit.database) as (db, _):
        agents, agent = _agents(db, visit)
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
            "page": page,
            "more": len(points) > _RUNS,
        },
    )


def grid(visit: Visit) -> Page:
    search = visit.text("search").strip()
    with reading(visit.database) as (db, _):
        agents, agent = _agents(db, visit)
        if not (shown := list(islice(runs.newest_runs(db, agent=agent), _RUNS))):
            return Page("no_runs.html", {"section": "Grid"})
        points = points_of(db, shown)
        rows = _grid_rows(db, shown)
    fitting = [row for row in rows if search.casefold() in row[0].casefold()]
    return Page(
        "grid.html",
        {
            "agents": agents,
            "filters": {"agent": agent, "search": search},
            "points": points,
            "cases": paged(fitting, visit),
        },
    )


def _grid_rows(
    db: Connection, newest_first: list[StoredRun]
) -> list[tuple[str, dict[str, CaseCounts]]]:
    """Each case's counts by run. The newest run's cases lead, those that fell most first."""
    cases: dict[str, dict[str, CaseCounts]] = {}
    for stored in newest_first:
        for case in counts.case_counts(db, stored):
            cases.setdefault(case.case_id, {})[stored.run.id] = case

    def urgency(row: tuple[str, dict[str, CaseCounts]]) -> tuple[bool, float, float]:
        cells = row[1]
        rates = [cell.passes / cell.trials for cell in cells.values() if not cell.pending] or [1]
        usual = sum(rates) / len(rates)
        return newest_first[0].run.id not in cells, min(0, rates[0] - usual), usual

    return sorted(cases.items(), key=urgency)


def _agents(db: Connection, visit: Visit) -> tuple[list[str], str | None]:
    """All of them, and the one asked for."""
    agents, agent = runs.agent_names(db), visit.text("agent") or None
    if agent is not None and agent not in agents:
        raise UsageError(unknown("agent", agent, agents))
    return agents, agent
