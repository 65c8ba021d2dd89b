"""Two runs of fixed size on the same cases. Each case is compared only with itself."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import count
from math import ceil, comb, exp, fsum, log, sqrt, sumprod
from statistics import NormalDist, fmean, stdev
from typing import Literal, NamedTuple

from trialbook.stats.rates import Interval, Tally, Z, pass_rate

Finding = Literal["regressed", "improved", "unchanged", "inconclusive"]
Pair = tuple[Tally, Tally]

ALPHA = 0.025  # For each direction.
MARGIN = 0.05  # A drop that "unchanged" must rule out.
_POWER = 7.849  # (1.96 + 0.84)², for 80% power.
_NEGLIGIBLE = 1e-20
# Past this, the normal law agrees with the exact one to four decimals, and takes no time.
_EXACT_UP_TO_VARIANCE = 10_000
_FEWEST_FOR_RATIO_INTERVAL = 5


class Paired(NamedTuple):
    """`drop_p` is small after a drop and near 1 after a rise. Cases are named by their index."""

    verdict: Finding
    drop_p: float
    difference: float
    interval: Interval
    regressed: list[int]
    improved: list[int]
    detectable_drop: float

    @property
    def p_value(self) -> float:
        return 2 * min(self.drop_p, 1 - self.drop_p)


class _Law(NamedTuple):
    """The chances of `least`, `least` + 1, and so on."""

    least: int
    chances: Sequence[float]


def paired_test(pairs: Sequence[Pair]) -> Paired:
    """Each pair is a case's tally before, and after."""
    drop_p = suite_p(pairs)
    regressed = dropped_cases(pairs)
    improved = dropped_cases([(after, before) for before, after in pairs])
    difference = fmean(c / n - b / m for (b, m), (c, n) in pairs)
    variances = [_variance(Tally(b + c, m + n)) for (b, m), (c, n) in pairs]
    weights = [(1 / m + 1 / n) / len(pairs) ** 2 for (_, m), (_, n) in pairs]
    weight = fsum(weights)
    reach = Z * sqrt(sumprod(variances, weights) + weight**2 / 2)
    interval = max(-1.0, difference - reach), min(1.0, difference + reach)
    verdict: Finding
    if drop_p <= ALPHA or regressed:
        verdict = "regressed"
    elif drop_p >= 1 - ALPHA or improved:
        verdict = "improved"
    else:
        verdict = "unchanged" if interval[0] > -MARGIN else "inconclusive"
    detectable = _detectable(fmean(variances), weight)
    return Paired(verdict, drop_p, difference, interval, regressed, improved, detectable)


def suite_p(pairs: Sequence[Pair]) -> float:
    """The mid-p of so few passes after, were each case's passes dealt to the runs at random."""
    passes = sum(after.passes for _, after in pairs)
    alike = Counter((b + c, m, n) for (b, m), (c, n) in pairs)
    spread = fsum(
        cases * _variance(Tally(s, m + n)) * m * n / (m + n) for (s, m, n), cases in alike.items()
    )
    if spread > _EXACT_UP_TO_VARIANCE:
        expected = fsum(cases * s * n / (m + n) for (s, m, n), cases in alike.items())
        return NormalDist(expected, sqrt(spread)).cdf(passes)
    least, chances = reduce(_sum, (_times(_dealt(*key), cases) for key, cases in alike.items()))
    below = fsum(p for x, p in enumerate(chances, least) if x < passes)
    above = fsum(p for x, p in enumerate(chances, least) if x > passes)
    at = fsum(p for x, p in enumerate(chances, least) if x == passes)
    return (below + at / 2) / (below + at + above)


def fisher_p(before: Tally, after: Tally) -> float:
    """Fisher's exact test of a drop in one case."""
    least, chances = _dealt(before.passes + after.passes, before.trials, after.trials)
    return fsum(chances[: after.passes - least + 1])


def dropped_cases(pairs: Sequence[Pair]) -> list[int]:
    """By Tarone's correction, which spends no share of alpha on a case that could not reach it."""
    floors = Counter(_dealt(b + c, m, n).chances[0] for (b, m), (c, n) in pairs)
    # A p of exactly 1/40 must not be lost to rounding.
    alpha = ALPHA * (1 + 1e-12)
    tests = next(k for k in count(1) if sum(n for p, n in floors.items() if p <= alpha / k) <= k)
    return [index for index, pair in enumerate(pairs) if fisher_p(*pair) <= alpha / tests]


def detectable_drop(variance: float, cases: int, repeats: int) -> float:
    """The smallest drop that two runs of this size show four times in five."""
    return _detectable(variance, 2 / (repeats * cases))


def repeats_needed(variance: float, cases: int, drop: float) -> int:
    """For each of the two runs, to show this drop four times in five."""
    return ceil(2 * _POWER * (variance + drop / 2) / (cases * drop**2))


def trial_variance(tallies: Sequence[Tally]) -> float:
    """The mean variance of a trial within its case. With no repeats to go by, an upper bound."""
    if repeated := [_variance(tally) for tally in tallies if tally.trials > 1]:
        return fmean(repeated)
    rate = pass_rate(tallies)
    return rate * (1 - rate)


def typical_ratio(pairs: Sequence[tuple[float, float]]) -> tuple[float | None, Interval | None]:
    """The geometric mean of after / before, so that one costly case does not speak for all."""
    logs = [log(after / before) for before, after in pairs if before > 0 and after > 0]
    if len(logs) < _FEWEST_FOR_RATIO_INTERVAL:
        return (exp(fmean(logs)) if logs else None), None
    mean, freedom = fmean(logs), len(logs) - 1
    reach = (1.96 + 2.4 / freedom + 3 / freedom**2) * stdev(logs) / sqrt(len(logs))  # Student's t.
    return exp(mean), (exp(mean - reach), exp(mean + reach))


def _detectable(variance: float, weight: float) -> float:
    scale = _POWER * weight
    return min(1.0, scale / 4 + sqrt(scale**2 / 16 + scale * variance))


def _variance(tally: Tally) -> float:
    passes, trials = tally
    return passes * (trials - passes) / (trials * (trials - 1))


@lru_cache(maxsize=4096)
def _dealt(passes: int, before: int, after: int) -> _Law:
    """The hypergeometric law of how many of the passes fall among the trials after."""
    least, deals = max(0, passes - before), comb(before + after, passes)
    ways, chances = comb(after, least) * comb(before, passes - least), []
    for x in range(least, min(passes, after) + 1):
        chances.append(ways / deals)
        ways = ways * (after - x) * (passes - x) // ((x + 1) * (before - passes + x + 1))
    return _Law(least, chances)


def _sum(first: _Law, second: _Law) -> _Law:
    """Convolution. Cutting off the far tails keeps the width near the root of the cases."""
    short, long = sorted((_trimmed(first), _trimmed(second)), key=lambda law: len(law.chances))
    flipped, width = short.chances[::-1], len(short.chances)
    margin = [0.0] * (width - 1)
    padded = [*margin, *long.chances, *margin]
    chances = [sumprod(flipped, padded[at : at + width]) for at in range(len(padded) - width + 1)]
    return _Law(short.least + long.least, chances)


def _trimmed(law: _Law) -> _Law:
    kept = [at for at, chance in enumerate(law.chances) if chance > _NEGLIGIBLE]
    return _Law(law.least + kept[0], law.chances[kept[0] : kept[-1] + 1])


def _times(law: _Law, copies: int) -> _Law:
    if copies == 1:
        return law
    half = _times(law, copies // 2)
    return _sum(_sum(half, half), law) if copies % 2 else _sum(half, half)
