"""Several agents that ran together, each against the first."""

from collections.abc import Sequence

import msgspec

from trialbook.analysis.summary import RunResult
from trialbook.stats.paired import Finding, paired_test
from trialbook.stats.rates import Interval


class Rival(msgspec.Struct, frozen=True):
    """Over the cases that both agents were given."""

    agent: str
    against: str
    cases: int
    verdict: Finding
    difference: float
    interval: Interval
    p_value: float


def against_first(results: Sequence[RunResult]) -> list[Rival]:
    """An unfinished run is compared with none."""
    first, *others = results
    tallies = {case.case_id: case.tally for case in first.results}
    rivals = []
    for other in others:
        pairs = [(tallies[c.case_id], c.tally) for c in other.results if c.case_id in tallies]
        if pairs and first.finished and other.finished:
            test = paired_test(pairs)
            rivals.append(
                Rival(
                    agent=other.agent,
                    against=first.agent,
                    cases=len(pairs),
                    verdict=test.verdict,
                    difference=test.difference,
                    interval=test.interval,
                    p_value=test.p_value,
                )
            )
    return rivals
