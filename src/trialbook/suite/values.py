"""Readers for the kinds of value that fields hold. Each raises ValueError with what to do."""

import re
from typing import Any

from trialbook.records.outside_json import parse_json
from trialbook.suite.entries import Bare, Cell, as_data

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LARGEST = 1e15
_NAME_SEPARATORS = "\n,;|\uff0c\uff1b\u3001"  # With the commas of Chinese and Japanese.


def text(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if type(value) is int:
        return str(value)
    raise ValueError(f"must be text, not {kind_of(value)}; put it in quotes")


def filled(value: Any) -> str:
    written = value if type(value) is str else text(value)
    if not written.strip():
        raise ValueError("must not be empty")
    return written


def name(value: Any) -> str:
    return filled(value).strip()


def data(value: Any) -> Any:
    """Any JSON value. A cell that looks like a list or an object is read as one."""
    if type(value) is Cell and re.match(r'\s*(\{\s*["\'}]|\[\s*["\'{\]])', value):
        try:
            return parse_json(value, strict=True)
        except ValueError as error:
            raise ValueError(f"starts like JSON but is not: {error}") from None
    return str(value) if type(value) is Cell else as_data(value)


def items(value: Any, separators: str = "\n") -> list[Any]:
    """A list, of which one value is the short form. A cell holds JSON, or separated items."""
    if type(value) is list:
        if value and type(value[0]) is Cell:
            return [item for cell in value for item in items(cell, separators)]
        return value
    if type(value) is not Cell:
        return [value]
    if isinstance(read := data(value), str):
        return _split(read, separators)
    return items(read)


def _split(written: str, separators: str) -> list[str]:
    return [item.strip() for item in re.split(f"[{separators}]", written) if item.strip()]


def phrases(value: Any) -> tuple[str, ...]:
    return tuple(map(filled, items(value)))


def names(value: Any) -> tuple[str, ...]:
    """An item of a list stays whole, so that a tag can hold a comma."""
    if type(value) in (str, Bare):
        return tuple(names_in(value))
    return tuple([name(item) for item in items(value, _NAME_SEPARATORS)])


def names_in(value: Any) -> list[str]:
    """`a, b` is two names in every format: as one name it would select or forbid nothing."""
    if isinstance(value, str) and value.replace("-", "_").isidentifier():  # Most names: no search.
        return [str(value)]
    if found := _split(text(value), _NAME_SEPARATORS):
        return found
    raise ValueError("must not be empty")


def truth(value: Any) -> bool | None:
    """True or false as people type them; None for anything else."""
    return _TRUTH.get(str(value).strip().lower()) if isinstance(value, str | int) else None


def flag(value: Any) -> bool:
    if (read := truth(value)) is None:
        raise ValueError(f"must be true or false, not {kind_of(value)}")
    return read


def amount(value: Any) -> float:
    if isinstance(value, str):
        written = value.strip().strip("$ ")
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", written):
            raise ValueError(f'"{written}" is ambiguous; write it with no thousands separator')
        if re.fullmatch(r"(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?", written):
            value = float(written.replace(",", "."))
    if type(value) not in (int, float) or not 0 <= value < _LARGEST:
        raise ValueError(f"must be a number, 0 or more, not {kind_of(value)}")
    return float(value)


def count(value: Any) -> int:
    if type(value) is int and 0 <= value < _LARGEST:
        return value
    if isinstance(value, Cell) and re.fullmatch(r"\s*[1-9]\d{0,2}\.\d{3}\s*", value):
        raise ValueError(f'"{value}" is ambiguous; write it with no thousands separator')
    if not (number := amount(value)).is_integer():
        raise ValueError(f"must be a whole number, not {number:g}")
    return int(number)


def kind_of(value: Any) -> str:
    if isinstance(value, str):
        return f'"{value[:40]}"'
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return "null" if value is None else str(value).lower()[:40]
