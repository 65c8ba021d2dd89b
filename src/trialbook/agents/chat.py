"""An agent that is a model with a system prompt."""

from trialbook.agents.base import Request, UnusableReplyError
from trialbook.providers.base import Completion, Prompt
from trialbook.providers.model import Model
from trialbook.records.trial import Reply


class ChatAgent:
    def __init__(self, model: Model, system: str | None) -> None:
        self.model = model
        self._system = system

    async def open(self) -> None:
        await self.model.connected()

    async def send(self, request: Request) -> object:
        return await self.model.complete(Prompt(request.as_messages, self._system))

    async def read(self, answer: object) -> Reply:
        assert isinstance(answer, Completion)
        cost = await self.model.cost(answer)
        reply = Reply(answer.text, tool_calls=(), model=answer.model, usage=answer.usage, cost=cost)
        if answer.unusable:
            raise UnusableReplyError(answer.unusable, reply)
        return reply

    async def close(self) -> None:
        await self.model.close()
