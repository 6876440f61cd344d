"""The Rényi accountant and the simulated attack."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from workbench import InputError, training
from workbench.training import (
    BallsInBins,
    BMinSep,
    CyclicPoisson,
    Gaussian,
    KOutOfT,
    MinSep,
    Poisson,
    TruncatedPoisson,
    renyi_epsilon,
    simulate_attack,
)

RUN = {"noise_multiplier": 1.5, "steps": 12}


def test_the_renyi_bound_against_moments_by_quadrature():
    x = np.linspace(-15, 30, 20_001)
    ratios = 0.8 + 0.2 * np.exp(x / 1.5 - 0.5 / 1.5**2)

    def at_order(order):
        moment = integrate.simpson(ratios**order * stats.norm.pdf(x), x=x)
        return (12 * math.log(moment) - math.log(1e-5 * order)) / (order - 1) + math.log1p(
            -1 / order
        )

    found = renyi_epsilon(Gaussian(), Poisson(0.2), **RUN, delta=1e-5)
    assert found == pytest.approx(min(map(at_order, range(2, 14))), rel=1e-9)


def test_the_renyi_bound_for_cyclic_poisson_counts_one_groups_turns():
    deltas = [1e-3, 1e-8]
    cyclic = training.Toeplitz([4, 3]), CyclicPoisson(5, 0.2)
    found = renyi_epsilon(*cyclic, noise_multiplier=7.5, steps=56, delta=deltas)
    assert found == pytest.approx(renyi_epsilon(Gaussian(), Poisson(0.2), **RUN, delta=deltas))
    assert (training.account(*cyclic, noise_multiplier=7.5, steps=56).epsilon(deltas) < found).all()


@pytest.mark.parametrize(
    ("strategy", "sampler", "tight"),
    [
        (training.Gaussian(), Poisson(0.2), True),
        (training.Gaussian(), TruncatedPoisson(0.2, 20_000, 4_000), False),
        (training.Gaussian(), KOutOfT(3), True),
        (training.Gaussian(), KOutOfT(3, "total"), True),
        (training.Identity(), BallsInBins(4), True),
        (training.BandMF(3), CyclicPoisson(3, 0.5), False),
        (training.LambdaCGD(0.8, True), BallsInBins(4), True),
        (training.BLT(decays=[0.9], scales=[0.4]), MinSep(4, 3), True),
        (training.BSR(3), BMinSep(3, 0.2), False),
    ],
    ids=repr,
)
def test_an_attack_on_real_batches_and_noise_stays_within_the_profile(strategy, sampler, tight):
    profile = training.account(strategy, sampler, noise_multiplier=1.5, steps=12, samples=40_000)
    scores = simulate_attack(strategy, sampler, **RUN, canaries=20_000, seed=0)
    false_positives, false_negatives = scores.error_rates([0.95, 0.8, 0.5, 0.2])
    room = false_negatives - profile.tradeoff(false_positives)
    assert room.min() > -0.015
    assert room.min() < (0.04 if tight else 0.3)


def test_error_rates_count_the_scores_on_each_side_of_the_threshold():
    scores = training.AttackScores(np.array([4.0, 0, 1, 3, 2]), np.array([2.0, 5, 1, 3, 6]))
    false_positives, false_negatives = scores.error_rates([0, 0.5, 1])
    assert (false_positives.tolist(), false_negatives.tolist()) == ([0.8, 0.4, 0], [0, 0.4, 0.6])


@pytest.mark.parametrize(
    ("work", "named"),
    [
        (lambda: renyi_epsilon(Gaussian(), KOutOfT(2), **RUN, delta=0.1), "Poisson or Cyclic"),
        (lambda: renyi_epsilon(training.BSR(2), Poisson(0.1), **RUN, delta=0.1), "correlated"),
        (lambda: renyi_epsilon(Gaussian(), Poisson(0.1), **RUN, delta=math.nan), "delta"),
        (lambda: simulate_attack(Gaussian(), 0.1, **RUN), "sampler"),
        (lambda: simulate_attack(Gaussian(), Poisson(0.1), noise_multiplier=0, steps=1), "noise"),
        (lambda: simulate_attack(Gaussian(), Poisson(0.1), **RUN, canaries=10**9), "times steps"),
        (lambda: simulate_attack(Gaussian(), Poisson(0.1), **RUN).error_rates([2]), "quantiles"),
    ],
)
def test_bad_input_is_named(work, named):
    with pytest.raises(InputError, match=named):
        work()
