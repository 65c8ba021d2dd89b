"""From the object that an agent returns to a Reply. No output is no reply."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict
lazy import jmespath

from trialbook.providers.prices import Prices
from trialbook.providers.usage import read_usage
from trialbook.records.base import to_json
from trialbook.records.errors import CallError, UsageError
from trialbook.records.outside_json import parse_json
from trialbook.records.settings import ResponseShape
from trialbook.records.trial import Reply, ToolCall

_LONGEST_NAME = 200


class ReplyReader:
    def __init__(self, shape: ResponseShape | None, model: str | None, prices: Prices) -> None:
        self.paths = _compiled(shape) if shape else {}
        self._model = model
        self._prices = prices

    async def read(self, answer: Any) -> Reply:
        parts = answer if isinstance(answer, dict) else {}
        if self.paths:
            parts = parts | {name: _search(name, path, answer) for name, path in self.paths.items()}
        if (output := parts.get("output")) is None:
            hint = "check" if "output" in self.paths else "for another shape, set"
            raise CallError(
                f'the reply has no "output" ({hint} response.output in trialbook.toml): '
                + to_json(answer)
            )
        if parts.get("error") and isinstance(output, str) and not output.strip():
            raise CallError(f"the reply is an error: {to_json(parts['error'])}")
        model = _name(parts["model"]) if "model" in parts else None
        usage = read_usage(parts["usage"]) if "usage" in parts else None
        cost = _cost(parts["cost"]) if "cost" in parts else None
        if cost is None and usage:
            cost = await self._prices.cost(usage, model or self._model)
        claimed, sources = parts.get("claimed_done"), parts.get("sources")
        return Reply(
            output=output if isinstance(output, str) else to_json(output),
            tool_calls=_tool_calls(parts.get("tool_calls")),
            model=model,
            version=_name(parts["version"]) if "version" in parts else None,
            usage=usage,
            cost=cost,
            sources=_sources(sources) if sources else (),
            claimed_done=claimed if isinstance(claimed, bool) else None,
        )


def _compiled(shape: ResponseShape) -> dict[str, Callable[[Any], Any]]:
    try:
        return {name: jmespath.compile(path).search for name, path in asdict(shape).items() if path}
    except ValueError as error:
        raise UsageError(f"response holds a broken JMESPath expression: {error}") from None


def _search(name: str, path: Callable[[Any], Any], answer: Any) -> Any:
    try:
        return path(answer)
    except (ValueError, TypeError) as error:
        raise CallError(f"response.{name} does not fit the reply: {error}") from None


def _tool_calls(calls: Any) -> tuple[ToolCall, ...] | None:
    if calls is None:
        return None
    if not isinstance(calls, list):
        raise CallError(f'"tool_calls" is not a list: {to_json(calls)}')
    return tuple(map(read_tool_call, calls))


def read_tool_call(call: Any) -> ToolCall:
    """A name, our own object, or the shapes of OpenAI, Anthropic and LangChain."""
    if isinstance(call, str):
        return ToolCall(call)
    inner = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(inner, dict) or not isinstance(inner.get("name"), str):
        raise CallError(f'a tool call has no "name": {to_json(call)}')
    arguments = inner.get("arguments", inner.get("args", inner.get("input")))
    if isinstance(arguments, str):
        with suppress(ValueError):  # Malformed arguments are evidence too, and match nothing.
            arguments = parse_json(arguments)
    return ToolCall(inner["name"], arguments, call.get("result"))


def _sources(value: Any) -> tuple[Any, ...]:
    return tuple(filter(None, value)) if isinstance(value, list) else (value,)


def _name(value: Any) -> str | None:
    usable = type(value) in (str, int, float) and 0 < len(str(value)) <= _LONGEST_NAME
    return str(value) if usable else None


def _cost(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and 0 <= (cost := float(value)) < 1e9:
            return cost
    return None
