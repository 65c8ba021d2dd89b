"""How much work an agent does between failures, and how long a failing case stays so.

A failure is a fail or the agent's error. The judge's and the harness's errors are counted apart.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from sqlite3 import Connection
from statistics import fmean, median
from typing import NamedTuple

import msgspec

from trialbook.records.base import now
from trialbook.store import counts, runs
from trialbook.store.counts import CaseCounts
from trialbook.store.runs import StoredRun


class Mtbf(msgspec.Struct, frozen=True):
    """Trials, and tool calls, for each failure. With no failure, both are None."""

    trials: int
    failures: int
    ungraded: int
    in_trials: float | None
    in_steps: float | None


class Episode(msgspec.Struct, frozen=True):
    """From a case's first failing run to its next passing run or, if open, to the present."""

    case_id: str
    agent: str
    git_branch: str | None
    run_id: str
    since: str
    seconds: float
    runs: int


class Mttr(msgspec.Struct, frozen=True):
    """The figures are over `closed`. `edited` counts episodes that ended by a change of case."""

    mean_seconds: float | None
    median_seconds: float | None
    mean_runs: float | None
    median_runs: float | None
    closed: list[Episode]
    open: list[Episode]
    edited: int


class Reliability(msgspec.Struct, frozen=True):
    mtbf: Mtbf
    mttr: Mttr


class Observed(NamedTuple):
    """A run's counts: of all its cases, or of the one at `position`."""

    stored: StoredRun
    cases: Sequence[CaseCounts]
    position: int | None = None


def reliability_of(db: Connection, newest_first: Sequence[StoredRun], case_id: str) -> Reliability:
    observed = []
    for stored in newest_first:
        if held := runs.planned_case(db, stored, case_id):
            position, _ = held
            observed.append(Observed(stored, counts.case_counts(db, stored, position), position))
    return reliability_in(db, observed)


def reliability_in(db: Connection, newest_first: Sequence[Observed]) -> Reliability:
    totals: Counter[str] = Counter()
    episodes = _Episodes()
    for stored, cases, position in reversed(newest_first):
        for figure in ("passes", "failures", "ungraded"):
            totals[figure] += sum(getattr(case, figure) for case in cases)
        if stepped := counts.steps_and_failures(db, stored, position):
            totals.update(steps=stepped[0], stepped_failures=stepped[1])
        # As it was graded then: loosening a check and grading again is no repair.
        first = runs.first_finished_grading(db, stored)
        episodes.add(stored, cases if first is stored else counts.case_counts(db, first, position))
    trials, failures = totals["passes"] + totals["failures"], totals["failures"]
    in_steps = totals["steps"] / totals["stepped_failures"] if totals["stepped_failures"] else None
    mtbf = Mtbf(
        trials, failures, totals["ungraded"], trials / failures if failures else None, in_steps
    )
    return Reliability(mtbf, episodes.mttr())


class _Episodes:
    def __init__(self) -> None:
        self._closed: list[Episode] = []
        self._open: dict[tuple[str, str, str | None], tuple[tuple[str, str], Episode]] = {}
        self._edited = 0

    def add(self, stored: StoredRun, cases: Sequence[CaseCounts]) -> None:
        """Takes the runs from the oldest on."""
        run = stored.run
        for case in cases:
            key = case.case_id, run.agent.name, run.git.branch
            hashes, episode = self._open.get(key, (case.hashes, None))
            # Imported results have no hashes, and are matched by id.
            if episode and hashes != case.hashes and all(hashes) and all(case.hashes):
                self._edited += 1
                del self._open[key]
                episode = None
            if case.failures:
                episode = episode or Episode(*key, run.id, run.started_at, 0.0, 0)
                longer = msgspec.structs.replace(episode, runs=episode.runs + 1)
                self._open[key] = case.hashes, longer
            elif episode and case.passes == case.trials:
                self._closed.append(_until(run.started_at, self._open.pop(key)[1]))

    def mttr(self) -> Mttr:
        seconds, lengths = [e.seconds for e in self._closed], [e.runs for e in self._closed]
        present = now()
        return Mttr(
            mean_seconds=fmean(seconds) if seconds else None,
            median_seconds=median(seconds) if seconds else None,
            mean_runs=fmean(lengths) if lengths else None,
            median_runs=median(lengths) if lengths else None,
            closed=self._closed,
            open=[_until(present, episode) for _, episode in self._open.values()],
            edited=self._edited,
        )


def _until(end: str, episode: Episode) -> Episode:
    lasted = datetime.fromisoformat(end) - datetime.fromisoformat(episode.since)
    return msgspec.structs.replace(episode, seconds=lasted.total_seconds())
