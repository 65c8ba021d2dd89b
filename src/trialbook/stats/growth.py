"""Whether a case takes more tool calls, or more money, than it did."""

from functools import cache
from math import comb

_FALSE_ALARMS = 0.01
_FEWEST_TO_CONFIRM = 5
_MOST_TO_CONFIRM = 40
_WORTH_LISTING = 1.5


def is_well_above(
    usual: float | None, now: float | None, times: float = _WORTH_LISTING, least_gap: float = 0
) -> bool:
    """`least_gap` keeps one call that became two from counting as a doubling."""
    if usual is None or now is None:
        return False
    return now > usual * times and now - usual >= least_gap


@cache
def trials_to_confirm(usual_trials: int, cases: int) -> int:
    """However much a figure varies, k trials all exceed m others once in C(m + k, k) at most.

    Each case has two figures, and so two chances of a false alarm.
    """
    enough = 2 * cases / _FALSE_ALARMS
    tried = range(_FEWEST_TO_CONFIRM, _MOST_TO_CONFIRM)
    return next((k for k in tried if comb(usual_trials + k, k) >= enough), _MOST_TO_CONFIRM)
