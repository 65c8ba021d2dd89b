"""The run loop: a pool that calls the agent and the checks, feeding a pool that asks the judge.

A result is committed before its worker takes more work, so a crash loses only calls in flight.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from sqlite3 import Connection
from typing import Any

from trialbook.agents.caller import REFUSALS_IN_A_ROW, TrialRefusedError
from trialbook.engine.checking import check, is_instant, kept_for_regrading
from trialbook.engine.job import Job, Work
from trialbook.engine.owed import Step, open_questions, owed, standing
from trialbook.engine.recorder import Recorder
from trialbook.grading.judge_prompt import Reuse, item_for
from trialbook.grading.ladder import RUNGS, Ladder
from trialbook.records.case import Case
from trialbook.records.errors import RunStopped
from trialbook.records.progress import Progress
from trialbook.records.run import Slot
from trialbook.records.trial import Trial
from trialbook.records.verdict import Verdict
from trialbook.redaction.secrets import Secrets
from trialbook.store.trials import cached_verdict
lazy from trialbook.engine.batching import Batches

# How far the agent may run ahead of the judge. Waiting trials are held by the store, not here.
_BACKLOG = 1024
# A prompt stays cached for five minutes, and an agent takes some ten seconds a call.
_CALLS_WHILE_CACHED = 30


class Engine:
    def __init__(
        self,
        db: Connection,
        secrets: Secrets,
        progress: Progress,
        ladder: Ladder | None,
        concurrency: int,
        max_cost: float | None,
        examine: Callable[[Case, Trial], Awaitable[Verdict]],
    ) -> None:
        self.stopped: str | None = None
        self.recorder = Recorder(db, secrets, progress)
        self.batches: Batches | None = None
        self._db = db
        self._secrets = secrets
        self._progress = progress
        self._ladder = ladder
        self._concurrency = concurrency
        self._max_cost = max_cost
        self._examine = examine
        self._refused: dict[str, list[tuple[Work, Trial]]] = {}
        self._accepted: set[str] = set()

    async def finish(self, work: Iterable[Work]) -> None:
        """Does all that is owed to these trials, unless the run stops; see `stopped`."""
        judges = self._ladder.concurrency if self._ladder else 0
        # Under a cap, money goes to finishing trials before it goes to starting more.
        backlog: asyncio.Queue[Work | None] = asyncio.Queue(
            _BACKLOG if self._max_cost is None else 1
        )
        remaining = iter(work)

        async def attempt_all() -> None:
            await together(self._attempt_each(remaining, backlog) for _ in range(self._concurrency))
            await self._settle_refusals()
            for _ in range(judges):
                await backlog.put(None)

        await together([attempt_all(), *(self._judge_each(backlog) for _ in range(judges))])

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or self._secrets.tidy(reason)

    def may_call(self) -> bool:
        if (budget := self._max_cost) is not None:
            spent = round(self._progress.spent, 12)
            if self.batches and self.batches.noted:
                # What is left over is known only when this round has been paid for.
                return self.stopped is None and spent + self.batches.likely_cost < budget
            if spent >= budget:
                self.stop(f"the budget of ${budget:g} is spent; a higher --max-cost lets it go on")
        return self.stopped is None

    async def _attempt_each(
        self, remaining: Iterator[Work], backlog: asyncio.Queue[Work | None]
    ) -> None:
        for job, slot in remaining:
            if self.stopped:
                return
            try:
                unjudged = await self._advance(job, slot)
            except RunStopped as stop:
                self.stop(str(stop))
            else:
                if unjudged and self._ladder:
                    await backlog.put(Work(job, unjudged))
                elif unjudged:
                    self._progress.done += 1

    async def _advance(self, job: Job, slot: Slot) -> Slot | None:
        """Takes a trial as far as the judge. Returns its slot if the judge is owed a question."""
        planned = job.cases[slot.position]
        trial, verdicts = standing(self._db, job, slot) if slot.attempt else (None, [])
        if trial and trial.error and trial.error.blame == "harness" and job.caller:
            trial = None
        elif trial and not owed(planned.case, trial, verdicts):
            await self.recorder.verdict(job, slot, trial, verdicts, None)
        is_stored = True
        while steps := owed(planned.case, trial, verdicts):
            if trial is None:
                slot = Slot(slot.position, slot.repeat, slot.attempt + 1)
                if (trial := await self._attempt(job, slot)) is None:
                    return None
                is_stored = bool(trial.error) or not is_instant(planned)
                if is_stored:
                    await self.recorder.trial(job, slot, trial)
            elif steps[0] is Step.CHECKS:
                if planned.case.task:
                    verdict = await self._examine(planned.case, trial)
                else:
                    verdict = await check(job, planned, trial, self._db)
                if is_stored:
                    if not trial.work and self.recorder.masked(trial) is not trial:
                        verdict = kept_for_regrading(verdict, planned, trial)
                    await self.recorder.verdict(job, slot, trial, verdicts, verdict)
                else:
                    verdicts.append(verdict)
                    await self.recorder.trial(job, slot, trial, verdicts)
            else:
                return slot
        return None

    async def _attempt(self, job: Job, slot: Slot) -> Trial | None:
        if job.caller is None or not self.may_call():
            return None
        run_id = job.stored.run.id
        try:
            trial = await job.caller.attempt(job.cases[slot.position].case)
        except TrialRefusedError as refusal:
            # Held back: it is the trial's result only if the agent goes on to accept our key.
            refused = self._refused.setdefault(run_id, [])
            refused.append((Work(job, slot), refusal.trial))
            if len(refused) >= REFUSALS_IN_A_ROW:
                self._stop_for_key(refusal.trial)
            return None
        self._accepted.add(run_id)
        if not self.stopped:
            for work, held in self._refused.pop(run_id, ()):
                self.recorder.trial(*work, held)  # Committed along with the trial returned.
        return trial

    async def _settle_refusals(self) -> None:
        while self._refused and not self.stopped:
            run_id, refused = self._refused.popitem()
            if run_id not in self._accepted:
                return self._stop_for_key(refused[0][1])
            for work, trial in refused:
                await self.recorder.trial(*work, trial)

    def _stop_for_key(self, trial: Trial) -> None:
        self.stop(f"the agent refuses our key ({trial.error and trial.error.message})")

    async def _judge_each(self, backlog: asyncio.Queue[Work | None]) -> None:
        while work := await backlog.get():
            try:
                await self._judge(work)
            except RunStopped as stop:
                self.stop(str(stop))

    async def _judge(self, work: Work) -> None:
        """Asks one rung about every criterion before the next, so that they share a prompt."""
        assert self._ladder
        job, slot = work
        case = job.cases[slot.position].case
        trial, verdicts = standing(self._db, job, slot)
        for rung in RUNGS:
            if self.batches:
                await self.batches.record_verdicts(work, trial, verdicts)
            questions = [q for q in open_questions(case, trial, verdicts) if q.rung == rung]
            reuse = Reuse(rung == "cheap" and self._repeats_soon(job), len(questions) > 1)
            for question in questions:
                if not self.may_call():
                    break
                item = item_for(case, trial, question.criterion)
                if self.batches and await self.batches.takes(work, question, item, reuse):
                    continue
                verdict = await self._ladder.ask(item, rung, self._cached, reuse)
                await self.recorder.verdict(job, slot, trial, verdicts, verdict)
                self._ladder.stored(verdict)
        if self.batches:
            await self.batches.record_errors(work, trial, verdicts)

    def _repeats_soon(self, job: Job) -> bool:
        """Whether a case's next repeat is likely to be judged while its task is still cached."""
        is_soon = bool(self.batches) or len(job.cases) <= _CALLS_WHILE_CACHED * self._concurrency
        return is_soon and job.stored.run.options.repeats > 1

    def _cached(self, key: str) -> Verdict | None:
        return cached_verdict(self._db, key)


async def together(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Runs all to their end. The first failure cancels the rest, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in work:
                group.create_task(each)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
