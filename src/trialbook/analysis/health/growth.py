"""Tool calls and cost that creep up while the answers stay right."""

from collections.abc import Iterator, Mapping, Sequence
from sqlite3 import Connection
from statistics import fmean
from typing import NamedTuple

from trialbook.analysis.health.findings import Finding, Item, Kind
from trialbook.analysis.health.window import Counted, is_whole
from trialbook.stats.paired import typical_ratio
from trialbook.store.counts import Use, uses

# The uses of a case, known by its id and input.
Uses = Mapping[tuple[str, str], Sequence[Use]]

_RUNS_AT_EACH_END = 3
_SUITE_RATIO = 1.25
_CASE_RATIO = 2.0


class _Measure(NamedTuple):
    kind: Kind
    field: str
    shown: str
    least_rise: float


_MEASURES = (
    _Measure("growing_tool_calls", "tool_calls", "{:.1f}", 2),
    _Measure("growing_cost", "cost", "${:.4f}", 0),
)


def growth(db: Connection, window: Sequence[Counted]) -> Iterator[Finding]:
    whole = [each for each in window if is_whole(each.stored)]
    if not (size := min(_RUNS_AT_EACH_END, len(whole) // 2)):
        return
    then, now = _uses(db, whole[-size:]), _uses(db, whole[:size])
    first, last = whole[-1].stored.run.id, whole[0].stored.run.id
    for kind, field, shown, least_rise in _MEASURES:
        means, items = [], []
        for key in sorted(then.keys() & now.keys()):
            before, after = _known(then[key], field), _known(now[key], field)
            if before and after:
                means.append((old := fmean(before), new := fmean(after)))
                # Wholly above what it was, so that one long trial is not a trend.
                if min(after) > max(before) and new >= max(_CASE_RATIO * old, old + least_rise):
                    items.append(Item(key[0], f"{shown} -> {shown} a trial".format(old, new)))
        ratio, interval = typical_ratio(means)
        is_general = ratio and interval and ratio >= _SUITE_RATIO and interval[0] > 1
        if is_general or items:
            where = f"to {ratio:.1f} times in a typical case" if is_general else "in some cases"
            yield Finding(
                kind,
                f"{field.replace('_', ' ')} grew {where}, from run {first} to {last}",
                f"`trialbook compare {first} {last} --common` shows what changed; "
                f"hold a case to its budget with max_{field}",
                items,
            )


def _uses(db: Connection, runs: Sequence[Counted]) -> Uses:
    found: dict[tuple[str, str], list[Use]] = {}
    for stored, cases in runs:
        used = uses(db, stored)
        for case in cases:
            found.setdefault((case.case_id, case.input_hash), []).extend(
                used.get(case.position, ())
            )
    return found


def _known(trials: Sequence[Use], field: str) -> list[float]:
    return [value for use in trials if (value := getattr(use, field)) is not None]
