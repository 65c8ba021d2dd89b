"""Joining the fields of several assertions into those of one case, which checks them all."""

from collections import Counter
from typing import Any

from trialbook.importers.private_checks import Fields
from trialbook.importers.promptfoo.losses import NoCounterpartError
from trialbook.records.base import to_json


def merged(have: Fields, new: Fields) -> Fields:
    """Raises NoCounterpartError where one case cannot hold both."""
    if "must_equal" in have and "must_equal" in new:
        if have["must_equal"] != new["must_equal"]:
            raise NoCounterpartError('a case has one "must_equal"')
        return have | {"max_edits": min(each.get("max_edits", 0) for each in (have, new))}
    both = have | new
    for name in have.keys() & new.keys():
        a, b = have[name], new[name]
        if name == "must_call":
            both[name] = _calls(have, new)
        elif isinstance(a, list):
            both[name] = a + [each for each in b if each not in a]
        elif name.startswith(("min_", "max_")):
            both[name] = max(a, b) if name.startswith("min_") else min(a, b)
        elif a != b:
            both[name] = _schemas(name, a, b)
    return both


def _schemas(name: str, a: Any, b: Any) -> Any:
    if a is True or b is True:
        return b if a is True else a
    # Two objects may each fit one schema; and a $ref counts from the top of its own schema.
    if name == "must_contain_json" or '"$ref"' in to_json([a, b]):
        raise NoCounterpartError(f'a case has one "{name}"')
    draft = b.get("$schema") or a.get("$schema")
    return {"$schema": draft, "allOf": [a, b]} if draft else {"allOf": [a, b]}


def _calls(*sides: Fields) -> list[Any]:
    """In promptfoo one call can meet several assertions; here each entry needs its own."""
    first, second = sorted(sides, key=lambda side: not side.get("in_order"))
    calls = list(first["must_call"])
    if second.get("in_order") and second["must_call"] != calls:
        raise NoCounterpartError("a case has one order of calls")
    spare = Counter(map(_tool, calls))
    for call in second["must_call"]:
        if isinstance(call, str) and spare[call]:
            spare[call] -= 1
        elif isinstance(call, dict) and call in calls:
            continue
        elif isinstance(call, dict) and call["name"] in calls:
            calls[calls.index(call["name"])] = call
        elif first.get("in_order"):
            raise NoCounterpartError("a case cannot require calls both in and out of order")
        else:
            calls.append(call)
    return calls


def _tool(call: Any) -> str:
    return call if isinstance(call, str) else str(call["name"])
