"""Carrying out the gate."""

from collections.abc import Sequence

from msgspec.structs import replace

from trialbook.agents.choose import AgentSetup, AgentSpec
from trialbook.analysis.drift import guarding
from trialbook.analysis.gate import GateResult, gate_result
from trialbook.analysis.standing import Standing
from trialbook.engine.adaptive import follow
from trialbook.engine.job import Job
from trialbook.engine.session import Session
from trialbook.records.baseline import GatePolicy
from trialbook.records.case import PlannedCase
from trialbook.records.run import RunOptions
from trialbook.store import runs
from trialbook.store.policies import add_policy
lazy from trialbook.engine.resuming import take_up


async def run_gate(
    session: Session,
    policy: GatePolicy,
    setup: AgentSetup,
    cases: Sequence[PlannedCase],
    options: RunOptions,
    *,
    live: AgentSetup | None = None,
    kind: str = "gate",
) -> GateResult:
    live_jobs = []
    if live:  # It starts with no trial: only suspects are run on it.
        live_jobs = await session.begin(
            [live], cases, replace(options, repeats=0, model=None), "live"
        )
        policy = replace(policy, live=live_jobs[0].stored.run.id)
    (job,) = await session.begin([setup], cases, replace(options, repeats=1), kind)
    add_policy(session.db, job.stored, policy)
    return await _decide(session, policy, [job, *live_jobs], options)


async def resume_gate(
    session: Session,
    policy: GatePolicy,
    found: runs.StoredRun,
    options: RunOptions,
    agent: AgentSpec,
) -> GateResult:
    db = session.db
    live = runs.run_by_id(db, policy.live) if policy.live else None
    stored = runs.newest_grading(db, found.key)
    # `grade` may have given the run looser checks, or another judge, since it began.
    guarding(policy.baseline, runs.planned_cases(db, stored), stored.grading.judge, ())
    if (standing := Standing(db, policy, stored, live)).is_over:
        return gate_result(standing, session.project.root)
    jobs = [await take_up(session, found, options, agent, errors=True, growing=True)]
    if live:
        jobs.append(await take_up(session, live, options, None, errors=True, growing=True))
    return await _decide(session, policy, jobs, options)


async def _decide(
    session: Session, policy: GatePolicy, jobs: Sequence[Job], options: RunOptions
) -> GateResult:
    def standing() -> Standing:
        return Standing(session.db, policy, *(job.stored for job in jobs))

    stopped = await follow(session, jobs, options, lambda: standing().wanted())
    return gate_result(standing(), session.project.root, stopped)
