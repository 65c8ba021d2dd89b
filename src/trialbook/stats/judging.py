"""The mathematics of measuring a judge: agreement, sampling for review, and exact tests."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import comb, fsum

_TAIL = 0.025


def kappa(table: Mapping[tuple[str, str], float]) -> float | None:
    """Cohen's κ, from the weight of each pair of opinions. Unknown if chance always agrees."""
    total = fsum(table.values())
    observed = fsum(weight for (a, b), weight in table.items() if a == b) / total
    chance = fsum(
        weight * other_weight / total**2
        for (a, _), weight in table.items()
        for (_, b), other_weight in table.items()
        if a == b
    )
    return (observed - chance) / (1 - chance) if chance < 1 - 1e-12 else None


def effective_size(weights: Sequence[float]) -> float:
    """Kish's: how many equal labels would say as much as these weighted ones."""
    return fsum(weights) ** 2 / fsum(weight**2 for weight in weights)


def binomial_tail(hits: int, tries: int, chance: Fraction) -> float:
    """P(Binomial(tries, chance) ≥ hits)."""
    hit, miss = chance.numerator, chance.denominator - chance.numerator
    ways: int = sum(comb(tries, x) * hit**x * miss ** (tries - x) for x in range(hits, tries + 1))
    return float(Fraction(ways, chance.denominator**tries))


def sign_test(up: int, down: int) -> float:
    return binomial_tail(up, up + down, Fraction(1, 2))


def confirmable(confirmed: int, drawn: int, total: int) -> tuple[int, int]:
    """The exact 95% range for how many of `total` would be confirmed, given a random sample."""
    counts = range(total + 1)

    def at_least(hits: int, marked: int) -> float:
        ways = (comb(marked, x) * comb(total - marked, drawn - x) for x in range(hits, drawn + 1))
        return sum(ways) / comb(total, drawn)

    least = bisect_left(counts, True, key=lambda n: at_least(confirmed, n) > _TAIL)
    beyond = bisect_left(counts, True, key=lambda n: 1 - at_least(confirmed + 1, n) <= _TAIL)
    return least, beyond - 1
