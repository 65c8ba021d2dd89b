"""How the spans of one trace become a conversation.

Instrumentations wrap one another, so a model call or a tool call is often reported several times.
"""

from collections.abc import Sequence
from typing import Any

from trialbook.importers.traces import loose
from trialbook.importers.traces.messages import (
    Call,
    Said,
    as_text,
    attach_results,
    legible,
    read_messages,
)
from trialbook.importers.traces.paths import Paths
from trialbook.importers.traces.spans import Span, Tree
from trialbook.importers.traces.turns import as_tool_calls, history_of, last_question
from trialbook.records.conversation import Conversation, Turn
from trialbook.records.trial import Usage, total_cost, total_usage

BySpan = dict[str, list[Said]]

# Pydantic AI has the model return a structured answer by calling this, and runs no tool.
_ANSWER_TOOL = "final_result"


def conversation_of(tree: Tree, paths: Paths) -> Conversation:
    spans, (first_first, last_first) = tree.spans, tree.ends()
    for span in first_first:
        span.input, span.output = legible(span.input), legible(span.output)
    answers = {span.id: read_messages(span.output, "assistant") for span in first_first}
    # Each prompt repeats the ones before it, so only the first and the last are read.
    models = [span for span in first_first if span.kind == "model" and span.input]
    prompts = {span.id: read_messages(span.input, "user") for span in models[:1] + models[-1:]}
    if paths.input:
        asked = next((span.asked for span in spans if span.asked), [])
    else:
        asked = _asked(first_first, prompts, answers)
    if paths.output:
        mapped = (span.answered for span in (*last_first, *reversed(spans)) if span.answered)
        answer = _last_text(next(mapped, []))
    else:
        answer = _answer(last_first, answers)
    at = last_question(asked)
    calls = _tool_calls(tree, answers, last_first, prompts[models[-1].id] if models else [])
    counted = _counted(tree)
    roots = [span for span in spans if not tree.depth(span) and span.kind in ("step", "model")]
    everything = (*spans, *tree.notes)
    start = min((span.start for span in spans if span.start), default=None)
    end = max(span.end for span in spans)
    return Conversation(
        id=spans[0].trace,
        source=spans[0].source,
        turns=(
            Turn(
                "" if at is None else asked[at].text,
                answer,
                None if calls is None else as_tool_calls(calls),
            ),
        ),
        history=history_of(asked[: at or 0]),
        case_id=next((span.case_id for span in spans if span.case_id), None),
        started_at=loose.timestamp(start) if start else None,
        seconds=round(end - start, 6) if start and end >= start else None,
        model=next((s.model for s in (*reversed(counted), *last_first) if s.model), None),
        usage=total_usage(span.usage for span in counted),
        cost=total_cost(span.cost for span in counted),
        failure=max(roots, key=lambda span: span.end).error if roots else None,
        errors=sum(span.error is not None for span in spans),
        low_scores=tuple(dict.fromkeys(s for span in everything for s in span.low_scores)),
        context=(
            *(each for span in everything for each in span.context),
            *((span.input, span.output) for span in spans if span.kind != "model"),
            *{s.text for prompt in prompts.values() for s in prompt if s.role == "system"},
        ),
    )


def _asked(spans: Sequence[Span], prompts: BySpan, answers: BySpan) -> list[Said]:
    for span in spans:
        # An agent's span may hold the whole exchange as its output.
        for said in (prompts.get(span.id) or read_messages(span.input, "user"), answers[span.id]):
            if last_question(said) is not None:
                return said
    return next(([Said("user", text)] for span in spans if (text := as_text(span.input))), [])


def _this_turn(said: list[Said]) -> list[Said]:
    return said[last_question(said) or 0 :]


def _last_text(said: list[Said]) -> str | None:
    replies = [each for each in _this_turn(said) if each.role == "assistant"]
    for reply in reversed(replies):
        for call in reply.calls:
            if call.name == _ANSWER_TOOL:
                return as_text(call.arguments)
        if reply.text.strip():
            return reply.text
    return "" if replies else None


