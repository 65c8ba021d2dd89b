"""Matching expected tool calls with those made. One call satisfies at most one expectation."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from trialbook.records.case import ExpectedCall
from trialbook.records.trial import ToolCall


def fits(expected: ExpectedCall, call: ToolCall) -> bool:
    """The arguments named must be equal; others may be there."""
    if expected.name != call.name:
        return False
    if not expected.arguments:
        return True
    given = call.arguments
    return isinstance(given, dict) and all(
        name in given and json_equal(value, given[name])
        for name, value in expected.arguments.items()
    )


def is_forbidden(forbidden: ExpectedCall, call: ToolCall) -> bool:
    """Like `fits`, but a doubt must not pass: order 7 is forbidden as "7" too."""
    if not is_same_tool(forbidden, call):
        return False
    given = call.arguments if isinstance(call.arguments, dict) else {}
    return all(
        name in given and json_equal(_unquoted(value), _unquoted(given[name]))
        for name, value in (forbidden.arguments or {}).items()
    )


def is_same_tool(forbidden: ExpectedCall, call: ToolCall) -> bool:
    """A spreadsheet capitalises `Refund`, and an agent may report its call as `refund(id=7)`."""
    name, called = forbidden.name.lower(), call.name.strip().lower()
    return called == name or called.startswith(f"{name}(")


def _unquoted(value: Any) -> Any:
    """The value with each number or truth value in quotes as what it spells."""
    if isinstance(value, dict):
        return {key: _unquoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_unquoted(item) for item in value]
    if isinstance(value, str):
        with suppress(ValueError):
            return msgspec.json.decode(value, type=int | float | bool)
    return value


def json_equal(a: Any, b: Any) -> bool:
    """As in JSON, 1 equals 1.0 but not true."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(json_equal(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(json_equal, a, b, strict=True))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def unmatched(expected: Sequence[ExpectedCall], calls: Sequence[ToolCall]) -> list[ExpectedCall]:
    """What is left over by a maximum matching: taking the first call that fits is not enough."""
    fitting = [[i for i, call in enumerate(calls) if fits(each, call)] for each in expected]
    taken_by: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for index in fitting[wanted]:
            if index not in tried:
                tried.add(index)
                if index not in taken_by or place(taken_by[index], tried):
                    taken_by[index] = wanted
                    return True
        return False

    return [each for wanted, each in enumerate(expected) if not place(wanted, set())]


def first_out_of_order(expected: Sequence[ExpectedCall], calls: Sequence[ToolCall]) -> int | None:
    remaining = iter(calls)
    for index, each in enumerate(expected):
        for call in remaining:
            if fits(each, call):
                break
        else:
            return index
    return None
