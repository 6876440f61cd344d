"""Estimates and confidence bounds, against enumeration and against the proven accountants."""

import math

import numpy as np
import pytest
from scipy import special, stats

from tests.training.references import (
    b_min_sep_loss,
    b_min_sep_patterns,
    mixture_loss,
    sampled_delta,
)
from workbench import InputError, training
from workbench.core import progress
from workbench.training import BSR, BallsInBins, BMinSep, account, certify, monte_carlo
from workbench.training.balls_in_bins import BallsInBinsAccountant

# Correlated in name only, so it is sampled where a proven accountant knows the answer.
ALMOST_IDENTITY = training.Toeplitz([1, 1e-12])


@pytest.mark.parametrize("strategy", [BSR(3), BSR(2, normalized=True), training.Identity()])
@pytest.mark.parametrize(("steps", "rate"), [(2, 0.1), (7, 0.01), (9, 0.25), (10, 1 / 3)])
def test_the_b_min_sep_loss_sums_over_every_pattern(strategy, steps, rate):
    sampler, output = BMinSep(3, rate), 2 * np.random.default_rng(steps).standard_normal(steps)
    distribution = b_min_sep_patterns(steps, 3, sampler.chance)
    expected = mixture_loss(strategy.matrix(steps), *distribution, 0.7, output)
    assert b_min_sep_loss(strategy, sampler, 0.7, output) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("strategy", "sampler", "noise"),
    [
        pytest.param(BSR(3), BMinSep(3, 0.05), 0.7, marks=pytest.mark.slow),
        (BSR(3, normalized=True), BMinSep(3, 0.25), 2),
        pytest.param(BSR(2), BMinSep(3, 1 / 3), 2, marks=pytest.mark.slow),
        (training.LambdaCGD(0.9, True), BallsInBins(3), 1.5),
        (BSR(4), BallsInBins(11), 0.8),
    ],
    ids=repr,
)
def test_weighted_estimates_match_plain_sampling_of_whole_outputs(strategy, sampler, noise):
    if isinstance(sampler, BMinSep):
        distribution = b_min_sep_patterns(8, 3, sampler.chance)
    else:
        bins = sampler.bins
        distribution = [list(range(i, 8, bins)) for i in range(bins)], np.full(bins, 1 / bins)
    profile = account(strategy, sampler, noise_multiplier=noise, steps=8, samples=100_000)
    delta, error = sampled_delta(strategy.matrix(8), *distribution, noise, profile.epsilon(2e-3))
    assert delta == pytest.approx(2e-3, abs=4 * error + 4e-5)


@pytest.mark.parametrize(("noise", "bins"), [(0.8, 50), (2, 50), (12, 50), (3000, 4), (0.3, 4)])
def test_balls_in_bins_estimates_match_the_proven_bound_far_into_the_tail(noise, bins):
    run = {"noise_multiplier": noise, "steps": 4 * bins, "samples": 40_000}
    estimate = account(ALMOST_IDENTITY, BallsInBins(bins), **run)
    proven = account(training.Identity(), BallsInBins(bins), **run)
    for delta in (1e-5, 1e-8, 1e-11):
        epsilon, error = proven.epsilon(delta), estimate.standard_error(delta)
        assert error < 0.01 * epsilon
        assert estimate.epsilon(delta) == pytest.approx(epsilon, abs=4 * error + 1e-3 * epsilon)
    assert estimate.epsilon(1e-13) >= proven.epsilon(1e-13) * (1 - 1e-3)


@pytest.mark.parametrize(("noise", "rate"), [(0.6, 0.01), (1, 0.003), (1, 0.03), (5, 0.2)])
def test_b_min_sep_estimates_match_poisson_far_into_the_tail(noise, rate):
    # With a separation of 1 it is Poisson sampling, which the sampler itself would not simulate.
    accountant = training.b_min_sep.BMinSepAccountant(
        training.Identity().build(100), 1, rate, monte_carlo.Simulation(samples=10_000)
    )
    proven = account(training.Identity(), BMinSep(1, rate), noise_multiplier=noise, steps=100)
    for delta in (1e-5, 1e-9):
        assert accountant.profile(noise).epsilon(delta) == pytest.approx(
            proven.epsilon(delta), rel=0.02
        )


@pytest.mark.parametrize("noise", [1.5, 10])
def test_b_min_sep_at_its_highest_rate_is_balls_in_bins(noise):
    b_min_sep, bins = (
        account(BSR(8), sampler, noise_multiplier=noise, steps=37, samples=20_000)
        for sampler in (BMinSep(8, 1 / 8), BallsInBins(8))
    )
    assert b_min_sep.epsilon([1e-5, 1e-9]) == pytest.approx(bins.epsilon([1e-5, 1e-9]), rel=0.01)


def test_the_standard_error_is_the_spread_between_seeds():
    profiles = [
        account(BSR(4), BallsInBins(10), noise_multiplier=2, steps=30, samples=4096, seed=seed)
        for seed in range(30)
    ]
    spread = np.std([profile.epsilon(1e-5) for profile in profiles])
    assert 0.6 < np.mean([profile.standard_error(1e-5) for profile in profiles]) / spread < 1.7


