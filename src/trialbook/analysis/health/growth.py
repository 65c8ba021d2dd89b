"""Tool calls and cost that creep up while the answers stay right."""

from collections.abc import Iterator, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from trialbook.analysis.health.findings import Finding, Item, Kind
from trialbook.analysis.health.window import Counted, is_whole
from trialbook.stats.paired import typical_ratio
from trialbook.store.upkeep import Spread, spreads

_RUNS_AT_EACH_END = 3
_SUITE_RATIO = 1.25
_CASE_RATIO = 2.0


class _Measure(NamedTuple):
    kind: Kind
    figure: str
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
    earliest = spreads(db, [each.stored for each in whole[-size:]])
    newest = spreads(db, [each.stored for each in whole[:size]])
    first, last = whole[-1].stored.run.id, whole[0].stored.run.id
    for measure in _MEASURES:
        then, now = earliest[measure.figure], newest[measure.figure]
        common = sorted(then.keys() & now.keys())
        items = [
            Item(case.id, _rise(then[case], now[case], measure))
            for case in common
            if _doubled(then[case], now[case], measure)
        ]
        ratio, interval = typical_ratio([(then[case].mean, now[case].mean) for case in common])
        is_general = ratio and interval and ratio >= _SUITE_RATIO and interval[0] > 1
        if is_general or items:
            where = f"to {ratio:.1f} times in a typical case" if is_general else "in some cases"
            yield Finding(
                measure.kind,
                f"{measure.figure.replace('_', ' ')} grew {where}, from run {first} to {last}",
                f"`trialbook compare {first} {last} --common` shows what changed; "
                f"hold a case to its budget with max_{measure.figure}",
                items,
            )


def _doubled(then: Spread, now: Spread, measure: _Measure) -> bool:
    """Wholly above what it was, so that one long trial is not a trend."""
    enough = max(_CASE_RATIO * then.mean, then.mean + measure.least_rise)
    return now.least > then.most and now.mean >= enough


def _rise(then: Spread, now: Spread, measure: _Measure) -> str:
    return f"{measure.shown.format(then.mean)} -> {measure.shown.format(now.mean)} a trial"
