"""Asking the judges about answers that are no trial of a run: labelled examples and probes."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from trialbook.engine.loop import together
from trialbook.engine.session import Session
from trialbook.grading.judge import Judge
from trialbook.grading.judge_prompt import Item
from trialbook.grading.ladder import RUNGS, Ladder, as_answer_to
from trialbook.grading.pair_prompt import USUAL_CRITERION, ask_which, pair_key
from trialbook.records.errors import RunStopped, TrialbookError
from trialbook.records.fold import climb
from trialbook.records.label import Pair, Side
from trialbook.records.trial import total_cost
from trialbook.records.verdict import Outcome, Question, Rung, Verdict
from trialbook.store.calibrations import keep_verdict
from trialbook.store.trials import cached_verdict


class Examiner:
    """`unanswered` holds the items on which a model said nothing at all, as in an outage."""

    def __init__(self, session: Session, ladder: Ladder, max_cost: float | None) -> None:
        self.ladder = ladder
        self.unanswered: set[Item] = set()
        self.cost: float | None = 0.0
        self._session = session
        self._max_cost = max_cost

    async def each[T, R](self, work: Callable[[T], Awaitable[R]], things: Sequence[T]) -> list[R]:
        """The results in order. If the judge stops, calls on their way are still waited for."""
        progress, remaining = self._session.progress, enumerate(things)
        progress.total += len(things)
        results: dict[int, R] = {}
        stops: list[RunStopped] = []

        async def work_on() -> None:
            for number, thing in remaining:
                if stops:
                    return
                try:
                    results[number] = await work(thing)
                    progress.done += 1
                except RunStopped as stop:
                    stops.append(stop)

        await together(work_on() for _ in range(self.ladder.concurrency))
        if stops:
            raise TrialbookError(f"stopped: {self._session.secrets.tidy(str(stops[0]))}")
        return [results[number] for number in range(len(things))]

    async def verdict(self, item: Item, rung: Rung) -> Verdict:
        """From the cache if it is there, and otherwise kept in it."""
        db = self._session.db
        if not self.is_cached(item, rung):
            self._check_budget()
        verdict = await self.ladder.ask(item, rung, lambda key: cached_verdict(db, key))
        if verdict.decision == "error" and verdict.raw is None:
            self.unanswered.add(item)
        keep_verdict(db, verdict := self._paid(verdict))
        self.ladder.stored(verdict)
        return verdict

    def is_cached(self, item: Item, rung: Rung) -> bool:
        key = self.ladder.judges[rung].cache_key(item)
        return cached_verdict(self._session.db, key) is not None

    async def afresh(self, item: Item, judge: Judge) -> Verdict:
        """Neither read from the cache nor written to it."""
        self._check_budget()
        return self._paid(await judge.ask(item))

    async def outcome(self, item: Item, *, fresh: bool) -> Outcome:
        """What the ladder makes of an answer."""
        verdicts: list[Verdict] = []
        while isinstance(standing := climb(item.criterion, verdicts), Question):
            rung = standing.rung
            if not fresh:
                verdict = await self.verdict(item, rung)
            elif verdicts and self._has_one_model:
                verdict = verdicts[0]
            else:
                verdict = await self.afresh(item, self.ladder.judges[rung])
            verdicts.append(as_answer_to(item, rung, "", verdict, cached=False))
        return standing

    async def winner(self, pair: Pair, shown_first: Side, *, fresh: bool) -> Side | None:
        """The cheap judge's choice if it is sure, else the strict one's. None after an error.

        A doubt goes to neither side, or the ladder would have a position bias of its own.
        """
        sides: tuple[Side, Side] = ("a", "b") if shown_first == "a" else ("b", "a")
        first, second = (pair.output_a if side == "a" else pair.output_b for side in sides)
        item = Item(pair.input, first, pair.criterion or USUAL_CRITERION, pair.expected)
        for rung in RUNGS:
            verdict = await self._choice(self.ladder.judges[rung], item, second, fresh)
            if verdict.confidence != "low" or self._has_one_model:
                break
        return {"pass": sides[0], "fail": sides[1]}.get(verdict.decision)

    async def _choice(self, judge: Judge, first: Item, second: str, fresh: bool) -> Verdict:
        db, key = self._session.db, pair_key(judge, first, second)
        if not fresh and (known := cached_verdict(db, key)):
            return known
        self._check_budget()
        verdict = self._paid(await ask_which(judge, first, second))
        if not fresh:
            keep_verdict(db, replace(verdict, cache_key=key))
        return verdict

    @property
    def _has_one_model(self) -> bool:
        return self.ladder.judges["cheap"].hash == self.ladder.judges["strict"].hash

    def _check_budget(self) -> None:
        if self._max_cost is not None and round(self._session.progress.spent, 12) >= self._max_cost:
            raise RunStopped(f"the budget of ${self._max_cost:g} is spent; raise --max-cost")

    def _paid(self, verdict: Verdict) -> Verdict:
        self.cost = total_cost([self.cost, verdict.cost])
        self._session.progress.spent += verdict.cost or 0.0
        return replace(verdict, reason=self._session.secrets.tidy(verdict.reason), raw=None)
