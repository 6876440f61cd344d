import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mpmath import mp

from workbench.core import InputError, PrivacyProfile
from workbench.core.standard_profiles import (
    DiscreteProfile,
    GaussianProfile,
    PureProfile,
    gaussian_log_delta,
)

RATES = np.array([0, 1e-9, 1e-4, 0.01, 0.2, 0.5, 0.9, 1])


def gaussian(shift):
    return GaussianProfile(shift, neighbours="any")


@pytest.mark.parametrize("shift", [1e-9, 9e-6, 2e-5, 0.01, 1, 30, 1000])
@pytest.mark.parametrize("distance", [0, 0.1, 3, 30, 2e4])
def test_gaussian_delta_matches_high_precision(shift, distance):
    for epsilon in distance * shift, distance * shift + shift**2 / 2:
        with mp.workdps(120):
            mu, at = mp.mpf(shift), mp.mpf(epsilon)
            exact = mp.log(mp.ncdf(mu / 2 - at / mu) - mp.exp(at) * mp.ncdf(-mu / 2 - at / mu))
        assert gaussian_log_delta(epsilon, shift) == pytest.approx(
            float(exact), rel=1e-10, abs=1e-9
        )


@pytest.mark.parametrize(
    ("noise", "delta", "epsilon"),
    [(1, 1e-30, 11.7439), (0.001, 1e-5, 504263.89), (1, 1e-5, 4.37718)],
)
def test_known_gaussian_epsilons(noise, delta, epsilon):
    assert gaussian(1 / noise).epsilon(delta) == pytest.approx(epsilon, rel=5e-6)


@given(st.floats(1e-3, 50), st.floats(-200, -0.1))
def test_epsilon_inverts_delta_on_the_safe_side(shift, log_delta):
    profile, delta = gaussian(shift), math.exp(log_delta)
    epsilon = profile.epsilon(delta)
    assert profile.delta(epsilon) <= delta
    assert epsilon == 0 or profile.delta(epsilon * (1 - 1e-9)) > delta


def test_zero_and_infinity():
    assert gaussian(1).epsilon(0) == math.inf
    assert gaussian(1).delta(1e6) > 0 == gaussian(1).delta(math.inf)
    assert (gaussian(0).epsilon(0), gaussian(0).advantage) == (0, 0)
    assert (gaussian(math.inf).epsilon(0.5), gaussian(math.inf).delta(math.inf)) == (math.inf, 1)
    leaky = DiscreteProfile(np.log([0.9, 0.1]), [0, -math.inf], neighbours="any")
    assert leaky.epsilon([0.05, 0.11]).tolist() == [math.inf, 0]


@pytest.mark.parametrize(
    "profile",
    [gaussian(0.1), gaussian(2), *(PureProfile(2, neighbours="any", outputs=s) for s in (2, 5))],
)
def test_the_searched_tradeoff_meets_the_closed_form_from_below(profile):
    searched, exact = PrivacyProfile._tradeoff(profile, RATES), profile.tradeoff(RATES)
    assert searched == pytest.approx(exact, abs=1e-9)
    assert (searched <= exact + 1e-15).all()


@given(st.integers(0, 1000), st.floats(0, 3))
def test_discrete_delta_is_the_worst_event_in_either_direction(seed, epsilon):
    pair = np.random.default_rng(seed).dirichlet(np.ones(5), 2)
    events = ((np.arange(32)[:, None] >> np.arange(5)) & 1) @ pair.T
    worst = (events - math.exp(epsilon) * events[:, ::-1]).max()
    profile = DiscreteProfile(*np.log(pair), neighbours="any")
    assert profile.delta(epsilon) == pytest.approx(worst, abs=1e-14)


def test_numbers_give_numbers_and_arrays_keep_their_shape():
    assert isinstance(gaussian(1).delta(1), float)
    assert gaussian(1).epsilon(np.full((2, 3), 0.01)).shape == (2, 3)
    assert gaussian(1).tradeoff([]).shape == (0,)


@pytest.mark.parametrize("method", ["delta", "epsilon", "tradeoff"])
@pytest.mark.parametrize("value", [math.nan, -1, [0.1, math.nan], "0.1", None])
def test_bad_arguments_are_refused(method, value):
    with pytest.raises(InputError):
        getattr(gaussian(1), method)(value)


@pytest.mark.parametrize("logs", [[0.9, 0.1], np.log([0.09, 0.01]), [math.inf, 0], [-math.inf] * 2])
def test_what_is_not_a_distribution_gets_no_profile(logs):
    with pytest.raises(InputError, match="log_second must be the logarithms"):
        DiscreteProfile(np.log([0.1, 0.9]), logs, neighbours="any")
