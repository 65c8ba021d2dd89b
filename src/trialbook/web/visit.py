"""What a page is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

_ROWS_PER_PAGE = 100


class Visit(NamedTuple):
    """`fields` holds the query and a posted form."""

    database: Path
    fields: Mapping[str, str]

    def text(self, name: str) -> str:
        return self.fields.get(name, "")

    def number(self, name: str) -> int | None:
        """A whole number from 1 up. Anything else in an address counts as not given."""
        text = self.text(name)
        return (int(text) or None) if text.isdecimal() and len(text) < 10 else None


class Page(NamedTuple):
    template: str
    context: Mapping[str, Any]
    status: int = 200


class Redirect(NamedTuple):
    path: str
    query: Mapping[str, object] = {}


class Paged(NamedTuple):
    rows: Sequence[Any]
    page: int
    pages: int
    total: int


def paged(rows: Sequence[Any], visit: Visit) -> Paged:
    pages = max(1, ceil(len(rows) / _ROWS_PER_PAGE))
    page = min(visit.number("page") or 1, pages)
    return Paged(rows[(page - 1) * _ROWS_PER_PAGE : page * _ROWS_PER_PAGE], page, pages, len(rows))
