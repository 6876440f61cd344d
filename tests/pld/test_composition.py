"""Composed profiles: never below a closed form or an enumeration, and close above it."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from workbench import InputError, pld
from workbench.core.standard_profiles import GaussianProfile


def composed(*terms, **more):
    return pld.ComposedProfile(terms, neighbours="", **more)


def log_uniform(low, high):
    return st.floats(math.log(low), math.log(high)).map(lambda x: min(math.exp(x), high))


def assert_bounds_the_gaussian_formula(noise, count, delta):
    exact = GaussianProfile(count**0.5 / noise, neighbours="")
    bound = composed((pld.SubsampledGaussianPair(noise), count))
    epsilon = exact.epsilon(delta)
    assert epsilon <= bound.epsilon(delta) <= epsilon * 1.001 + 1e-3 * exact.shift
    assert bound.delta(epsilon) >= exact.delta(epsilon)


@pytest.mark.parametrize(("noise", "count"), [(0.5, 1), (3, 20), (300, 5000)])
@pytest.mark.parametrize("delta", [0.01, 1e-10, 1e-100])
def test_gaussians_against_their_formula(noise, count, delta):
    assert_bounds_the_gaussian_formula(noise, count, delta)


@pytest.mark.slow
@settings(max_examples=40)
@given(log_uniform(0.01, 1e4), log_uniform(1, 1e4).map(round), log_uniform(1e-250, 0.5))
def test_any_gaussians_against_their_formula(noise, count, delta):
    assert_bounds_the_gaussian_formula(noise, count, delta)


def test_unlike_gaussians_add_their_shifts_in_squares():
    bound = composed((pld.SubsampledGaussianPair(2), 3), (pld.SubsampledGaussianPair(4), 4))
    exact = GaussianProfile(1, neighbours="").epsilon(1e-6)
    assert exact <= bound.epsilon(1e-6) <= exact * 1.0001
    assert bound.kind == "upper bound"


@pytest.mark.parametrize(("epsilon", "delta", "count"), [(0.1, 0, 100), (0.3, 1e-7, 30)])
def test_repeated_guarantees_against_the_binomial_sum(epsilon, delta, count):
    truthful = np.arange(count + 1)
    masses = stats.binom.pmf(truthful, count, 1 / (1 + math.exp(-epsilon))) * (1 - delta) ** count

    def true_delta(at):
        excess = np.maximum(1 - np.exp(at - (2 * truthful - count) * epsilon), 0)
        return 1 - (1 - delta) ** count + masses @ excess

    found = composed((pld.point_guarantee(epsilon, delta), count)).epsilon(1e-5)
    assert true_delta(found) <= 1e-5 < true_delta(found * (1 - 2e-3))


def test_an_infinite_loss_in_any_repeat_counts():
    bound = composed((pld.point_guarantee(0.1, 1e-4), 10))
    assert 1 - (1 - 1e-4) ** 10 <= bound.delta(math.inf) <= 1e-3 * (1 + 1e-12)
    assert (bound.epsilon(9e-4), math.isfinite(bound.epsilon(2e-3))) == (math.inf, True)


def test_below_the_smallest_delta_of_the_grid_the_gaussian_bound_answers():
    terms = pld.SubsampledGaussianPair(2, 0.5), 4
    assert composed(terms).epsilon(1e-280) == math.inf
    assert composed(terms, shift=1).epsilon(1e-280) == GaussianProfile(1, neighbours="").epsilon(
        1e-280
    )


@pytest.mark.parametrize(
    ("work", "named"),
    [
        (lambda: composed(), "at least one"),
        (lambda: composed(pld.SubsampledGaussianPair(1)), "DominatingPair, count"),
        (lambda: composed((pld.SubsampledGaussianPair(1), 0)), "count"),
        (lambda: composed((pld.SubsampledGaussianPair(1), 1), shift=math.nan), "shift"),
        (lambda: composed((pld.SubsampledGaussianPair(1), 1), tolerance=-1), "tolerance"),
    ],
)
def test_bad_input_is_named(work, named):
    with pytest.raises(InputError, match=named):
        work()
