"""Evidence: the record of one attempt. It is written once and holds no judgement."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Literal

from trialbook.records.base import Record
from trialbook.records.case import Case
from trialbook.records.task import Work

Blame = Literal["agent", "judge", "harness"]

# These are read for every trial, and a generator costs several times as much.
_TOOL_CALLS, _COST, _USAGE = map(attrgetter, ("tool_calls", "cost", "usage"))


class Usage(Record, frozen=True):
    """Tokens. `input_tokens` includes those read from and written to a cache."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class ToolCall(Record, frozen=True):
    name: str
    arguments: Any = None
    result: Any = None


class Reply(Record, frozen=True):
    """One answer of an agent. `None` always means unknown, never none or zero."""

    output: str
    tool_calls: tuple[ToolCall, ...] | None = None
    model: str | None = None
    version: str | None = None
    usage: Usage | None = None
    cost: float | None = None
    sources: tuple[Any, ...] = ()
    claimed_done: bool | None = None


class Problem(Record, frozen=True):
    blame: Blame
    message: str


class UserSide(Record, frozen=True):
    """What a simulated user wrote, and what that cost. It is no part of the agent's figures."""

    turns: tuple[str, ...]
    model: str
    usage: Usage | None
    cost: float | None


class Trial(Record, frozen=True):
    """One attempt at a case: a reply for each turn, or those that came before an error."""

    id: str
    started_at: str
    seconds: float
    replies: tuple[Reply, ...] = ()
    error: Problem | None = None
    masked: bool = False
    work: Work | None = None
    user: UserSide | None = None

    def user_turns(self, case: Case) -> tuple[str, ...]:
        """The user's messages in a conversation, whether written in the case or simulated."""
        return self.user.turns if self.user else case.turns

    @property
    def user_cost(self) -> float | None:
        return self.user.cost if self.user else 0.0

    @property
    def output(self) -> str:
        """The final reply."""
        return self.replies[-1].output if self.replies else ""

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The reported calls of every turn."""
        calls: list[ToolCall] = []
        for reply in self.replies:
            calls += reply.tool_calls or ()
        return calls

    @property
    def reports_tool_calls(self) -> bool:
        return bool(self.replies) and None not in map(_TOOL_CALLS, self.replies)

    @property
    def cost(self) -> float | None:
        return total_cost(map(_COST, self.replies))

    @property
    def usage(self) -> Usage | None:
        return total_usage(map(_USAGE, self.replies))

    @property
    def model(self) -> str | None:
        return self.replies[-1].model if self.replies else None

    @property
    def version(self) -> str | None:
        return self.replies[-1].version if self.replies else None

    @property
    def claimed_done(self) -> bool | None:
        return self.replies[-1].claimed_done if self.replies else None


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is unknown, or if there is no part."""
    total = None
    for cost in costs:
        if cost is None:
            return None
        total = cost + (total or 0.0)
    return total


def total_usage(parts: Iterable[Usage | None]) -> Usage | None:
    """Unknown if any part is unknown, or if there is no part."""
    total = None
    for part in parts:
        if part is None:
            return None
        total = (
            part
            if total is None
            else Usage(
                total.input_tokens + part.input_tokens,
                total.output_tokens + part.output_tokens,
                total.cache_read_tokens + part.cache_read_tokens,
                total.cache_write_tokens + part.cache_write_tokens,
            )
        )
    return total
