"""`bisect`."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trialbook.agents.choose import AgentSetup, choose_agent
from trialbook.analysis.bisection import BisectResult
from trialbook.analysis.drift import guarding
from trialbook.api.arguments import Database, Suite, as_sources, blocking
from trialbook.api.preparing import prepare
from trialbook.engine.bisecting import Bisection
from trialbook.engine.checkout import bisectable, cloned
from trialbook.engine.session import Session
from trialbook.provenance.code import changed_files
from trialbook.provenance.commits import described, ends_of
from trialbook.records.baseline import Baseline
from trialbook.records.case import PlannedCase
from trialbook.records.errors import RunStopped, UsageError
from trialbook.records.progress import Progress
from trialbook.records.run import JudgeIdentity
from trialbook.store.calibrations import calibrated
from trialbook.suite.baseline_file import baseline_path, read_baseline
from trialbook.suite.project import SETTINGS_FILE, find_project
from trialbook.system.git import ask_git, repository_of


async def abisect(
    good: str,
    bad: str = "HEAD",
    suite: Suite = None,
    *,
    agent: str | None = None,
    db: Database = None,
    progress: Progress | None = None,
    **choices: Any,
) -> BisectResult:
    """Finds the first commit after `good` at which the agent fails today's cases as at `bad`.

    The commits are checked out in a temporary clone. `choices` are as for `run`.
    """
    project, suite, progress = find_project(db), as_sources(suite) or None, progress or Progress()
    if (top := repository_of(root := project.root)) is None:
        raise UsageError(f"bisect needs a git repository, and {root} is in none")
    good, bad = ends_of(root, good, bad)
    name, settings = bisectable(agent, project)
    async with Session(project, progress) as session:
        options, (today,), cases, _ = await prepare(session, [agent], suite, **choices)
        judge = session.ladder.identity if session.ladder else None
        calibration = calibrated(session.open(create=True), judge.hash) if judge else None
        if options.max_cost is not None:
            await session.require_prices([today])
    tasks = any(each.case.task for each in cases)

    @asynccontextmanager
    async def agent_at(commit: str) -> AsyncIterator[tuple[Session, AgentSetup]]:
        then = checkout.project_at(commit, name, settings, tasks=tasks)
        async with Session(project, progress) as session:
            await prepare(session, [agent], suite, **choices)  # For the judge and the sandbox.
            try:
                yield (
                    session,
                    choose_agent(name, options.model, then, session.secrets, session.prices),
                )
            finally:
                progress.run_ids.clear()  # They are not to be shown, or resumed, on their own.

    search, stopped = Bisection(root, agent_at, cases, options, progress), None
    with cloned(project, top) as checkout:
        try:
            await search.search(good, bad, _baseline_at(root, good, today, cases, judge))
        except RunStopped as stop:
            stopped = str(stop)
    if not stopped and len(search.left) > 1:
        stopped = (
            "the agent cannot run at the commits just before the first that is known to be bad"
        )
    commit = None if stopped else search.left[0]
    subject, files = described(root, commit) if commit else (None, [])
    return BisectResult(
        commit=commit,
        subject=subject,
        files=files,
        likely=search.case is None and bool(search.visits),
        case_id=search.case.case.id if search.case else None,
        stopped=stopped,
        candidates=search.left,
        commits=int(ask_git(root, "rev-list", "--count", f"{good}..{bad}", "--") or 0),
        agent_calls=search.calls,
        search_calls=search.calls - (search.calls_before_search or search.calls),
        visits=search.visits,
        judged=judge is not None,
        calibration=calibration,
    )


def _baseline_at(
    root: Path,
    commit: str,
    agent: AgentSetup,
    cases: Sequence[PlannedCase],
    judge: JudgeIdentity | None,
) -> Baseline | None:
    """The baseline file, if it is of these cases and of this agent as it was at that commit."""
    with suppress(UsageError):
        recorded = read_baseline(baseline_path(root))
        baseline, origin = guarding(recorded, cases, judge, recorded.cases), recorded.agent
        at_commit = replace(origin, commit=commit, uncommitted={})
        if (
            origin.commit
            and origin.name == agent.identity.name
            and len(baseline.cases) == len(cases)
            and changed_files(root, origin, at_commit) == []
            and ask_git(root, "diff", "--quiet", origin.commit, commit, "--", SETTINGS_FILE) == ""
        ):
            return baseline
    return None


bisect = blocking(abisect)
