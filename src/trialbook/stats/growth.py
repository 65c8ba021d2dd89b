"""Whether a case takes more tool calls, or more money, than it did."""

from collections.abc import Sequence
from statistics import median

TRIALS_TO_CONFIRM = 5
_WORTH_LISTING = 1.5


def is_well_above(
    usual: float | None, now: float | None, times: float = _WORTH_LISTING, least_gap: float = 0
) -> bool:
    """`least_gap` keeps one call that became two from counting as a doubling."""
    if usual is None or now is None:
        return False
    return now > usual * times and now - usual >= least_gap


def keeps_exceeding(
    usual: float, most: float, trials: Sequence[float], times: float, least_gap: float
) -> bool:
    """The median is over the limit, and every trial is above the most that was ever usual.

    However much a case varies, five trials all exceed five others by chance once in 252 at most.
    """
    return is_well_above(usual, median(trials), times, least_gap) and min(trials) > most
