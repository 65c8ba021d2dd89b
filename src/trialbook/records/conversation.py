"""What a trace of any format becomes."""

import re
from typing import Any

from trialbook.records.base import Record, digest
from trialbook.records.case import Message
from trialbook.records.trial import ToolCall, Usage

_PARTICULAR = re.compile(r"[\d@]")


class Turn(Record, frozen=True):
    """`None` means that the trace did not record it. An answer of "" was recorded as empty."""

    question: str
    answer: str | None = None
    tool_calls: tuple[ToolCall, ...] | None = None


class Conversation(Record, frozen=True):
    id: str
    source: str
    turns: tuple[Turn, ...]
    history: tuple[Message, ...] = ()
    """What was said before the first turn, outside this trace."""
    case_id: str | None = None
    started_at: str | None = None
    seconds: float | None = None
    model: str | None = None
    usage: Usage | None = None
    cost: float | None = None
    failure: str | None = None
    """Why the agent as a whole failed."""
    errors: int = 0
    """Steps that failed, including those that the agent got over."""
    low_scores: tuple[str, ...] = ()
    context: tuple[Any, ...] = ()
    """User ids, metadata and system prompts: searched for personal data, and never written."""

    @property
    def key(self) -> str:
        """The same for a trace in every import. Logs may well reuse an id such as "1".

        It goes into git, where trying every number would undo a hash of a redacted one."""
        words = self.turns[0].question.split()
        return digest([self.id, [word for word in words if not _PARTICULAR.search(word)]])

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for turn in self.turns for call in turn.tool_calls or ()]

    @property
    def answer(self) -> str | None:
        """The last thing that the agent said."""
        return next((turn.answer for turn in reversed(self.turns) if turn.answer), None)
