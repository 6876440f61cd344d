import itertools
import json
import math
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.pufferfish import reference
from tests.pufferfish.reference import crowds, distribution, epsilons, pmfs
from workbench import InputError
from workbench.core import Kind
from workbench.pufferfish import (
    ABSENT,
    METHODS,
    Distribution,
    Users,
    account,
    calibrate,
    calibrate_pairs,
)
from workbench.pufferfish.rules import Rules

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())["cases"]
GENERAL = ("exact", "one_sided", "relaxed", "kantorovich", "sensitivity")
chances = st.integers(1, 99).map(lambda percent: percent / 100)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_reference_case(case):
    p, q = Distribution(**case["p"]), Distribution(**case["q"])
    others = [
        Users(Distribution(group["values"], group["probs"]), group["presence"], group["count"])
        for group in case["others"]
    ]
    for method, expected in case["expected"].items():
        for pair in ((p, q), (q, p)):
            noise = calibrate(*pair, case["epsilon"], method, others)
            assert noise.scale == pytest.approx(expected, rel=1e-6, abs=1e-9)
            assert noise.kind == (Kind.EXACT if method == "exact" else Kind.UPPER_BOUND)
    profile = calibrate(p, q, case["epsilon"], others=others).profile
    assert profile.kind == Kind.EXACT
    assert profile.epsilon(0) <= case["epsilon"]
    if case["expected"]["exact"]:
        assert profile.epsilon(0) == pytest.approx(case["epsilon"], rel=1e-6)


@given(pmfs(), pmfs(), epsilons)
def test_rules_are_ordered_and_each_passes_the_exact_check(p, q, epsilon):
    noises = [calibrate(distribution(p), distribution(q), epsilon, method) for method in GENERAL]
    scales = [noise.scale for noise in noises]
    assert scales == sorted(scales)
    for noise in noises:
        assert noise.profile.epsilon(0) <= epsilon
        assert reference.epsilon(p, q, noise.scale) - epsilon <= 1e-50


@given(pmfs(), pmfs(), epsilons)
def test_rules_solve_their_own_conditions_which_are_sufficient(p, q, epsilon):
    # `calibrate` would raise a θ that failed the exact check, so this looks beneath it.
    rules = Rules(distribution(p), distribution(q))
    for method, side in (("one_sided", min), ("relaxed", min if 1 in (len(p), len(q)) else max)):
        if scale := rules.scale(method, epsilon):
            proved = side(reference.moment_epsilons(p, q, scale))
            assert float(proved) == pytest.approx(epsilon, rel=1e-10)
            assert reference.epsilon(p, q, scale) <= epsilon * (1 + 1e-10)
        else:
            assert p == q


@given(pmfs(max_size=3), pmfs(max_size=3), st.just([]) | crowds(), epsilons)
def test_exact_scale_is_enough_and_no_smaller_one_is(p, q, others, epsilon):
    noise = calibrate(distribution(p), distribution(q), epsilon, others=reference.users(others))
    assert noise.scale <= calibrate(distribution(p), distribution(q), epsilon).scale
    p, q = reference.with_others(p, others), reference.with_others(q, others)
    assert reference.epsilon(p, q, noise.scale) - epsilon <= 1e-50
    if noise.scale and noise.kind == Kind.EXACT:
        assert reference.epsilon(p, q, noise.scale * (1 - 1e-6)) > epsilon


@given(chances, chances, st.sampled_from([0.05, 0.5, 2.0]))
def test_bernoulli_closed_forms(first, second, epsilon):
    q, p = sorted((first, second))
    pair = Distribution.bernoulli(first), Distribution.bernoulli(second)
    e = math.exp(epsilon)
    ends = [(e * (1 - q) - (1 - p), p - e * q), (e * p - q, 1 - q - e * (1 - p))]
    exact = max((1 / math.log(above / below) for above, below in ends if below > 0), default=0)
    assert calibrate(*pair, epsilon).scale == pytest.approx(exact, rel=1e-9)
    # Shifted off 0 and 1, the same distributions go through Brent's method.
    shifted = [Distribution([3, 4], side.probs) for side in map(Distribution.bernoulli, (p, q))]
    assert calibrate(*pair, epsilon, "bernoulli").scale == pytest.approx(
        calibrate(*shifted, epsilon, "relaxed").scale, rel=1e-9
    )
    moment = calibrate(Distribution.bernoulli(p), ABSENT, epsilon, "moment").scale
    assert moment == pytest.approx(1 / math.log(1 + (e - 1) / p), rel=1e-9)
    assert calibrate(shifted[0], 3, epsilon, "moment").scale == pytest.approx(moment, rel=1e-9)


@given(pmfs(st.integers(0, 9)), epsilons)
def test_moment_rule_is_tight_for_one_sign_against_absence(p, epsilon):
    others = Users(Distribution([0, 1, 2], [1, 1, 1]), 0.9, 45_000)
    moment = calibrate(distribution(p), ABSENT, epsilon, "moment").scale
    assert calibrate(distribution(p), ABSENT, epsilon, others=others).scale == pytest.approx(moment)
    maximum = calibrate(distribution(p), ABSENT, epsilon, "maximum").scale
    assert moment <= maximum == pytest.approx(float(max(p)) / epsilon)


