"""`baseline` and `gate`."""

import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from msgspec.structs import replace

from trialbook.agents.choose import AgentSpec
from trialbook.analysis import baseline as recording
from trialbook.analysis.baseline import BaselineResult
from trialbook.analysis.comparable import require_finished
from trialbook.analysis.drift import drift_of, guarding
from trialbook.analysis.gate import GateResult, gate_result
from trialbook.analysis.standing import Standing
from trialbook.api.arguments import Database, Names, Suite, as_names, as_sources, blocking
from trialbook.api.preparing import prepare
from trialbook.engine.baselining import conclude, resume_baseline, run_baseline
from trialbook.engine.gating import resume_gate, run_gate
from trialbook.engine.session import Session
from trialbook.records.baseline import (
    DEFAULT_TRIALS,
    FEWEST_TRIALS,
    MOST_TRIALS,
    Baseline,
    BaselinePolicy,
    GatePolicy,
)
from trialbook.records.case import PlannedCase
from trialbook.records.errors import UsageError, some_of
from trialbook.records.progress import Progress
from trialbook.records.run import RunOptions
from trialbook.records.task import KINDS
from trialbook.store import counts, runs
from trialbook.store.database import open_database
from trialbook.store.policies import policy_of
from trialbook.store.references import find_run
from trialbook.suite.baseline_file import (
    baseline_path,
    file_hash,
    is_meant_as_baseline,
    read_baseline,
)
from trialbook.suite.cases import Source, load_cases, suite_files
from trialbook.suite.files import shown
from trialbook.suite.project import find_project
from trialbook.system.git import commit_of

File = str | os.PathLike[str] | None


async def agate(
    suite: Suite = None,
    *,
    agent: AgentSpec = None,
    tags: Names = (),
    live: AgentSpec = None,
    baseline: File = None,
    allow_inconclusive: bool = False,
    db: Database = None,
    progress: Progress | None = None,
    **choices: Any,
) -> GateResult:
    """Decides in the fewest calls whether the agent has become worse than its baseline.

    `live` is the agent that the baseline was recorded with, if it can still be run. `choices`
    are as for `run`. Raises UsageError, before any call is made, if there is no baseline, or if
    a case or the judge has changed since it was recorded.
    """
    project, suite, tags = find_project(db), as_sources(suite) or None, as_names(tags)
    recorded = read_baseline(baseline_path(project.root, baseline))
    async with Session(project, progress) as session:
        options, (setup,), cases, notes = await prepare(
            session, [agent], suite, tags=tags, **choices
        )
        unselected = _unselected(project.root, suite, recorded, cases)
        judge = session.ladder.identity if session.ladder else None
        # With --case, it is no weakening that a case of the set is left out.
        whole_sets = () if choices.get("cases") else tags
        guard = guarding(recorded, cases, judge, unselected, whole_sets)
        if not (tags or choices.get("cases")):
            notes += _not_run(unselected)
        policy = GatePolicy(guard, project.settings.gate, allow_inconclusive, notes=tuple(notes))
        old = None if live is None else session.choose_agent(live, None)
        new = setup.identity
        if old and old.identity.name == new.name and old.identity.hash == new.hash:
            raise UsageError(
                "--live names the agent under test; name the one that the baseline had"
            )
        return await run_gate(session, policy, setup, cases, options, live=old)


def gate_run(
    run: str = "latest",
    *,
    baseline: File = None,
    allow_inconclusive: bool = False,
    db: Database = None,
) -> GateResult:
    """The gate's decision from the trials of a stored run alone, calling no agent."""
    project = find_project(db)
    root, recorded = project.root, read_baseline(baseline_path(project.root, baseline))
    with open_database(project.database) as connection:
        stored = find_run(connection, run, root)
        if stored.run.kind == "baseline":
            raise UsageError(
                f"run {stored.run.id} recorded a baseline, and would be compared with itself; "
                "name another run, or leave out --from"
            )
        cases = _hashed_cases(connection, stored)
        unselected = _unselected(root, _suite_of(stored, root), recorded, cases)
        guard = guarding(recorded, cases, stored.grading.judge, unselected)
        notes = _not_run(unselected)
        if stored.run.git.sha != commit_of(root, "HEAD"):
            notes.append(f"run {stored.run.id} was not made at the commit that is checked out")
        policy = GatePolicy(guard, project.settings.gate, allow_inconclusive, notes=tuple(notes))
        standing = Standing(connection, policy, stored)
        unfinished = None if counts.is_finished(connection, stored) else "the run is unfinished"
        return gate_result(standing, root, unfinished or counts.first_ungraded(connection, stored))


