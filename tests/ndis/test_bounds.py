import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from tests.ndis.references import random_covariance, random_gaussians
from workbench import InputError
from workbench.ndis import GaussianPair, Sensitivity, bounds
from workbench.ndis.loss import Loss

SEEDS = st.integers(0, 2**32)
EPSILONS = np.array([0, 0.05, 0.5, 2, 10, 100])


def assert_bounded(pair, limits):
    exact = pair.log_delta(EPSILONS)
    for method in limits.methods:
        assert (bounds.log_bound(limits, EPSILONS, method) >= exact * (1 + 1e-9) - 1e-9).all()


@given(SEEDS, st.integers(1, 6), st.floats(0.01, 1), st.integers(1, 20))
def test_no_bound_is_below_the_exact_value_of_any_pair(seed, size, gap, times):
    pair = GaussianPair(*random_gaussians(np.random.default_rng(seed), size, gap)).repeat(times)
    assert_bounded(pair, pair.sensitivity)


@given(SEEDS, st.integers(1, 3), st.floats(-2, 0.5), st.floats(-2, 0.5), st.booleans())
def test_no_bound_is_below_an_ordered_pair_within_looser_limits(seed, rank, spread, shift, swap):
    random = np.random.default_rng(seed)
    cov, update = random_covariance(random, 4), 10**spread * random.normal(size=(4, rank))
    laws = [(10**shift * random.normal(size=4), cov + update @ update.T), (np.zeros(4), cov)]
    pair = GaussianPair(*laws[swap], *laws[not swap])
    own, slack = pair.sensitivity, random.choice([1, 1.01, 2], 2)
    limits = Sensitivity(
        shift=own.shift * slack[0], stretch=own.stretch * slack[1], rank=rank, ordered=True
    )
    assert_bounded(pair, limits)


@given(st.floats(-3, 0.5), st.floats(-2, 0.7), st.sampled_from([1, 3, 50]))
def test_the_envelope_covers_every_division_of_the_shift_and_is_attained(stretch, shift, rank):
    limits = Sensitivity(shift=10**shift, stretch=10**stretch, rank=rank, ordered=True)
    losses = [
        Loss.of([limits.stretch, 0], [rank, 1], limits.shift**2 * np.array([1 - share, share]))
        for share in np.linspace(0, 1, 14)
    ]
    excess = math.expm1(limits.stretch)
    edge = losses[0].mean + excess + math.sqrt(3) * math.hypot(losses[0].deviation, excess)
    epsilons = edge * np.array([0, 0.5, 1.000001, 3])
    worst = np.max(
        [way.log_delta(epsilons) for loss in losses for way in (loss, loss.reverse)], axis=0
    )
    envelope = bounds.log_envelope(limits, epsilons)
    assert envelope[2:] == pytest.approx(worst[2:], rel=1e-10, abs=1e-10)
    assert (worst[:2] <= envelope[:2]).all()
    assert (envelope[:2] < worst[:2] + 0.05).all()


@given(st.floats(0.01, 2), st.floats(1, 6), st.floats(0, 20))
def test_the_covariance_bound_matches_a_direct_minimisation(stretch, axes, epsilon):
    stretches = [stretch] * int(axes) + [stretch * (axes % 1)]

    def exponent(s):
        terms = (math.log1p(-s * math.expm1(one)) + s * one for one in stretches)
        return -sum(terms) / 2 - s * epsilon

    ends = (0, (1 - 1e-12) / math.expm1(stretch))
    best = optimize.minimize_scalar(exponent, bounds=ends, options={"xatol": 1e-13})
    limits = Sensitivity(shift=0, stretch=stretch, total_stretch=axes * stretch, rank=10)
    found = bounds.log_covariance_shift(limits, np.array([epsilon]))[0]
    assert found == pytest.approx(min(best.fun, 0), rel=1e-7, abs=1e-8)


def test_the_published_covariance_bound():
    profile = Sensitivity(shift=0, stretch=1, rank=1).profile("split")
    assert profile.delta(1) == pytest.approx(0.90999029598905, rel=1e-12)
    assert profile.kind == "upper bound"


@pytest.mark.parametrize("method", ["split", "envelope", "best"])
def test_a_mean_shift_alone_is_the_gaussian_mechanism(method):
    profile = Sensitivity(shift=1, stretch=0, rank=0).profile(method)
    assert profile.epsilon(1e-5) == pytest.approx(4.37718, abs=1e-5)


@given(SEEDS)
def test_the_wider_gaussian_is_the_harder_direction(seed):
    random = np.random.default_rng(seed)
    cov = random_covariance(random, 3)
    pair = GaussianPair(np.zeros(3), cov + random_covariance(random, 3), np.zeros(3), cov)
    assert (
        pair.log_delta(EPSILONS, "forward") >= pair.log_delta(EPSILONS, "reverse") - 1e-12
    ).all()


@pytest.mark.parametrize("shift", [0, 1e-200, 1e-9, 1e49, math.inf])
@pytest.mark.parametrize("stretch", [0, 1e-200, 1e-9, 200, math.inf])
def test_extreme_limits_give_ordered_bounds(shift, stretch):
    limits = Sensitivity(shift=shift, stretch=stretch, rank=2, ordered=True)
    for method in bounds.METHODS:
        deltas = limits.profile(method).delta([0.0, 1.0, 1e300])
        assert (np.diff(deltas) <= 1e-9).all()
        assert (deltas > 0).all() == bool(shift or stretch)


def test_bad_limits_are_refused():
    with pytest.raises(InputError, match="ordered covariances"):
        Sensitivity(shift=1, stretch=1, rank=2).profile("envelope")
    with pytest.raises(InputError, match="shift"):
        Sensitivity(shift=math.nan, stretch=1, rank=2)
    with pytest.raises(InputError, match="rank"):
        Sensitivity(shift=1, stretch=1, rank=0)
