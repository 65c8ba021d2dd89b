"""The one way into the store for results: masked, folded, counted and committed."""

from collections.abc import Awaitable, Sequence
from sqlite3 import Connection

from msgspec.structs import replace

from trialbook.engine.checking import kept_for_regrading
from trialbook.engine.job import Job
from trialbook.records.fold import outcome_of
from trialbook.records.limits import MAX_RAW_VERDICT_CHARS
from trialbook.records.progress import Progress
from trialbook.records.run import Slot
from trialbook.records.trial import Problem, Trial
from trialbook.records.verdict import Verdict
from trialbook.redaction.secrets import Secrets
from trialbook.store.journal import Journal


class Recorder:
    def __init__(self, db: Connection, secrets: Secrets, progress: Progress) -> None:
        self.journal = Journal(db)
        self._secrets = secrets
        self._progress = progress

    def trial(
        self, job: Job, slot: Slot, trial: Trial, verdicts: Sequence[Verdict] = ()
    ) -> Awaitable[None]:
        """Records a new trial, with the verdicts that it has so far."""
        masked, progress = self.masked(trial), self._progress
        if masked is not trial:
            verdicts = [
                kept_for_regrading(each, job.cases[slot.position], trial) for each in verdicts
            ]
        for reply in trial.replies:
            progress.spent += reply.cost or 0.0
        if trial.user:
            progress.spent += trial.user.cost or 0.0
        if trial.work:
            progress.spent += trial.work.claim_cost or 0.0
        return self._record(job, slot, masked, [], verdicts, is_new=True)

    def verdict(
        self, job: Job, slot: Slot, trial: Trial, earlier: list[Verdict], verdict: Verdict | None
    ) -> Awaitable[None]:
        """Records a stored trial's next verdict, and appends it to `earlier`."""
        return self._record(job, slot, trial, earlier, [verdict] if verdict else [], is_new=False)

    def masked(self, trial: Trial) -> Trial:
        if trial.error:
            trial = replace(
                trial, error=Problem(trial.error.blame, self._secrets.tidy(trial.error.message))
            )
        if (work := trial.work) is not None:
            work = work.masked_by(self._secrets.mask_text)
            return replace(self._secrets.mask(replace(trial, work=None)), work=work)
        masked = self._secrets.mask(trial)
        return trial if masked is trial else replace(masked, masked=True)

    def _record(
        self,
        job: Job,
        slot: Slot,
        trial: Trial,
        earlier: list[Verdict],
        verdicts: Sequence[Verdict],
        *,
        is_new: bool,
    ) -> Awaitable[None]:
        progress = self._progress
        added = [self.tidied(verdict) for verdict in verdicts]
        earlier += added
        for verdict in added:
            progress.spent += verdict.cost or 0.0
        outcome = outcome_of(job.cases[slot.position].case.rubric, trial, earlier)
        if outcome.status != "pending":
            progress.done += 1
            progress.statuses[outcome.status] += 1
        return self.journal.record(job.stored, slot, outcome, trial if is_new else None, added)

    def tidied(self, verdict: Verdict) -> Verdict:
        raw = verdict.raw and self._secrets.tidy(verdict.raw, MAX_RAW_VERDICT_CHARS)
        commands = verdict.commands and self._secrets.mask(verdict).commands
        return replace(
            verdict, reason=self._secrets.tidy(verdict.reason), raw=raw, commands=commands
        )