@pytest.mark.parametrize("method", [method for method in METHODS if method != "bernoulli"])
def test_fixed_values_need_their_distance_over_epsilon(method):
    assert calibrate(5, 3, 0.5, method).scale == 4
    assert calibrate(-4, ABSENT, 1, method).scale == 4
    assert calibrate(Decimal("0.3"), Fraction(1, 10), 0.25, method).scale == 0.8
    assert calibrate(2**70 + 1, 2**70, 1, method).scale == 1


@given(st.lists(pmfs(max_size=3), min_size=2, max_size=4), st.just([]) | crowds(), epsilons)
def test_a_set_of_pairs_needs_what_its_hardest_pair_needs(classes, others, epsilon):
    pairs = list(itertools.combinations(map(distribution, classes), 2))
    others = reference.users(others)
    for method in ("exact", "one_sided", "kantorovich"):
        noise = calibrate_pairs(pairs, epsilon, method, others)
        each = [calibrate(p, q, epsilon, method, others).scale for p, q in pairs]
        assert noise.scale == pytest.approx(max(each), rel=1e-6)
        assert each[noise.hardest] == pytest.approx(max(each), rel=1e-6)
        assert noise.profile.epsilon(0) <= epsilon
    advantages = [account(p, q, noise.scale, others).advantage for p, q in pairs]
    assert noise.profile.advantage == pytest.approx(max(advantages), abs=1e-11)


@pytest.mark.parametrize("epsilon", [1e-12, 1e-7, 710.0, 1e12])
@pytest.mark.parametrize("unit", [1e-90, 1, 1e90])
def test_extreme_sizes_are_never_short_of_noise(epsilon, unit):
    p = reference.pmf([0, unit, 3 * unit], [5e-324, 1, 2])
    q = reference.pmf([unit, 2 * unit], [1e300, 1])
    for method in GENERAL:
        noise = calibrate(distribution(p), distribution(q), epsilon, method)
        assert reference.epsilon(p, q, noise.scale) - epsilon <= 1e-45
        assert noise.profile.epsilon(0) <= epsilon
        assert 0 < noise.profile.advantage <= 1


def test_a_large_offset_changes_nothing():
    near = calibrate(Distribution([0.1, 0.3], [1, 2]), 0.2, 1).scale
    assert calibrate(Distribution([1e12 + 0.1, 1e12 + 0.3], [1, 2]), 1e12 + 0.2, 1).scale == near


def test_a_tiny_far_mass_is_not_pruned():
    p = Distribution([0, 100], [1 - 1e-13, 1e-13])
    assert account(p, ABSENT, scale=1).epsilon(0) == pytest.approx(100 + math.log(1e-13))


def test_distributions_are_equal_however_they_are_written():
    counts = Distribution(np.array([1, 3]), np.array([10, 30], dtype=np.uint8))
    for same in (
        Distribution([3.0, 1.0, 7.5], [0.75, 0.25, 0]),
        Distribution([Decimal(1), Fraction(3)], np.array([0.1, 0.3], dtype=np.float32)),
        Distribution.from_samples([3, 1, 3, 3]),
    ):
        assert (same, hash(same)) == (counts, hash(counts))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Distribution([0, 1], [0.5]), "equally long"),
        (lambda: Distribution([], []), "positive weight"),
        (lambda: Distribution([0, 1], [0, 0]), "positive weight"),
        (lambda: Distribution([0, 1], [1.5, -0.5]), "probs.*-0.5"),
        (lambda: Distribution([0, math.nan], [1, 1]), "values.*nan"),
        (lambda: Distribution([0, 1], [1, math.inf]), "probs.*inf"),
        (lambda: Distribution(["a"], [1]), "values must hold real numbers"),
        (lambda: Distribution([[0, 1]], [[1, 1]]), "1-dimensional"),
        (lambda: Distribution([1e200], [1]), "values"),
        (lambda: Distribution([1e-200], [1]), "decimal places"),
        (lambda: Distribution(np.zeros(1_000_001), [1]), "limit is 1,000,000"),
        (lambda: Distribution.bernoulli(1.1), "probability"),
        (lambda: Distribution.from_samples([]), "samples"),
        (lambda: Users(ABSENT, presence=math.nan), "presence"),
        (lambda: Users(ABSENT, count=-1), "count"),
        (lambda: Users([0, 1]), "distribution must be a Distribution"),
        (lambda: calibrate(0, 1, 0), "epsilon"),
        (lambda: calibrate(0, 1, math.nan), "epsilon"),
        (lambda: calibrate(0, None, 1), "q must be"),
        (lambda: calibrate(0, 1, 1, "one-sided"), "Did you mean 'one_sided'"),
        (lambda: calibrate(0, 2, 1, "bernoulli"), "only the values 0 and 1"),
        (lambda: calibrate(*[Distribution.bernoulli(0.5)] * 2, 1, "moment"), "fixed value"),
        (lambda: calibrate(0, 1, 1, others=[ABSENT]), "list of Users"),
        (lambda: calibrate_pairs([], 1), "got none"),
        (lambda: calibrate_pairs([1, 2], 1), "list of"),
        (lambda: calibrate_pairs(itertools.repeat((0, 1)), 1), "20,000"),
        (lambda: account(0, 1, -1), "scale"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
