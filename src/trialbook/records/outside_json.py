"""JSON written by others, made safe to hash and store once, at the edge."""

import json
import re
from itertools import pairwise
from typing import Any, NoReturn

from trialbook.records.limits import MAX_NESTING

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A dict, unless a key repeats: the value that lost could have been a check or a verdict."""
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        keys = sorted(key for key, _ in pairs)
        repeated = next(key for key, after in pairwise(keys) if key == after)
        raise ValueError(f'"{repeated}" appears twice; keep one, with a list for several values')
    return mapping


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value; write a number or null")


# Python also reads NaN and Infinity, which would be stored as null and so graded two ways.
_lenient = json.JSONDecoder(parse_constant=lambda _: None)
_strict = json.JSONDecoder(object_pairs_hook=unique_keys, parse_constant=_refuse_constant)


def parse_json(text: str, *, strict: bool = False) -> Any:
    """Raises ValueError on bad syntax or deep nesting, and if `strict` on a repeated key or NaN."""
    try:
        value = (_strict if strict else _lenient).decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    return _made_safe(value, text)


def parse_json_at(text: str, start: int) -> tuple[Any, int]:
    """Like `parse_json`, for the value that begins at `start`. Also returns where it ends."""
    try:
        value, end = _lenient.raw_decode(text, start)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    return _made_safe(value, text[start:end]), end


def _made_safe(value: Any, text: str) -> Any:
    if len(text) > 2 * MAX_NESTING and text.count("[") + text.count("{") > MAX_NESTING:
        _refuse_deep_nesting(value)
    if _SURROGATE_ESCAPE.search(text):
        return json.loads(whole_characters(json.dumps(value, ensure_ascii=False)))
    return value


def whole_characters(text: str) -> str:
    """Replaces halves of surrogate pairs, which neither UTF-8 nor SQLite can hold."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _refuse_deep_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
    if level:
        raise ValueError(TOO_DEEP)