def test_the_allowed_delta_keeps_the_binomial_tail_below_the_risk():
    for delta, samples in [(1e-5, 6_000_000), (0.01, 2000), (0.5, 100)]:
        allowed = monte_carlo.allowed_delta(delta, samples, math.log(2e6))
        assert 0 < allowed < delta
        assert 1e-9 < stats.binom.cdf(allowed * samples, samples, delta) <= 5e-7


@pytest.mark.parametrize("order", [1, -1])
def test_a_confidence_bound_gives_each_direction_half_the_failure_probability(order, monkeypatch):
    def known_losses(self, noise, count, source):
        return [np.ones(count), np.zeros(count)][::order]

    monkeypatch.setattr(BallsInBinsAccountant, "plain_losses", known_losses)
    asked = {"delta": 0.05, "failure_probability": 0.01, "samples": 2000}
    epsilon = certify(BSR(4), BallsInBins(4), noise_multiplier=1, steps=8, **asked).epsilon(0.05)
    sampled = 1 - math.exp(epsilon - 1)
    divergence = special.rel_entr([sampled, 1 - sampled], [0.05, 0.95]).sum()
    assert sampled < 0.05
    assert math.exp(-2000 * divergence) == pytest.approx(0.01 / 2)


@pytest.mark.slow
def test_confidence_bounds_fail_no_more_often_than_stated(monkeypatch):
    monkeypatch.setattr(monte_carlo, "_KEPT_LOSSES", 300)
    run = {"noise_multiplier": 1, "steps": 8}
    truth = account(training.Identity(), BallsInBins(4), **run).epsilon(0.02)
    asked = {"delta": 0.02, "failure_probability": 0.1, "samples": 2000}
    bounds = np.array(
        [
            certify(ALMOST_IDENTITY, BallsInBins(4), **run, **asked, seed=seed).epsilon(0.02)
            for seed in range(200)
        ]
    )
    assert (bounds < truth).mean() <= 0.1
    assert np.median(bounds) < 1.2 * truth


def test_a_confidence_bound_claims_nothing_beyond_its_delta():
    run = {"noise_multiplier": 1, "steps": 8}
    fractions = []
    with progress.listen(lambda fraction, message: fractions.append(fraction)):
        bound = certify(ALMOST_IDENTITY, BallsInBins(4), **run, delta=1e-3, seed=0)
    proven, deltas = account(training.Identity(), BallsInBins(4), **run), [0.3, 1e-3, 9e-4, 1e-9]
    assert (bound.epsilon(deltas) >= proven.epsilon(deltas)).all()
    in_order = account(training.Identity(), training.MinSep(4, 2), **run)
    assert bound.epsilon(9e-4) == pytest.approx(in_order.epsilon(9e-4))
    assert len({each for each in fractions if each is not None}) > 3

    twice = bound.compose(bound)
    assert (twice.kind, twice.failure_probability) == ("confidence bound", 2e-6)
    assert (
        proven.compose(proven).epsilon(2.1e-3) < twice.epsilon(2.1e-3) < 2.01 * bound.epsilon(1e-3)
    )
    assert certify(training.Identity(), BallsInBins(4), **run, delta=1e-3).kind == "upper bound"


def test_estimates_compose_into_an_estimate():
    run = {"noise_multiplier": 1.5, "steps": 20, "samples": 50_000}
    estimate = account(ALMOST_IDENTITY, BallsInBins(10), **run)
    proven = account(training.Identity(), BallsInBins(10), **run)
    whole = estimate.compose(proven, estimate)
    assert whole.kind == "estimate"
    assert whole.epsilon(1e-6) == pytest.approx(proven.compose(proven, proven).epsilon(1e-6), 0.02)
    assert whole.epsilon(1e-20) > proven.compose(proven, proven).epsilon(1e-20)


@pytest.mark.parametrize("sampler", [BallsInBins(4), BMinSep(4, 0.1)], ids=repr)
def test_little_or_no_noise_gets_the_unamplified_bound(sampler):
    small = account(BSR(4), sampler, noise_multiplier=0.001, steps=12)
    in_order = account(BSR(4), training.MinSep(4, 3), noise_multiplier=0.001, steps=12)
    assert (small.kind, small.epsilon(1e-5)) == (
        "upper bound",
        pytest.approx(in_order.epsilon(1e-5)),
    )
    assert account(BSR(4), sampler, noise_multiplier=0, steps=12).epsilon(1e-5) == math.inf


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ({"delta": 1e-5, "samples": 1000}, "samples must be above"),
        ({"delta": 1e-12}, "the limit is"),
        ({"delta": 0}, "delta"),
        ({"delta": 0.1, "failure_probability": 0}, "failure_probability"),
        ({"delta": 0.1, "device": "gpu"}, "device"),
    ],
)
def test_an_impossible_bound_is_refused_at_once(more, named):
    with pytest.raises(InputError, match=named):
        certify(BSR(4), BallsInBins(4), noise_multiplier=1, steps=12, **more)
