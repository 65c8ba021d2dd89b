"""Pass rates over cases. An error is a trial that did not pass: it stays in `trials`."""

from collections import Counter
from collections.abc import Sequence
from math import comb, fsum, sqrt
from typing import NamedTuple

Z = 1.959964  # Two-sided 95%.

Interval = tuple[float, float]


class Tally(NamedTuple):
    passes: int
    trials: int


def pass_rate(tallies: Sequence[Tally]) -> float:
    """pass@1: the mean over cases, so that a case with more trials weighs no more."""
    return fsum(passes / trials for passes, trials in tallies) / len(tallies)


def pass_pow_k(tallies: Sequence[Tally]) -> dict[int, float]:
    """The chance that k trials all pass: the mean of C(c, k) / C(n, k), which is unbiased.

    No unbiased estimate exists for k above a case's trials, so k stops at the fewest.
    """
    alike = Counter(tallies)
    fewest = min(trials for _, trials in alike)
    return {
        k: fsum(cases * (comb(c, k) / comb(n, k)) for (c, n), cases in alike.items()) / len(tallies)
        for k in range(1, fewest + 1)
    }


def pass_at_k(tallies: Sequence[Tally]) -> dict[int, float]:
    """The chance that at least one of k trials passes, which is that not all of them fail."""
    all_fail = pass_pow_k([Tally(trials - passes, trials) for passes, trials in tallies])
    return {k: 1 - chance for k, chance in all_fail.items()} | {1: pass_rate(tallies)}


def wilson(rate: float, n: float) -> Interval:
    centre = rate + Z**2 / (2 * n)
    spread = Z * sqrt(rate * (1 - rate) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    # Rounding must not leave a rate of exactly 0 or 1 outside its own interval.
    low, high = min(rate, (centre - spread) / scale), max(rate, (centre + spread) / scale)
    return max(0.0, low), min(1.0, high)


def rerun_interval(tallies: Sequence[Tally]) -> Interval:
    """For this fixed suite, run again: n = N² / Σ(1/nᵢ), the trials if repeats are equal."""
    return wilson(pass_rate(tallies), len(tallies) ** 2 / fsum(1 / n for _, n in tallies))


def sample_interval(tallies: Sequence[Tally]) -> Interval:
    """For cases like these, if they are a random sample of real work: n = N."""
    return wilson(pass_rate(tallies), len(tallies))
