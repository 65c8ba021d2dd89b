"""A span's attributes, under the GenAI conventions old and new, OpenInference, and the names that
Langfuse, OpenLLMetry, Google ADK, Pydantic AI, MLflow and the Vercel AI SDK add."""

import re
from typing import Any

from trialbook.importers.traces import loose
from trialbook.importers.traces.loose import Fields, decoded, first
from trialbook.importers.traces.messages import Call
from trialbook.importers.traces.spans import Kind
from trialbook.providers.usage import read_usage
from trialbook.records.limits import MAX_NESTING
from trialbook.records.trial import Usage

_KIND = (
    "openinference.span.kind", "langfuse.observation.type", "gen_ai.operation.name",
    "traceloop.span.kind", "mlflow.spanType", "ai.operationId", "llm.request.type",
)  # fmt: skip
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "generation", "chat", "chat_model", "completion"), "model"),
    **dict.fromkeys(("generate_content", "text_completion", "dogenerate", "dostream"), "model"),
    **dict.fromkeys(("tool", "execute_tool", "toolcall"), "tool"),
    **dict.fromkeys(("embedding", "embeddings", "doembed", "retriever", "retrieval"), "aside"),
    **dict.fromkeys(("reranker", "guardrail", "evaluator"), "aside"),
}
_INPUTS = (
    "input.value", "langfuse.observation.input", "langfuse.trace.input", "gen_ai.prompt",
    "traceloop.entity.input", "mlflow.spanInputs", "ai.prompt.messages", "ai.prompt",
)  # fmt: skip
_OUTPUTS = (
    "output.value", "langfuse.observation.output", "langfuse.trace.output", "gen_ai.completion",
    "traceloop.entity.output", "mlflow.spanOutputs",
)  # fmt: skip
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_TOOL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_TOOL_ARGUMENTS = (
    "gen_ai.tool.call.arguments", "tool_arguments", "ai.toolCall.args", "ai.toolCall.input",
    "gcp.vertex.agent.tool_call_args",
)  # fmt: skip
_TOOL_RESULTS = (
    "gen_ai.tool.call.result", "tool_response", "ai.toolCall.result", "ai.toolCall.output",
    "gcp.vertex.agent.tool_response",
)  # fmt: skip
_MODELS = (
    "gen_ai.response.model", "llm.model_name", "ai.response.model", "gen_ai.request.model",
    "langfuse.observation.model.name", "ai.model.id",
)  # fmt: skip
_TOKENS = {
    "input_tokens": (
        "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt",
        "ai.usage.inputTokens", "ai.usage.promptTokens",
    ),
    "output_tokens": (
        "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens",
        "llm.token_count.completion", "ai.usage.outputTokens", "ai.usage.completionTokens",
    ),
    "cache_read_tokens": (
        "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    "cache_write_tokens": (
        "gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens", "llm.token_count.prompt_details.cache_write",
    ),
}  # fmt: skip
_TOOL_PREFIX = re.compile(r"^(?:execute_tool +|(?:running )?tool: *)")
_ABOUT_PEOPLE = re.compile(r"user(?!.agent)|customer|email|metadata|system_instructions", re.I)


def kind_named(written: Any) -> Kind:
    return _KINDS.get(str(written).strip('"').rpartition(".")[2].lower(), "step")


def kind_of(attributes: Fields, span_name: Any) -> Kind:
    if stated := first(attributes, *_KIND):
        return kind_named(stated)
    if first(attributes, "gen_ai.tool.name", "tool.name") or _TOOL_PREFIX.match(str(span_name)):
        return "tool"
    return "model" if model_of(attributes) or usage_of(attributes) else "step"


def input_of(attributes: Fields) -> Any:
    return (
        attributes.get("gen_ai.input.messages")
        or _unflattened(attributes, ("llm.input_messages.", "gen_ai.prompt."))
        or first(attributes, *_INPUTS, "gcp.vertex.agent.llm_request")
    )


def output_of(attributes: Fields) -> Any:
    text = first(attributes, "ai.response.text", "ai.response.object")
    if text or "ai.response.toolCalls" in attributes:
        return {"content": text, "tool_calls": attributes.get("ai.response.toolCalls")}
    return (
        attributes.get("gen_ai.output.messages")
        or _unflattened(attributes, ("llm.output_messages.", "gen_ai.completion."))
        or first(attributes, *_OUTPUTS, "gcp.vertex.agent.llm_response", "final_result")
    )


def tool_of(attributes: Fields, span_name: Any, given: Any, returned: Any) -> Call | None:
    tool = loose.name(first(attributes, *_TOOL_NAMES)) or _TOOL_PREFIX.sub("", str(span_name))
    # Google ADK adds a span for the merged results of parallel calls, and OpenAI's Agents SDK one
    # for a hand-over, which the model's own call already stands for.
    if tool.startswith(("(merged", "handoff to ")):
        return None
    arguments, result = first(attributes, *_TOOL_ARGUMENTS), first(attributes, *_TOOL_RESULTS)
    return Call(
        tool,
        loose.name(first(attributes, *_TOOL_IDS)),
        decoded(given if arguments is None else arguments),
        decoded(returned if result is None else result),
    )


def model_of(attributes: Fields) -> str | None:
    return loose.name(first(attributes, *_MODELS))


def usage_of(attributes: Fields) -> Usage | None:
    if loose.number(first(attributes, *_TOKENS["input_tokens"])) is None:
        return None
    counts = {key: loose.number(first(attributes, *names)) for key, names in _TOKENS.items()}
    return read_usage(counts | {"output_tokens": counts["output_tokens"] or 0})


def about_people(attributes: Fields) -> list[Fields]:
    found = {key: value for key, value in attributes.items() if _ABOUT_PEOPLE.search(key)}
    return [found] if found else []


def _unflattened(attributes: Fields, prefixes: tuple[str, ...]) -> list[Any] | None:
    """`llm.input_messages.0.message.role` and its like, as the list that they were made from."""
    tree: Fields = {}
    for key, value in attributes.items():
        if key.startswith(prefixes) and key.count(".") < MAX_NESTING:
            *path, leaf = key.split(".")[2:]
            node = tree
            for step in path:
                if not isinstance(node.get(step), dict):
                    node[step] = {}
                node = node[step]
            node.setdefault(leaf, value)
    listed = {key: item for key, item in tree.items() if key.isdecimal()}
    return _with_lists(listed) if listed else None


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(item) for key, item in node.items()}
