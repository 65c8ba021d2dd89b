"""An agent that is a Python function, sync or async."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import msgspec

from trialbook.agents.base import Request
from trialbook.agents.reply import ReplyReader
from trialbook.records.errors import CallError, UsageError
from trialbook.records.limits import MAX_REPLY_BYTES, reply_too_large
from trialbook.records.outside_json import parse_json
from trialbook.records.trial import Reply
from trialbook.system.python import call_function, name_of, signature_of


class FunctionAgent:
    """In a conversation, a function that asks for neither `messages` nor `session_id` gets all
    the messages as its input, since it has no other way to know the earlier turns."""

    def __init__(self, function: Callable[..., Any], reader: ReplyReader) -> None:
        self._function = function
        self._reader = reader
        self._wants: set[str] = set()
        self._messages_first = False
        try:
            signature = signature_of(function)
        except TypeError, ValueError:  # Some built-in functions have no signature.
            return
        names = list(signature.parameters)
        self._wants = {"messages", "session_id"} & set(names[1:])
        self._messages_first = names[:1] == ["messages"]
        try:
            signature.bind("input", **dict.fromkeys(self._wants))
        except TypeError as error:
            raise UsageError(
                f"{name_of(function)} must take the input, and may also take messages and "
                f"session_id: {error}"
            ) from None

    async def open(self) -> None:
        pass

    async def send(self, request: Request) -> object:
        given = request.input if self._wants else request.messages or request.input
        if self._messages_first:
            given = request.as_messages
        offered = {"messages": request.as_messages, "session_id": request.session_id}
        wanted = {name: _own_copy(offered[name]) for name in self._wants}
        return await call_function(self._function, _own_copy(given), **wanted)

    async def read(self, answer: object) -> Reply:
        if answer is None:
            raise CallError("the function returned None")
        try:
            text = json.dumps(_as_reply(answer), default=_printable)
            if len(text) > MAX_REPLY_BYTES:
                raise reply_too_large()
            return await self._reader.read(parse_json(text))
        except (TypeError, ValueError, RecursionError) as error:
            raise CallError(f"the function must return text or JSON data: {error}") from None

    async def close(self) -> None:
        pass


def _own_copy(value: object) -> object:
    """A function may append to the messages that it gets; the case must not change."""
    return deepcopy(list(value)) if isinstance(value, tuple) else value


def _as_reply(answer: object) -> Any:
    if isinstance(answer, str):
        return {"output": answer}
    reply = answer if isinstance(answer, dict | list) else _plain(answer)
    if isinstance(reply, dict) and not isinstance(reply.get("output"), str):
        # The printed form of a generator or coroutine must not be graded as the answer.
        json.dumps(reply.get("output"), default=_plain)
    return reply


def _plain(value: object) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    return msgspec.to_builtins(value)


def _printable(value: object) -> Any:
    try:
        return _plain(value)
    except TypeError:
        return str(value)
