from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from workbench.core.noise import NoiseSource, lattice_step


@pytest.mark.parametrize("scale", [0.4, 1, Fraction(7, 3)])
def test_discrete_laplace_has_its_distribution(scale):
    noise, exact = NoiseSource(seed=0), stats.dlaplace(1 / float(scale))
    drawn = np.clip([noise.discrete_laplace(scale) for _ in range(20_000)], -3, 3)
    expected = np.diff([0, *exact.cdf(np.arange(-3, 3)), 1])
    assert stats.chisquare(np.bincount(drawn + 3), 20_000 * expected).pvalue > 1e-3


def test_a_fine_lattice_looks_continuous():
    noise, step = NoiseSource(seed=1), lattice_step(0.3)
    drawn = [noise.laplace(0.3, step) for _ in range(5000)]
    assert all((value / step).denominator == 1 for value in drawn)
    assert stats.kstest(np.array(drawn, dtype=float), stats.laplace(scale=0.3).cdf).pvalue > 1e-3


def test_a_scale_between_lattice_points_is_not_rounded_down():
    first, second, step = NoiseSource(seed=4), NoiseSource(seed=4), Fraction(1, 2)
    drawn = [first.laplace(0.95, step) for _ in range(100)]
    assert drawn == [step * second.discrete_laplace(2 * 0.95) for _ in range(100)]


@example(1 - 2**-30, Fraction(1))  # just too small for a step of 2⁻²⁰
@given(st.floats(1e-12, 1e12), st.fractions(Fraction(1, 1000), 1000))
def test_the_step_is_fine_and_divides_the_unit(scale, unit):
    step = lattice_step(scale, unit)
    assert step <= Fraction(scale) / 2**20
    assert (unit / step).denominator == 1


def test_a_chance_below_one_word_can_still_happen(monkeypatch):
    noise = NoiseSource(seed=0)
    monkeypatch.setattr(noise, "_words", lambda size: np.zeros(size, dtype=np.uint64))
    hits = noise.bernoulli(2.0**-66, 4000).sum()
    assert stats.binomtest(int(hits), 4000, 0.25).pvalue > 1e-3


def test_vector_draws_have_their_distributions():
    noise = NoiseSource(seed=2)
    assert stats.binomtest(int(noise.bernoulli(0.3, 50_000).sum()), 50_000, 0.3).pvalue > 1e-3
    assert stats.chisquare(np.bincount(noise.integers(5, 50_000))).pvalue > 1e-3
    assert stats.kstest(noise.normal((500, 100)).ravel(), "norm").pvalue > 1e-3


def test_noise_repeats_only_with_a_seed():
    assert NoiseSource().normal(1) != NoiseSource().normal(1)
    assert NoiseSource(seed=3).normal(1) == NoiseSource(np.random.default_rng(3)).normal(1)
