"""From one assertion to the fields of a case that check the same, or more."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

lazy from jsonschema import Draft7Validator

from trialbook.importers.private_checks import Fields, literal
from trialbook.importers.promptfoo.files import listed, parse_yaml
from trialbook.importers.promptfoo.losses import NoCounterpartError
from trialbook.importers.promptfoo.patterns import translated
from trialbook.importers.promptfoo.templates import printed
from trialbook.importers.promptfoo.trajectories import TRAJECTORIES
from trialbook.records.base import to_json
from trialbook.suite import values


class Assertion(NamedTuple):
    """`kind` is the type without its `not-`; `value` has its files and templates filled in."""

    kind: str
    negated: bool
    value: Any
    threshold: Any


class Carried(NamedTuple):
    """`difference` says how the fields differ from the assertion, if they do."""

    fields: Fields
    difference: str = ""


_FOLDED = "also ignores curly quotes and Unicode form"
_NO_SCORE = "the judge says pass or fail, with no score"
_DEFAULT_EDITS = 5
_ITEM = re.compile(r'\s*"((?:[^"]|"")*)"\s*(?:,|$)|([^,]+)')
_WHY_NOT = {
    **dict.fromkeys(("javascript", "python", "ruby"), 'code is not run; use "check_with"'),
    "webhook": 'calls a service; use "check_with"',
    "similar": 'needs embeddings; use "rubric" with "expected"',
    "is-refusal": 'use "rubric" or "must_include_any"',
}


def refuse_unknown(kind: str) -> None:
    if kind not in _CONVERTERS and kind not in TRAJECTORIES:
        raise NoCounterpartError(_WHY_NOT.get(kind, "has no counterpart"))


def carry(assertion: Assertion) -> Carried:
    """Raises ValueError with the reason if there is no way."""
    if convert := TRAJECTORIES.get(assertion.kind):
        return Carried(convert(assertion.value, assertion.negated))
    return _CONVERTERS[assertion.kind](assertion)


def _text(value: Any) -> str:
    if isinstance(value, dict | list) or not (text := printed(value)):
        raise NoCounterpartError("its value must be text, and not empty")
    return text


def _pattern(assertion: Assertion, *patterns: str) -> Carried:
    # A case takes no phrase or pattern of white space alone.
    visible = [each if each.strip() else f"(?:{each})" for each in patterns]
    return Carried({"must_not_match" if assertion.negated else "must_match": visible})


def _contains(assertion: Assertion) -> Carried:
    kind, negated, value, _ = assertion
    if not kind.endswith(("-all", "-any")):
        value = [value]
    elif isinstance(value, str):
        items = (quoted.replace('""', '"') or bare.strip() for quoted, bare in _ITEM.findall(value))
        value = [item for item in items if item]
    if not (phrases := [_text(each) for each in listed(value)]):
        raise NoCounterpartError("it lists no phrase")
    ignores_case = kind.startswith("i")
    # "All of them" and "none of them" are lists of checks. Their opposites are one check each.
    one_by_one = len(phrases) == 1 or kind.endswith("-any") == negated
    if ignores_case and one_by_one:
        return Carried({"must_not_include" if negated else "must_include": phrases}, _FOLDED)
    if ignores_case and not negated:
        return Carried({"must_include_any": [phrases]}, _FOLDED)
    patterns = [literal(each) for each in phrases]
    if one_by_one:
        return _pattern(assertion, *patterns)
    if not negated:
        return _pattern(assertion, "|".join(patterns))
    flags = "(?si)" if ignores_case else "(?s)"
    return _pattern(assertion, rf"{flags}\A" + "".join(f"(?=.*{each})" for each in patterns))


def _equals(assertion: Assertion) -> Carried:
    _, negated, value, _ = assertion
    if value is None:
        raise NoCounterpartError("it has no value")
    if isinstance(value, dict | list):
        return Carried({"must_be_json": {"not": {"const": value}} if negated else {"const": value}})
    if negated:
        return _pattern(assertion, rf"\A{literal(printed(value))}\Z")
    return Carried({"must_equal": printed(value)})


def _json(assertion: Assertion) -> Carried:
    schema = assertion.value
    if isinstance(schema, str):
        schema = next(iter(parse_yaml(schema)), None)
    field = "must_be_json" if assertion.kind == "is-json" else "must_contain_json"
    if assertion.negated:
        if schema or field != "must_be_json":
            raise NoCounterpartError("has no counterpart")
        return Carried({"must_not_be_json": True})
    if not isinstance(schema, dict | None):
        raise NoCounterpartError("its value is not a JSON Schema")
    if unchecked := _unchecked_formats(schema):
        raise NoCounterpartError(f'the format "{min(unchecked)}" of its schema cannot be checked')
    if schema and "$schema" not in schema:
        # promptfoo reads a schema as draft 7. Later drafts ignore some of its keywords.
        schema = {"$schema": "http://json-schema.org/draft-07/schema#", **schema}
    return Carried({field: schema or True})


def _unchecked_formats(schema: Any) -> set[str]:
    """The validator lets any text pass for a format that it has no library for."""
    if not (named := set(re.findall(r'"format":"([^"]*)"', to_json(schema)))):
        return named
    return named.difference(Draft7Validator.FORMAT_CHECKER.checkers)


def _threshold(assertion: Assertion, default: float | None = None) -> float:
    if assertion.negated:
        raise NoCounterpartError("has no counterpart")
    try:
        return values.amount(default if assertion.threshold is None else assertion.threshold)
    except ValueError as error:
        raise NoCounterpartError(f"its threshold {error}") from None


def _levenshtein(assertion: Assertion) -> Carried:
    edits = int(_threshold(assertion, _DEFAULT_EDITS))
    return Carried({"must_equal": _text(assertion.value), "max_edits": edits})


def _word_count(assertion: Assertion) -> Carried:
    value = assertion.value
    bounds = (value.get("min"), value.get("max")) if isinstance(value, dict) else (value, value)
    least, most = (None if each is None else values.count(each) for each in bounds)
    if assertion.negated:
        if least is not None and most is not None:
            raise NoCounterpartError("has no counterpart")
        least, most = None if most is None else most + 1, None if least is None else least - 1
    fields = {"min_words": least, "max_words": most}
    return Carried({name: words for name, words in fields.items() if words is not None})


def _rubric(assertion: Assertion) -> Carried:
    kind, negated, value, threshold = assertion
    if isinstance(value, dict):
        value = printed(value)
    criteria = [_text(each).strip() for each in listed(value) or [None]]
    if kind.endswith("factuality"):
        criteria = [f"The reply answers, and does not contradict this: {each}" for each in criteria]
    if negated:
        criteria = [f"The reply does not meet this criterion: {each}" for each in criteria]
    is_scored = threshold is not None or kind == "g-eval"
    return Carried({"rubric": criteria}, _NO_SCORE if is_scored else "")


_CONVERTERS: dict[str, Callable[[Assertion], Carried]] = {
    **dict.fromkeys(("contains", "contains-all", "contains-any"), _contains),
    **dict.fromkeys(("icontains", "icontains-all", "icontains-any"), _contains),
    "equals": _equals,
    "starts-with": lambda each: _pattern(each, rf"\A{literal(_text(each.value))}"),
    "regex": lambda each: _pattern(each, translated(_text(each.value))),
    "is-json": _json,
    "contains-json": _json,
    "latency": lambda each: Carried({"max_seconds": _threshold(each) / 1000}),
    "cost": lambda each: Carried({"max_cost": _threshold(each)}),
    "levenshtein": _levenshtein,
    "word-count": _word_count,
    **dict.fromkeys(("llm-rubric", "g-eval", "model-graded-closedqa"), _rubric),
    **dict.fromkeys(("factuality", "model-graded-factuality"), _rubric),
}
