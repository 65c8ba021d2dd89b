"""Each agent and model's newest results, kept apart by the cases that they were measured on."""

from itertools import islice
from sqlite3 import Connection

from trialbook.store import counts, runs
from trialbook.store.runs import StoredRun

_RUNS_PER_AGENT = 30


def fields(db: Connection) -> list[list[StoredRun]]:
    """Finished runs that share their cases and judge, one per agent and model; newest first."""
    recent = [
        stored
        for agent in runs.agent_names(db)
        for stored in islice(runs.newest_runs(db, agent=agent), _RUNS_PER_AGENT)
        if counts.is_finished(db, stored)
    ]
    found: dict[object, dict[object, StoredRun]] = {}
    for stored in sorted(recent, key=lambda each: (each.run.started_at, each.key), reverse=True):
        judge = stored.grading.judge
        field = found.setdefault((stored.cases_hash, judge and judge.hash), {})
        field.setdefault((stored.run.agent.name, stored.agent_model), stored)
    return [list(field.values()) for field in found.values()]
