"""Records that hold a whole conversation: chat logs, and ATIF trajectories."""

from collections.abc import Iterator, Sequence
from typing import Any

from trialbook.importers.traces import loose
from trialbook.importers.traces.loose import Fields, first, objects
from trialbook.importers.traces.messages import Call, Said, as_text, attach_results, read_messages
from trialbook.importers.traces.paths import Paths
from trialbook.importers.traces.scores import low_scores
from trialbook.providers.usage import read_usage
from trialbook.records.case import Message
from trialbook.records.conversation import Conversation, Turn
from trialbook.records.trial import ToolCall, Usage, total_cost, total_usage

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
    return Conversation(
        id=loose.name(first(record, "id", "trace_id", "conversation_id", "custom_id")) or "",
        source=source,
        turns=_turns(said, logs_calls),
        case_id=paths.case_id(record),
        started_at=_timestamp(first(record, "timestamp", "created_at", "created")),
        model=next(filter(None, map(_model, (record, reply, *reversed(messages)))), None),
        usage=read_usage(record.get("usage") or reply.get("usage"))
        or total_usage(filter(None, (read_usage(each.get("usage")) for each in messages))),
        cost=_cost(record.get("cost")),
        failure=failure,
        errors=bool(failure) + sum(map(_failed_tools, messages)),
        low_scores=(*low_scores(scores), *low_scores(record.get("scores"))),
        context=tuple(_context(record, messages, said)),
    )


def _context(record: Fields, messages: list[Fields], said: Sequence[Said]) -> Iterator[Any]:
    """All that a log holds beside the conversation. A field named `user` may hold the question."""
    spoken = [messages, *(each.text for each in said)]
    yield {key: value for key, value in record.items() if key != "tools" and value not in spoken}
    yield from (each.text for each in said if each.role == "system")
    for message in messages:
        if more := {key: item for key, item in message.items() if key not in _OF_EVERY_MESSAGE}:
            yield {"user": more} if message.get("role") == "user" else more


def is_atif(record: Fields) -> bool:
    return str(record.get("schema_version")).startswith("ATIF") and "steps" in record


def read_atif(record: Fields, source: str, paths: Paths) -> Conversation:
    """Steps copied from an earlier file are history. A continuation's `final_metrics` include the
    earlier files, so they count only where the steps have no figures."""
    steps = objects(record["steps"])
    own = [step for step in steps if not step.get("is_copied_context")]
    earlier = [_step(step) for step in steps if step.get("is_copied_context")]
    said = [_step(step) for step in own]
    if earlier and not any(each.is_question for each in said):
        said.insert(0, earlier.pop(last_question(earlier) or 0))
    metrics = [loose.fields(step["metrics"]) for step in own if step.get("metrics")]
    if not metrics:
        totals = loose.fields(record.get("final_metrics"))
        metrics = [{key.removeprefix("total_"): value for key, value in totals.items()}]
    times = [time for step in own if (time := loose.epoch_seconds(step.get("timestamp")))]
    agent = loose.fields(record.get("agent"))
    return Conversation(
        id=loose.name(first(record, "trajectory_id", "session_id")) or "",
        source=source,
        turns=_turns(said, logs_calls=True),
        history=history_of(earlier),
        case_id=paths.case_id(record),
        started_at=loose.timestamp(times[0]) if times else None,
        seconds=max(times) - times[0] if times else None,
        model=next(filter(None, map(_model, (*reversed(own), agent))), None),
        usage=total_usage(filter(None, map(_atif_usage, metrics))),
        cost=total_cost(_cost(each.get("cost_usd")) for each in metrics),
        context=(record.get("extra"), *(each.text for each in said if each.role == "system")),
    )


def last_question(said: Sequence[Said]) -> int | None:
    return next((at for at in reversed(range(len(said))) if said[at].is_question), None)


def history_of(said: Sequence[Said]) -> tuple[Message, ...]:
    """Earlier exchanges, as a case's messages. Prompts that were never answered are no history."""
    spoken = [s for s in said if s.is_question or (s.role == "assistant" and s.text.strip())]
    if {each.role for each in spoken} != {"user", "assistant"}:
        return ()
    return tuple({"role": each.role, "content": each.text} for each in spoken)


def as_tool_calls(calls: Sequence[Call]) -> tuple[ToolCall, ...]:
    return tuple([ToolCall(call.name or "", call.arguments, call.result) for call in calls])


def _turns(said: Sequence[Said], logs_calls: bool) -> tuple[Turn, ...]:
    exchanges: list[tuple[list[str], list[Said]]] = [([], [])]
    for each in said:
        questions, replies = exchanges[-1]
        if each.is_question and questions and replies:
            exchanges.append(([each.text], []))
        elif each.is_question:
            questions.append(each.text)
            replies[:] = [Said(r.role, "", r.calls, r.results) for r in replies if not r.text]
        elif each.role == "assistant" or each.results:
            replies.append(each)
    if exchanges[1:] and not exchanges[-1][1]:  # A last "thanks" that nobody answered.
        exchanges.pop()
    turns = []
    for questions, replies in exchanges:
        calls = [call for reply in replies for call in reply.calls]
        attach_results(calls, (result for reply in replies for result in reply.results))
        texts = [reply.text for reply in replies if reply.role == "assistant"]
        answer = next((text for text in reversed(texts) if text.strip()), "" if texts else None)
        turns.append(
            Turn("\n\n".join(questions), answer, as_tool_calls(calls) if logs_calls else None)
        )
    return tuple(turns)


def _step(step: Fields) -> Said:
    message = {"content": step.get("message"), "tool_calls": step.get("tool_calls")}
    source = str(step.get("source")).strip().lower()
    role = source if source in ("user", "agent", "assistant") else "system"
    (said,) = read_messages({"role": role, **message}, "assistant")
    results = objects(loose.fields(step.get("observation")).get("results"))
    attach_results(
        said.calls,
        (Call(id=loose.name(r.get("source_call_id")), result=r.get("content")) for r in results),
    )
    return said


def _atif_usage(metrics: Fields) -> Usage | None:
    return read_usage({key: metrics[key] for key in metrics if key.endswith("_tokens")})


def _failed_tools(message: Fields) -> int:
    flagged = sum(bool(part.get("is_error")) for part in objects(message.get("content")))
    says_so = message.get("role") == "tool" and str(message.get("content"))[:5].lower() == "error"
    return flagged + says_so


def _model(record: Fields) -> str | None:
    return loose.name(first(record, "model", "model_name"))


def _cost(value: Any) -> float | None:
    return cost if (cost := loose.number(value)) is not None and cost >= 0 else None


def _timestamp(value: Any) -> str | None:
    return loose.timestamp(seconds) if (seconds := loose.epoch_seconds(value)) else None
