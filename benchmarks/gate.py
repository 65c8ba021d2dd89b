"""How often the gate and a bisection are right, and for how many calls, on simulated agents.

Usage: python benchmarks/gate.py [RUNS [TABLE ...]]; the tables are rules, weak, stored and bisect.
It is seeded, drives the shipped procedure, and exits with 1 if a target is missed.
"""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from statistics import fmean
from typing import NamedTuple

from trialbook.stats import bisection, sequential
from trialbook.stats.paired import paired_test
from trialbook.stats.rates import Tally, pass_rate

Rates = list[float]
VERDICTS = ("regressed", "inconclusive", "unchanged")


class Ending(NamedTuple):
    verdict: str
    calls: int
    suspects: Sequence[int] = ()


def the_mix(random: Random, cases: int = 60) -> Rates:
    """Three cases in four are solid, one in five is flaky, and the rest fail."""
    kinds = random.choices([(0.97, 1), (0.5, 0.95), (0, 0.05)], [75, 20, 5], k=cases)
    return [random.uniform(*kind) for kind in kinds]


def solid_cases_to(rate: float, count: int, rates: Rates) -> Rates:
    chosen = [case for case, old in enumerate(rates) if old >= 0.97][:count]
    return [rate if case in chosen else old for case, old in enumerate(rates)]


def lowered(drop: float, rates: Rates) -> Rates:
    kept = 1 - drop / fmean(rates)
    return [rate * kept for rate in rates]


SCENARIOS: dict[str, Callable[[Rates], Rates]] = {
    "unchanged": list,
    "1 broken": partial(solid_cases_to, 0.0, 1),
    "7 broken": partial(solid_cases_to, 0.0, 7),
    "-5 points": partial(lowered, 0.05),
    "-10 points": partial(lowered, 0.10),
    "1 to 50%": partial(solid_cases_to, 0.5, 1),
}


def tried(random: Random, rate: float, trials: int, earlier: Tally | None = None) -> Tally:
    passes, before = earlier or (0, 0)
    return Tally(passes + sum(random.random() < rate for _ in range(trials)), before + trials)


def run(random: Random, rates: Rates, repeats: int) -> list[Tally]:
    return [tried(random, rate, repeats) for rate in rates]


def gate_against(
    random: Random, baseline: list[Tally], new: Rates, live: Rates | None = None
) -> Ending:
    before, now, live_calls = list(baseline), run(random, new, 1), 0
    while True:
        pairs = list(zip(before, now, strict=True))
        step = sequential.next_step(pairs, live_calls if live else None)
        if step.verdict:
            suspects = sequential.suspects(pairs, sequential.weigh(pairs))
            return Ending(step.verdict, sum(each.trials for each in now) + live_calls, suspects)
        for case in step.candidate:
            now[case] = tried(random, new[case], 1, now[case])
        for case in step.baseline:
            assert live
            before[case] = tried(random, live[case], 1, before[case])
            live_calls += 1


def gate(random: Random, old: Rates, new: Rates, trials: int = 5, live: bool = False) -> Ending:
    return gate_against(random, run(random, old, trials), new, old if live else None)


def five_repeats(random: Random, old: Rates, new: Rates) -> Ending:
    pairs = list(zip(run(random, old, 5), run(random, new, 5), strict=True))
    return Ending(paired_test(pairs).verdict, 5 * len(new))


def threshold(random: Random, old: Rates, new: Rates) -> Ending:
    drop = pass_rate(run(random, old, 1)) - pass_rate(run(random, new, 1))
    return Ending("regressed" if drop >= 0.05 - 1e-9 else "unchanged", len(new))


def any_failure(random: Random, _: Rates, new: Rates) -> Ending:
    return Ending("regressed" if pass_rate(run(random, new, 1)) < 1 else "unchanged", len(new))


Rule = Callable[[Random, Rates, Rates], Ending]
# Each rule, and the cases in its suite.
RULES: dict[str, tuple[Rule, int]] = {
    "gate": (gate, 60),
    "five fixed repeats": (five_repeats, 60),
    "5 points down on one run": (threshold, 60),
    "any failure fails": (any_failure, 60),
    "gate, live baseline": (partial(gate, live=True), 60),
    "gate, 10-trial baseline": (partial(gate, trials=10), 60),
    "gate, 3-trial baseline": (partial(gate, trials=3), 60),
    "gate, 20 cases": (gate, 20),
    "gate, 200 cases": (gate, 200),
}
# The least and the greatest share of `regressed`, and the most calls.
TARGETS = {
    ("gate", "unchanged"): (0, 0.045, 135),
    ("gate", "1 broken"): (0.99, 1, 73),
    ("gate", "7 broken"): (0.995, 1, 63),
    ("gate", "-5 points"): (0.65, 1, 210),
    ("gate", "-10 points"): (0.98, 1, 105),
    ("gate, live baseline", "1 to 50%"): (0.43, 1, 400),
}


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def rules(runs: int) -> list[str]:
    """Returns the targets that were missed."""
    heading("`regressed` @ calls", *SCENARIOS)
    missed = []
    for name, (rule, cases) in RULES.items():
        cells = []
        for scenario, change in SCENARIOS.items():
            random = Random(f"{name} {scenario}")
            suites = (the_mix(random, cases) for _ in range(runs))
            endings = [rule(random, old, change(old)) for old in suites]
            share = fmean(ending.verdict == "regressed" for ending in endings)
            calls = fmean(ending.calls for ending in endings)
            cells.append(f"{share:.1%} @ {calls:.0f}")
            least, greatest, most = TARGETS.get((name, scenario), (0, 1, calls))
            if not (least <= share <= greatest and calls <= most):
                missed.append(f"{name}, {scenario}: {cells[-1]}")
        row(name, *cells)
    return missed


