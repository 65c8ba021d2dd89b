"""Whether a case takes more tool calls, or more money, than it did."""

_WORTH_LISTING = 1.5


def is_well_above(
    usual: float | None, now: float | None, times: float = _WORTH_LISTING, least_gap: float = 0
) -> bool:
    """`least_gap` keeps one call that became two from counting as a doubling."""
    if usual is None or now is None:
        return False
    return now > usual * times and now - usual >= least_gap
