"""Telling a good commit from a bad one by a single case, in as few trials as that takes."""

from math import ceil, log
from typing import NamedTuple

from trialbook.stats.rates import Tally

TRIALS_AT_EACH_END = 10
MOST_WITNESSES_TRIED = 3
_LEAST_GAP = 8
_SURE = log(200)
_MOST_TRIALS = 25


class Witness(NamedTuple):
    """What a pass and a fail of the case add to the log-odds that a commit is bad."""

    per_pass: float
    per_fail: float

    def is_bad(self, tally: Tally) -> bool:
        return self._log_odds(tally) > 0

    def trials_wanted(self, tally: Tally) -> int:
        """The fewest that could settle it, so that running them at once wastes none."""
        odds = self._log_odds(tally)
        if abs(odds) >= _SURE:
            return 0
        fewest = min((_SURE - odds) / self.per_fail, (-_SURE - odds) / self.per_pass)
        return min(ceil(fewest), _MOST_TRIALS - tally.trials)

    def _log_odds(self, tally: Tally) -> float:
        return tally.passes * self.per_pass + (tally.trials - tally.passes) * self.per_fail


def witness(at_good: Tally, at_bad: Tally) -> Witness | None:
    """None unless the case tells the two ends clearly apart."""
    if at_good.passes - at_bad.passes < _LEAST_GAP:
        return None
    good, bad = ((passes + 0.5) / (trials + 1) for passes, trials in (at_good, at_bad))
    return Witness(log(bad / good), log((1 - bad) / (1 - good)))
