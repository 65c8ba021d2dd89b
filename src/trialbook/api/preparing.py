"""From a command's arguments to agents and cases that fit together, before any call is made."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from trialbook.agents.choose import AgentSetup, AgentSpec
from trialbook.api.arguments import Names, Suite, as_names, as_sources, run_options, suite_paths
from trialbook.engine.session import Session
from trialbook.records.case import PlannedCase
from trialbook.records.errors import Problems, UsageError, some_of
from trialbook.records.run import RunOptions
from trialbook.records.task import KINDS, Kind
from trialbook.suite.cases import Source, load_cases, select, suite_files
from trialbook.suite.files import shown

_WHY_NOT = {
    "tasks": "coding tasks need a command agent or a preset",
    "cases": "a coding agent's preset takes only tasks",
}


class Prepared(NamedTuple):
    """`notes` says what was left out, for the report."""

    options: RunOptions
    setups: list[AgentSetup]
    cases: list[PlannedCase]
    notes: list[str]


async def prepare(
    session: Session,
    agents: Sequence[AgentSpec],
    suite: Suite = None,
    *,
    model: str | None = None,
    tags: Names = (),
    cases: Names = (),
    judge: bool = True,
    judge_cheap: str | None = None,
    judge_strict: str | None = None,
    sandbox: bool = True,
    cluster: str | None = None,
    **limits: Any,
) -> Prepared:
    """Also chooses the session's judge. Raises UsageError with every problem found."""
    project, sources = session.project, as_sources(suite)
    options = run_options(project.settings.run, **limits)
    options = replace(options, model=model, suite=suite_paths(sources, project.root))
    problems, setups = Problems(), []
    kinds = set(KINDS)
    for agent in agents:
        with problems.gathered():
            setups.append(session.choose_agent(agent, model))
            kinds &= set(setups[-1].kinds)
    with problems.gathered():
        if not kinds:
            raise UsageError("a chat agent and a coding agent's preset have no case in common")
        loaded = load_cases(sources, project.root, kinds)
        chosen = select(loaded, as_names(tags), as_names(cases))
        options = replace(options, partial=len(chosen) < len(loaded))
        notes = _left_out(chosen, sources or [project.root / "evals"], kinds)
        if judge and any(each.case.rubric for each in chosen):
            session.choose_judge({"cheap": judge_cheap, "strict": judge_strict}, options)
        if setups and any(each.case.task for each in chosen):
            await session.coding.open(
                (each.case for each in chosen), sandbox=sandbox, cluster=cluster
            )
            for setup in setups:
                with problems.gathered():
                    await session.coding.require(setup)
            options = replace(
                options,
                sandbox=session.coding.kind,
                task_timeout=limits.get("timeout"),
                claim_judge=(judge_cheap or "") if judge else None,
                cluster=cluster,
            )
            if session.coding.cluster and limits.get("concurrency") is None:
                options = replace(options, concurrency=session.coding.cluster.slots)
        if not all(each.case.task for each in chosen):
            if cluster:
                notes.append("chat cases only wait for their agent, so they ran from this machine")
            for setup in setups:
                if setup.coder:  # A chat case runs here, so its variables must be set here.
                    setup.variables.expand_all(setup.coder.env)
    problems.raise_any()
    if len({setup.identity.name for setup in setups}) < len(setups):
        raise UsageError("the same agent is named twice; use --repeats for more trials")
    return Prepared(options, setups, chosen, notes)


def _left_out(chosen: list[PlannedCase], sources: Sequence[Source], kinds: set[Kind]) -> list[str]:
    """A folder gives what the agents can take. A file that is named must suit them."""
    if len(kinds) == len(KINDS):
        return []
    other: Kind = "tasks" if "cases" in kinds else "cases"
    if unsuited := [each.case.id for each in chosen if bool(each.case.task) == (other == "tasks")]:
        raise UsageError(f"{_WHY_NOT[other]}: {some_of(unsuited)}")
    paths = (Path(each).absolute() for each in sources if isinstance(each, str | PathLike))
    left = [shown(file) for path in paths if path.is_dir() for file in suite_files(path, [other])]
    return [f"left out {some_of(left, 3)}: {_WHY_NOT[other]}"] if left else []
