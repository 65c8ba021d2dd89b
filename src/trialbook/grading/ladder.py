"""The two judges, and the cache in front of them. records/fold.py says which is asked when."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from trialbook.grading.judge import Judge
from trialbook.grading.judge_prompt import ALONE, Item, Reuse
from trialbook.providers.endpoints import endpoint_for
from trialbook.providers.model import Model
from trialbook.providers.prices import Prices
from trialbook.records.base import digest
from trialbook.records.errors import Problems
from trialbook.records.run import JudgeIdentity
from trialbook.records.settings import JudgeSettings, as_model
from trialbook.records.verdict import Rung, Verdict
from trialbook.redaction.secrets import Secrets
from trialbook.system.variables import Variables

Cache = Callable[[str], Verdict | None]

RUNGS: tuple[Rung, ...] = ("cheap", "strict")
_RULE = "cheap decides a confident pass; strict decides the rest; an unsure pass fails"


class Ladder:
    def __init__(
        self,
        settings: JudgeSettings,
        concurrency: int,
        timeout: float,
        secrets: Secrets,
        prices: Prices,
    ) -> None:
        self.concurrency = settings.concurrency or concurrency
        self.judges: dict[Rung, Judge] = {}
        problems = Problems()
        for rung in RUNGS:
            with problems.gathered():
                role = "the judge" if settings.cheap == settings.strict else f"the {rung} judge"
                variables = Variables(role, secrets)
                endpoint = endpoint_for(as_model(getattr(settings, rung)), variables)
                self.judges[rung] = Judge(
                    Model(endpoint, prices),
                    self.concurrency,
                    settings.timeout or timeout,
                    settings.max_characters,
                )
        problems.raise_any("without a judge, `trialbook run --no-judge` leaves rubrics ungraded")
        cheap, strict = self.judges["cheap"], self.judges["strict"]
        self.identity = JudgeIdentity(
            cheap.model.name, strict.model.name, digest([cheap.hash, strict.hash, _RULE])
        )
        self._asking: dict[str, asyncio.Future[Verdict | None]] = {}

    async def ask(self, item: Item, rung: Rung, cache: Cache, reuse: Reuse = ALONE) -> Verdict:
        """Equal questions are paid for once, also when they are asked at the same moment."""
        judge = self.judges[rung]
        key = judge.cache_key(item)
        known = None
        while known is None and key in self._asking:
            known = await asyncio.shield(self._asking[key])
        known = known or cache(key)
        if known:
            return as_answer_to(item, rung, key, known, cached=True)
        asking = self._asking[key] = asyncio.get_running_loop().create_future()
        try:
            verdict = await judge.ask(item, reuse)
            known = None if verdict.decision == "error" else verdict
            return as_answer_to(item, rung, key, verdict, cached=False)
        finally:
            asking.set_result(known)
            if known is None:
                del self._asking[key]

    def stored(self, verdict: Verdict) -> None:
        """From here on the cache holds this verdict, so we need not."""
        if verdict.cache_key and not verdict.cached and verdict.decision != "error":
            self._asking.pop(verdict.cache_key, None)

    def start_connecting(self) -> None:
        self.judges["cheap"].model.start_connecting()

    async def close(self) -> None:
        for judge in self.judges.values():
            await judge.model.close()


def as_answer_to(item: Item, rung: Rung, key: str, verdict: Verdict, *, cached: bool) -> Verdict:
    """A verdict that is `cached` has been paid for elsewhere."""
    if cached:
        verdict = replace(verdict, usage=None, cost=0.0, cached=True)
    return replace(verdict, rung=rung, criterion=item.criterion, cache_key=key)
