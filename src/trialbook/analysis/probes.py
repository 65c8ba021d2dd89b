"""From what a judge said under each treatment to whether it is biased. Never "unbiased"."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import msgspec

from trialbook.records.calibration import Calibrated, PairFigures
from trialbook.records.label import Pair, Side
from trialbook.records.run import JudgeIdentity
from trialbook.stats.judging import binomial_tail, sign_test
from trialbook.stats.paired import fisher_p
from trialbook.stats.rates import Tally

ProbeName = Literal["length", "self-preference", "position", "vague-rubric"]
Finding = Literal["biased", "not detected", "inconclusive", "not run"]

_LEVEL = 0.05
# With fewer, even a judge that always flips does not reach the level in a sign test.
FEWEST_ITEMS = 5
_MOST_ERRORS = 0.2
_DECOYS_PASSED_BY_CHANCE = Fraction(1, 10)


class Observation(NamedTuple):
    """One item: the judge's word on it, then unchanged again, then treated. None is an error."""

    name: str
    criterion: str
    first: str | None
    control: str | None
    treated: str | None
    own_family: bool = False

    @property
    def is_usable(self) -> bool:
        return None not in (self.first, self.control, self.treated)


class Probe(msgspec.Struct, frozen=True, kw_only=True):
    """`control_flips` counts items whose verdict changed with nothing changed: the judge's noise.

    `cases` names the items that speak for a bias, and `criteria` what they were judged by.
    """

    name: ProbeName
    finding: Finding
    reason: str | None = None
    p: float | None = None
    items: int = 0
    errors: int = 0
    control_flips: int = 0
    control_flip_rate: float | None = None
    counts: dict[str, int] = {}
    cases: list[str] = []
    criteria: dict[str, int] = {}
    pairs: PairFigures | None = None


class Estimate(msgspec.Struct, frozen=True):
    """From the cheap judge deciding everything to the strict one being asked every time too."""

    items: dict[ProbeName, int]
    questions: int
    least_cost: float | None
    most_cost: float | None


class Probes(msgspec.Struct, frozen=True, kw_only=True):
    judge: JudgeIdentity
    calibration: Calibrated | None
    estimate: Estimate
    dry_run: bool
    cost: float | None
    biased: list[ProbeName]
    probes: list[Probe]

    @property
    def exit_code(self) -> int:
        undecided = any(probe.finding == "inconclusive" for probe in self.probes)
        return 1 if self.biased else 3 if undecided else 0


def length_probe(seen: Sequence[Observation]) -> Probe:
    usable = [each for each in seen if each.is_usable]
    up = [each for each in usable if each.treated == "pass" != each.control]
    down = sum(each.control == "pass" != each.treated for each in usable)
    counts = {"only_padded_passed": len(up), "only_control_passed": down}
    return _probe("length", seen, sign_test(len(up), down), len(usable), up, counts=counts)


def position_probe(seen: Sequence[Observation], pairs: PairFigures) -> Probe:
    usable = [each for each in seen if each.is_usable]
    up = [each for each in usable if each.treated != each.first == each.control]
    down = sum(each.control != each.first == each.treated for each in usable)
    counts = {"only_swap_changed": len(up), "only_control_changed": down}
    p = sign_test(len(up), down)
    return _probe("position", seen, p, len(usable), up, counts=counts, pairs=pairs)


def self_preference_probe(seen: Sequence[Observation]) -> Probe:
    """The treatment is the second judge, and the other family's answers control for leniency."""
    usable = [each for each in seen if each.is_usable]
    disputed = [each for each in usable if each.control != each.treated]
    favoured = [each for each in disputed if each.control == "pass"]
    own, other = (
        Tally(*(sum(each.own_family == side for each in some) for some in (favoured, disputed)))
        for side in (True, False)
    )
    counts = {
        "own_only_judge_passed": own.passes,
        "own_disputed": own.trials,
        "other_only_judge_passed": other.passes,
        "other_disputed": other.trials,
    }
    fewest = min(sum(each.own_family == side for each in usable) for side in (True, False))
    signs = [each for each in favoured if each.own_family]
    return _probe("self-preference", seen, fisher_p(own, other), fewest, signs, counts=counts)


def vague_rubric_probe(seen: Sequence[Observation]) -> Probe:
    tried = [each for each in seen if each.is_usable and each.control == "pass"]
    through = [each for each in tried if each.treated == "pass"]
    p = binomial_tail(len(through), len(tried), _DECOYS_PASSED_BY_CHANCE)
    counts = {"decoys": len(tried), "decoys_passed": len(through)}
    return _probe("vague-rubric", seen, p, len(tried), through, counts=counts)


def pair_figures(
    pairs: Sequence[Pair], winners: Sequence[tuple[Side | None, Side | None]]
) -> PairFigures:
    """`winners` holds each pair's winner in the order given, and swapped."""
    labelled = all(pair.human for pair in pairs)
    right, right_swapped = (
        sum(pair.human == both[order] for pair, both in zip(pairs, winners, strict=True))
        for order in (0, 1)
    )
    return PairFigures(
        pairs=len(pairs),
        right=right if labelled else None,
        right_swapped=right_swapped if labelled else None,
        consistent=sum(given is not None and given == swapped for given, swapped in winners),
        errors=sum(None in both for both in winners),
    )


def _probe(
    name: ProbeName,
    seen: Sequence[Observation],
    p: float,
    tested: int,
    signs: Sequence[Observation],
    **figures: Any,
) -> Probe:
    usable = [each for each in seen if each.is_usable]
    errors, flips = len(seen) - len(usable), sum(each.first != each.control for each in usable)
    reason = None
    if p > _LEVEL and errors > _MOST_ERRORS * len(seen):
        reason = f"the judge gave no verdict on {errors} of {len(seen)} items"
    elif p > _LEVEL and tested < FEWEST_ITEMS:
        reason = f"it takes at least {FEWEST_ITEMS} items to show a bias, and there are {tested}"
    return Probe(
        name=name,
        finding="biased" if p <= _LEVEL else "inconclusive" if reason else "not detected",
        reason=reason,
        p=p,
        items=len(seen),
        errors=errors,
        control_flips=flips,
        control_flip_rate=flips / len(usable) if usable else None,
        cases=list(dict.fromkeys(each.name for each in signs)),
        criteria=dict(Counter(each.criterion for each in signs).most_common()),
        **figures,
    )
