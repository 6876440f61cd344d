import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from tests.ndis.references import random_covariance, random_gaussians
from workbench import InputError
from workbench.ndis import GaussianPair, Sensitivity
from workbench.ndis.loss import PrivacyLoss

SEEDS = st.integers(0, 2**32)
EPSILONS = np.array([0, 0.05, 0.5, 2, 10, 100])


def assert_bounded(pair, sensitivity):
    exact = pair.log_delta(EPSILONS)
    for method in sensitivity.methods:
        assert (sensitivity.log_delta(EPSILONS, method) >= exact * (1 + 1e-9) - 1e-9).all()


@given(SEEDS, st.integers(1, 6), st.floats(0.01, 1), st.integers(1, 20))
def test_no_bound_is_below_the_exact_value_of_any_pair(seed, size, gap, times):
    pair = GaussianPair(*random_gaussians(np.random.default_rng(seed), size, gap)).repeat(times)
    assert_bounded(pair, pair.sensitivity)


@given(SEEDS, st.integers(1, 3), st.floats(-2, 0.5), st.floats(-2, 0.5), st.booleans())
def test_no_bound_is_below_an_ordered_pair_within_a_looser_sensitivity(
    seed, rank, spread, shift, swap
):
    random = np.random.default_rng(seed)
    cov, update = random_covariance(random, 4), 10**spread * random.normal(size=(4, rank))
    gaussians = [(10**shift * random.normal(size=4), cov + update @ update.T), (np.zeros(4), cov)]
    pair = GaussianPair(*gaussians[swap], *gaussians[not swap])
    own, slack = pair.sensitivity, random.choice([1, 1.01, 2], 2)
    sensitivity = Sensitivity(
        shift=own.shift * slack[0], stretch=own.stretch * slack[1], rank=rank, ordered=True
    )
    assert_bounded(pair, sensitivity)


@given(st.floats(-3, 0.5), st.floats(-2, 0.7), st.sampled_from([1, 3, 50]))
def test_the_envelope_covers_every_division_of_the_shift_and_is_attained(stretch, shift, rank):
    sensitivity = Sensitivity(shift=10**shift, stretch=10**stretch, rank=rank, ordered=True)
    losses = [
        PrivacyLoss.from_blocks(
            [sensitivity.stretch, 0], [rank, 1], sensitivity.shift**2 * np.array([1 - share, share])
        )
        for share in np.linspace(0, 1, 14)
    ]
    excess = math.expm1(sensitivity.stretch)
    edge = losses[0].mean + excess + math.sqrt(3) * math.hypot(losses[0].standard_deviation, excess)
    epsilons = edge * np.array([0, 0.5, 1.000001, 3])
    worst = np.max(
        [directed.log_delta(epsilons) for loss in losses for directed in (loss, loss.reverse)],
        axis=0,
    )
    envelope = sensitivity.log_delta(epsilons, "envelope")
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
    sensitivity = Sensitivity(shift=0, stretch=stretch, total_stretch=axes * stretch, rank=10)
    found = sensitivity.log_delta(epsilon, "split")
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
def test_extreme_sensitivities_give_ordered_bounds(shift, stretch):
    sensitivity = Sensitivity(shift=shift, stretch=stretch, rank=2, ordered=True)
    for method in ("split", "renyi", "envelope"):
        deltas = sensitivity.profile(method).delta([0.0, 1.0, 1e300])
        assert (np.diff(deltas) <= 1e-9).all()
        assert (deltas > 0).all() == bool(shift or stretch)


def test_log_delta_agrees_with_the_profile_and_fewer_cells_are_looser():
    sensitivity = Sensitivity(shift=1, stretch=0.5, rank=2, ordered=True)
    logs = sensitivity.log_delta([[0, 1, 1e4]])
    assert np.exp(logs[0, :2]) == pytest.approx(sensitivity.profile().delta([0, 1]))
    assert -math.inf < logs[0, 2] < -1000
    assert sensitivity.log_delta(0, cells=4) > logs[0, 0]
    for arguments in ({"epsilon": -1}, {"epsilon": 1, "cells": 0}, {"epsilon": 1, "method": "x"}):
        with pytest.raises(InputError, match=list(arguments)[-1]):
            sensitivity.log_delta(**arguments)


def test_bad_sensitivities_are_refused():
    with pytest.raises(InputError, match="ordered covariances"):
        Sensitivity(shift=1, stretch=1, rank=2).profile("envelope")
    with pytest.raises(InputError, match="shift"):
        Sensitivity(shift=math.nan, stretch=1, rank=2)
    with pytest.raises(InputError, match="rank"):
        Sensitivity(shift=1, stretch=1, rank=0)
