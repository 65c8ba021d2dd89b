"""What the readers of all formats hand on: entries, and text whose type its field decides."""

import re
from typing import Any, NamedTuple

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,100})(\.\d+)?([eE][-+]?\d+)?")


class Entry(NamedTuple):
    """One object of a file and the line it starts on; or why it could not be read."""

    line: int
    fields: Any = None
    problem: str | None = None


class Bare(str):
    """Unquoted YAML. As a phrase, `12.50` and `007` stay as typed; as data they get a type."""

    __slots__ = ()


class Cell(str):
    """A CSV cell, which can hold text, a number, a list or JSON."""

    __slots__ = ()


def as_data(value: Any) -> Any:
    """A value with its unquoted scalars typed as JSON would: a date or `no` stays text."""
    if isinstance(value, dict):
        return {str(key): as_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_data(item) for item in value]
    if not isinstance(value, Bare):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if number := _NUMBER.fullmatch(value):
        return float(value) if number[2] or number[3] else int(value)
    return str(value)


def field_name(written: str) -> str:
    """`Must Call`, `must-call` and `mustCall` all name `must_call`."""
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", written.strip()).lower()


def unfenced(text: str) -> str:
    """Without the Markdown fence that text copied from a chat keeps. No line changes its number."""
    opening = re.match(r"(\s*)```\w*", text)
    if opening and (inner := text[opening.end() :].rstrip()).endswith("\n```"):
        return opening[1] + inner.removesuffix("```")
    return text


def no_break_hint(text: str, line: int) -> str | None:
    """For a syntax error whose cause cannot be seen."""
    # A parser may notice only on the next line.
    for number, content in enumerate(text.split("\n", line)[:line], 1):
        if number >= line - 1 and "\xa0" in content:
            return f"line {number} holds a no-break space; type a plain one in its place"
    return None
