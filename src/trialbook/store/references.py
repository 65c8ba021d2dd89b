"""From what a user calls a run to the stored run."""

import re
from itertools import groupby, islice
from pathlib import Path
from sqlite3 import Connection

from trialbook.records.errors import UsageError, some_of, unknown
from trialbook.store.runs import StoredRun, newest_runs
from trialbook.system.git import commit_of


def find_runs(db: Connection, reference: str, root: Path) -> list[StoredRun]:
    """The run, or those that ran together, for an id, `latest~N`, a revision, or `RUN:AGENT`."""
    if exact := list(newest_runs(db, run_id=reference)):  # An imported id may hold a colon.
        return exact
    name, _, agent = reference.partition(":")
    name = name or "latest"
    if back := re.fullmatch(r"latest(?:~(\d{0,9}))?", name):
        steps = 0 if back[1] is None else int(back[1] or 1)
        sessions = groupby(newest_runs(db), key=lambda each: each.run.group or each.run.id)
        found = [next(runs) for _, runs in islice(sessions, steps, steps + 1)]
        if not found:
            raise UsageError(f'there is no run "{name}"; `trialbook history` lists the runs')
    elif found := list(islice(newest_runs(db, id_prefix=name), 6)):
        if len(found) > 1:
            raise UsageError(f'"{name}" fits several runs: {some_of(f.run.id for f in found)}')
        if not agent:
            return found
    else:
        found = [_newest_at(db, name, agent, root)]
    group = found[0].run.group
    together = list(newest_runs(db, group=group))[::-1] if group else found
    chosen = [each for each in together if not agent or each.run.agent.name == agent]
    if not chosen:
        raise UsageError(unknown("agent", agent, (each.run.agent.name for each in together)))
    return chosen


def find_run(db: Connection, reference: str, root: Path) -> StoredRun:
    first, *others = find_runs(db, reference, root)
    if others:
        names = some_of(f"{reference}:{each.run.agent.name}" for each in (first, *others))
        raise UsageError(f'several agents ran together in "{reference}"; pick one: {names}')
    return first


def _newest_at(db: Connection, revision: str, agent: str, root: Path) -> StoredRun:
    if (sha := commit_of(root, revision)) is None:
        raise UsageError(
            f'"{revision}" is neither a run nor a git revision; `trialbook history` lists the runs'
        )
    if (found := next(newest_runs(db, git_sha=sha, agent=agent or None), None)) is None:
        raise UsageError(f"no run {f'of {agent} ' if agent else ''}was made at commit {sha[:7]}")
    return found
