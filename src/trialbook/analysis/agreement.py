"""A judge beside people's labels. A judge's error is a disagreement, and is also counted apart."""

from collections import defaultdict
from collections.abc import Sequence
from math import fsum
from typing import NamedTuple

from trialbook.records.calibration import Agreement
from trialbook.records.label import Human
from trialbook.records.verdict import Status
from trialbook.stats.judging import effective_size, kappa
from trialbook.stats.rates import Interval, wilson

BAR = 0.9
FEWEST_LABELS = 20


class Opinions(NamedTuple):
    human: Human
    judge: Status
    weight: float = 1.0


def agreement_of(labels: Sequence[Opinions]) -> Agreement:
    table: dict[tuple[str, str], float] = defaultdict(float)
    for human, judge, weight in labels:
        table[human, judge] += weight
    passed = [each for each in labels if each.human == "pass"]
    failed = [each for each in labels if each.human == "fail"]
    agreed = [each for each in labels if each.judge == each.human]
    false_passes = [each for each in failed if each.judge == "pass"]
    false_fails = [each for each in passed if each.judge == "fail"]
    agreement, interval = _share(agreed, labels)
    always_pass, _ = _share(passed, labels)
    false_pass_rate, false_pass_interval = _share(false_passes, failed) if failed else (None, None)
    false_fail_rate, false_fail_interval = _share(false_fails, passed) if passed else (None, None)
    doubts = {
        f"it takes at least {FEWEST_LABELS} labels": len(labels) < FEWEST_LABELS,
        "the labels must hold both outcomes": not (passed and failed),
        f"agreement is below {BAR:.0%}": agreement < BAR,
        "it is no better than always passing": agreement <= always_pass,
    }
    return Agreement(
        labels=len(labels),
        agreed=len(agreed),
        agreement=agreement,
        interval=interval,
        kappa=kappa(table),
        always_pass=always_pass,
        false_pass=len(false_passes),
        false_pass_rate=false_pass_rate,
        false_pass_interval=false_pass_interval,
        false_fail=len(false_fails),
        false_fail_rate=false_fail_rate,
        false_fail_interval=false_fail_interval,
        errors=sum(each.judge == "error" for each in labels),
        weighted=len({each.weight for each in labels}) > 1,
        bar="met" if interval[0] >= BAR else "missed" if agreement < BAR else "not yet shown",
        trusted=not any(doubts.values()),
        doubts=[doubt for doubt, applies in doubts.items() if applies],
    )


def _share(some: Sequence[Opinions], among: Sequence[Opinions]) -> tuple[float, Interval]:
    weights = [each.weight for each in among]
    # Rounded, so that weights cannot leave exactly 90% a hair below the bar.
    rate = round(fsum(each.weight for each in some) / fsum(weights), 12)
    return rate, wilson(rate, effective_size(weights))
