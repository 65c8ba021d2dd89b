"""How a later form of a case may ask less than an earlier one."""

from collections.abc import Iterator
from math import inf
from typing import Any

from msgspec import UNSET
from msgspec.structs import asdict

from trialbook.grading.checks import comparable
from trialbook.grading.tool_calls import unmatched
from trialbook.records.base import to_json
from trialbook.records.case import DEFAULT_TOOL_BUDGET, Case
from trialbook.records.trial import ToolCall

_NO_CHECK = (
    "id", "tags", "metadata", "input", "turns", "user", "max_turns",
    "task", "limits", "missing_checks",
)  # fmt: skip


def loosenings(before: Case, after: Case) -> Iterator[str]:
    """Every change that is not surely a tightening. A reworded rubric can be either."""
    old, new = _checks(before), _checks(after)
    if before.check_with and before.metadata != after.metadata:
        yield "the metadata that check_with reads changed"
    for name, was in old.items():
        if was == (now := new.get(name)):
            continue
        if name.startswith("max_") or name == "timeout":
            if (inf if now is None else now) > (inf if was is None else was):
                yield f"{name} {was:g} -> {'none' if now is None else f'{now:g}'}"
        elif name == "min_words":
            if was > (now or 0):
                yield f"{name} {was} -> {now}"
        elif name == "allowed_paths":
            if was and not (now and set(now) <= set(was)):
                yield f"{name} widened"
        elif isinstance(was, tuple):
            for lost in _no_longer_asked(name, was, now if isinstance(now, tuple) else ()):
                yield f"{name} lost {to_json(lost)}"
        elif name == "hidden":
            yield from (f"hidden file {p} changed" for p in was if (now or {}).get(p) != was[p])
        elif _was_a_demand(name, was, now):
            yield f"{name} {'removed' if now in (None, False) else 'changed'}"


def _checks(case: Case) -> dict[str, Any]:
    fields = asdict(case)
    if case.max_tool_calls is UNSET:
        fields["max_tool_calls"] = None if case.task else DEFAULT_TOOL_BUDGET
    if case.task:
        fields |= asdict(case.task.exam) | asdict(case.task.exam.limits)
    return {name: value for name, value in fields.items() if name not in _NO_CHECK}


def _no_longer_asked(name: str, was: tuple[Any, ...], now: tuple[Any, ...]) -> list[Any]:
    if name == "must_call":
        left = unmatched(was, [ToolCall(each.name, each.arguments) for each in now])
        return [each if each.arguments else each.name for each in left]
    if name == "must_include":
        return [p for p in was if not any(comparable(p) in comparable(each) for each in now)]
    if name == "must_not_include":
        return [p for p in was if not any(comparable(each) in comparable(p) for each in now)]
    if name == "must_include_any":
        return [group for group in was if not any(set(each) <= set(group) for each in now)]
    return [each for each in was if each not in now]


def _was_a_demand(name: str, was: Any, now: Any) -> bool:
    if name in ("protected", "expect"):  # With these, None is a demand of its own.
        return True
    if name == "network":
        return False
    return was is not None and was is not False and not (was is True and now)
