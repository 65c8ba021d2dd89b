"""Judging in rounds: a pass over the trials notes their open questions, which go out as batches,
and the next pass finds the answers. Every step is stored, so any of them can be the last."""

import asyncio
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

from msgspec.structs import replace

from trialbook.engine.job import Job, Work
from trialbook.engine.owed import open_questions, standing
from trialbook.engine.recorder import Recorder
from trialbook.grading.judge import Judge
from trialbook.grading.judge_prompt import Item, Reuse, item_for, likely_usage, prompt_for
from trialbook.grading.ladder import Ladder, as_answer_to
from trialbook.providers.base import BatchResults
from trialbook.providers.batches import MOST_BYTES, MOST_REQUESTS, BatchApi
from trialbook.records.base import to_json
from trialbook.records.batch import Batch
from trialbook.records.errors import CallError, RejectedError, RunStopped, UnreachableError
from trialbook.records.progress import Progress
from trialbook.records.trial import Trial, total_cost, total_usage
from trialbook.records.verdict import Question, Verdict
from trialbook.store import batches
from trialbook.store.trials import cached_verdict, load_trial

_FIRST_POLL_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 60.0
_FAILED_POLLS_IN_A_ROW = 8


class _Noted(NamedTuple):
    """Holds no reply: that is read again when its batch is put together."""

    work: Work
    question: Question
    reuse: Reuse


