import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pufferfish import reference
from tests.pufferfish.reference import crowds, distribution, pmfs
from workbench.pufferfish import Distribution, account

scales = st.sampled_from([0.002, 0.1, 1.0, 7.0, 500.0])


def test_delta_at_known_points():
    assert account(1, 0, scale=1).delta(0.5) == pytest.approx(0.2211992169, abs=1e-10)
    p, q = Distribution([0, 1, 2], [0.1, 0.8, 0.1]), Distribution([0, 1, 2], [0.4, 0.2, 0.4])
    assert account(p, q, scale=1).delta(0.1) == pytest.approx(0.1013830425, abs=1e-10)


@pytest.mark.parametrize("shift", [1e-3, 1, 2000])
def test_fixed_values_give_the_laplace_mechanism(shift):
    epsilons = shift * np.array([0, 0.3, 0.999, 1, 2])
    expected = -np.expm1(np.minimum(epsilons - shift, 0) / 2)
    np.testing.assert_allclose(account(shift, 0, scale=1).delta(epsilons), expected, rtol=1e-7)


@given(pmfs(), pmfs(), scales)
def test_epsilon_is_the_largest_log_ratio_anywhere(p, q, scale):
    between = [Fraction(place, 3) for place in range(-25, 25, 2)] + [-1000, 1000]
    true = reference.epsilon(p, q, scale, extra=between)
    found = account(distribution(p), distribution(q), scale).epsilon(0)
    assert -1e-50 <= found - true <= 1e-11 + 1e-14 * true


@settings(max_examples=30)
@given(
    pmfs(max_size=3),
    pmfs(max_size=3),
    st.just([]) | crowds(),
    scales,
    st.sampled_from([0, 0.1, 0.9]),
)
def test_delta_matches_slow_integration(p, q, others, scale, share):
    others = [(masses, presence, 1) for masses, presence, _ in others[:1]]
    profile = account(distribution(p), distribution(q), scale, reference.users(others))
    level = min(share * profile.epsilon(0), 60)
    p, q = reference.with_others(p, others), reference.with_others(q, others)
    assert -1e-18 <= profile.delta(level) - reference.delta(p, q, scale, level) <= 1e-10


def test_without_noise_the_distributions_themselves_are_compared():
    profile = account(Distribution([0, 1, 2], [2, 6, 2]), Distribution([0, 1], [1, 1]), scale=0)
    assert profile.epsilon(0) == profile.epsilon(0.1) == math.inf
    assert profile.delta([0, 0.2, 5, math.inf]) == pytest.approx(
        [0.3, 0.5 - 0.2 * math.exp(0.2), 0.2, 0.2]
    )


def test_profile_inverts_and_gives_a_tradeoff():
    profile = account(Distribution([0, 1, 5], [1, 2, 3]), Distribution([1, 2], [1, 1]), scale=2)
    for delta in (1e-9, 1e-3, 0.1):
        assert profile.delta(profile.epsilon(delta)) == pytest.approx(delta, rel=1e-4)
        assert profile.delta(profile.epsilon(delta)) <= delta
    rates = np.linspace(0, 1, 201)
    assert (1 - rates - profile.tradeoff(rates)).max() == pytest.approx(profile.advantage, abs=1e-4)
