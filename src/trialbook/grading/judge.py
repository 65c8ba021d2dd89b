"""One model as a judge. No usable verdict is an error, by every route."""

from collections.abc import Callable

from msgspec.structs import replace

from trialbook.grading.judge_prompt import ALONE, Answer, Item, Reuse, prompt_for, prompt_hash
from trialbook.providers.asking import Asker, UnusableAnswerError, read_answer
from trialbook.providers.base import Completion, Prompt
from trialbook.providers.endpoints import endpoint_hash
from trialbook.providers.model import Model
from trialbook.providers.wording import read_as
from trialbook.records.base import digest
from trialbook.records.errors import CallError
from trialbook.records.verdict import Verdict


class Judge:
    def __init__(self, model: Model, concurrency: int, timeout: float, max_characters: int) -> None:
        self.model = model
        self.hash = digest([endpoint_hash(model.endpoint), prompt_hash()])
        self.asker = Asker(model, "the judge", concurrency, timeout)
        self._max_characters = max_characters

    def cache_key(self, item: Item) -> str:
        return digest([self.hash, item])

    async def ask(self, item: Item, reuse: Reuse = ALONE) -> Verdict:
        """One retry, then an error. Raises RunStopped if the key or the quota is at fault."""
        return self.too_long(item) or await self.answer(prompt_for(item, reuse), self._read)

    async def answer(self, prompt: Prompt, read: Callable[[Completion], Verdict]) -> Verdict:
        """For a prompt of the caller's own. `read` raises ValueError if it finds no verdict."""
        answer, usage, cost = await self.asker.ask(prompt, read)
        return replace(self._as_verdict(answer), usage=usage, cost=cost)

    async def batch_verdict(self, answer: Completion | CallError) -> Verdict:
        """What one result of a batch says, and what it cost there."""
        if isinstance(answer, CallError):
            return self._as_verdict(answer)
        verdict = self._as_verdict(read_answer(answer, self._read))
        cost = await self.model.cost(answer, batch=True)
        return replace(verdict, usage=answer.usage, cost=cost, batch=True)

    def too_long(self, item: Item) -> Verdict | None:
        if item.characters <= self._max_characters:
            return None
        return self.error(
            f"too long to judge: {item.characters:,} characters, and judge.max_characters is "
            f"{self._max_characters:,}"
        )

    def error(self, reason: str) -> Verdict:
        return Verdict("error", reason, self.model.endpoint.model, "judge")

    def _read(self, completion: Completion) -> Verdict:
        name, raw = self._name_in(completion), completion.text
        answer = read_as(raw, Answer)
        return Verdict(answer.verdict, answer.reason, name, confidence=answer.confidence, raw=raw)

    def _as_verdict(self, answer: Verdict | CallError) -> Verdict:
        if isinstance(answer, UnusableAnswerError):
            name, raw = self._name_in(answer.completion), answer.completion.text
            return Verdict("error", f"no usable verdict ({answer}): {raw}", name, "judge", raw=raw)
        return self.error(str(answer)) if isinstance(answer, CallError) else answer

    def _name_in(self, completion: Completion) -> str:
        return completion.model or self.model.endpoint.model