def bad_day(spread: float, random: Random, rates: Rates) -> Rates:
    """The provider's form on the day shifts the log-odds of every case alike."""
    factor = random.lognormvariate(0, spread)
    return [rate * factor / (rate * factor + 1 - rate) for rate in rates]


def weak(runs: int) -> list[str]:
    def on_other_days(random: Random) -> Ending:
        rates = the_mix(random)
        return gate(random, bad_day(0.5, random, rates), bad_day(0.5, random, rates))

    def changed(scenario: str, random: Random) -> Ending:
        return gate(random, old := the_mix(random), SCENARIOS[scenario](old))

    def flaky_case_dies(random: Random) -> Ending:
        others = the_mix(random, 59)
        return gate(random, [random.uniform(0.5, 0.95), *others], [0.0, *others])

    def alike(rate: float, cases: int, random: Random) -> Ending:
        return gate(random, [rate] * cases, [rate] * cases)

    suites: dict[str, Callable[[Random], Ending]] = {
        "unchanged, the mix": partial(changed, "unchanged"),
        "unchanged, 60 cases at 90%": partial(alike, 0.9, 60),
        "unchanged, 20 cases at 90%": partial(alike, 0.9, 20),
        "unchanged, 60 cases at 50%": partial(alike, 0.5, 60),
        "unchanged, 5 perfect cases": partial(alike, 1.0, 5),
        "unchanged, good and bad days": on_other_days,
        "5 points down": partial(changed, "-5 points"),
        "one case down to 50%": partial(changed, "1 to 50%"),
        "one flaky case down to 0": flaky_case_dies,
    }
    heading("agent and suite", *VERDICTS, "has a suspect", "calls")
    for name, once in suites.items():
        random = Random(name)
        endings = [once(random) for _ in range(runs)]
        found = Counter(ending.verdict for ending in endings)
        shares = [found[verdict] / runs for verdict in VERDICTS]
        shares.append(fmean(bool(ending.suspects) for ending in endings))
        row(name, *(f"{share:.1%}" for share in shares), round(fmean(e.calls for e in endings)))
    random, alarms = Random("baselines"), []
    for _ in range(runs // 10):
        baseline = run(random, rates := the_mix(random), 5)
        verdicts = (gate_against(random, baseline, rates).verdict for _ in range(50))
        alarms.append(fmean(verdict == "regressed" for verdict in verdicts))
    print(
        f"\nOf {len(alarms)} baselines used 50 times each, {fmean(a > 0.1 for a in alarms):.0%} "
        f"gave over 10% false alarms; the worst gave {max(alarms):.0%}."
    )
    return []


def stored(runs: int) -> list[str]:
    scenarios = ("unchanged", "1 broken", "-5 points", "-10 points")
    heading("`regressed` / `inconclusive` / `unchanged`", *scenarios)
    for repeats in (1, 3, 5, 10):
        cells = []
        for scenario in scenarios:
            random, found = Random(f"stored {repeats} {scenario}"), Counter[str]()
            for _ in range(runs):
                baseline = run(random, old := the_mix(random), 5)
                now = run(random, SCENARIOS[scenario](old), repeats)
                found[sequential.verdict_now(list(zip(baseline, now, strict=True)))] += 1
            cells.append(" / ".join(f"{found[verdict] / runs:.1%}" for verdict in VERDICTS))
        row(f"`--repeats {repeats}`", *cells)
    return []


def one_bisection(random: Random, old: Rates, new: Rates) -> tuple[bool, int] | None:
    """Whether it finds the commit among 64, and its calls after the first gate, if that fails."""
    baseline, culprit, calls = run(random, old, 5), random.randint(1, 64), 0
    if (first := gate_against(random, baseline, new)).verdict != "regressed":
        return None
    witness = None
    for case in first.suspects[: bisection.MOST_WITNESSES_TRIED]:
        ends = [tried(random, rates[case], bisection.TRIALS_AT_EACH_END) for rates in (old, new)]
        calls += 2 * bisection.TRIALS_AT_EACH_END
        if witness := bisection.witness(*ends):
            break
    good, bad = 0, 64
    while bad - good > 1:
        rates = new if (middle := (good + bad) // 2) >= culprit else old
        if witness:
            tally = Tally(0, 0)
            while more := witness.trials_wanted(tally):
                tally = tried(random, rates[case], more, tally)
            is_bad, calls = witness.is_bad(tally), calls + tally.trials
        else:
            ending = gate_against(random, baseline, rates)
            is_bad, calls = ending.verdict == "regressed", calls + ending.calls
        good, bad = (good, middle) if is_bad else (middle, bad)
    return bad == culprit, calls


def bisect(runs: int) -> list[str]:
    heading("among 64 commits", "right commit", "calls after the first gate")
    for scenario in ("1 broken", "7 broken", "-10 points", "-5 points"):
        random = Random(f"bisect {scenario}")
        suites = (the_mix(random) for _ in range(runs))
        begun = filter(
            None, (one_bisection(random, old, SCENARIOS[scenario](old)) for old in suites)
        )
        right, calls = map(fmean, zip(*begun, strict=True))
        row(scenario, f"{right:.1%}", f"{calls:,.0f}")
    return []


if __name__ == "__main__":
    tables = {table.__name__: table for table in (rules, weak, stored, bisect)}
    size = int(sys.argv[1]) if sys.argv[1:] else 1000
    misses = [miss for name in sys.argv[2:] or tables for miss in tables[name](size)]
    sys.exit("\n".join(f"missed: {miss}" for miss in misses) or None)
