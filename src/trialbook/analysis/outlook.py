"""Whether an agent is better or worse than it was, and since which run."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import sqrt
from sqlite3 import Connection
from typing import NamedTuple

from trialbook.analysis.comparable import common_cases
from trialbook.analysis.grid import cells_of
from trialbook.records.errors import UsageError
from trialbook.stats.paired import Finding, Pair, dropped_cases, paired_test
from trialbook.stats.rates import Tally
from trialbook.store import counts
from trialbook.store.runs import StoredRun

_CHANGED = ("regressed", "improved")
# Within so many standard deviations, even a very skewed suite has a mid-p above 0.05.
_PLAINLY_LEVEL = 1.5


class Outlook(NamedTuple):
    """The newest of `runs` against `before`, which is None if nothing can be compared with it.

    `since` is the first run that shows a change. It is None if no single step accounts for it.
    """

    runs: list[StoredRun]
    cases: int
    verdict: Finding | None = None
    before: StoredRun | None = None
    since: StoredRun | None = None


class _Tallied(NamedTuple):
    stored: StoredRun
    tallies: dict[str, Tally]


def outlooks(db: Connection, newest_first: Iterable[StoredRun]) -> list[Outlook]:
    """One for each suite that the finished runs of an agent cover, with a regression first."""
    suites: list[list[_Tallied]] = []
    for stored in newest_first:
        if counts.is_finished(db, stored):
            run = _Tallied(
                stored, {case: cell.tally for case, cell in cells_of(db, stored).items()}
            )
            if suite := next((each for each in suites if _same_suite(each[0], run)), None):
                suite.append(run)
            else:
                suites.append([run])
    found = [_outlook(db, suite) for suite in suites]
    return sorted(found, key=lambda outlook: outlook.verdict != "regressed")


def turning_point(
    count: int, finding: Callable[[int, int], Finding | None]
) -> tuple[int, int | None]:
    """Among runs numbered from the newest, 0: the one to compare it with, and the first changed.

    `finding` compares an older run with a newer one. One test in twenty finds a change where
    there is none, so a search through twenty runs needs more than one: any change but the very
    last counts only if it still holds, and a second pair of runs shows it too.
    """
    oldest = count - 1
    for since in range(oldest):
        before = since + 1
        step = finding(before, since)
        if step in _CHANGED and (
            since == 0 or step == finding(before, 0) == finding(min(before + 1, oldest), 0)
        ):
            return before, since
    drift = finding(oldest, 0)
    if drift in _CHANGED and (count == 3 or drift == finding(oldest - 1, 1)):
        return oldest, None
    return 1, None


def _outlook(db: Connection, suite: list[_Tallied]) -> Outlook:
    @cache
    def finding(older: int, newer: int) -> Finding | None:
        pairs = _pairs(db, suite[older], suite[newer])
        return None if is_plainly_level(pairs) else paired_test(pairs).verdict

    found, cases = [each.stored for each in suite], len(suite[0].tallies)
    if len(suite) > 1:
        before, since = turning_point(len(suite), finding)
        if pairs := _pairs(db, suite[before], suite[0]):
            first_changed = None if since is None else found[since]
            return Outlook(found, cases, paired_test(pairs).verdict, found[before], first_changed)
    return Outlook(found, cases)


def is_plainly_level(pairs: Sequence[Pair]) -> bool:
    """True only where `paired_test` would find no change, in a fraction of its time."""
    alike = Counter(pairs)
    # One case of each kind is quick to test, and is held to a laxer bar than all of them are.
    if _a_case_moved(list(alike)) and _a_case_moved(pairs):
        return False
    surplus = variance = 0.0
    for (before, after), cases in alike.items():
        trials = before.trials + after.trials
        rate = (before.passes + after.passes) / trials
        surplus += cases * (after.passes - rate * after.trials)
        variance += cases * rate * (1 - rate) * before.trials * after.trials / (trials - 1)
    return abs(surplus) <= _PLAINLY_LEVEL * sqrt(variance)


def _a_case_moved(pairs: Sequence[Pair]) -> bool:
    swapped = [(after, before) for before, after in pairs]
    return bool(dropped_cases(pairs) or dropped_cases(swapped))


def _pairs(db: Connection, before: _Tallied, after: _Tallied) -> list[Pair]:
    old, new = before.stored, after.stored
    if (old.cases_hash, old.grading.judge) == (new.cases_hash, new.grading.judge):
        return [(before.tallies[case_id], tally) for case_id, tally in after.tallies.items()]
    try:
        return [(a.tally, b.tally) for a, b in common_cases(db, old, new, allow_others=True).pairs]
    except UsageError:  # They have no unchanged case in common.
        return []


def _same_suite(one: _Tallied, other: _Tallied) -> bool:
    """They share most of their cases: a suite may grow, but its smoke set is another one."""
    shared = len(one.tallies.keys() & other.tallies.keys())
    return 2 * shared > len(one.tallies) + len(other.tallies) - shared