def _answer(spans: Sequence[Span], answers: BySpan) -> str | None:
    """A last model call that fails, only asks for a tool or cannot be read leaves the question
    unanswered: what was said before it began is not the answer."""
    began = max((span.start for span in spans if span.kind == "model"), default=0.0)
    spans = [
        s for s in spans if s.kind == "trace" or s.end > began or s.start >= began or not s.end
    ]
    for span in spans:
        said = answers[span.id]
        answer = _last_text(said) if said else as_text(span.output) or None
        if answer or (span.kind == "model" and (answer is not None or span.error)):
            return answer
    return "" if any(_last_text(answers[span.id]) is not None for span in spans) else None


def _distinct(spans: Sequence[Span]) -> list[Span]:
    """Two instrumentations side by side report the same response, with the same tokens."""
    return list({(s.response_id or s.id, s.usage): s for s in spans}.values())


def _counted(tree: Tree) -> list[Span]:
    """The innermost spans with tokens. An outer span repeats or sums them, unless it is too small
    to hold even the first."""
    for kind in ("model", "step"):
        if spans := [span for span in tree.spans if span.usage and span.kind == kind]:
            around = tree.around(spans)
            return _distinct(
                [s for s in spans if s.id not in around or _less(s.usage, around[s.id].usage)]
            )
    return []


def _less(a: Usage | None, b: Usage | None) -> bool:
    return bool(a and b and a.input_tokens < b.input_tokens and a.output_tokens < b.output_tokens)


def _tool_calls(
    tree: Tree, answers: BySpan, last_first: Sequence[Span], last_prompt: list[Said]
) -> list[Call] | None:
    """Calls that a model asked for and calls that ran, each once. None if neither was recorded."""
    models = [span for span in tree.spans if span.kind == "model" and answers[span.id]]
    around = tree.around(models)
    asking = _distinct([span for span in models if span.id not in around])
    asking = asking or [span for span in last_first if answers[span.id][1:]][:1]
    asked = [
        (span.start, call)
        for span in asking
        for said in _this_turn(answers[span.id])
        for call in said.calls
        if call.name != _ANSWER_TOOL
    ]
    ran = [(span.start, span.tool) for span in tree.spans if span.tool and not _repeat(tree, span)]
    if not asking and not ran:
        return None
    unseen = _merge([call for _, call in asked], [call for _, call in ran])
    timed = [*asked, *(each for each in ran if id(each[1]) in unseen)]
    calls = [call for _, call in sorted(timed, key=lambda each: each[0])]
    if any(call.result is None for call in calls):
        seen = [last_prompt, *(answers[span.id] for span in asking)]
        attach_results(calls, (r for said in seen for s in _this_turn(said) for r in s.results))
    return calls


def _repeat(tree: Tree, span: Span) -> bool:
    """Whether the span only reports again the call of a tool span around it."""
    for outer in tree.wrappers(span):
        if outer.kind == "model":
            return False
        if outer.tool and span.tool:
            return outer.tool.name == span.tool.name
    return False


def _merge(asked: Sequence[Call], ran: Sequence[Call]) -> set[int]:
    """Adds to each call that was asked for what its run recorded. Returns the `id()` of the runs
    that nobody asked for. The surest way of pairing comes first."""
    for pairing in (
        lambda call: call.id,
        lambda call: (call.name, as_text(call.arguments)),
        lambda call: call.name,
        # A span may be named "tool.search" or "search.tool".
        lambda call: str(call.name).lower().replace("tool", "").strip(" ._:"),
    ):
        if not asked or not ran:
            break
        waiting: dict[Any, list[Call]] = {}
        for call in reversed(asked):
            waiting.setdefault(pairing(call), []).append(call)
        left, paired = [], set()
        for run in ran:
            if (label := pairing(run)) and waiting.get(label):
                paired.add(id(call := waiting[label].pop()))
                call.result = call.result if run.result is None else run.result
                call.arguments = run.arguments if call.arguments is None else call.arguments
            else:
                left.append(run)
        asked, ran = [call for call in asked if id(call) not in paired], left
    return set(map(id, ran))
