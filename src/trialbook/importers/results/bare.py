"""Runs of which only the outcomes are known. Their cases have no hashes, and match by id."""

import os

from trialbook.records.case import Case, PlannedCase
from trialbook.records.run import AgentIdentity, GitState, Run, RunOptions
from trialbook.records.settings import RunSettings
from trialbook.records.trial import Trial


def bare_run(
    run_id: str, started_at: str, agent: str, model: str | None, sha: str | None, repeats: int
) -> Run:
    usual = RunSettings()
    options = RunOptions(repeats, usual.concurrency, usual.timeout)
    return Run(
        run_id,
        started_at,
        AgentIdentity(agent, "import", "", model),
        GitState(sha),
        options,
        "import",
    )


def bare_case(case_id: str, rubric: tuple[str, ...] = ()) -> PlannedCase:
    return PlannedCase(Case(case_id, rubric=rubric), "", "")


def bare_trial(started_at: str) -> Trial:
    return Trial(os.urandom(8).hex(), started_at, 0.0)
