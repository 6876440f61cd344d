import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.pufferfish import reference
from tests.pufferfish.reference import crowds, distribution, pmfs
from workbench import InputError
from workbench.core import Kind
from workbench.pufferfish import (
    ABSENT,
    METHODS,
    MIN_SCALE,
    Distribution,
    Secret,
    Users,
    account,
    calibrate,
    exact_sum,
)

NARROW, WIDE = Distribution([0, 1, 2], [1, 8, 1]), Distribution([0, 1, 2], [4, 2, 4])
PAIRS = [(NARROW, WIDE), (NARROW, ABSENT), (WIDE, WIDE), (1, 1.5)]


@pytest.mark.parametrize("others", [(), Users(WIDE, 0.9, 30)])
def test_a_reused_secret_answers_as_separate_calls_do(others):
    secret = Secret(PAIRS, others)
    assert [plan.largest_move for plan in secret.plans] == [1, 2, 0, 0.5]
    for epsilon in (1, 0.1):
        each = [calibrate(p, q, epsilon, others=others) for p, q in PAIRS]
        assert secret.least_scales(epsilon) == [(noise.scale, noise.kind) for noise in each]
        assert secret.calibrate(epsilon).scale == each[1].scale
        assert secret.pure_epsilon(each[1].scale) == (pytest.approx(epsilon), Kind.EXACT)


def test_a_method_applies_only_if_it_takes_every_pair():
    def refused(pairs):
        return {method for method in METHODS if not Secret(pairs).applies(method)}

    assert refused([(1, ABSENT)]) == set()
    assert refused([(1, ABSENT), (NARROW, 1)]) == {"bernoulli"}
    assert refused(PAIRS) == {"bernoulli", "maximum", "moment"}


def test_noise_of_a_given_scale_states_the_epsilon_that_it_gives():
    noise = Secret(PAIRS).noise(0.7)
    assert (noise.scale, noise.method, noise.hardest) == (0.7, "given", 1)
    assert noise.epsilon == account(NARROW, ABSENT, 0.7).epsilon(0) == noise.profile.epsilon(0)
    assert Secret(PAIRS).noise(0).epsilon == math.inf


def test_less_work_gives_more_noise_and_says_so():
    others = Users(WIDE, count=50)
    full, none = Secret(PAIRS[:1], others), Secret(PAIRS[:1], others, max_work=0)
    assert full.calibrate(0.1).scale < none.calibrate(0.1).scale
    assert none.calibrate(0.1).scale == pytest.approx(calibrate(NARROW, WIDE, 0.1).scale)
    assert none.calibrate(0.1).kind == none.pure_epsilon(2)[1] == Kind.UPPER_BOUND
    drawn = [secret.output_densities(2) for secret in (full, none)]
    assert [(one.other_users, one.kind) for one in drawn] == [(50, "exact"), (0, "estimate")]


@settings(max_examples=20)
@given(pmfs(max_size=3), pmfs(max_size=3), st.just([]) | crowds(), st.sampled_from([0.3, 7.0]))
def test_output_densities_match_slow_sums_and_include_the_peak_ratio(p, q, others, scale):
    secret = Secret([(0, 0), (distribution(p), distribution(q))], reference.users(others))
    found = secret.output_densities(scale, pair=1, points=4)
    if found.other_users:
        p, q = reference.with_others(p, others), reference.with_others(q, others)
    for masses, logs in (p, found.log_p), (q, found.log_q):
        density = reference.density(masses, scale)
        expected = [float(reference.mp.log(density(output))) for output in found.outputs]
        assert logs == pytest.approx(expected, abs=1e-8)
    peak = float(reference.epsilon(p, q, scale))
    assert np.abs(found.log_ratio).max() == pytest.approx(peak, abs=1e-8)


def test_a_calibrated_scale_below_the_callers_limit_still_has_a_profile():
    noise = calibrate(Fraction(1, 10**100), Fraction(1, 10**100 + 1), 1)
    assert noise.scale < MIN_SCALE
    assert noise.profile.epsilon(0) == pytest.approx(1)


def test_without_noise_the_output_densities_are_the_masses():
    found = Secret([(NARROW, Distribution([0, 1], [1, 1]))]).output_densities(0)
    assert found.outputs.tolist() == [0, 1, 2]
    assert found.log_ratio == pytest.approx([math.log(0.2), math.log(1.6), math.inf])


def test_errors_are_those_of_the_laplace_distribution():
    noise, laplace = calibrate(5, 3, 0.5), stats.laplace(scale=4)
    assert noise.rms_error == pytest.approx(laplace.std())
    assert noise.error_bound() == pytest.approx(laplace.isf(0.025))
    assert noise.error_bound(1e-6) == pytest.approx(laplace.isf(5e-7))


def test_the_saving_is_a_share_of_the_baseline():
    small, large, none = (calibrate(value, 0, 1) for value in (1, 4, 0))
    assert (small.percent_saved(large), large.percent_saved(small)) == (75, -300)
    assert (none.percent_saved(large), none.percent_saved(none)) == (100, 0)


def test_exact_sums_neither_round_nor_overflow():
    assert exact_sum([1e17, 0.1, -1e17]) == Fraction(1, 10)
    assert exact_sum([Decimal("0.1"), Fraction(1, 3)], [10, 3.0]) == 2
    assert exact_sum(np.array([2**61, 1]), np.array([2**40, 0])) == 2**101
    assert exact_sum([3], [1e20]) == 3 * 10**20
    assert exact_sum([]) == exact_sum([], []) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda secret: Secret(PAIRS, max_work=math.nan), "max_work"),
        (lambda secret: secret.applies("exakt"), "Did you mean 'exact'"),
        (lambda secret: secret.calibrate(1, "exakt"), "Did you mean 'exact'"),
        (lambda secret: secret.calibrate(math.nan), "epsilon"),
        (lambda secret: secret.least_scales(0), "epsilon"),
        (lambda secret: secret.noise(1e-200), "scale"),
        (lambda secret: secret.pure_epsilon(math.nan), "scale"),
        (lambda secret: secret.profile(-1), "scale"),
        (lambda secret: secret.output_densities(math.inf), "scale"),
        (lambda secret: secret.output_densities(1, pair=4), "pair"),
        (lambda secret: secret.output_densities(1, points=10**9), "points"),
        (lambda secret: secret.noise(1).error_bound(0), "probability"),
        (lambda secret: secret.noise(1).percent_saved(2.0), "baseline"),
        (lambda secret: exact_sum([1, math.nan]), "values"),
        (lambda secret: exact_sum([1, 2], [1]), "counts"),
        (lambda secret: exact_sum([1, 2], [1, 0.5]), "counts"),
        (lambda secret: exact_sum([1, 2], [1, -1]), "counts"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(Secret(PAIRS))
