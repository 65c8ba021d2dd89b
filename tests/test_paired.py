"""The mathematics of comparing two runs, and of the gate's procedure."""

import random
from functools import reduce
from itertools import cycle

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx, mark
from scipy import stats

from trialbook.stats import paired, sequential
from trialbook.stats.paired import paired_test
from trialbook.stats.rates import Tally

tallies = st.integers(1, 12).flatmap(lambda n: st.builds(Tally, st.integers(0, n), st.just(n)))
suites = st.lists(st.tuples(tallies, tallies), min_size=1, max_size=12)


def pairs(before, after, trials):
    return [(Tally(b, trials), Tally(c, trials)) for b, c in zip(before, after, strict=True)]


def mid_p_by_scipy(suite):
    laws = {
        key: stats.hypergeom.pmf(range(key[2] + 1), key[1] + key[2], key[0], key[2])
        for key in {(b + c, m, n) for (b, m), (c, n) in suite}
    }
    law = reduce(np.convolve, (laws[b + c, m, n] for (b, m), (c, n) in suite))
    passes = sum(after.passes for _, after in suite)
    return law[:passes].sum() + law[passes] / 2


def test_the_worked_comparison():
    test = paired_test(suite := pairs([5, 5, 3, 0], [0, 4, 3, 0], 5))

    assert test.drop_p == approx(0.011314, abs=5e-7)
    assert (test.verdict, test.regressed, test.improved) == ("regressed", [0], [])
    assert paired.fisher_p(*suite[0]) == approx(1 / 252)
    assert test.difference == approx(-0.3)
    assert test.interval == approx((-0.3 - 0.2848, -0.3 + 0.2848), abs=5e-5)
    assert test.detectable_drop == approx(0.6024, abs=5e-5)


def test_seven_cases_lost_in_one_repeat():
    test = paired_test(pairs([1] * 58 + [0] * 2, [1] * 51 + [0] * 9, 1))

    assert (test.drop_p, test.p_value) == approx((1 / 256, 1 / 128))
    assert test.difference == approx(-0.1167, abs=5e-5)
    assert test.interval[1] - test.difference == approx(0.0980, abs=5e-5)


@mark.parametrize(
    ("cases", "verdict", "reach"), [(60, "unchanged", 0.0462), (20, "inconclusive", 0.1386)]
)
def test_two_perfect_runs_are_unchanged_only_if_large_enough(cases, verdict, reach):
    test = paired_test(pairs([1] * cases, [1] * cases, 1))

    assert test.verdict == verdict
    assert test.interval == approx((-reach, reach), abs=5e-5)


def test_the_worked_plan_and_ratio():
    assert [paired.repeats_needed(0.05, 60, drop) for drop in (0.03, 0.05, 0.1)] == [19, 8, 3]
    assert paired.trial_variance([Tally(3, 5), Tally(5, 5)]) == approx(0.15)
    assert paired.trial_variance([Tally(1, 1)] * 9 + [Tally(0, 1)]) == approx(0.09)
    ratio, interval = paired.typical_ratio([(1, 2), (2, 3), (3, 3), (4, 6), (5, 7), (0, 9)])
    assert (ratio, *interval) == approx((1.4450, 1.0661, 1.9585), abs=5e-5)
    assert paired.typical_ratio([(1, 2)] * 4) == (approx(2), None)


@given(tallies, tallies)
def test_the_case_test_agrees_with_scipy(before, after):
    table = [[each.passes, each.trials - each.passes] for each in (after, before)]

    assert paired.fisher_p(before, after) == approx(stats.fisher_exact(table, "less").pvalue)


@settings(max_examples=60)
@given(suites)
def test_the_suite_test_agrees_with_scipy_and_mirrors(suite):
    test, mirrored = paired_test(suite), paired_test([pair[::-1] for pair in suite])

    assert test.drop_p == approx(mid_p_by_scipy(suite), abs=1e-12)
    assert (mirrored.drop_p, mirrored.difference) == approx((1 - test.drop_p, -test.difference))
    assert (mirrored.improved, mirrored.regressed) == (test.regressed, test.improved)


@mark.parametrize(("cases", "trials", "within"), [(3000, 5, 1e-10), (100, 1000, 1e-4)])
def test_large_runs_agree_with_scipy_too(cases, trials, within):
    before, after = np.random.default_rng(4).binomial(trials, 0.5, (2, cases)).tolist()
    if trials > 5:  # With few different totals, SciPy takes no time.
        after = [trials - passes + number % 2 for number, passes in enumerate(before)]
    suite = pairs(before, after, trials)

    assert paired.suite_p(suite) == approx(mid_p_by_scipy(suite), abs=within)


def gate(baseline, passes):
    """`passes(case)` makes a trial. Returns the verdict and the calls made."""
    now = [Tally(int(passes(case)), 1) for case in range(len(baseline))]
    while (step := sequential.next_step(list(zip(baseline, now, strict=True)))).verdict is None:
        for case in step.candidate:
            now[case] = Tally(now[case].passes + passes(case), now[case].trials + 1)
    return step.verdict, sum(tally.trials for tally in now)


SOLID, SHAKY, FAILING = Tally(5, 5), Tally(3, 5), Tally(0, 5)
TEN = [SOLID] * 8 + [SHAKY, FAILING]


def test_the_worked_evidence():
    first_sweep = [Tally(int(case not in (0, 9)), 1) for case in range(10)]

    evidence = sequential.weigh(list(zip(TEN, first_sweep, strict=True)))

    figures = evidence.cases[0], sum(evidence.cases) / 10, evidence.suite
    assert figures == approx((20.3904, 2.3422, 1.9548), abs=5e-5)


@mark.parametrize(
    ("baseline", "failing", "ending"),
    [
        (TEN, {0, 9}, ("regressed", 12)),
        (TEN, {9}, ("unchanged", 37)),
        ([SOLID] * 60, set(), ("unchanged", 60)),
        ([SOLID] * 60, {0}, ("regressed", 61)),
        ([SOLID] * 59 + [SHAKY], {59}, ("regressed", 84)),
        ([SHAKY] * 5, set(range(5)), ("regressed", 70)),
    ],
)
def test_the_worked_gates(baseline, failing, ending):
    assert gate(baseline, lambda case: case not in failing) == ending


@settings(max_examples=25)
@given(st.lists(tallies, min_size=1, max_size=8), st.floats(0, 1), st.integers())
def test_the_gate_always_ends_within_its_calls(baseline, rate, seed):
    draw = random.Random(seed).random

    assert gate(baseline, lambda _: draw() < rate)[1] <= 6 * len(baseline) + 40


def test_a_lone_shaky_case_among_failing_ones_does_not_get_all_their_calls():
    turns = cycle([True, False])

    ending = gate([SHAKY] + [FAILING] * 999, lambda case: case == 0 and next(turns))

    assert ending == ("inconclusive", 999 + 46)
