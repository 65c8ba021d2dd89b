"""The gate's procedure: from the trials so far, a verdict or the trials to run next.

The evidence is a likelihood ratio with fitted weights, so its false alarms are measured and not
proved. After a change to any constant here, run benchmarks/gate.py again.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import exp, log, sumprod
from typing import NamedTuple

from trialbook.stats.paired import Finding, Pair

RATES = (0.02, 0.15, 0.3, 0.45, 0.6, 0.75, 0.85, 0.93, 0.97, 0.995)
CONVINCING = 20.0
SUSPICIOUS = 2.0
_CLEARED = 0.1
_SLIP = 0.93  # The share of its pass rate that every case keeps, if the whole suite has slipped.
_MOST_TRIALS_OF_A_SUSPECT = 25
# What a suite of one case may take. With many more, a rate between two of RATES looks like a drop.
MOST_TRIALS_OF_A_CASE = 46
_FITTING_ROUNDS = 10
_LARGEST_LOG = 50.0


class Evidence(NamedTuple):
    """Odds against "unchanged": that each case has halved or broken, and that all have slipped."""

    cases: list[float]
    suite: float

    @property
    def total(self) -> float:
        return sum(self.cases) / len(self.cases) + self.suite


class Step(NamedTuple):
    """A verdict, or else the cases to run once more on the candidate and on the live baseline."""

    verdict: Finding | None
    candidate: Sequence[int] = ()
    baseline: Sequence[int] = ()


def most_calls(cases: int) -> int:
    return 6 * cases + 40


def next_step(pairs: Sequence[Pair], live_calls: int | None = None) -> Step:
    """Each pair is a case's tally in the baseline and in the candidate, which has run it once.

    `live_calls` counts the trials added to the baseline, and is None if it cannot be run.
    """
    evidence = weigh(pairs)
    if evidence.total >= CONVINCING:
        return Step("regressed")
    batch = [i for i in suspects(pairs, evidence) if pairs[i][1].trials < _MOST_TRIALS_OF_A_SUSPECT]
    thin = {i for i in batch if live_calls is not None and pairs[i][0].trials < pairs[i][1].trials}
    if not batch:
        can_drop = {i: now.trials for i, (before, now) in enumerate(pairs) if before.passes}
        if evidence.suite < _CLEARED or not can_drop:
            return Step(_unless_dead(pairs, "unchanged"))
        fewest = min(can_drop.values())
        batch = [i for i, trials in can_drop.items() if trials == fewest < MOST_TRIALS_OF_A_CASE]
    calls = sum(now.trials for _, now in pairs) + (live_calls or 0)
    if not batch or calls + len(batch) > most_calls(len(pairs)):
        return Step(_unless_dead(pairs, "inconclusive"))
    return Step(None, [i for i in batch if i not in thin], sorted(thin))


def verdict_now(pairs: Sequence[Pair]) -> Finding:
    """Where no more trials can be run, as for a stored run."""
    evidence = weigh(pairs)
    if evidence.total >= CONVINCING:
        return "regressed"
    dying = any(_may_be_dead(pairs[index]) for index in suspects(pairs, evidence))
    cleared = evidence.suite < _CLEARED and max(evidence.cases) < CONVINCING and not dying
    return _unless_dead(pairs, "unchanged" if cleared else "inconclusive")


def suspects(pairs: Sequence[Pair], evidence: Evidence) -> list[int]:
    """The likeliest first."""
    odds = evidence.cases
    found = [i for i, (before, _) in enumerate(pairs) if odds[i] >= SUSPICIOUS and before.passes]
    return sorted(found, key=lambda i: -odds[i])


def is_dead(pair: Pair) -> bool:
    _, now = pair
    return _may_be_dead(pair) and now.trials >= 20


def _may_be_dead(pair: Pair) -> bool:
    before, now = pair
    return 5 * before.passes >= 3 * before.trials and not now.passes


def _unless_dead(pairs: Sequence[Pair], verdict: Finding) -> Finding:
    """The backstop: the evidence is weak against a shaky case that dies outright."""
    expected = sum(before.passes * now.trials / before.trials for before, now in pairs)
    all_dead = round(expected, 9) >= 10 and not any(now.passes for _, now in pairs)
    return "regressed" if all_dead or any(map(is_dead, pairs)) else verdict


def weigh(pairs: Sequence[Pair]) -> Evidence:
    alike = Counter(pairs)
    steady, slipped = _fit(alike, 1.0), _fit(alike, _SLIP)
    odds, slip = {}, 0.0
    for pair, cases in alike.items():
        unchanged, halved, broken = (_chance(pair, steady, kept) for kept in (1.0, 0.5, 0.0))
        odds[pair] = (halved + broken) / (2 * unchanged)
        slip += cases * log(_chance(pair, slipped, _SLIP) / unchanged)
    return Evidence([odds[pair] for pair in pairs], exp(min(slip, _LARGEST_LOG)))


def _fit(alike: Mapping[Pair, int], kept: float) -> list[float]:
    """The share of the cases at each of RATES, by expectation-maximisation with a flat prior."""
    rows, sizes = [_likelihoods(pair, kept) for pair in alike], list(alike.values())
    columns, total = list(zip(*rows, strict=True)), sum(sizes) + 1
    shares = [prior := 1 / len(RATES)] * len(RATES)
    for _ in range(_FITTING_ROUNDS):
        weights = [n / sumprod(shares, row) for n, row in zip(sizes, rows, strict=True)]
        shares = [
            (share * sumprod(weights, column) + prior) / total
            for share, column in zip(shares, columns, strict=True)
        ]
    return shares


def _chance(pair: Pair, shares: Sequence[float], kept: float) -> float:
    return sumprod(shares, _likelihoods(pair, kept))


@lru_cache(maxsize=65536)
def _likelihoods(pair: Pair, kept: float) -> list[float]:
    """The chance of the trials at each of RATES, if the candidate keeps this share of the rate."""
    (b, m), (c, n) = pair
    return [g**b * (1 - g) ** (m - b) * (kept * g) ** c * (1 - kept * g) ** (n - c) for g in RATES]
