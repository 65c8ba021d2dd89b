"""Chat messages in the shapes of OpenAI, Anthropic, Gemini, Bedrock, LangChain, Pydantic AI, the
Vercel AI SDK and the OpenTelemetry conventions, and in the wrappers that applications add."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from trialbook.importers.traces.loose import Fields, decoded, fields, first, name, objects
from trialbook.records.base import to_json
from trialbook.records.outside_json import parse_json


class Call(msgspec.Struct, omit_defaults=True, gc=False):
    """A tool call, or with no `arguments` the result that answers one."""

    name: str | None = None
    id: str | None = None
    arguments: Any = None
    result: Any = None


class Said(msgspec.Struct, omit_defaults=True, gc=False):
    role: str
    text: str = ""
    calls: list[Call] = []
    results: list[Call] = []

    @property
    def is_question(self) -> bool:
        """Anthropic and Gemini send tools' results in the user's name."""
        return self.role == "user" and not self.results and bool(self.text.strip())


_ROLES = {
    **dict.fromkeys(("user", "human", "humanmessage", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "aimessage", "aimessagechunk", "model"), "assistant"),
    **dict.fromkeys(("agent", "bot", "chatbot"), "assistant"),
    **dict.fromkeys(("system", "systemmessage", "developer"), "system"),
    **dict.fromkeys(("tool", "toolmessage", "function", "tool-response", "ipython"), "tool"),
}
_PYDANTIC_AI_KINDS = {"request": "user", "response": "assistant"}
_CONTENT = ("content", "parts", "contents", "blocks", "text", "refusal")
_LISTS = ("messages", "contents", "message", "content", "parts", "text")
_WRAPPERS = {
    "user": (
        "new_message", "question", "query", "user_input", "user_message", "user_prompt",
        "input", "inputs", *_LISTS, "prompt", "task", "request", "args", "kwargs",
    ),
    "assistant": (
        "answer", "final_output", "output", "outputs", "response", "reply", "result",
        "choices", "candidates", "generations", *_LISTS, "completion", "raw",
    ),
}  # fmt: skip
_ALTERNATIVES = ("choices", "candidates")
_CALL_TYPES = ("tool_use", "_call", "tool-call")
_RESULT_TYPES = (
    "tool_result", "tool-result", "_call_output", "tool_call_response", "tool-return",
    "retry-prompt",
)  # fmt: skip
_CALL_KEYS = ("function_call", "functionCall", "toolUse", "tool_call")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult")
_CALL_IDS = ("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_TOOL_NAMES = ("name", "toolName", "tool_name", "function_name")
_MESSAGES = re.compile(r'\[?\s*\{\s*"(?:role|parts|messages|contents?)"')
_PRINTED_MESSAGES = re.compile(r"\[?\{'(?:role|parts|messages|contents?|text)': ")
_PRINTED_OBJECTS = re.compile(r"<\S+ object at 0x|[\[{].*['\"] additional_kwargs=\{")


def read_messages(value: Any, role: str) -> list[Said]:
    """The messages in a value; none if its shape is unknown. Bare text is said by `role`."""
    return _messages(decoded(value), role)


def legible(value: Any) -> Any:
    """A span's input or output; None where the tracer cut its messages short, or printed Python's
    objects in their place."""
    if not isinstance(value, str):
        return value
    if _PRINTED_OBJECTS.match(value):
        return None
    if _PRINTED_MESSAGES.match(value):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse_json(json.dumps(ast.literal_eval(value)))
        return None
    if _MESSAGES.match(value):
        return None if isinstance(read := decoded(value), str) else read
    return value


def plain_result(result: Any) -> Any:
    """What a tool returned, without the message or list of parts that a framework adds."""
    message = result.get("output", result) if isinstance(result, dict) else None
    if isinstance(message, dict) and "tool_call_id" in fields(first(message, "data", "kwargs")):
        message = first(message, "data", "kwargs")
    if isinstance(message, dict) and "tool_call_id" in message and "content" in message:
        result = message["content"]
    if isinstance(result, list) and len(result) == 1 and _is_part(result[0]):
        return result[0].get("text", result)
    return result


def as_text(value: Any) -> str:
    """A value of an application's own shape. Nothing, in any spelling, is no text."""
    value = decoded(value)
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"}:
        value = value["kwargs"] or value["args"]
    return value if isinstance(value, str) else "" if value in (None, [], {}) else to_json(value)


def _messages(value: Any, role: str) -> list[Said]:
    if isinstance(value, str):
        return [Said(role, value)] if value.strip() and value != "null" else []
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES:
            return [_said(_ROLES[value[0]], {"content": value[1]})]
        if value and all(map(_is_part, value)):
            return [_said(role, {"content": value})]
        if value[1:] and all(isinstance(each, str) for each in value):
            return []
        return [said for each in value for said in _messages(each, role)]
    if not isinstance(value, dict):
        return []
    if "lc" in value and isinstance(value.get("id"), list):  # As LangChain serialises a class.
        value = {"type": "".join(map(str, value["id"][-1:])), **fields(value.get("kwargs"))}
    if own := _role_of(value):
        return [_said(own, value["data"] if isinstance(value.get("data"), dict) else value)]
    if "tool_calls" in value or "toolCalls" in value:
        return [_said("assistant", value)]
    if _is_part(value):
        said = _said(role, {"content": value})
        said.role = "assistant" if said.calls else role
        return [said]
    for key in _WRAPPERS[role]:
        inner = value.get(key)
        inner = inner[:1] if key in _ALTERNATIVES and isinstance(inner, list) else inner
        if inner and (found := _messages(decoded(inner) if key == "messages" else inner, role)):
            return found
    return []


