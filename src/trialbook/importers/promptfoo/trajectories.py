"""Assertions about tool calls."""

import re
from collections.abc import Callable
from typing import Any

from trialbook.importers.private_checks import Fields
from trialbook.importers.promptfoo.files import listed
from trialbook.importers.promptfoo.losses import NoCounterpartError
from trialbook.records.limits import MAX_EXPECTED_CALLS
from trialbook.suite import values


def _name(step: Any, *other_keys: str) -> str:
    if isinstance(step, dict):
        if unknown := step.keys() - {"name", "pattern", "type", *other_keys}:
            raise NoCounterpartError(f'"{min(unknown)}" has no counterpart')
        step = step.get("pattern") or step.get("name")
    if not isinstance(step, str) or re.search(r"[*?]", step):
        raise NoCounterpartError("a tool must be given by its whole name")
    return step


def _used(value: Any, negated: bool) -> Fields:
    if not isinstance(value, dict):
        names = list(dict.fromkeys(map(_name, listed(value))))
        return {"must_not_call" if negated else "must_call": names}
    name = _name(value, "min", "max")
    least, most = values.count(value.get("min", 1)), value.get("max")
    if (most == 0 and not negated) or (negated and least == 1 and most is None):
        return {"must_not_call": [name]}
    if negated or most is not None or not 0 < least <= MAX_EXPECTED_CALLS:
        raise NoCounterpartError("a limit on one tool's calls has no counterpart")
    return {"must_call": [name] * least}


def _sequence(value: Any, negated: bool) -> Fields:
    if negated:
        raise NoCounterpartError("has no counterpart")
    shape = value if isinstance(value, dict) else {"steps": value}
    names = [_name(step) for step in listed(shape.get("steps"))]
    exact = {"max_tool_calls": len(names)} if shape.get("mode") == "exact" else {}
    return {"must_call": names, "in_order": True, **exact}


def _arguments(value: Any, negated: bool) -> Fields:
    name = _name(value, "args", "arguments", "mode")
    arguments = value.get("args", value.get("arguments")) if isinstance(value, dict) else None
    if not isinstance(arguments, dict):
        raise NoCounterpartError("its args must be an object")
    if value.get("mode") == "exact":
        raise NoCounterpartError('"must_call" cannot forbid further arguments')
    if negated and _holds_an_object(list(arguments.values())):
        # We compare an argument whole, and so would forbid fewer calls.
        raise NoCounterpartError("a part of a nested argument cannot be forbidden")
    return {"must_not_call" if negated else "must_call": [{"name": name, "arguments": arguments}]}


def _holds_an_object(value: Any) -> bool:
    return any(map(_holds_an_object, value)) if isinstance(value, list) else isinstance(value, dict)


def _step_count(value: Any, negated: bool) -> Fields:
    is_budget = isinstance(value, dict) and value.keys() == {"type", "max"}
    if negated or not is_budget or value["type"] != "tool":
        raise NoCounterpartError("only a maximum for all steps of type tool has a counterpart")
    return {"max_tool_calls": values.count(value["max"])}


TRAJECTORIES: dict[str, Callable[[Any, bool], Fields]] = {
    "trajectory:tool-used": _used,
    "trajectory:tool-sequence": _sequence,
    "trajectory:tool-args-match": _arguments,
    "trajectory:step-count": _step_count,
}
