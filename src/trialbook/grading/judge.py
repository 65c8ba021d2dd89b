"""One model as a judge. No usable verdict is an error, by every route."""

import asyncio

from msgspec.structs import replace

from trialbook.grading.judge_prompt import Item, parse_answer, prompt_for, prompt_hash
from trialbook.providers.base import Completion, Prompt
from trialbook.providers.endpoints import endpoint_hash
from trialbook.providers.model import Model
from trialbook.records.base import digest
from trialbook.records.errors import (
    CallError,
    KeyRefusedError,
    RejectedError,
    RunStopped,
)
from trialbook.records.trial import total_cost, total_usage
from trialbook.records.verdict import Verdict
from trialbook.system.calls import within
from trialbook.system.throttle import Throttle

_TRIES = 2
_BACKOFF_SECONDS = 0.5
# The smallest context that local servers start with.
_SMALLEST_CONTEXT = 2000


class Judge:
    def __init__(self, model: Model, concurrency: int, timeout: float, max_characters: int) -> None:
        self.model = model
        self.hash = digest([endpoint_hash(model.endpoint), prompt_hash()])
        self._throttle = Throttle(f"the judge {model.name}", concurrency)
        self._timeout = timeout
        self._max_characters = max_characters

    def cache_key(self, item: Item) -> str:
        return digest([self.hash, item])

    async def ask(self, item: Item) -> Verdict:
        """One retry, then an error. Raises RunStopped if the key or the quota is at fault."""
        if refusal := self.too_long(item):
            return refusal
        prompt = prompt_for(item)
        completions: list[Completion] = []
        for tries in range(1, _TRIES + 1):
            try:
                completions.append(await self.complete(prompt))
                verdict = self.verdict_in(completions[-1], item)
            except CallError as error:
                verdict = self.error(str(error))
                if isinstance(error, RejectedError):
                    break
                await asyncio.sleep(_BACKOFF_SECONDS if tries < _TRIES else 0)
            if verdict.decision != "error":
                break
        if not completions:
            return verdict
        # Unusable answers are paid for too.
        cost = total_cost([await self.model.cost(each) for each in completions])
        return replace(verdict, usage=total_usage(each.usage for each in completions), cost=cost)

    async def complete(self, prompt: Prompt) -> Completion:
        await self.model.connected()
        try:
            return await self._throttle.call(
                lambda: within(self._timeout, self.model.complete(prompt))
            )
        except KeyRefusedError as error:
            raise RunStopped(f"the judge {self.model.name} refuses our key ({error})") from None

    def too_long(self, item: Item) -> Verdict | None:
        size = len(item.task) + len(item.output) + len(item.criterion) + len(item.reference or "")
        if size <= self._max_characters:
            return None
        return self.error(
            f"too long to judge: {size:,} characters, and judge.max_characters is "
            f"{self._max_characters:,}"
        )

    def verdict_in(self, completion: Completion, item: Item) -> Verdict:
        name, raw = completion.model or self.model.endpoint.model, completion.text
        try:
            if problem := completion.unusable or self._was_cut(completion, item):
                raise ValueError(problem)
            answer = parse_answer(raw)
        except ValueError as error:
            return Verdict("error", f"no usable verdict ({error}): {raw}", name, "judge", raw=raw)
        return Verdict(answer.verdict, answer.reason, name, confidence=answer.confidence, raw=raw)

    def error(self, reason: str) -> Verdict:
        return Verdict("error", reason, self.model.endpoint.model, "judge")

    def _was_cut(self, completion: Completion, item: Item) -> str | None:
        """Ollama cuts a long prompt without saying so, but no word is less than a token."""
        read = completion.usage.input_tokens if completion.usage else 0
        if self.model.endpoint.provider != "openai" or read < _SMALLEST_CONTEXT:
            return None
        words = len(item.task.split()) + len(item.output.split())
        if read >= words:
            return None
        return f"the server read {read} tokens of {words} words; raise its context size"
