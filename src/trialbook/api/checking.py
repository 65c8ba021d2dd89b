"""`check`: everything that `run` would refuse, found without paying for a call."""

from collections import Counter

from trialbook.agents.caller import Attempt, TrialRefusedError
from trialbook.agents.choose import AgentSetup, AgentSpec
from trialbook.analysis.checks import CheckResult, SampleCall
from trialbook.api.arguments import (
    Database,
    Names,
    Suite,
    as_names,
    as_sources,
    blocking,
    run_options,
)
from trialbook.api.preparing import prepare
from trialbook.engine.session import Session
from trialbook.grading.checks import run_checks, verdict_from
from trialbook.grading.custom import run_custom_checks
from trialbook.provenance.watch import take_snapshots
from trialbook.records.case import Case, PlannedCase
from trialbook.records.errors import NotSetError, Problems, RunStopped, UsageError
from trialbook.records.limits import MAX_RAW_VERDICT_CHARS
from trialbook.records.run import RunOptions
from trialbook.records.trial import Problem
from trialbook.suite.cases import load_cases, select
from trialbook.suite.project import find_project


async def acheck(
    suite: Suite = None,
    *,
    agent: AgentSpec = None,
    tags: Names = (),
    cases: Names = (),
    call: bool = False,
    tasks: bool = False,
    sandbox: bool = True,
    db: Database = None,
) -> CheckResult:
    """Validates the settings and the cases. With `call`, also puts the first case to the agent.

    With `tasks`, proves that each task fails untouched and passes with its solution.
    """
    project = find_project(db)
    options = run_options(project.settings.run)
    async with Session(project) as session:
        problems = Problems()
        chosen: list[Case] = []
        with problems.gathered():
            loaded = load_cases(as_sources(suite), project.root)
            chosen = [each.case for each in select(loaded, as_names(tags), as_names(cases))]
            if any(case.rubric for case in chosen):
                session.choose_judge({}, options)
        coding = [case for case in chosen if case.task]
        specs: list[AgentSpec] = [] if agent or call else [*project.settings.agents]
        setups = []
        for spec in specs or ([] if tasks and not (agent or call) else [agent]):
            with problems.gathered():
                setups.append(session.choose_agent(spec, None))
                await _find_watched_files(setups[-1])
                if coding and setups[-1].coder:
                    await session.coding.open((), sandbox=sandbox)
                    await session.coding.require(setups[-1])
        if coding:
            with problems.gathered():
                await session.coding.open(coding, sandbox=sandbox)
        not_set = [error for error in problems.errors if isinstance(error, NotSetError)]
        if setups or not call:
            problems.errors = [error for error in problems.errors if error not in not_set]
        problems.raise_any()
        if tasks and not coding:
            raise UsageError("--tasks: there is no task; they are the files evals/tasks/ID.yaml")
        sample = None
        if call:
            prepared = await prepare(
                session, [agent], suite, tags=tags, cases=cases, judge=False, sandbox=sandbox
            )
            sample = await _sample(session, prepared.setups[0], prepared.cases[0], prepared.options)
        return CheckResult(
            cases=len(chosen),
            judged_cases=sum(bool(case.rubric) for case in chosen),
            tags=dict(Counter(tag for case in chosen for tag in case.tags)),
            agents=[setup.identity.name for setup in setups],
            not_set=list(dict.fromkeys(each for error in not_set for each in error.problems)),
            call=sample,
            tasks=len(coding),
            proofs=await session.coding.prove(coding, options.concurrency) if tasks else [],
        )


async def _find_watched_files(setup: AgentSetup) -> None:
    """Other watched things cost a call, and `start` may be what writes the files."""
    if not setup.launch:
        of_files = {name: watch for name, watch in setup.watch.items() if watch.files}
        await take_snapshots(of_files, setup.folder, setup.variables)


async def _sample(
    session: Session, setup: AgentSetup, planned: PlannedCase, options: RunOptions
) -> SampleCall:
    case, tidy = planned.case, session.secrets.tidy
    session.choose_user([planned], options)
    caller, attempt = await session.start_agent(setup, options), Attempt()
    await session.snapshots(setup)
    try:
        trial = await caller.attempt(case, attempt)
    except TrialRefusedError as refusal:
        trial = refusal.trial
    except RunStopped as stop:
        trial = attempt.trial(Problem("agent", str(stop)))
    raw = [tidy(str(answer), MAX_RAW_VERDICT_CHARS) for answer in attempt.answers]
    if trial.error:
        trial = attempt.trial(Problem(trial.error.blame, tidy(trial.error.message)))
        verdict = None
    elif case.task:
        verdict = await session.coding.examine(case, trial)
    else:
        own = await run_custom_checks(case, trial, session.project.root, options.timeout)
        verdict = verdict_from(run_checks(case, trial) + own)
    return session.secrets.mask(SampleCall(case.id, raw, trial, verdict))


check = blocking(acheck)
