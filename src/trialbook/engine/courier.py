"""Taking batches to the providers and fetching their answers. Each step is stored first."""

import asyncio
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

from msgspec.structs import replace

from trialbook.engine.job import Job
from trialbook.engine.recorder import Recorder
from trialbook.grading.judge import Judge
from trialbook.grading.ladder import Ladder
from trialbook.providers.base import BatchResults
from trialbook.providers.batches import BatchApi, NeverArrivedError
from trialbook.records.batch import Batch
from trialbook.records.errors import CallError, RejectedError, RunStopped, UnreachableError
from trialbook.records.progress import Progress
from trialbook.records.trial import total_cost, total_usage
from trialbook.store import batches

_FIRST_POLL_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 60.0
_FAILED_POLLS_IN_A_ROW = 8


class Courier:
    def __init__(
        self, db: Connection, ladder: Ladder, recorder: Recorder, progress: Progress
    ) -> None:
        self._db = db
        self._recorder = recorder
        self._progress = progress
        self._judges = {judge.hash: judge for judge in ladder.judges.values()}
        self._apis = {each: BatchApi(judge.asker) for each, judge in self._judges.items()}
        self._offered: dict[str, bool] = {}
        self._asking_if_offered = asyncio.Lock()
        self._unconfirmed: dict[str, str] = {}

    async def serves(self, judge: Judge) -> bool:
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

    async def send(self, run_key: int, judge: Judge, requests: dict[str, dict[str, Any]]) -> None:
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
                failures += 1
                if not wait or failures == _FAILED_POLLS_IN_A_ROW:
                    raise RunStopped(f"cannot ask after a batch: {error}") from None
            questions = sum(len(batch.keys) for _, batch in self._out(jobs))
            if not questions:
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
        except NeverArrivedError:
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