def _role_of(message: Fields) -> str | None:
    stated = str(message.get("role") or message.get("type") or message.get("source"))
    if role := _ROLES.get(stated) or _ROLES.get(stated.lower().strip(" .").split(".")[-1]):
        return role
    if "role" in message and "content" in message:  # Logs of several agents give each one's name.
        return "assistant"
    return _PYDANTIC_AI_KINDS.get(str(message.get("kind"))) if "parts" in message else None


def _is_part(value: Any) -> bool:
    if not isinstance(value, dict) or "role" in value:
        return False
    kind = str(value.get("type"))
    return (
        kind.endswith(("text", "thinking", "reasoning", "image", *_CALL_TYPES, *_RESULT_TYPES))
        or any(key in value for key in (*_CALL_KEYS, *_RESULT_KEYS, "toolName"))
        or "arguments" in fields(value.get("function"))
        or value.keys() == {"text"}
    )


def _said(role: str, message: Fields) -> Said:
    said, content = Said(role), first(message, *_CONTENT)
    # Span attributes hold a list of parts as JSON text.
    if isinstance(content, str) and content.startswith("[{"):
        parts = decoded(content)
        content = parts if isinstance(parts, list) and all(map(_is_part, parts)) else content
    texts: list[str] = []
    for part in content if isinstance(content, list) else [content]:
        _add_part(part, said, texts)
    said.text = "\n".join(filter(None, texts))
    if role == "tool" and not said.results:
        answered = Call(name(first(message, *_TOOL_NAMES)), name(first(message, *_CALL_IDS)))
        answered.result = said.text or content
        return Said(role, results=[answered])
    if message.keys().isdisjoint(("tool_calls", "toolCalls", "function_call", "additional_kwargs")):
        return said
    # LangChain lists a call in several places.
    for holder in (message, fields(message.get("additional_kwargs"))):
        listed = decoded(first(holder, "tool_calls", "toolCalls"))
        calls = [*objects(listed), *objects([holder.get("function_call")])]
        if calls and not said.calls:
            said.calls = [_call(each) for each in calls if each]
    return said


def _add_part(part: Any, said: Said, texts: list[str]) -> None:
    if not isinstance(part, dict):
        texts.append(name(part) or "")
        return
    if part.get("type") == "text" and type(text := part.get("text", part.get("content"))) is str:
        texts.append(text)
        return
    # OpenInference writes a call beside the part's content, and the Vercel AI SDK within it.
    part = part | fields(first(part, "message_content", "toolInvocation"))
    kind = str(part.get("type") or part.get("part_kind") or "text")
    if kind.startswith("tool-") and "state" in part:  # The Vercel AI SDK's messages for a UI.
        part = {"toolName": kind.removeprefix("tool-")} | part
    if answer := fields(first(part, *_RESULT_KEYS)) or (kind.endswith(_RESULT_TYPES) and part):
        result = first(answer, "response", "result", "output", "content")
        tool, call_id = name(first(answer, *_TOOL_NAMES)), name(first(answer, *_CALL_IDS))
        said.results.append(Call(tool, call_id, result=result))
    elif kind.endswith(_CALL_TYPES) or first(part, *_CALL_KEYS, "toolName", "function"):
        said.calls.append(_call(part))
    elif kind.endswith(("text", "refusal", "user-prompt")) and not part.get("thought"):
        text = first(part, "text", "content", "refusal")
        texts.append(name(text.get("value") if isinstance(text, dict) else text) or "")


def _call(written: Fields) -> Call:
    outer = fields(first(written, *_CALL_KEYS)) or written
    inner = fields(first(outer, "function", "custom")) or outer
    # OpenAI's own tools have a type, such as web_search_call, and no name.
    built_in, is_call, _ = str(outer.get("type", "")).partition("_call")
    tool = name(first(inner, *_TOOL_NAMES)) or (is_call and built_in)
    arguments = decoded(first(inner, "arguments", "args", "input", "action"))
    result = first(outer, "result", "output")
    return Call(tool or None, name(first(outer, *_CALL_IDS)), arguments, result)


def attach_results(calls: Iterable[Call], results: Iterable[Call]) -> None:
    """Gives each result to the earliest call that waits for it, since logs reuse call ids."""
    waiting: dict[str | None, list[Call]] = {}
    for call in calls:
        for label in {call.id, call.name, None}:
            waiting.setdefault(label, []).append(call)
    for queue in waiting.values():
        queue.reverse()
    for answer in results:
        queue = waiting.get(answer.id or answer.name, [])
        while queue and queue[-1].result is not None:
            queue.pop()
        if queue:
            queue.pop().result = answer.result
