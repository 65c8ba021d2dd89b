"""A model that works for us, as a judge or as the user: paced, timed, and asked twice at most."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from msgspec.structs import replace

from trialbook.providers.base import Completion, Prompt
from trialbook.providers.model import Model
from trialbook.providers.truncation import sign_of_a_cut
from trialbook.records.errors import CallError, KeyRefusedError, RejectedError, RunStopped
from trialbook.records.trial import Usage, total_cost, total_usage
from trialbook.system.calls import within
from trialbook.system.throttle import Throttle

_TRIES = 2
_BACKOFF_SECONDS = 0.5
_ABOUT_THE_SCHEMA = re.compile(r"response.format|json.schema|output.(config|format)", re.I)


class UnusableAnswerError(CallError):
    """The model answered, but not with what was asked for."""

    def __init__(self, problem: str, completion: Completion) -> None:
        super().__init__(problem)
        self.completion = completion


class Answered[T](NamedTuple):
    """`usage` and `cost` cover every try: unusable answers are paid for too."""

    answer: T | CallError
    usage: Usage | None
    cost: float | None


class Asker:
    def __init__(self, model: Model, role: str, concurrency: int, timeout: float) -> None:
        self.model = model
        self.name = f"{role} {model.name}"
        self._throttle = Throttle(self.name, concurrency)
        self._timeout = timeout
        self._takes_schema = True
        self._may_cut = model.endpoint.provider == "openai"

    async def ask[T](self, prompt: Prompt, read: Callable[[Completion], T]) -> Answered[T]:
        """`read` raises ValueError at an answer that is of no use."""
        completions: list[Completion] = []
        answer: T | CallError
        for tries_left in reversed(range(_TRIES)):
            try:
                completion = await self._complete(prompt)
            except RejectedError as error:
                answer = error
                break
            except CallError as error:
                answer = error
                if tries_left:
                    await asyncio.sleep(_BACKOFF_SECONDS)
                continue
            completions.append(completion)
            if self._may_cut and (cut := sign_of_a_cut(prompt, completion)):
                answer = UnusableAnswerError(cut, completion)
                break
            answer = read_answer(completion, read)
            if not isinstance(answer, CallError):
                break
        cost = total_cost([await self.model.cost(each) for each in completions] or [0.0])
        return Answered(answer, total_usage(each.usage for each in completions), cost)

    async def call[T](self, send: Callable[[], Awaitable[T]], timeout: float) -> T:
        """Raises RunStopped if the key or the quota is at fault."""
        await self.model.connected()
        try:
            return await self._throttle.call(lambda: within(timeout, send()))
        except KeyRefusedError as error:
            raise RunStopped(f"{self.name} refuses our key ({error})") from None

    async def _complete(self, prompt: Prompt) -> Completion:
        """Some servers refuse any schema. Our prompts give the shape in words too, and an answer
        is read as strictly either way."""
        if self._takes_schema:
            try:
                return await self.call(lambda: self.model.complete(prompt), self._timeout)
            except RejectedError as error:
                if not _ABOUT_THE_SCHEMA.search(str(error)):
                    raise
        in_words = replace(prompt, schema=None)
        completion = await self.call(lambda: self.model.complete(in_words), self._timeout)
        self._takes_schema = False
        return completion


def read_answer[T](completion: Completion, read: Callable[[Completion], T]) -> T | CallError:
    if completion.unusable:
        return UnusableAnswerError(completion.unusable, completion)
    try:
        return read(completion)
    except ValueError as error:
        return UnusableAnswerError(str(error), completion)
