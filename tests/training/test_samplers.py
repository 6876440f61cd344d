"""Batches must follow the law that their accountant assumes."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from tests.training.references import resting_law
from workbench import InputError, training
from workbench.training import (
    BallsInBins,
    BMinSep,
    CyclicPoisson,
    KOutOfT,
    MinSep,
    Poisson,
    TruncatedPoisson,
)
from workbench.training.cross_checks import attack_scores

SAMPLERS = [
    Poisson(0.2),
    TruncatedPoisson(0.2, 500, 100),
    KOutOfT(3),
    KOutOfT(3, "total"),
    CyclicPoisson(3, 0.5),
    BallsInBins(4),
    MinSep(4, 3),
    BMinSep(3, 0.2),
]


def joined(sampler, size, steps, seed=0):
    table = np.zeros((size, steps), dtype=int)
    for step, batch in enumerate(sampler.batches(size, steps=steps, seed=seed)):
        np.add.at(table[:, step], batch, 1)
    assert step == steps - 1
    assert table.max() <= 1
    return table


def assert_law(table, law):
    seen = Counter(tuple(np.flatnonzero(row)) for row in table)
    assert seen.keys() <= law.keys()
    expected = len(table) * np.array(list(law.values()))
    assert stats.chisquare([seen[pattern] for pattern in law], expected).pvalue > 1e-3


def test_poisson_is_independent_across_steps_and_examples():
    table = joined(Poisson(0.3), 20_000, 2)
    assert_law(table, {(): 0.49, (0,): 0.21, (1,): 0.21, (0, 1): 0.09})
    assert_law(joined(Poisson(0.3), 2, 4000).T, {(): 0.49, (0,): 0.21, (1,): 0.21, (0, 1): 0.09})
    assert (joined(Poisson(0), 5, 3).sum(), joined(Poisson(1), 5, 3).sum()) == (0, 15)


def test_truncation_keeps_a_uniform_subset():
    table = joined(TruncatedPoisson(0.5, 3, 1), 3, 4000).T
    assert_law(table, {(): 1 / 8, (0,): 7 / 24, (1,): 7 / 24, (2,): 7 / 24})


def test_k_out_of_t_picks_uniformly():
    blocks = {(first, second): 1 / 6 for first in (0, 1, 2) for second in (3, 4)}
    assert_law(joined(KOutOfT(2), 20_000, 5), blocks)
    subsets = {(first, second): 1 / 10 for second in range(5) for first in range(second)}
    assert_law(joined(KOutOfT(2, "total"), 20_000, 5), subsets)


def test_cyclic_poisson_keeps_each_example_in_one_group():
    law = {(): 1 / 4} | dict.fromkeys([(0,), (2,), (0, 2), (1,), (3,), (1, 3)], 1 / 8)
    assert_law(joined(CyclicPoisson(2, 0.5), 20_000, 4), law)
    table = joined(CyclicPoisson(3, 1), 11, 3)
    assert (table.sum(axis=0).tolist(), table.sum(axis=1).max()) == ([3, 3, 3], 1)


def test_bins_and_the_fixed_order_repeat_every_epoch():
    law = {(0, 3): 1 / 3, (1, 4): 1 / 3, (2,): 1 / 3}
    assert_law(joined(BallsInBins(3), 9_000, 5), law)
    assert joined(BallsInBins(3), 9_000, 3).sum(axis=0).std() > 0
    table = joined(MinSep(3, 2), 10, 6)
    assert table.sum(axis=0).tolist() == [4, 3, 3] * 2
    assert np.array_equal(table[:, :3], table[:, 3:])


@pytest.mark.parametrize("rate", [0.2, 1 / 3])
def test_b_min_sep_starts_in_its_steady_state(rate):
    sampler = BMinSep(3, rate)
    sets, chances = resting_law(6, 3, sampler.chance)
    table = joined(sampler, 30_000, 6)
    assert_law(table, {tuple(s): p for s, p in zip(sets, chances, strict=True) if p > 1e-12})
    assert table.mean(axis=0) == pytest.approx(rate, abs=0.01)


@pytest.mark.parametrize("sampler", SAMPLERS, ids=repr)
def test_batches_are_fresh_unless_seeded(sampler):
    assert np.array_equal(joined(sampler, 500, 10, 1), joined(sampler, 500, 10, 1))
    assert not np.array_equal(joined(sampler, 500, 10, None), joined(sampler, 500, 10, None))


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
    absent, present = attack_scores(strategy, sampler, noise=1.5, steps=12, canaries=20_000, seed=0)
    rates = np.array([0.05, 0.2, 0.5, 0.8])
    misses = (present <= np.quantile(absent, 1 - rates)[:, None]).mean(axis=1)
    room = misses - profile.tradeoff(rates)
    assert room.min() > -0.015
    assert room.min() < (0.04 if tight else 0.3)


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda: Poisson(1.1), "rate"),
        (lambda: Poisson(float("nan")), "rate"),
        (lambda: TruncatedPoisson(0.1, 100, 0), "max_batch"),
        (lambda: KOutOfT(2, "blocks"), "allocation"),
        (lambda: CyclicPoisson(0, 0.1), "groups"),
        (lambda: BMinSep(4, 0.3), "1/separation"),
        (lambda: KOutOfT(5).batches(10, steps=4), "participations"),
        (lambda: MinSep(4, 2).batches(10, steps=9), "more often"),
        (lambda: TruncatedPoisson(0.1, 100, 9).batches(200, steps=9), "dataset_size"),
        (lambda: CyclicPoisson(5, 0.1).batches(4, steps=9), "dataset_size"),
        (lambda: Poisson(0.1).batches(10**12, steps=9), "dataset_size"),
    ],
)
def test_bad_input_is_named_before_any_batch(build, named):
    with pytest.raises(InputError, match=named):
        build()