class Batches:
    def __init__(
        self, db: Connection, ladder: Ladder, recorder: Recorder, progress: Progress
    ) -> None:
        self.noted: dict[str, _Noted] = {}
        self.likely_cost = 0.0
        self._db = db
        self._ladder = ladder
        self._recorder = recorder
        self._progress = progress
        self._judges = {judge.hash: judge for judge in ladder.judges.values()}
        self._apis = {each: BatchApi(judge.asker) for each, judge in self._judges.items()}
        self._offered: dict[str, bool] = {}
        self._asking_if_offered = asyncio.Lock()
        self._recorded: set[str] = set()
        self._unconfirmed: dict[str, str] = {}

    async def takes(self, work: Work, question: Question, item: Item, reuse: Reuse) -> bool:
        """Notes a question for the next round, unless it is to be answered on the spot."""
        judge = self._ladder.judges[question.rung]
        key = judge.cache_key(item)
        if judge.too_long(item) or cached_verdict(self._db, key):
            return False
        if not await self._is_offered(judge):
            return False
        earlier = batches.batch_answer(self._db, key)
        if key not in self.noted and not (earlier and earlier.final):
            self.noted[key] = _Noted(work, question, reuse)
            cost = await judge.model.price(likely_usage(item), batch=True)
            self.likely_cost += cost or 0.0
        return True

    async def submit(self) -> None:
        """One batch for each run and judge, or several where they would grow too large."""
        groups: dict[tuple[int, str], dict[str, _Noted]] = {}
        # Questions that start alike go side by side, where the provider's cache can serve them.
        for key, noted in sorted(self.noted.items(), key=lambda pair: pair[1].work.slot):
            judge = self._ladder.judges[noted.question.rung]
            groups.setdefault((noted.work.job.stored.key, judge.hash), {})[key] = noted
        self.noted, self.likely_cost = {}, 0.0
        for (run_key, judge_hash), group in groups.items():
            judge = self._judges[judge_hash]
            requests: dict[str, dict[str, Any]] = {}
            size = 0
            for key, ((job, slot), question, reuse) in group.items():
                trial = load_trial(self._db, job.stored, slot)
                item = item_for(job.cases[slot.position].case, trial, question.criterion)
                requests[key] = await judge.model.request(prompt_for(item, reuse))
                size += len(to_json(requests[key]).encode())
                if len(requests) == MOST_REQUESTS or size >= MOST_BYTES:
                    await self._send(run_key, judge, requests)
                    requests, size = {}, 0
            if requests:
                await self._send(run_key, judge, requests)

    async def collect(self, jobs: Sequence[Job], *, wait: bool) -> None:
        """Stores the answers of these runs' batches. Raises RunStopped if any is still out."""
        pause, failures = _FIRST_POLL_SECONDS, 0
        announced = False
        while out := self._out(jobs):
            try:
                for judge, batch in out:
                    await self._collect(judge, batch)
                failures = 0
            except CallError as error:
                if not wait or (failures := failures + 1) == _FAILED_POLLS_IN_A_ROW:
                    raise RunStopped(f"cannot ask after a batch: {error}") from None
            if not (questions := sum(len(batch.keys) for _, batch in self._out(jobs))):
                return
            waiting = f"{questions:,} of the judge's verdicts are still out in a batch"
            if not wait:
                raise RunStopped(waiting)
            if not announced:
                self._progress.announce(
                    f"{waiting}, which can take up to 24 h. It is safe to leave with Ctrl-C: "
                    f"`trialbook resume {jobs[0].stored.run.id}` collects them"
                )
                announced = True
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_POLL_SECONDS)

    async def hand_out(self, pending: Iterable[Work]) -> None:
        """Records what was collected before anything new is asked, so the budget counts it."""
        for work in pending:
            if work.slot.attempt:
                await self.record_verdicts(work, *standing(self._db, *work))

    async def record_verdicts(self, work: Work, trial: Trial, verdicts: list[Verdict]) -> None:
        for verdict in self._answers(work, trial, verdicts):
            if verdict and verdict.decision != "error":
                await self._record(work, trial, verdicts, verdict)

    async def record_errors(self, work: Work, trial: Trial, verdicts: list[Verdict]) -> None:
        """Only once they end the trial: a pending trial's errors would be asked for again."""
        answers = self._answers(work, trial, verdicts)
        if all(answers):
            for verdict in filter(None, answers):
                await self._record(work, trial, verdicts, verdict)

    def forget_recorded(self) -> None:
        batches.forget_answers(self._db, self._recorded)
        self._recorded.clear()

    def _answers(self, work: Work, trial: Trial, verdicts: list[Verdict]) -> list[Verdict | None]:
        """For each open question, its final answer if one has been collected."""
        case = work.job.cases[work.slot.position].case
        answers: list[Verdict | None] = []
        for question in open_questions(case, trial, verdicts):
            item, rung = item_for(case, trial, question.criterion), question.rung
            key = self._ladder.judges[rung].cache_key(item)
            if (answer := batches.batch_answer(self._db, key)) and answer.final:
                is_paid_for = key in self._recorded or cached_verdict(self._db, key) is not None
                answers.append(as_answer_to(item, rung, key, answer.verdict, cached=is_paid_for))
            else:
                answers.append(None)
        return answers

    async def _record(
        self, work: Work, trial: Trial, verdicts: list[Verdict], verdict: Verdict
    ) -> None:
        self._recorded.add(verdict.cache_key or "")
        await self._recorder.verdict(*work, trial, verdicts, verdict)

    async def _is_offered(self, judge: Judge) -> bool:
        async with self._asking_if_offered:
            if judge.hash not in self._offered:
                try:
                    self._offered[judge.hash] = await self._apis[judge.hash].exists()
                except CallError as error:
                    raise _cannot_submit(judge, error) from None
                if not self._offered[judge.hash]:
                    self._progress.announce(
                        f"the server of {judge.model.name} has no batch API; it is asked directly"
                    )
        return self._offered[judge.hash]

    async def _send(self, run_key: int, judge: Judge, requests: dict[str, dict[str, Any]]) -> None:
        api = self._apis[judge.hash]
        try:
            batch = await api.intend(tuple(requests))
        except CallError as error:
            raise _cannot_submit(judge, error) from None
        batches.save_batch(self._db, run_key, judge.hash, batch)
        try:
            batch = await api.submit(batch, requests)
        except (RunStopped, RejectedError, UnreachableError) as error:
            batches.close_batch(self._db, batch, {})
            raise _cannot_submit(judge, error) from None
        except CallError as error:  # It may have arrived all the same.
            self._unconfirmed[batch.token] = str(error)
        else:
            batches.save_batch(self._db, run_key, judge.hash, batch)
            self._progress.announce(f"submitted batch {batch.id} to {judge.model.name}")

    def _out(self, jobs: Sequence[Job]) -> list[tuple[Judge, Batch]]:
        return [
            (self._judges[judge_hash], batch)
            for job in jobs
            for judge_hash, batch in batches.open_batches(self._db, job.stored.key)
            if judge_hash in self._judges
        ]

    async def _collect(self, judge: Judge, batch: Batch) -> None:
        try:
            results = await self._apis[judge.hash].results(batch)
        except LookupError:
            batches.close_batch(self._db, batch, {})
            if batch.token in self._unconfirmed:
                raise _cannot_submit(judge, self._unconfirmed[batch.token]) from None
            return
        if results:
            batches.close_batch(self._db, batch, await self._read(judge, batch, results))
            if results.cut_short:
                raise RunStopped(
                    f"a batch of {judge.model.name} was cut short: {results.cut_short}"
                )

    async def _read(
        self, judge: Judge, batch: Batch, results: BatchResults
    ) -> dict[str, batches.Answer]:
        answers = {}
        for key in batch.keys:
            result = results.answers.get(key, CallError("the batch ended without this answer"))
            if isinstance(result, CallError) and results.cut_short:
                continue  # No fault of the question's, so it does not count as a try.
            verdict = self._recorder.tidied(await judge.batch_verdict(result))
            if first := batches.batch_answer(self._db, key):
                tries = (first.verdict, verdict)
                usage = total_usage(each.usage for each in tries if each.raw is not None)
                verdict = replace(verdict, usage=usage, cost=total_cost(t.cost for t in tries))
            may_retry = verdict.decision == "error" and not isinstance(result, RejectedError)
            answers[key] = batches.Answer(verdict, final=first is not None or not may_retry)
        return answers


def _cannot_submit(judge: Judge, cause: object) -> RunStopped:
    return RunStopped(f"cannot submit a batch to {judge.model.name}: {cause}")
