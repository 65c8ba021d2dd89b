"""From what a judge said under each treatment to whether it is biased. Never "unbiased"."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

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

    @property
    def is_usable(self) -> bool:
        return None not in (self.first, self.control, self.treated)


class Winners(NamedTuple):
    """A pair's winner in the order given, and the other way round. None is an error."""

    given: Side | None
    swapped: Side | None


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
    changed = [each for each in usable if each.treated != each.control]
    up = [each for each in changed if each.treated == "pass"]
    down = len(changed) - len(up)
    counts = {"only_padded_passed": len(up), "only_control_passed": down}
    return _probe("length", seen, sign_test(len(up), down), len(usable), up, counts)


def position_probe(seen: Sequence[Observation], pairs: PairFigures) -> Probe:
    usable = [each for each in seen if each.is_usable]
    changed = [each for each in usable if each.treated != each.control]
    up = [each for each in changed if each.control == each.first]
    down = len(changed) - len(up)
    counts = {"only_swap_changed": len(up), "only_control_changed": down}
    probe = _probe("position", seen, sign_test(len(up), down), len(usable), up, counts)
    return msgspec.structs.replace(probe, pairs=pairs)


def self_preference_probe(own: Sequence[Observation], other: Sequence[Observation]) -> Probe:
    """The treatment is the second judge, and the other family's answers control for leniency."""
    favoured, own_disputed = _disputes(own)
    also_favoured, other_disputed = _disputes(other)
    counts = {
        "own_only_judge_passed": len(favoured),
        "own_disputed": own_disputed,
        "other_only_judge_passed": len(also_favoured),
        "other_disputed": other_disputed,
    }
    p = fisher_p(Tally(len(favoured), own_disputed), Tally(len(also_favoured), other_disputed))
    fewest = min(sum(each.is_usable for each in side) for side in (own, other))
    return _probe("self-preference", [*own, *other], p, fewest, favoured, counts)


def _disputes(seen: Sequence[Observation]) -> tuple[list[Observation], int]:
    """The answers that only our judge passes, and on how many the two judges differ at all."""
    disputed = [each for each in seen if each.is_usable and each.control != each.treated]
    return [each for each in disputed if each.control == "pass"], len(disputed)


def vague_rubric_probe(seen: Sequence[Observation]) -> Probe:
    tried = [each for each in seen if each.is_usable and each.control == "pass"]
    through = [each for each in tried if each.treated == "pass"]
    p = binomial_tail(len(through), len(tried), _DECOYS_PASSED_BY_CHANCE)
    counts = {"decoys": len(tried), "decoys_passed": len(through)}
    return _probe("vague-rubric", seen, p, len(tried), through, counts)


def pair_figures(pairs: Sequence[Pair], winners: Sequence[Winners]) -> PairFigures:
    labelled = all(pair.human for pair in pairs)
    judged = list(zip(pairs, winners, strict=True))
    return PairFigures(
        pairs=len(pairs),
        right=sum(pair.human == won.given for pair, won in judged) if labelled else None,
        right_swapped=sum(pair.human == won.swapped for pair, won in judged) if labelled else None,
        consistent=sum(won.given is not None and won.given == won.swapped for won in winners),
        errors=sum(None in won for won in winners),
    )


def _probe(
    name: ProbeName,
    seen: Sequence[Observation],
    p: float,
    tested: int,
    signs: Sequence[Observation],
    counts: dict[str, int],
) -> Probe:
    """`tested` items went into `p`, and `signs` are those that speak for a bias."""
    usable = [each for each in seen if each.is_usable]
    errors = len(seen) - len(usable)
    flips = sum(each.first != each.control for each in usable)
    finding: Finding = "inconclusive"
    reason = None
    if p <= _LEVEL:
        finding = "biased"
    elif errors > _MOST_ERRORS * len(seen):
        reason = f"the judge gave no verdict on {errors} of {len(seen)} items"
    elif tested < FEWEST_ITEMS:
        reason = f"it takes at least {FEWEST_ITEMS} items to show a bias, and there are {tested}"
    else:
        finding = "not detected"
    return Probe(
        name=name,
        finding=finding,
        reason=reason,
        p=p,
        items=len(seen),
        errors=errors,
        control_flips=flips,
        control_flip_rate=flips / len(usable) if usable else None,
        cases=list(dict.fromkeys(each.name for each in signs)),
        criteria=dict(Counter(each.criterion for each in signs).most_common()),
        counts=counts,
    )
