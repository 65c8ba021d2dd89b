"""From the fields of one entry, in any format, to a Case."""

import re
from collections.abc import Callable, Mapping
from itertools import filterfalse
from typing import Any

from trialbook.records.base import to_json
from trialbook.records.case import DEFAULT_MAX_TURNS, Case, ExpectedCall, Message
from trialbook.records.errors import UsageError, unknown
from trialbook.records.limits import MAX_EXPECTED_CALLS, MAX_TURNS
from trialbook.records.outside_json import parse_json
from trialbook.suite import values
from trialbook.suite.entries import Bare, Cell, field_name

Readers = Mapping[str, Callable[[Any], Any]]

_PLAIN_TEXT = re.compile(r"(?:[^\\*+?{\[()]|\\\W)*+")


def read_case(fields: Any) -> Case:
    """Raises UsageError with every problem of the entry."""
    case = Case(**{"id": "", **read_fields(fields, CASE_READERS)})
    problems = []
    if not case.id:
        problems.append('no "id"; give the case a name that will never change')
    if (case.input is not None) + bool(case.turns) + bool(case.user) != 1:
        problems.append('give exactly one of "input", "turns" and "user"')
    if not 1 <= case.max_turns <= MAX_TURNS:
        problems.append(f'"max_turns" must be from 1 to {MAX_TURNS}')
    elif case.max_turns != DEFAULT_MAX_TURNS and not case.user:
        problems.append('"max_turns" needs "user"')
    if not case.states_a_check and not case.missing_checks:
        problems.append(
            "the case checks nothing, so it would always pass; "
            'add a check such as "must_include", "must_call" or "rubric"'
        )
    if case.expected is not None and not case.rubric:
        problems.append(
            '"expected" is a reference for the judge and checks nothing by itself; '
            'add a "rubric", or use "must_equal" or "must_include"'
        )
    if case.in_order and not case.must_call:
        problems.append('"in_order" needs "must_call"')
    if case.max_edits and case.must_equal is None:
        problems.append('"max_edits" needs "must_equal"')
    if case.max_words is not None and case.min_words > case.max_words:
        problems.append('"min_words" is above "max_words", so no reply could pass')
    if problems:
        raise UsageError(*problems)
    return case


def read_fields(fields: Any, readers: Readers) -> dict[str, Any]:
    """Reads each field with its reader. An unknown field is an error, never ignored."""
    if not isinstance(fields, dict):
        raise UsageError(f"expected an object with fields, not {values.kind_of(fields)}")
    read: dict[str, Any] = {}
    problems = []
    for written, value in fields.items():
        key = written if written in readers else field_name(written)
        if key not in readers:
            problems.append(unknown("field", written, readers))
        elif key in read:
            problems.append(f'"{key}" appears twice')
        elif value is not None or key == "max_tool_calls":
            try:
                read[key] = readers[key](value)
            except ValueError as error:
                problems.append(f'"{key}" {error}')
    if problems:
        raise UsageError(*problems)
    return read


def read_id(value: Any) -> str:
    if not (name := values.name(value)).isprintable():
        raise ValueError("must be one line with no control characters")
    return name


def _input(value: Any) -> str | tuple[Message, ...]:
    if type(value) is Cell:
        try:
            return _input(parse_json(value)) if value.lstrip().startswith("[{") else str(value)
        except ValueError:
            return str(value)
    if not isinstance(value, (list, dict)):
        return values.text(value)
    messages = values.items(value)
    if not messages or not all(isinstance(each, dict) and "role" in each for each in messages):
        raise ValueError('must be text, or a list of messages with "role" and "content"')
    return tuple(
        {key: str(part) if type(part) is Bare else values.data(part) for key, part in each.items()}
        for each in messages
    )


def _calls(value: Any) -> tuple[ExpectedCall, ...]:
    calls = values.items(value, "\n,;|")
    if len(calls) > MAX_EXPECTED_CALLS:
        raise ValueError(f"has more than the limit of {MAX_EXPECTED_CALLS} entries")
    return tuple(map(_call, calls))


