import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from tests.sprt.helpers import ALL, EXACT, asymmetric, designed
from workbench import InputError, sprt
from workbench.sprt import batches, exact

# p0, p1, ε, then reference means for laplace, calibrated and batched, and the lower bound.
TABLE = [
    (0.3, 0.7, 0.1, 3454, 507.5, 106.2, 66.2),
    (0.3, 0.7, 1, 320.9, 53.3, 16.3, 7.8),
    (0.3, 0.7, 5, 74.1, 13.9, 9.2, 7.8),
    (0.45, 0.55, 1, 1545, 275.1, 165.9, 132.1),
    (0.05, 0.25, 1, 697.8, 109.9, 35.7, 15.8),
]


@pytest.mark.parametrize(
    ("p0", "p1", "epsilon", "laplace", "calibrated", "batched", "lower_bound"), TABLE
)
def test_reference_table(p0, p1, epsilon, laplace, calibrated, batched, lower_bound):
    means = {}
    for method in ("laplace", "calibrated", "batched"):
        under_h0, under_h1 = map(designed(method, p0, p1, epsilon).stopping_law, (p0, p1))
        assert max(under_h0.accept_h1, under_h1.accept_h0) <= 0.05
        means[method] = (under_h0.mean + under_h1.mean) / 2
    assert means["laplace"] == pytest.approx(laplace, rel=1e-3)
    assert means["calibrated"] <= 1.02 * calibrated
    assert lower_bound <= means["batched"] <= 1.02 * batched
    assert np.mean(sprt.mean_lower_bounds(p0, p1, epsilon=epsilon)) == pytest.approx(
        lower_bound, abs=0.05
    )
    if p0 == 0.3 and epsilon <= 1:
        assert means["calibrated"] <= means["laplace"] / 5
        assert means["batched"] <= means["laplace"] / 15


def test_an_even_split_gives_the_laplace_noise():
    test = designed("calibrated", split=0.5)
    assert test.rule.noise == designed("laplace").rule.noise
    assert test.stopping_law(0.3).mean == pytest.approx(53.3, abs=0.1)


@settings(max_examples=20)
@given(
    method=st.sampled_from(["calibrated", "batched"]),
    rates=st.tuples(st.floats(0.001, 0.3), st.floats(0.6, 0.999)).flatmap(st.permutations),
    errors=st.tuples(st.floats(1e-4, 0.45), st.floats(1e-4, 0.45)),
    epsilon=st.floats(0, 3).map(lambda power: 10**power),
)
def test_errors_hold_and_means_lie_between_their_bounds(method, rates, errors, epsilon):
    targets = {"alpha": errors[0], "beta": errors[1], "epsilon": epsilon}
    test = sprt.design(*rates, **targets, method=method)
    distributions = [test.stopping_law(p) for p in rates]
    assert distributions[0].accept_h1 <= errors[0]
    assert distributions[1].accept_h0 <= errors[1]
    lower, upper = sprt.mean_lower_bounds(*rates, **targets), test.mean_upper_bounds()
    for lower_bound, distribution, upper_bound in zip(lower, distributions, upper, strict=True):
        assert lower_bound <= distribution.mean <= upper_bound * (1 + 1e-9)


@pytest.mark.parametrize(("alpha", "beta", "split"), [(0.05, 0.01, 1 / 3), (1e-8, 0.2, 0.25)])
def test_calibrated_errors_sit_just_under_target_on_a_far_finer_quadrature(alpha, beta, split):
    test = designed("calibrated", 0.2, 0.7, 3, alpha=alpha, beta=beta, split=split)
    fine = [
        exact.stopping_distribution(test.rule, p, 10**6, tolerance=1e-15, resolution=10)
        for p in (0.2, 0.7)
    ]
    assert 0.997 * alpha <= fine[0].accept_h1 <= alpha
    assert 0.997 * beta <= fine[1].accept_h0 <= beta


def solved(rule, p, low, high):
    """Return the probability of accepting H1 and the mean samples, by a dense linear solve."""
    counts = np.arange(rule.size + 1)
    noise = stats.dlaplace(rule.epsilon)
    channel = noise.pmf(counts - counts[:, None])
    channel[:, 0], channel[:, -1] = noise.cdf(-counts), noise.sf(rule.size - counts - 1)
    noisy = stats.binom.pmf(counts, rule.size, p) @ channel
    totals = np.arange(1 - low, high)
    reached = totals[:, None] + rule.scores
    system = np.eye(totals.size) - (reached[:, None, :] == totals[:, None]) @ noisy
    sides = np.column_stack([(reached >= high) @ noisy, np.full(totals.size, rule.size)])
    return np.linalg.solve(system, sides)[low - 1]


@pytest.mark.parametrize("size", [None, 1, 12])
def test_batched_matches_a_dense_solve_and_no_threshold_can_move_in(size):
    test = designed("batched", 0.2, 0.6, 0.8, alpha=0.02, beta=0.1, batch_size=size)
    rule = test.rule
    for p in (0.2, 0.45, 0.6):
        distribution = test.stopping_law(p)
        assert [distribution.accept_h1, distribution.mean] == pytest.approx(
            solved(rule, p, rule.low, rule.high)
        )
    assert solved(rule, 0.2, rule.low, rule.high - 1)[0] > 0.02
    assert rule.low == 1 or 1 - solved(rule, 0.6, rule.low - 1, rule.high)[0] > 0.1


def test_the_batch_size_found_is_as_good_as_trying_them_all():
    def mean(size):
        test = sprt.design(0.05, 0.25, epsilon=1, batch_size=size)
        return test.stopping_law(0.05).mean + test.stopping_law(0.25).mean

    assert mean(None) <= 1.005 * min(map(mean, range(4, 45)))


