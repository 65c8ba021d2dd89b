"""The failure log in figures: which layer breaks most, and what no case guards against."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from trialbook.records.failure import LAYERS, Failure


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """A `gap` has no case in the suite: none was made, or it has been removed since."""

    id: str
    task: str
    happened: str
    layer: str
    logged_at: str | None
    run_id: str | None
    trial_id: str | None
    case_id: str | None
    gap: bool


class LayerCount(msgspec.Struct, frozen=True):
    layer: str
    entries: int
    gaps: int
    share: float | None
    remedy: str


class FailureLog(msgspec.Struct, frozen=True):
    """`layers` holds all five, the one that breaks most first."""

    entries: list[Entry]
    layers: list[LayerCount]
    gaps: int


def log_of(failures: Sequence[Failure], case_ids: Collection[str]) -> FailureLog:
    entries = [
        Entry(**msgspec.structs.asdict(each), gap=each.case_id not in case_ids) for each in failures
    ]
    counts = Counter(entry.layer for entry in entries)
    gaps = Counter(entry.layer for entry in entries if entry.gap)
    layers = [
        LayerCount(
            name, counts[name], gaps[name], counts[name] / len(entries) if entries else None, remedy
        )
        for name, remedy in LAYERS.items()
    ]
    return FailureLog(entries, sorted(layers, key=lambda each: -each.entries), gaps.total())


class Added(msgspec.Struct, frozen=True):
    """`known` counts the entries that the log held already."""

    entries: list[Failure]
    known: int
    redacted: dict[str, int]


class Promoted(msgspec.Struct, frozen=True, kw_only=True):
    """`file` is None if the suite held the case already. `fields` is what was written."""

    failure_id: str
    case_id: str
    file: str | None
    is_task: bool
    fields: dict[str, Any] = {}
    redacted: dict[str, int] = {}