def _forbidden_calls(value: Any) -> tuple[ExpectedCall, ...]:
    for call in (calls := _calls(value)):
        if re.search(r"[,;\[\]()]", call.name):
            raise ValueError(
                f'holds "{call.name}", which is no tool\'s name and would forbid nothing; '
                'write a list, such as ["a", {"name": "b", "arguments": {"id": 7}}]'
            )
    return calls


def _call(value: Any) -> ExpectedCall:
    if not isinstance(value, dict):
        return ExpectedCall(values.name(value))
    if extra := value.keys() - {"name", "arguments"}:
        raise ValueError(f"has an {unknown('field', min(extra), ('name', 'arguments'))}")
    arguments = values.data(value.get("arguments"))
    if value.get("name") is None or not isinstance(arguments, dict | None):
        raise ValueError('takes tool names, or {"name": …, "arguments": {…}}')
    return ExpectedCall(values.name(value["name"]), arguments or None)


def _budget(value: Any) -> int | None:
    lifted = value is None or (type(value) is Cell and value.strip().lower() in ("null", "none"))
    return None if lifted else values.count(value)


def _alternatives(value: Any) -> tuple[tuple[str, ...], ...]:
    """One group of phrases, or a list of groups."""
    listed = values.items(value)
    nested = [isinstance(each, list) for each in listed]
    if any(nested) and not (all(nested) and all(listed)):
        raise ValueError("must be a list of phrases, or a list of such lists, none of them empty")
    return tuple(map(values.phrases, listed if all(nested) else [listed]))


def _patterns(value: Any) -> tuple[str, ...]:
    patterns = values.phrases(value)
    for pattern in filterfalse(_PLAIN_TEXT.fullmatch, patterns):  # Compiling takes long.
        import regex

        try:
            regex.compile(pattern)
        except (regex.error, RecursionError) as error:
            raise ValueError(f"holds a broken regular expression, {pattern}: {error}") from None
    return patterns


def _forbidden(read: Callable[[Any], tuple[str, ...]]) -> Callable[[Any], tuple[str, ...]]:
    """YAML's `|` and `>` end text with a line break, with which it would hardly ever be found."""
    return lambda value: read([each.removesuffix("\n") for each in values.phrases(value)])


def _schema(value: Any) -> bool | dict[str, Any]:
    if (plain := values.truth(value)) is not None:
        return plain
    from jsonschema import SchemaError, validators

    if not isinstance(schema := values.data(value), dict):
        raise ValueError(f"must be true or a JSON Schema, not {values.kind_of(value)}")
    try:
        validator = validators.validator_for(schema)
        validator.check_schema(schema)
    except (SchemaError, TypeError, AttributeError) as error:
        raise ValueError(f"is not a valid JSON Schema: {str(error).splitlines()[0]}") from None
    if schema and not schema.keys() & validator.VALIDATORS.keys():
        raise ValueError('has no JSON Schema keyword, such as "type", so any JSON would pass')
    return schema


def _sources(value: Any) -> bool | tuple[str, ...]:
    if (plain := values.truth(value)) is not None:
        return plain
    return values.phrases(value) or False


def _reference(value: Any) -> str:
    return to_json(values.data(value)) if isinstance(value, dict | list) else values.text(value)


def _criteria(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values.phrases(value)))


CASE_READERS: Readers = {
    "id": read_id,
    "tags": values.names,
    "metadata": values.data,
    "input": _input,
    "turns": values.phrases,
    "user": values.filled,
    "max_turns": values.count,
    "must_call": _calls,
    "in_order": values.flag,
    "must_not_call": _forbidden_calls,
    "max_tool_calls": _budget,
    "must_include": values.phrases,
    "must_include_any": _alternatives,
    "must_not_include": _forbidden(values.phrases),
    "must_equal": values.text,
    "max_edits": values.count,
    "must_match": _patterns,
    "must_not_match": _forbidden(_patterns),
    "must_be_json": _schema,
    "must_not_be_json": values.flag,
    "must_contain_json": _schema,
    "min_words": values.count,
    "max_words": values.count,
    "must_cite": _sources,
    "max_seconds": values.amount,
    "max_cost": values.amount,
    "check_with": values.names,
    "rubric": _criteria,
    "expected": _reference,
    "missing_checks": values.phrases,
}
