"""From a command's arguments to agents and cases that fit together, before any call is made."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from trialbook.agents.choose import AgentSetup, AgentSpec
from trialbook.api.arguments import Names, Suite, as_names, as_sources, run_options, suite_paths
from trialbook.engine.session import Session
from trialbook.records.case import PlannedCase
from trialbook.records.errors import Problems, UsageError
from trialbook.records.run import RunOptions
from trialbook.suite.cases import load_cases, select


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
    **limits: Any,
) -> Prepared:
    """Also chooses the session's judge. Raises UsageError with every problem found."""
    project, sources = session.project, as_sources(suite)
    options = run_options(project.settings.run, **limits)
    options = replace(options, model=model, suite=suite_paths(sources, project.root))
    problems = Problems()
    setups: list[AgentSetup] = []
    with problems.gathered():
        chosen = select(load_cases(sources, project.root), as_names(tags), as_names(cases))
        if judge and any(each.case.rubric for each in chosen):
            session.choose_judge({"cheap": judge_cheap, "strict": judge_strict}, options)
    for agent in agents:
        with problems.gathered():
            setups.append(session.choose_agent(agent, model))
    problems.raise_any()
    if len({setup.identity.name for setup in setups}) < len(setups):
        raise UsageError("the same agent is named twice; use --repeats for more trials")
    return Prepared(options, setups, chosen, [])
