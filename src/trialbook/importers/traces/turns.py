"""From a list of messages to the turns of a conversation."""

from collections.abc import Sequence

from trialbook.importers.traces.messages import Call, Said, attach_results, plain_result
from trialbook.records.case import Message
from trialbook.records.conversation import Turn
from trialbook.records.trial import ToolCall


def last_question(said: Sequence[Said]) -> int | None:
    return next((at for at in reversed(range(len(said))) if said[at].is_question), None)


def history_of(said: Sequence[Said]) -> tuple[Message, ...]:
    """Earlier exchanges, as a case's messages. Prompts that were never answered are no history."""
    spoken = [s for s in said if s.is_question or (s.role == "assistant" and s.text.strip())]
    if {each.role for each in spoken} != {"user", "assistant"}:
        return ()
    return tuple({"role": each.role, "content": each.text} for each in spoken)


def as_tool_calls(calls: Sequence[Call]) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(c.name or "", c.arguments, plain_result(c.result)) for c in calls)


def turns_of(said: Sequence[Said], logs_calls: bool) -> tuple[Turn, ...]:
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
