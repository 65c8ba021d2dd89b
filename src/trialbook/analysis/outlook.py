"""Whether an agent is better or worse than it was, and since which run."""

from collections.abc import Callable, Iterable, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from trialbook.analysis.comparable import common_cases
from trialbook.records.errors import UsageError
from trialbook.stats.paired import Finding, paired_test
from trialbook.store import counts, runs
from trialbook.store.runs import StoredRun

_CHANGED = ("regressed", "improved")


class Outlook(NamedTuple):
    """The newest of `runs` against `before`, which is None if nothing can be compared with it.

    `since` is the first run that shows a change. It is None if no single step accounts for it.
    """

    runs: list[StoredRun]
    cases: int
    verdict: Finding | None = None
    before: StoredRun | None = None
    since: StoredRun | None = None


def outlooks(db: Connection, newest_first: Iterable[StoredRun]) -> list[Outlook]:
    """One for each suite that the finished runs of an agent cover, with a regression first."""
    finished = [stored for stored in newest_first if counts.is_finished(db, stored)]
    found = [_outlook(db, suite, len(ids)) for ids, suite in _by_suite(db, finished)]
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


def _outlook(db: Connection, suite: list[StoredRun], cases: int) -> Outlook:
    def finding(older: int, newer: int) -> Finding | None:
        try:
            pairs = common_cases(db, suite[older], suite[newer], allow_others=True).pairs
        except UsageError:  # They have no unchanged case in common.
            return None
        return paired_test([(old.tally, new.tally) for old, new in pairs]).verdict

    if len(suite) < 2:
        return Outlook(suite, cases)
    before, since = turning_point(len(suite), finding)
    if (verdict := finding(before, 0)) is None:
        return Outlook(suite, cases)
    return Outlook(suite, cases, verdict, suite[before], None if since is None else suite[since])


def _by_suite(
    db: Connection, newest_first: Sequence[StoredRun]
) -> list[tuple[set[str], list[StoredRun]]]:
    """Runs that share most of their cases: a suite may grow, but its smoke set is another one."""
    suites: list[tuple[set[str], list[StoredRun]]] = []
    for stored in newest_first:
        ids = set(runs.case_ids(db, stored))
        for newest_ids, members in suites:
            if 2 * len(ids & newest_ids) > len(ids | newest_ids):
                members.append(stored)
                break
        else:
            suites.append((ids, [stored]))
    return suites
