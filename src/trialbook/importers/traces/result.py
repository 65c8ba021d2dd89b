"""What an import of traces reports."""

from typing import Any

from trialbook.analysis.summary import RunResult
from trialbook.records.base import Record
from trialbook.records.conversation import Conversation


class Preview(Record, frozen=True):
    """One record as it was read, before redaction, and the draft that it would make."""

    input: Any
    output: Any
    conversation: Conversation
    draft: dict[str, Any] | None
    skipped: str | None


class TraceImport(Record, frozen=True, omit_defaults=False):
    """`skipped` counts traces by reason, and `redacted` counts replaced values by kind."""

    traces: int
    tool_calls: int
    input_tokens: int | None
    output_tokens: int | None
    skipped: dict[str, int]
    traces_with_tokens: int = 0
    drafts: int = 0
    accepted: int = 0
    out: str | None = None
    redacted: dict[str, int] = {}
    first_drafts: list[dict[str, Any]] = []
    notes: list[str] = []
    preview: Preview | None = None
    run: RunResult | None = None
