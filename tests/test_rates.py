from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import trialbook
from trialbook.stats import rates
from trialbook.stats.rates import Tally


def test_three_of_five_is_estimated_without_bias(project):
    answers = iter("ynyny")
    case = {"id": "a", "input": "x", "must_equal": "y"}

    run = trialbook.run(case, agent=lambda _: next(answers), repeats=5)

    assert (run.pass_at_k[2], run.pass_pow_k[2]) == approx((0.9, 0.3))
    assert list(run.pass_at_k) == list(run.pass_pow_k) == [1, 2, 3, 4, 5]
    assert (run.interval, run.sample_interval) == (rates.wilson(0.6, 5), rates.wilson(0.6, 1))


def test_each_case_weighs_the_same_and_k_stops_at_the_fewest_trials():
    tallies = [Tally(3, 5), Tally(2, 2)]

    assert rates.pass_rate(tallies) == approx(0.8)
    assert rates.pass_pow_k(tallies) == approx({1: 0.8, 2: 0.65})
    assert rates.rerun_interval(tallies) == approx(rates.wilson(0.8, 4 / (1 / 5 + 1 / 2)))


@pytest.mark.parametrize(
    ("rate", "n", "interval"),
    [
        (0.9, 300, (0.8608, 0.9291)),
        (0.9, 60, (0.7985, 0.9534)),
        (1, 60, (0.9398, 1)),
        (0, 60, (0, 0.0602)),
    ],
)
def test_wilsons_interval_has_its_worked_values(rate, n, interval):
    assert rates.wilson(rate, n) == approx(interval, abs=5e-5)


@settings(max_examples=50)
@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=6), min_size=1, max_size=4))
def test_the_estimates_agree_with_counting_every_choice_of_k_trials(cases):
    tallies = [Tally(sum(case), len(case)) for case in cases]

    def counted(passes):
        return {
            k: fmean(fmean(map(passes, combinations(case, k))) for case in cases)
            for k in range(1, min(map(len, cases)) + 1)
        }

    assert rates.pass_at_k(tallies) == approx(counted(any))
    assert rates.pass_pow_k(tallies) == approx(counted(all))


@given(st.integers(0, 10_000), st.integers(1, 10_000))
def test_each_end_of_the_interval_is_z_standard_errors_from_the_rate(passes, more):
    rate, n = passes / (passes + more), passes + more

    low, high = rates.wilson(rate, n)

    assert 0 <= low <= rate <= high <= 1
    for end in (low, high):
        assert (rate - end) ** 2 == approx(1.959964**2 * end * (1 - end) / n, abs=1e-12)
