"""The free checks, on fresh evidence or on stored evidence whose secrets have been masked."""

from sqlite3 import Connection

from msgspec.structs import replace

from trialbook.engine.job import Job
from trialbook.grading.checks import run_checks, verdict_from
from trialbook.records.base import digest
from trialbook.records.case import PlannedCase
from trialbook.records.trial import Trial
from trialbook.records.verdict import Verdict
from trialbook.store.trials import cached_verdict
lazy from trialbook.grading.custom import run_custom_checks


def is_instant(planned: PlannedCase) -> bool:
    """Whether the checks are ours alone. Other code can hang or crash, so it runs only once
    the trial is safely stored."""
    return not (planned.case.check_with or planned.case.task)


async def check(job: Job, planned: PlannedCase, trial: Trial, db: Connection) -> Verdict:
    case = planned.case
    if trial.masked:
        # Grading the mask could pass a reply that leaked the very secret.
        if earlier := cached_verdict(db, _key(planned, trial)):
            return replace(earlier, cached=True)
        reason = "a secret was masked in this reply, so new checks cannot read it; run it again"
        return Verdict("error", reason, blame="harness")
    findings = run_checks(case, trial)
    if case.check_with:
        findings += await run_custom_checks(case, trial, job.root, job.stored.run.options.timeout)
    return verdict_from(findings)


def kept_for_regrading(verdict: Verdict, planned: PlannedCase, trial: Trial) -> Verdict:
    """For a trial that is stored masked: only this verdict saw the whole evidence."""
    return replace(verdict, cache_key=_key(planned, trial))


def _key(planned: PlannedCase, trial: Trial) -> str:
    return digest([trial.id, planned.grading_hash])