async def abaseline(
    suite: Suite = None,
    *,
    agent: AgentSpec = None,
    repeats: int | None = None,
    afresh: bool = False,
    baseline: File = None,
    db: Database = None,
    progress: Progress | None = None,
    **choices: Any,
) -> BaselineResult:
    """Records what the gate compares against, in evals/baseline.json.

    It pays only for the cases that are new, edited or doing better, unless `afresh` (`--all`).
    `choices` are as for `run`.
    """
    project, suite = find_project(db), as_sources(suite) or None
    root, path = project.root, baseline_path(project.root, baseline)
    trials, notes = _trials_for_baseline(repeats)
    earlier = _earlier(path, afresh)
    async with Session(project, progress) as session:
        options, (setup,), cases, left_out = await prepare(session, [agent], suite, **choices)
        policy = _recording_all(root, path, earlier, suite, cases, trials, (*notes, *left_out))
        if policy.earlier and not afresh:
            known, least = policy.earlier.cases, trials if repeats else FEWEST_TRIALS
            judge = session.ladder.identity if session.ladder else None
            reasons = recording.reasons_to_record(
                session.open(create=True), policy.earlier, cases, judge, setup.identity.name, least
            )
            tried = (c for c in policy.reasons if c not in reasons and not known[c].passes)
            policy = replace(policy, reasons=reasons, tried=tuple(tried))
        return await run_baseline(session, policy, setup, cases, options)


def baseline_from_run(
    run: str = "latest", *, baseline: File = None, db: Database = None
) -> BaselineResult:
    """Records the cases of a stored run afresh from its trials, calling no agent."""
    project = find_project(db)
    root, path = project.root, baseline_path(project.root, baseline)
    with open_database(project.database) as connection:
        stored = find_run(connection, run, root)
        require_finished(connection, stored)
        cases = _hashed_cases(connection, stored)
        fewest = min(tally.trials for tally in counts.tallies(connection, stored))
        trials, notes = _trials_for_baseline(fewest)
        earlier, suite = _earlier(path, afresh=True), _suite_of(stored, root)
        policy = _recording_all(root, path, earlier, suite, cases, trials, notes)
        return replace(conclude(connection, root, policy, stored), agent_calls=0)


async def carry_on(
    session: Session, found: runs.StoredRun, options: RunOptions, agent: AgentSpec
) -> GateResult | BaselineResult | None:
    """`resume` for a run of the gate or of `baseline`. None if it is to be resumed as any other."""
    policy = policy_of(session.db, found)
    if isinstance(policy, GatePolicy):
        return await resume_gate(session, policy, found, options, agent)
    return await resume_baseline(session, policy, found, options, agent) if policy else None


def _recording_all(
    root: Path,
    path: Path,
    earlier: Baseline | None,
    suite: Suite,
    cases: Sequence[PlannedCase],
    trials: int,
    notes: tuple[str, ...],
) -> BaselinePolicy:
    """Of the earlier baseline, only the cases that have left the suite are dropped."""
    removed = []
    if earlier:
        removed = drift_of(earlier, cases, None, _unselected(root, suite, earlier, cases)).removed
    return BaselinePolicy(
        file=os.path.relpath(path, root),
        file_hash=file_hash(path),
        earlier=earlier and recording.kept(earlier, cases, removed),
        repeats=trials,
        reasons={each.case.id: "recorded afresh" if earlier else "new" for each in cases},
        removed=tuple(removed),
        notes=notes,
    )


def _suite_of(stored: runs.StoredRun, root: Path) -> Suite:
    return [root / each for each in stored.run.options.suite] or None


def _not_run(unselected: set[str]) -> list[str]:
    return [f"in the baseline, but not run: {some_of(sorted(unselected))}"] if unselected else []


def _unselected(
    root: Path, suite: Suite, baseline: Baseline, cases: Sequence[PlannedCase]
) -> set[str]:
    """The baseline's other cases that are still in the suite named, or else in evals/."""
    absent = baseline.cases.keys() - {each.case.id for each in cases}
    found: set[str] = set()
    for source, kind in product([*as_sources(suite), root / "evals"], sorted(KINDS)):
        files: Sequence[Source] = [source]
        if isinstance(source, str | os.PathLike) and not Path(source).is_file():
            files = suite_files(Path(source).absolute(), [kind]) if Path(source).is_dir() else []
        if files and len(found) < len(absent):
            found |= absent & {each.case.id for each in load_cases(files, root)}
    return found


def _earlier(path: Path, afresh: bool) -> Baseline | None:
    """A spoilt baseline is replaced only when that is asked for, and another file never."""
    try:
        return read_baseline(path, allow_thin=True) if path.exists() else None
    except UsageError:
        if not is_meant_as_baseline(path):
            raise UsageError(
                f"{shown(path)} exists and is no baseline; name another file"
            ) from None
        if afresh:
            return None
        raise


def _trials_for_baseline(repeats: int | None) -> tuple[int, tuple[str, ...]]:
    if repeats is None:
        return DEFAULT_TRIALS, ()
    if repeats < FEWEST_TRIALS:
        raise UsageError(
            f"a baseline needs at least {FEWEST_TRIALS} trials of each case, not {repeats}: "
            "with fewer, the gate misses most regressions"
        )
    if repeats > MOST_TRIALS:
        capped = f"a baseline holds the first {MOST_TRIALS} trials of each case, not {repeats}"
        return MOST_TRIALS, (capped,)
    return repeats, ()


def _hashed_cases(db: Connection, stored: runs.StoredRun) -> list[PlannedCase]:
    cases = runs.planned_cases(db, stored)
    if not all(each.input_hash for each in cases):
        raise UsageError(
            f"run {stored.run.id} holds imported results, whose cases are unknown; "
            "`trialbook compare` takes those"
        )
    return cases


gate = blocking(agate)
baseline = blocking(abaseline)