def test_batches_of_one_are_randomized_response():
    keep = math.exp(0.7) / (1 + math.exp(0.7))
    assert batches.with_noise(np.array([0.0, 1.0]), 0.7) == pytest.approx([1 - keep, keep])


def test_small_scores_get_a_finer_lattice_and_the_test_still_stops():
    test = sprt.design(0.45, 0.55, epsilon=0.15, batch_size=1)
    assert test.rule.unit < 1 / 32
    simulated = test.simulate(0.45, 300, seed=0)
    assert simulated.undecided == 0
    assert simulated.accept_h1 <= 0.05 + 3 * simulated.accept_h1_se


@pytest.mark.parametrize("method", ["subsampled", "privsprt"])
def test_simulated_methods_keep_their_errors(method):
    test = asymmetric(method)
    assert test.simulate(0.2, 20_000, seed=5).accept_h1 <= 0.1
    assert test.simulate(0.65, 20_000, seed=6).accept_h0 <= 0.2


def test_reference_means_of_the_subsampled_methods():
    for method, epsilon, mean in [
        ("subsampled", 1, 580),
        ("subsampled_published", 1, 133),
        ("subsampled_published", 0.1, 444),
    ]:
        found = designed(method, epsilon=epsilon).simulate(0.3, 10_000).mean
        assert found == pytest.approx(mean, rel=0.015)


def test_gamma_s_and_kappa_shape_the_thresholds():
    test = designed("laplace", epsilon=2, alpha=0.01, beta=0.1, gamma=0.8, s=1.5, kappa=0.5)
    slope = 2 * math.log(7 / 3)

    def level(error):
        correction = 6 * math.log(40**1.5 * special.zeta(1.5) / (0.2 * error)) / 2
        return math.log(1 / (0.8 * error)) + slope * 0.5 * correction

    assert np.ravel(test.thresholds([40])) == pytest.approx([-level(0.1), level(0.01)])
    assert "no longer guaranteed" in test.warnings[0]
    assert designed("batched", kappa=0.5).warnings == ("The method batched does not use kappa.",)


@pytest.mark.parametrize("method", [*EXACT, "privsprt"])
def test_upper_bounds_hold(method):
    test = asymmetric(method)
    for p, bound in zip((0.2, 0.65), test.mean_upper_bounds(), strict=True):
        assert test.simulate(p, 2000).mean < bound < test.max_samples


def test_upper_bound_is_the_plain_sum():
    test, steps = designed("laplace"), np.arange(1, 20_000)
    gaps = 0.2 * steps - test.rule.low.at(steps)
    with np.errstate(over="ignore"):
        noise = (16 * np.exp(-gaps / 8) - 4 * np.exp(-gaps / 4)) / 24
    terms = np.where(gaps > 0, np.minimum(np.exp(-(gaps**2) / (2 * steps)) + noise, 1), 1)
    assert test.mean_upper_bounds()[0] == pytest.approx(1 + terms.sum(), rel=1e-12)
    with pytest.raises(InputError, match="no upper bound"):
        asymmetric("subsampled").mean_upper_bounds()


@settings(max_examples=25)
@given(
    rates=st.tuples(st.floats(0.001, 0.4), st.floats(0.55, 0.999)),
    errors=st.tuples(st.floats(0.002, 0.4), st.floats(0.002, 0.4)),
)
def test_fixed_sample_size_is_the_first_that_works(rates, errors):
    found = sprt.fixed_sample_size(*rates, alpha=errors[0], beta=errors[1])
    sizes = np.arange(1, found + 1)
    cuts = stats.binom.isf(errors[0], sizes, rates[0])
    works = stats.binom.cdf(cuts, sizes, rates[1]) <= errors[1]
    assert works.tolist() == [False] * (found - 1) + [True]


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"p1": 0.3}, "p0 and p1 must differ"),
        ({"p0": 0}, "p0"),
        ({"p1": 1}, "p1"),
        ({"alpha": 0}, "alpha"),
        ({"alpha": 0.6, "beta": 0.5}, "alpha \\+ beta"),
        ({"epsilon": 0}, "epsilon"),
        ({"delta": 1}, "delta"),
        ({"max_samples": 0}, "max_samples"),
        ({"max_samples": 10**8}, "max_samples"),
        ({"batch_size": 11, "max_samples": 10}, "batch_size"),
        ({"gamma": 1}, "gamma"),
        ({"s": 1}, "s must"),
        ({"kappa": -1}, "kappa"),
        *(({name: math.nan}, name) for name in ("p0", "p1", "alpha", "beta", "epsilon", "delta")),
    ],
)
def test_bad_settings_are_refused_by_name(method, changes, named):
    with pytest.raises(InputError, match=named):
        sprt.design(**{"p0": 0.3, "p1": 0.7, "epsilon": 1, "method": method, **changes})


def test_a_private_method_needs_a_finite_epsilon_and_a_gaussian_one_a_delta():
    for epsilon in (None, math.inf):
        with pytest.raises(InputError, match="'wald' is the test without privacy"):
            sprt.design(0.3, 0.7, epsilon=epsilon)
        assert (
            sprt.design(0.3, 0.7, epsilon=epsilon, method="wald").profile.epsilon(0.1) == math.inf
        )
    with pytest.raises(InputError, match="delta"):
        sprt.design(0.3, 0.7, epsilon=1, delta=0, method="gaussian")
    with pytest.raises(InputError, match="Did you mean 'batched'"):
        sprt.design(0.3, 0.7, epsilon=1, method="batch")
