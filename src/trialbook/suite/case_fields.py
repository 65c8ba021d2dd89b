"""From the fields of one entry, in any format, to a Case."""

import re
from collections.abc import Callable, Mapping
from typing import Any

lazy import regex

from trialbook.records.base import to_json
from trialbook.records.case import DEFAULT_MAX_TURNS, Case, ExpectedCall, Message
from trialbook.records.errors import UsageError, unknown
from trialbook.records.limits import MAX_EXPECTED_CALLS, MAX_TURNS
from trialbook.records.outside_json import parse_json
from trialbook.suite import values
from trialbook.suite.entries import Bare, Cell, field_name
lazy from trialbook.suite.reply_schema import check_schema

Readers = Mapping[str, Callable[[Any], Any]]

# Any other name is written as {"name": …}, so that it is not taken for a list or a pattern.
PLAIN_TOOL_NAME = re.compile(r"[\w.:/@-]+")
# Few suites need the patterns below, so they are compiled on first use and not at start-up.
_LIST_OR_WILDCARD = r"[,;|*\n]"
# A list as Python or JSON prints it, quoted phrases between commas, or words between bars.
_LIST_AS_TEXT = r"""^\s*\[\s*["'].*["']\s*\]\s*$|^["'].*["'], ?["']|\w ?\| ?\w"""
_JAVASCRIPT_PATTERN = r"/.+/(?:g?im?|gm?|ig)"
_SURELY_VALID_PATTERN = r"(?:[^\\*+?{\[()]|\\\W)*+"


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
    calls: list[ExpectedCall] = []
    for item in values.items(value):
        if isinstance(item, dict):
            calls.append(_call(item))
        else:
            calls += map(ExpectedCall, values.names_in(item))
    if len(calls) > MAX_EXPECTED_CALLS:
        raise ValueError(f"has more than the limit of {MAX_EXPECTED_CALLS} entries")
    return tuple(calls)


def _forbidden_calls(value: Any) -> tuple[ExpectedCall, ...]:
    """A wrong name in `must_call` fails every trial; here it would pass them all unnoticed."""
    calls = _calls(value)
    for call in calls:
        if PLAIN_TOOL_NAME.fullmatch(call.name):
            continue
        spelt_out = [_call(item) for item in values.items(value) if isinstance(item, dict)]
        if call not in spelt_out or re.search(_LIST_OR_WILDCARD, call.name):
            raise ValueError(
                f'holds "{call.name}", which is no tool\'s name and would forbid nothing; list '
                'whole names, as in ["a", {"name": "Look up", "arguments": {"id": 7}}], '
                'or forbid all tools with "max_tool_calls": 0'
            )
    return calls


def _call(value: dict[str, Any]) -> ExpectedCall:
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
    return tuple(map(_phrases, listed if all(nested) else [listed]))


def _patterns(value: Any) -> tuple[str, ...]:
    # Within double quotes, JSON and YAML read the word boundary \b as a backspace.
    patterns = tuple(each.replace("\b", r"\b") for each in values.phrases(value))
    for pattern in patterns:
        if re.fullmatch(_JAVASCRIPT_PATTERN, pattern):
            raise ValueError(
                f"holds {pattern}, whose slashes and flags would be searched for too; "
                "leave them out, and start with (?i) to ignore letter case"
            )
        if re.fullmatch(_SURELY_VALID_PATTERN, pattern):
            continue  # Compiling takes long.
        try:
            regex.compile(pattern)
        except (regex.error, RecursionError) as error:
            raise ValueError(f"holds a broken regular expression, {pattern}: {error}") from None
    return patterns


def _forbidden_phrases(value: Any) -> tuple[str, ...]:
    if not isinstance(value, str) or not isinstance(values.data(value), str):
        return _phrases(value)
    for phrase in (phrases := _one_a_line(value)):
        if re.search(_LIST_AS_TEXT, phrase):
            raise ValueError(
                f"holds {phrase}, which as one phrase would hardly ever be found; write a list, "
                'as in ["a", "b"], or ["a|b"] if it is one phrase'
            )
    return phrases


def _forbidden_patterns(value: Any) -> tuple[str, ...]:
    is_verbose = isinstance(value, str) and re.match(r"\s*\(\?\w*x", value)
    return _patterns(value if is_verbose else list(_one_a_line(value)))


def _one_a_line(value: Any) -> tuple[str, ...]:
    """Lone text is a list of its lines: whole, it would hardly ever be found."""
    if type(value) in (str, Bare) and "\n" in value.strip():
        return values.phrases([line.strip() for line in value.split("\n") if line.strip()])
    return _phrases(value)


def _phrases(value: Any) -> tuple[str, ...]:
    """Less the line break with which YAML's `|` and `>` end a text."""
    return tuple([values.filled(each).removesuffix("\n") for each in values.items(value)])


def _schema(value: Any) -> bool | dict[str, Any]:
    if (plain := values.truth(value)) is not None:
        return plain
    if not isinstance(schema := values.data(value), dict):
        raise ValueError(f"must be true or a JSON Schema, not {values.kind_of(value)}")
    check_schema(to_json(schema))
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
    "must_include": _phrases,
    "must_include_any": _alternatives,
    "must_not_include": _forbidden_phrases,
    "must_equal": values.text,
    "max_edits": values.count,
    "must_match": _patterns,
    "must_not_match": _forbidden_patterns,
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
