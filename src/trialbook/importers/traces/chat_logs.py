"""Chat logs: records that each hold a whole conversation."""

from collections.abc import Iterator, Sequence
from typing import Any

from trialbook.importers.traces import loose
from trialbook.importers.traces.loose import Fields, first, objects
from trialbook.importers.traces.messages import (
    Said,
    as_text,
    read_messages,
)
from trialbook.importers.traces.paths import Paths
from trialbook.importers.traces.scores import low_scores
from trialbook.importers.traces.turns import turns_of
from trialbook.providers.usage import read_usage
from trialbook.records.conversation import Conversation
from trialbook.records.trial import total_usage

_QUESTIONS = ("messages", "conversation", "input", "question", "prompt", "query", "request")
_ANSWERS = ("output", "answer", "response", "reply", "completion")
_OF_EVERY_MESSAGE = {"id", "role", "content", "parts", "tool_calls", "tool_call_id"}


def is_chat_log(record: Fields) -> bool:
    return first(record, *_QUESTIONS) is not None or "messages" in record


def read_chat_log(record: Fields, source: str, paths: Paths) -> Conversation:
    """Lines of `{"id", "messages"}`, and lines that keep the request apart from the reply."""
    asked, answer = first(record, *_QUESTIONS), first(record, *_ANSWERS)
    if answer is None and ("choices" in record or "tool_calls" in record):
        answer = record
    said = paths.asked(record) if paths.input else read_messages(asked, "user")
    if not said and not paths.input and not isinstance(asked, list):
        said = [Said("user", as_text(asked))]
    if paths.output:
        said += paths.answered(record)
    elif answer is not None:
        said += read_messages(answer, "assistant") or [Said("assistant", as_text(answer))]
    if isinstance(listed := record.get("tool_calls"), list) and not any(s.calls for s in said):
        named = [{"name": each} if isinstance(each, str) else each for each in listed]
        said += read_messages({"tool_calls": named}, "assistant")
    # A line with only a question and an answer does not say that no tool was called.
    is_whole = isinstance(asked, list) and not isinstance(answer, str) and not paths.input
    logs_calls = is_whole or "tool_calls" in record or any(each.calls for each in said)
    messages, reply = objects(asked), loose.fields(answer)
    failure = as_text(record["error"]) if record.get("error") else None
    scores = {key: record[key] for key in ("reward", "score", "feedback") if key in record}
    started = loose.epoch_seconds(first(record, "timestamp", "created_at", "created"))
    return Conversation(
        id=loose.name(first(record, "id", "trace_id", "conversation_id", "custom_id")) or "",
        source=source,
        turns=turns_of(said, logs_calls),
        case_id=paths.case_id(record),
        started_at=loose.timestamp(started) if started else None,
        model=next(filter(None, map(model_in, (record, reply, *reversed(messages)))), None),
        usage=read_usage(record.get("usage") or reply.get("usage"))
        or total_usage(filter(None, (read_usage(each.get("usage")) for each in messages))),
        cost=loose.amount(record.get("cost")),
        failure=failure,
        errors=bool(failure) + sum(map(_failed_tools, messages)),
        low_scores=(*low_scores(scores), *low_scores(record.get("scores"))),
        context=tuple(_context(record, messages, said)),
    )


def model_in(record: Fields) -> str | None:
    return loose.name(first(record, "model", "model_name"))


def _context(record: Fields, messages: list[Fields], said: Sequence[Said]) -> Iterator[Any]:
    """All that a log holds beside the conversation. A field named `user` may hold the question."""
    spoken = [messages, *(each.text for each in said)]
    yield {key: value for key, value in record.items() if key != "tools" and value not in spoken}
    yield from (each.text for each in said if each.role == "system")
    for message in messages:
        if more := {key: item for key, item in message.items() if key not in _OF_EVERY_MESSAGE}:
            yield {"user": more} if message.get("role") == "user" else more


def _failed_tools(message: Fields) -> int:
    flagged = sum(bool(part.get("is_error")) for part in objects(message.get("content")))
    says_so = message.get("role") == "tool" and str(message.get("content"))[:5].lower() == "error"
    return flagged + says_so
