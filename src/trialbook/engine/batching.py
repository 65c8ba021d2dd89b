"""Judging in rounds: a pass over the trials notes their open questions, which go out as batches,
and the next pass finds the answers. Every step is stored, so any of them can be the last."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import Any, NamedTuple

from trialbook.engine.courier import Courier
from trialbook.engine.job import Work
from trialbook.engine.owed import open_questions, standing
from trialbook.engine.recorder import Recorder
from trialbook.grading.judge import Judge
from trialbook.grading.judge_prompt import Item, Reuse, item_for, likely_usage, prompt_for
from trialbook.grading.ladder import Ladder, as_answer_to
from trialbook.providers.batches import MOST_BYTES, MOST_REQUESTS
from trialbook.records.base import to_json
from trialbook.records.progress import Progress
from trialbook.records.trial import Trial
from trialbook.records.verdict import Question, Verdict
from trialbook.store import batches
from trialbook.store.trials import cached_verdict, load_trial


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
        self.courier = Courier(db, ladder, recorder, progress)
        self._db = db
        self._ladder = ladder
        self._recorder = recorder
        self._recorded: set[str] = set()

    async def takes(self, work: Work, question: Question, item: Item, reuse: Reuse) -> bool:
        """Notes a question for the next round, unless it is to be answered on the spot."""
        judge = self._ladder.judges[question.rung]
        key = judge.cache_key(item)
        if judge.too_long(item) or cached_verdict(self._db, key):
            return False
        if not await self.courier.serves(judge):
            return False
        earlier = batches.batch_answer(self._db, key)
        if key not in self.noted and not (earlier and earlier.final):
            self.noted[key] = _Noted(work, question, reuse)
            cost = await judge.model.price(likely_usage(item), batch=True)
            self.likely_cost += cost or 0.0
        return True

    async def submit(self) -> None:
        """One batch for each run and judge, or several where they would grow too large."""
        groups: dict[tuple[int, Judge], dict[str, _Noted]] = {}
        # Questions that start alike go side by side, where the provider's cache can serve them.
        for key, noted in sorted(self.noted.items(), key=lambda pair: pair[1].work.slot):
            judge = self._ladder.judges[noted.question.rung]
            groups.setdefault((noted.work.job.stored.key, judge), {})[key] = noted
        self.noted, self.likely_cost = {}, 0.0
        for (run_key, judge), group in groups.items():
            requests: dict[str, dict[str, Any]] = {}
            size = 0
            for key, ((job, slot), question, reuse) in group.items():
                trial = load_trial(self._db, job.stored, slot)
                item = item_for(job.cases[slot.position].case, trial, question.criterion)
                requests[key] = await judge.model.request(prompt_for(item, reuse))
                size += len(to_json(requests[key]).encode())
                if len(requests) == MOST_REQUESTS or size >= MOST_BYTES:
                    await self.courier.send(run_key, judge, requests)
                    requests, size = {}, 0
            if requests:
                await self.courier.send(run_key, judge, requests)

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
