"""Recording a baseline."""

from collections.abc import Sequence
from pathlib import Path
from sqlite3 import Connection

from msgspec.structs import replace

from trialbook.agents.choose import AgentSetup, AgentSpec
from trialbook.analysis.baseline import (
    BaselineResult,
    baseline_result,
    recorded_counts,
    refusal,
    updated,
)
from trialbook.engine.adaptive import add_trials, follow
from trialbook.engine.job import Job
from trialbook.engine.session import Session
from trialbook.records.baseline import BaselinePolicy
from trialbook.records.case import PlannedCase
from trialbook.records.run import RunOptions
from trialbook.store import counts, runs
from trialbook.store.database import transaction
from trialbook.store.policies import add_policy
from trialbook.suite.baseline_file import file_hash, write_baseline
from trialbook.suite.files import shown
lazy from trialbook.engine.resuming import take_up


async def run_baseline(
    session: Session,
    policy: BaselinePolicy,
    setup: AgentSetup,
    cases: Sequence[PlannedCase],
    options: RunOptions,
) -> BaselineResult:
    wanted = {*policy.reasons, *policy.tried}
    if not (cases := [each for each in cases if each.case.id in wanted]):
        return conclude(session.open(create=True), session.project.root, policy, None)
    first = 1 if policy.tried else policy.repeats
    (job,) = await session.begin([setup], cases, replace(options, repeats=first), "baseline")
    in_full = [position for position, each in enumerate(cases) if each.case.id in policy.reasons]
    with transaction(session.db):
        add_trials(session.db, job.stored, in_full * (policy.repeats - first), retry=False)
        add_policy(session.db, job.stored, policy)
    return await _record(session, policy, job, options)


async def resume_baseline(
    session: Session,
    policy: BaselinePolicy,
    found: runs.StoredRun,
    options: RunOptions,
    agent: AgentSpec,
) -> BaselineResult | None:
    """None if the file has been written since, by this run or by anything else."""
    if file_hash(session.project.root / policy.file) != policy.file_hash:
        return None
    job = await take_up(session, found, options, agent, errors=True, growing=True)
    return await _record(session, policy, job, options)


async def _record(
    session: Session, policy: BaselinePolicy, job: Job, options: RunOptions
) -> BaselineResult:
    db, root, tried = session.db, session.project.root, set(policy.tried)

    def wanted() -> list[list[int]]:
        cases = counts.case_counts(db, job.stored, retries=True)
        passing = [c.position for c in cases if c.case_id in tried and c.passes == c.trials == 1]
        return [passing * policy.repeats]

    if stopped := await follow(session, [job], options, wanted):
        run_id = job.stored.run.id
        refused = f"{stopped}. To carry on: trialbook resume {run_id}"
        return BaselineResult(
            file=shown(root / policy.file),
            refused=refused,
            exit_code=3,
            run_id=run_id,
            agent_calls=counts.calls_made(db, job.stored),
        )
    return conclude(db, root, policy, runs.load_grading(db, job.stored.grading_key))


def conclude(
    db: Connection, root: Path, policy: BaselinePolicy, stored: runs.StoredRun | None
) -> BaselineResult:
    """Takes a finished run into the file, unless it is unfit."""
    recorded = recorded_counts(db, stored, policy) if stored else []
    baseline = (
        updated(db, policy.earlier, stored, recorded) if stored and recorded else policy.earlier
    )
    assert baseline, "with no earlier baseline, every case is recorded"
    result = baseline_result(db, root, policy, baseline, stored, recorded)
    if unfit := refusal(recorded, baseline):
        return replace(result, refused=unfit.reason, exit_code=unfit.exit_code)
    return replace(result, written=write_baseline(root / policy.file, baseline))
