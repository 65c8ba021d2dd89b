"""How large two runs must be to show a given drop, going by a stored run."""

from collections.abc import Sequence
from math import fsum
from sqlite3 import Connection
from statistics import fmean

import msgspec

from trialbook.analysis.comparable import require_finished
from trialbook.records.errors import UsageError
from trialbook.stats import paired, rates
from trialbook.store import counts
from trialbook.store.runs import StoredRun
from trialbook.store.trials import judge_totals


class Size(msgspec.Struct, frozen=True):
    """`repeats` is for each of the two runs, and the rest for both. `cost` includes the judge's."""

    drop: float
    repeats: int
    calls: int
    cost: float | None
    seconds: float | None


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """Each size shows its drop four times in five. With no repeats to go by, it errs high."""

    run_id: str
    cases: int
    repeats: int
    pass_rate: float
    detectable_drop: float
    concurrency: int
    sizes: list[Size]


def plan_from(
    db: Connection, stored: StoredRun, drops: Sequence[float], concurrency: int | None
) -> Plan:
    require_finished(db, stored)
    tallies = counts.tallies(db, stored)
    rate, variance, cases = rates.pass_rate(tallies), paired.trial_variance(tallies), len(tallies)
    if not (drops := [drop for drop in drops if drop <= rate]):
        raise UsageError(
            f"the pass rate of run {stored.run.id} is {rate:.1%}, and cannot drop so far"
        )
    uses = [use for case in counts.uses(db, stored).values() for use in case]
    costs = [use.cost for use in uses if use.cost is not None]
    cost = None
    if uses and len(costs) == len(uses) and (judging := _judging_cost(db, stored)) is not None:
        cost = fmean(costs) + judging
    seconds = fsum(use.seconds or 0.0 for use in uses) / len(uses) if uses else 0.0
    at_once = concurrency or stored.run.options.concurrency
    sizes = []
    for drop in drops:
        calls = 2 * cases * (repeats := paired.repeats_needed(variance, cases, drop))
        money = None if cost is None else round(cost * calls, 6)
        sizes.append(Size(drop, repeats, calls, money, seconds * calls / at_once or None))
    fewest = min(tally.trials for tally in tallies)
    return Plan(
        run_id=stored.run.id,
        cases=cases,
        repeats=fewest,
        pass_rate=rate,
        detectable_drop=paired.detectable_drop(variance, cases, fewest),
        concurrency=at_once,
        sizes=sizes,
    )


def _judging_cost(db: Connection, stored: StoredRun) -> float | None:
    """For one trial. New replies may not be in the cache, so every verdict is taken as paid for."""
    totals = judge_totals(db, stored)
    if totals.unpriced or (totals.cached and not totals.asked):
        return None
    each = totals.cost / totals.asked if totals.asked else 0.0
    return each * (totals.asked + totals.cached) / counts.calls_made(db, stored)
