"""`run`, `resume` and `grade`."""

from collections.abc import Sequence
from typing import Any

from trialbook.agents.choose import AgentSpec
from trialbook.analysis.summary import RunResult, summarize
from trialbook.api.arguments import (
    Database,
    Names,
    Suite,
    as_sources,
    blocking,
    run_options,
)
from trialbook.api.preparing import prepare
from trialbook.engine.session import Session
from trialbook.records.progress import Progress
from trialbook.store.references import find_run, find_runs
from trialbook.store.runs import StoredRun
from trialbook.suite.project import find_project
lazy from trialbook.analysis.baseline import BaselineResult
lazy from trialbook.analysis.gate import GateResult
lazy from trialbook.api.deciding import carry_on
lazy from trialbook.engine.regrading import begin_grading, cases_to_grade_by
lazy from trialbook.engine.resuming import take_up, todays_cases
lazy from trialbook.report.plan import size_line


async def arun(
    suite: Suite = None,
    *,
    agent: AgentSpec = None,
    model: str | None = None,
    tags: Names = (),
    cases: Names = (),
    repeats: int | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    max_cost: float | None = None,
    judge: bool = True,
    judge_cheap: str | None = None,
    judge_strict: str | None = None,
    sandbox: bool = True,
    cluster: str | None = None,
    batch: bool = False,
    wait: bool = True,
    db: Database = None,
    progress: Progress | None = None,
) -> RunResult:
    """Runs a suite against an agent, and stores every trial.

    `suite` is a file, a folder, a case as a dict, or a list of these; by default, evals/.
    `agent` is a function, or anything that `--agent` takes. The rest are the command's options.
    Raises UsageError, before any call is made, if the suite or the settings are wrong.
    """
    options = dict(locals())
    del options["agent"]
    (result,) = await arun_agents([agent], **options)
    return result


async def arun_agents(
    agents: Sequence[AgentSpec],
    suite: Suite = None,
    *,
    batch: bool = False,
    wait: bool = True,
    db: Database = None,
    progress: Progress | None = None,
    **choices: Any,
) -> list[RunResult]:
    """Like `arun`, for several agents: their trials are interleaved, and each makes a run."""
    async with Session(find_project(db), progress, batch=batch, wait=wait) as session:
        options, setups, chosen, notes = await prepare(session, agents, suite, **choices)
        if len(setups) > 1:
            session.progress.announce(size_line(len(chosen), options.repeats))
        jobs = await session.begin(setups, chosen, options)
        stopped = await session.finish(jobs, options)
        finished = [job.stored for job in jobs]
        del jobs, chosen  # A large suite and its results need not be in memory together.
        return [summarize(session.db, stored, stopped, notes) for stored in finished]


async def aresume(
    run: str = "latest",
    *,
    errors: bool = False,
    agent: AgentSpec = None,
    cluster: str | None = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    batch: bool = False,
    wait: bool = True,
    db: Database = None,
    progress: Progress | None = None,
) -> RunResult | GateResult | BaselineResult:
    """Finishes a stopped run. With `errors`, also redoes the judge's and the harness's errors.

    `agent` is needed only if the run could not store it: a function, or an address with a password.
    """
    results = await resume_runs(**locals(), only_one=True)
    return results[0] if isinstance(results, list) else results


async def resume_runs(
    run: str,
    *,
    errors: bool,
    agent: AgentSpec,
    cluster: str | None,
    batch: bool,
    wait: bool,
    db: Database,
    progress: Progress | None,
    only_one: bool = False,
    **limits: Any,
) -> list[RunResult] | GateResult | BaselineResult:
    project = find_project(db)
    async with Session(project, progress, batch=batch, wait=wait) as session:
        found = _runs_named(session, run, only_one=only_one)
        options = run_options(found[0].run.options, **limits)
        if options.sandbox:
            session.coding.kind = options.sandbox
            if address := options.cluster if cluster is None else cluster:
                await session.coding.connect(address)
        decides = found[0].run.kind in ("gate", "baseline")
        if decides and (decision := await carry_on(session, found[0], options, agent)):
            return decision
        jobs = [await take_up(session, each, options, agent, errors=errors) for each in found]
        stopped = await session.finish(jobs, options)
        return [summarize(session.db, job.stored, stopped) for job in jobs]


async def agrade(
    run: str = "latest",
    *,
    suite: Suite = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    judge: bool = True,
    judge_cheap: str | None = None,
    judge_strict: str | None = None,
    sandbox: bool = True,
    batch: bool = False,
    wait: bool = True,
    db: Database = None,
    progress: Progress | None = None,
) -> RunResult:
    """Grades a run's stored trials by today's checks and judge, calling no agent.

    `suite` is needed only if the cases are not in the files that the run read them from.
    """
    (result,) = await grade_runs(**locals(), only_one=True)
    return result


async def grade_runs(
    run: str,
    *,
    suite: Suite,
    judge: bool,
    judge_cheap: str | None,
    judge_strict: str | None,
    sandbox: bool,
    batch: bool,
    wait: bool,
    db: Database,
    progress: Progress | None,
    only_one: bool = False,
    **limits: Any,
) -> list[RunResult]:
    project = find_project(db)
    options = run_options(project.settings.run, **limits)
    async with Session(project, progress, batch=batch, wait=wait) as session:
        found = _runs_named(session, run, only_one=only_one)
        today = todays_cases(session, found[0].run, as_sources(suite))
        cases, notes = cases_to_grade_by(session, found[0], today)
        if any(each.case.task for each in cases):
            await session.coding.open((each.case for each in cases), sandbox=sandbox)
        if judge and any(each.case.rubric for each in cases):
            session.choose_judge({"cheap": judge_cheap, "strict": judge_strict}, options)
        if options.max_cost is not None:
            await session.require_prices([])
        for stored in found:
            session.lock(stored.run.id)
            session.learn_secrets(stored.run)
        jobs = [begin_grading(session, stored, cases) for stored in found]
        stopped = await session.finish(jobs, options)
        return [summarize(session.db, job.stored, stopped, notes) for job in jobs]


def _runs_named(session: Session, reference: str, *, only_one: bool) -> list[StoredRun]:
    if only_one:
        return [find_run(session.db, reference, session.project.root)]
    return find_runs(session.db, reference, session.project.root)


run = blocking(arun)
run_agents = blocking(arun_agents)
resume = blocking(aresume)
grade = blocking(agrade)
