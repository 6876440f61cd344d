"""Composed profiles: never below a closed form or an enumeration, and close above it."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from workbench import InputError, pld
from workbench.core.standard_profiles import GaussianProfile
from workbench.pld import composition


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


def binomial_delta(epsilon, delta, count, at):
    """Return the exact δ(`at`) of `count` worst-case (ε, δ) mechanisms."""
    truthful = np.arange(count + 1)
    masses = stats.binom.pmf(truthful, count, 1 / (1 + math.exp(-epsilon))) * (1 - delta) ** count
    excess = np.maximum(1 - np.exp(at - (2 * truthful - count) * epsilon), 0)
    return 1 - (1 - delta) ** count + masses @ excess


@pytest.mark.parametrize(("epsilon", "delta", "count"), [(0.1, 0, 100), (0.3, 1e-7, 30)])
def test_repeated_guarantees_against_the_binomial_sum(epsilon, delta, count):
    found = composed((pld.point_guarantee(epsilon, delta), count)).epsilon(1e-5)
    assert binomial_delta(epsilon, delta, count, found) <= 1e-5
    assert binomial_delta(epsilon, delta, count, found * (1 - 2e-3)) > 1e-5


def test_losses_below_the_window_of_the_fft_are_not_forgotten():
    # The largest loss, 3, is so likely that the window holds nothing else.
    bound = composed((pld.point_guarantee(1, 0), 3))
    for epsilon in (0, 0.5, 2):
        assert bound.delta(epsilon) >= binomial_delta(1, 0, 3, epsilon)


@pytest.mark.parametrize("count", [2, 50, 1000])
def test_round_off_never_leaves_a_convolved_mass_too_small(count):
    coin = np.zeros(1024)
    coin[:2] = 0.5
    exact = np.array([math.comb(count, heads) / 2**count for heads in range(1024)])
    excess = composition._convolve([coin], [count], 1024) - exact
    assert excess.min() >= 0 and excess.max() < 1e-12


@pytest.mark.parametrize("order", [1, -1])
def test_the_worse_direction_decides_whichever_it_is(order):
    p, q = np.array([0.05, 0.95]), np.array([0.001, 0.999])
    directions = [(np.log(p / q), p), (np.log(q / p), q)][::order]
    bound = composed((pld.DiscretePair(directions, (0, 0)), 1))
    assert bound.epsilon(0.01) == pytest.approx(math.log((0.05 - 0.01) / 0.001), rel=1e-3)
    assert bound.delta(math.log(40)) == pytest.approx(0.01, rel=1e-3)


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
