"""A model that works for us, as a judge or as the user: paced, timed, and asked twice at most."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, NamedTuple, TypeVar

from trialbook.providers.base import Completion, Prompt
from trialbook.providers.model import Model
from trialbook.records.errors import CallError, KeyRefusedError, RejectedError, RunStopped
from trialbook.records.trial import Usage, total_cost, total_usage
from trialbook.system.calls import within
from trialbook.system.throttle import Throttle

T = TypeVar("T")

_TRIES = 2
_BACKOFF_SECONDS = 0.5


class UnusableAnswerError(CallError):
    """The model answered, but not with what was asked for."""

    def __init__(self, problem: str, completion: Completion) -> None:
        super().__init__(problem)
        self.completion = completion


class Answered(NamedTuple, Generic[T]):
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

    async def ask(self, prompt: Prompt, read: Callable[[Completion], T]) -> Answered[T]:
        """`read` raises ValueError at an answer that is of no use."""
        completions: list[Completion] = []
        answer: T | CallError
        for tries in range(1, _TRIES + 1):
            try:
                completions.append(await self.complete(prompt))
            except CallError as error:
                answer = error
                if isinstance(error, RejectedError):
                    break
                await asyncio.sleep(_BACKOFF_SECONDS if tries < _TRIES else 0)
                continue
            if not isinstance(answer := read_answer(completions[-1], read), CallError):
                break
        cost = total_cost([await self.model.cost(each) for each in completions] or [0.0])
        return Answered(answer, total_usage(each.usage for each in completions), cost)

    async def complete(self, prompt: Prompt) -> Completion:
        return await self.call(lambda: self.model.complete(prompt), self._timeout)

    async def call(self, send: Callable[[], Awaitable[T]], timeout: float) -> T:
        """Raises RunStopped if the key or the quota is at fault."""
        await self.model.connected()
        try:
            return await self._throttle.call(lambda: within(timeout, send()))
        except KeyRefusedError as error:
            raise RunStopped(f"{self.name} refuses our key ({error})") from None


def read_answer(completion: Completion, read: Callable[[Completion], T]) -> T | CallError:
    if completion.unusable:
        return UnusableAnswerError(completion.unusable, completion)
    try:
        return read(completion)
    except ValueError as error:
        return UnusableAnswerError(str(error), completion)
