from fractions import Fraction
from math import comb
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from trialbook.analysis import probes
from trialbook.analysis.probes import Observation
from trialbook.stats.judging import binomial_tail, confirmable, kappa, sign_test


def test_the_worked_values():
    assert [sign_test(5, 0), sign_test(6, 1), sign_test(0, 0)] == [0.03125, 0.0625, 1]
    assert sign_test(8, 1) == approx(0.01953, abs=1e-5)
    assert binomial_tail(4, 10, Fraction(1, 10)) == approx(0.01280, abs=1e-5)
    assert [confirmable(9, 10, 50), confirmable(10, 10, 50)] == [(30, 49), (37, 50)]
    assert kappa({("pass", "pass"): 30}) is None


def test_self_preference_is_fishers_test_on_the_disputes():
    def disputed(count, ours):
        theirs = "fail" if ours == "pass" else "pass"
        return [Observation("c", "r", ours, ours, theirs)] * count

    own = disputed(8, "pass") + disputed(1, "fail")
    other = disputed(1, "pass") + disputed(6, "fail")
    assert probes.self_preference_probe(own, other).p == approx(0.005594, abs=1e-6)


@given(st.integers(0, 10), st.data())
def test_a_sample_of_everything_leaves_no_doubt(total, data):
    confirmed = data.draw(st.integers(0, total))
    assert confirmable(confirmed, total, total) == (confirmed, confirmed)


@pytest.mark.parametrize("total", [20, 50, 250])
def test_the_reviews_interval_covers_every_truth_95_times_in_100(total):
    ranges = [confirmable(k, 10, total) for k in range(11)]
    for truth in range(total + 1):
        covering = [k for k, (least, most) in enumerate(ranges) if least <= truth <= most]
        ways = sum(comb(truth, k) * comb(total - truth, 10 - k) for k in covering)
        assert ways / comb(total, 10) >= 0.95


@pytest.mark.parametrize(("padded_passes", "least", "most"), [(0.05, 0, 0.01), (0.335, 0.7, 0.9)])
def test_the_length_probe_seldom_accuses_noise_and_mostly_sees_a_bias(padded_passes, least, most):
    random = Random(0)

    def found():
        seen = [
            Observation(
                "c", "r", "fail", *("pass" if random.random() < p else "fail" for p in rates)
            )
            for rates in [(0.05, padded_passes)] * 30
        ]
        return probes.length_probe(seen).finding == "biased"

    assert least <= sum(found() for _ in range(1000)) / 1000 <= most
