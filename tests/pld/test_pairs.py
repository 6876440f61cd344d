"""Discretised pairs and their hockey-stick curves, against direct sums and quadrature."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from workbench import InputError, pld

PAIRS = [
    pld.SubsampledGaussianPair(1),
    pld.SubsampledGaussianPair(0.4, 0.01),
    pld.SubsampledGaussianPair(3, 0.5),
    pld.point_guarantee(0.7, 0.1),
]


def direct_delta(losses, masses, infinite, epsilon):
    return infinite + masses @ np.maximum(1 - np.exp(epsilon - losses), 0)


def delta_on_grid(direction, step, epsilon):
    masses = np.exp(direction.log_masses)
    return direct_delta(direction.grid * step, masses, direction.infinite, epsilon)


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("step", [1, 2**-4, 2**-12])
def test_discretising_keeps_the_whole_mass_of_both_distributions(pair, step):
    remove, add = pair.on_grid(step, tail=1e-3)
    for ours, other in ((remove, add), (add, remove)):
        assert np.exp(ours.log_masses).sum() + ours.infinite == pytest.approx(1, abs=1e-10)
        under_other = np.exp(ours.log_masses - ours.grid * step).sum()
        assert under_other + other.infinite == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize(("noise", "rate"), [(1, 1), (0.5, 0.05), (2, 0.7)])
def test_a_subsampled_gaussian_is_exact_on_the_grid_and_pessimistic_between(noise, rate):
    x = np.linspace(-12 * noise, 1 + 12 * noise, 200_001)
    absent = stats.norm.pdf(x, 0, noise)
    present = (1 - rate) * absent + rate * stats.norm.pdf(x, 1, noise)
    directions = pld.SubsampledGaussianPair(noise, rate).on_grid(0.25, tail=1e-15)
    for direction, (p, q) in zip(directions, [(present, absent), (absent, present)], strict=True):
        for epsilon in np.arange(0, 1.5, 0.125):
            truth = np.trapezoid(np.maximum(p - math.exp(epsilon) * q, 0), x)
            found = delta_on_grid(direction, 0.25, epsilon)
            assert found >= truth - 1e-8
            assert epsilon % 0.25 or found == pytest.approx(truth, abs=1e-8)


def test_a_point_guarantee_has_its_delta_at_its_epsilon():
    for direction in pld.point_guarantee(0.5, 0.01).on_grid(2**-6, tail=1e-9):
        assert delta_on_grid(direction, 2**-6, 0.5) == pytest.approx(0.01)
        assert delta_on_grid(direction, 2**-6, 0) == pytest.approx(0.01 + 0.99 * math.tanh(0.25))


@given(
    st.lists(st.tuples(st.floats(-3, 6), st.floats(0.01, 1)), min_size=1, max_size=8),
    st.sampled_from([0, 0.02]),
    st.floats(0, 7),
    st.floats(0.03, 1),
)
def test_a_curve_is_the_direct_sum_and_epsilon_inverts_it(atoms, infinite, epsilon, delta):
    losses, masses = np.array(sorted(atoms)).T
    masses *= (1 - infinite) / masses.sum()
    curve = pld.HockeyStickCurve(losses, masses, infinite)
    assert curve.delta(epsilon) == pytest.approx(direct_delta(losses, masses, infinite, epsilon))
    found = float(curve.epsilon(delta))
    assert curve.delta(found) <= delta
    assert found < 1e-6 or curve.delta(found - 1e-6) > delta


def test_a_curve_claims_nothing_beyond_the_masses_that_it_was_given():
    curve = pld.HockeyStickCurve([2, 3], [0.01, 0.01], infinite=0.001, min_epsilon=1)
    assert (curve.delta(0.99), curve.epsilon(0.5), curve.epsilon(0.0009)) == (1, 1, math.inf)
    assert (curve.delta(math.inf), curve.epsilon(0.001)) == (0.001, 3)


@pytest.mark.parametrize(
    ("work", "named"),
    [
        (lambda: pld.SubsampledGaussianPair(0), "noise"),
        (lambda: pld.SubsampledGaussianPair(1, math.nan), "rate"),
        (lambda: pld.point_guarantee(-1, 0), "epsilon"),
        (lambda: pld.point_guarantee(1, 2), "delta"),
        (lambda: pld.DiscretePair([([1], [0.5])] * 2, (0, 0)), "sum to 1"),
        (lambda: pld.DiscretePair([([1, 2], [1])] * 2, (0, 0)), "for each"),
        (lambda: pld.DiscretePair([([1], [1])], (0, 0)), "two entries"),
        (lambda: PAIRS[0].on_grid(0.001, 1e-9), "power of two"),
        (lambda: PAIRS[0].on_grid(2**-40, 1e-9), "grid points"),
        (lambda: PAIRS[-1].on_grid(2**-70, 1e-9), "too small"),
        (lambda: PAIRS[0].on_grid(1, 0), "tail"),
        (lambda: pld.HockeyStickCurve([2, 1], [0.5, 0.5]), "rising"),
        (lambda: pld.HockeyStickCurve([math.nan], [1]), "losses"),
        (lambda: pld.HockeyStickCurve([1], [-1]), "masses"),
        (lambda: pld.HockeyStickCurve([1], [1]).epsilon(math.nan), "delta"),
    ],
)
def test_bad_input_is_named(work, named):
    with pytest.raises(InputError, match=named):
        work()
