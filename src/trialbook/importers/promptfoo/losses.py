"""The account of an import: what each thing became, and what did not come along."""

from collections import Counter
from typing import Literal, NamedTuple

import msgspec

# `changed`: carried over, with a difference. `dropped`: left out on purpose.
Fate = Literal["carried", "changed", "lost", "dropped"]


class NoCounterpartError(ValueError):
    """Its message says why something cannot be carried over."""


class AssertionCount(msgspec.Struct, frozen=True):
    """`count` is over the cases, so an assertion counts once for each prompt."""

    type: str
    fate: Fate
    count: int
    became: str
    note: str


class Note(msgspec.Struct, frozen=True):
    """Something other than an assertion. `places` holds the first few of `count`."""

    text: str
    count: int
    places: list[str]


class PromptfooImport(msgspec.Struct, frozen=True, kw_only=True):
    """`incomplete` lists the cases that cannot pass until their `missing_checks` are settled.
    `kept` lists those that were in the suite already, and are left as they are."""

    cases_file: str
    settings_file: str | None
    tests: int
    prompts: int
    cases: int
    kept: list[str]
    skipped: int
    incomplete: list[str]
    agents: list[str]
    assertions: list[AssertionCount]
    notes: list[Note]
    redacted: dict[str, int]


class Row(NamedTuple):
    type: str
    fate: Fate
    became: str = ""
    note: str = ""


class Account:
    def __init__(self) -> None:
        self.rows: Counter[Row] = Counter()
        self.redacted: Counter[str] = Counter()
        self.skipped = 0
        self._places: dict[str, dict[str, None]] = {}

    def note(self, place: str, text: str) -> None:
        self._places.setdefault(text, {})[place] = None

    def assertions(self) -> list[AssertionCount]:
        rows = sorted(self.rows.items(), key=lambda each: (each[0].fate == "lost", each[0]))
        return [AssertionCount(row.type, row.fate, n, row.became, row.note) for row, n in rows]

    def notes(self) -> list[Note]:
        return [Note(text, len(at), list(at)[:3]) for text, at in self._places.items()]
