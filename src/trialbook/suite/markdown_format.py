"""The tables of a Markdown file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_RULE = re.compile(r":?-+:?")


class Row(NamedTuple):
    line: int
    heading: list[str]
    cells: list[str]


def table_rows(text: str) -> Iterator[Row]:
    """Each row with its table's heading. Rows go on past a blank line, and end at other text."""
    lines = [(n, _cells(line)) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    heading = None
    for (number, cells), (_, below) in zip(lines, [*lines[1:], (0, [])], strict=False):
        if not cells:
            heading = None
        elif _is_rule(below):
            heading = cells
        elif heading and any(cells) and not _is_rule(cells) and cells != heading:
            yield Row(number, heading, cells)


def _cells(line: str) -> list[str]:
    if "|" not in line:
        return []
    inner = re.sub(r"^\||(?<!\\)\|$", "", line.strip())
    cells = re.split(r"(?<!\\)\|", inner)
    return [re.sub(r"<br ?/?>", "\n", cell).replace("\\|", "|").strip() for cell in cells]


def _is_rule(cells: list[str]) -> bool:
    return bool(cells) and all(map(_RULE.fullmatch, cells))
