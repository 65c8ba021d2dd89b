"""What every kind of agent is to the engine."""

from typing import Protocol

from trialbook.records.base import Record
from trialbook.records.case import Message
from trialbook.records.errors import CallError
from trialbook.records.trial import Reply


class Request(Record, frozen=True):
    """One turn. `messages` is the conversation so far, and None for a lone question."""

    input: str | tuple[Message, ...]
    messages: tuple[Message, ...] | None
    session_id: str
    id: str

    @property
    def as_messages(self) -> tuple[Message, ...]:
        return self.messages or ({"role": "user", "content": self.input},)


class Agent(Protocol):
    async def open(self) -> None:
        """Gets ready, outside any trial's time."""

    async def send(self, request: Request) -> object:
        """Makes one call and returns the answer as it came. Raises CallError."""

    async def read(self, answer: object) -> Reply:
        """Makes sense of an answer. Raises CallError if it holds no reply."""

    async def close(self) -> None: ...


class UnusableReplyError(CallError):
    """The reply cannot be graded, but it was paid for and is kept."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        self.reply = reply
