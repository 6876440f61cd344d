import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import block_diag

from tests.ndis import references
from tests.ndis.references import close, random_gaussians
from workbench import InputError
from workbench.core.standard_profiles import GaussianProfile
from workbench.ndis import GaussianPair
from workbench.ndis.loss import PrivacyLoss

PAIRS = references.cases("pair")
SEEDS = st.integers(0, 2**32)


@pytest.mark.parametrize("case", PAIRS.values(), ids=PAIRS)
def test_reference_cases_in_both_orders(case):
    first, second = (case["mean0"], case["cov0"]), (case["mean1"], case["cov1"])
    expected = -math.inf if case["log_delta"] is None else case["log_delta"]
    for pair, direction in (
        (GaussianPair(*first, *second), "forward"),
        (GaussianPair(*second, *first), "reverse"),
    ):
        assert close(pair.repeat(case["times"]).log_delta(case["epsilon"], direction), expected)


@pytest.mark.parametrize(
    ("mean", "variance", "epsilon", "expected", "digits"),
    [
        (1, 1.000001, 1, 0.12693647, 8),
        (1, 1 + 1e-9, 1, 0.12693674, 8),
        (0, 0.25, 1, 0.19671088, 8),
        (0, 4, 1, 0, 8),
        (0, 0.25, 800, 3.163e-118, 4),
    ],
)
def test_inputs_that_break_other_libraries(mean, variance, epsilon, expected, digits):
    delta = GaussianPair(0, 1, mean, variance).delta(epsilon, "forward")
    assert float(f"{delta:.{digits}g}") == expected


def test_a_mixed_sign_tail_keeps_its_digits():
    # The loss is (A − B)/4 − ln 0.75, for chi-squares A and B of two degrees of freedom.
    pair = GaussianPair([0, 0], np.diag([1.5, 0.5]), [0, 0], np.eye(2)).repeat(2)
    true_positives, _ = pair.attack_rates(60 / 4 - math.log(0.75))
    assert true_positives == pytest.approx(math.exp(-30) / 2, rel=1e-11, abs=0)


@given(st.floats(-5, 5), st.floats(-9, 1), st.booleans(), st.floats(-3, 3))
def test_one_dimension_matches_the_closed_form(mean, log_gap, wider, log_epsilon):
    variance, epsilon = math.exp((1 if wider else -1) * 10**log_gap), 10**log_epsilon
    found = GaussianPair(mean, variance, 0, 1).log_delta(epsilon, "forward")
    assert close(found, references.scalar_log_delta(mean, variance, epsilon))


@given(st.floats(1.01, 20), st.integers(1, 500), st.floats(0, 300))
def test_isotropic_pairs_match_incomplete_gammas(variance, count, epsilon):
    found = GaussianPair(0, variance, 0, 1).repeat(count).log_delta(epsilon)
    assert close(found, references.isotropic_log_delta(variance, count, epsilon))


@given(SEEDS, st.integers(1, 8), st.integers(0, 2))
def test_affine_maps_change_nothing_even_into_more_dimensions(seed, size, extra):
    random = np.random.default_rng(seed)
    mean0, cov0, mean1, cov1 = random_gaussians(random, size)
    turn = np.linalg.qr(random.normal(size=(size + extra, size)))[0] * random.uniform(1, 3, size)
    units = 10 ** random.uniform(-6, 6, size + extra)
    turn, move = units[:, None] * turn, units * random.normal(size=size + extra)
    mapped = GaussianPair(
        turn @ mean0 + move, turn @ cov0 @ turn.T, turn @ mean1 + move, turn @ cov1 @ turn.T
    )
    epsilons = [0.0, 0.5, 4.0]
    expected = GaussianPair(mean0, cov0, mean1, cov1).log_delta(epsilons)
    assert mapped.log_delta(epsilons) == pytest.approx(expected, rel=1e-9, abs=1e-9)
    assert any("subspace" in warning for warning in mapped.warnings) == bool(extra)


def test_composition_and_repetition_equal_block_diagonal_pairs():
    random = np.random.default_rng(1)
    one, two = random_gaussians(random, 2), random_gaussians(random, 3)
    joined = [
        np.concatenate([a, a, b]) if a.ndim == 1 else block_diag(a, a, b)
        for a, b in zip(one, two, strict=True)
    ]
    composed = GaussianPair(*one).repeat(2).compose(GaussianPair(*two))
    assert composed.dimension == 7
    for direction in ("forward", "reverse"):
        expected = GaussianPair(*joined).log_delta([0.0, 3.0, 30.0], direction)
        assert composed.log_delta([0.0, 3.0, 30.0], direction) == pytest.approx(expected, abs=1e-9)


def test_delta_matches_log_densities_of_real_draws():
    random = np.random.default_rng(2)
    mean0, cov0, mean1, cov1 = random_gaussians(random, 4)
    first, second = stats.multivariate_normal(mean0, cov0), stats.multivariate_normal(mean1, cov1)
    draws = first.rvs(200_000, random_state=random)
    hinge = np.maximum(-np.expm1(0.5 - first.logpdf(draws) + second.logpdf(draws)), 0)
    exact = GaussianPair(mean0, cov0, mean1, cov1).delta(0.5, "forward")
    assert abs(hinge.mean() - exact) < 4 * stats.sem(hinge)


@pytest.mark.parametrize("direction", ["forward", "reverse"])
@pytest.mark.parametrize(("size", "times"), [(1, 1), (2, 1), (5, 3)])
def test_the_papers_two_forms_agree_with_the_contour(size, times, direction):
    pair = GaussianPair(*random_gaussians(np.random.default_rng(size), size)).repeat(times)
    exact = pair.delta(0.2, direction)
    assert pair.two_cdfs(0.2, direction).delta == pytest.approx(exact, abs=1e-9)
    simulated = pair.monte_carlo(0.2, direction, seed=0)
    assert abs(simulated.delta - exact) <= 4 * simulated.error < 0.01
    assert simulated.kind == "estimate"


def test_only_the_tilted_simulation_sees_a_tiny_delta():
    pair = GaussianPair(*random_gaussians(np.random.default_rng(3), 4)).repeat(2)
    exact = pair.delta(100, "forward")
    assert exact < 1e-20
    assert pair.monte_carlo(100, seed=0).delta == 0
    tilted = pair.monte_carlo(100, tilted=True, seed=0)
    assert abs(tilted.delta - exact) < 4 * tilted.error < 0.2 * exact


@pytest.mark.peer
def test_tails_agree_with_gx2():
    gx2 = pytest.importorskip("gx2")
    variances, means = np.array([1.5, 0.7, 1.2, 0.9]), np.array([0.3, 0.1, 0.0, 0.4])
    excess = variances - 1
    offset = -(np.log(variances) + means**2 / excess).sum() / 2
    noncentrality = variances * means**2 / excess**2
    expected = gx2.cdf(1.0, excess / 2, np.ones(4), noncentrality, 0, offset, side="upper")
    true_positives, _ = GaussianPair(
        means, np.diag(variances), np.zeros(4), np.eye(4)
    ).attack_rates(1.0)
    assert true_positives == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("epsilon", [0.0, 1.0, 40.0])
def test_attack_rates_are_the_two_terms_of_delta(epsilon):
    true_positives, false_positives = GaussianPair(3, 1, 0, 1).attack_rates(epsilon)
    assert true_positives == pytest.approx(stats.norm.sf(epsilon / 3 - 1.5), rel=1e-9, abs=0)
    assert false_positives == pytest.approx(stats.norm.sf(epsilon / 3 + 1.5), rel=1e-9, abs=0)


@given(SEEDS, st.floats(-300, -2))
def test_epsilon_inverts_delta_on_the_safe_side(seed, log_delta):
    profile = GaussianPair(*random_gaussians(np.random.default_rng(seed), 3)).profile
    epsilon = profile.epsilon(10**log_delta)
    assert profile.delta(epsilon) <= 10**log_delta < profile.delta(epsilon * (1 - 1e-9))


@pytest.mark.parametrize("under", ["first", "second"])
def test_the_loss_distribution_matches_log_densities_of_real_draws(under):
    random = np.random.default_rng(4)
    mean0, cov0, mean1, cov1 = random_gaussians(random, 3)
    first, second = stats.multivariate_normal(mean0, cov0), stats.multivariate_normal(mean1, cov1)
    draws = (first if under == "first" else second).rvs(200_000, random_state=random)
    losses = first.logpdf(draws) - second.logpdf(draws)
    found = GaussianPair(mean0, cov0, mean1, cov1).loss_distribution(under)
    assert abs(found.mean - losses.mean()) < 4 * stats.sem(losses)
    assert found.standard_deviation == pytest.approx(losses.std(), rel=0.02)
    quantiles = np.quantile(losses, [0.01, 0.5, 0.9])
    assert found.tail(quantiles) == pytest.approx([0.99, 0.5, 0.1], abs=0.005)


@pytest.mark.parametrize("under", ["first", "second"])
def test_a_narrow_gaussians_loss_is_bounded_above(under):
    found = GaussianPair(0, 1, 0, 4).loss_distribution(under)
    assert found.support == pytest.approx((-math.inf, math.log(2)))
    assert found.tail(0.7) == 0 < found.tail(0.69)
    assert GaussianPair(0, 1, 0, 1).loss_distribution(under).tail([-1, 0]).tolist() == [1, 0]


@pytest.mark.parametrize("variances", [(4, 1), (1, 4)])
def test_the_profile_takes_the_harder_direction_in_either_order(variances):
    profile = GaussianPair(0, variances[0], 0, variances[1]).profile
    assert close(math.log(profile.delta(1)), references.scalar_log_delta(0, 4, 1))


def test_the_tradeoff_curve_is_that_of_the_best_attack():
    rates = np.linspace(0, 1, 11)
    expected = GaussianProfile(1, neighbours="").tradeoff(rates)
    assert GaussianPair(1, 1, 0, 1).profile.tradeoff(rates) == pytest.approx(expected, abs=1e-7)
    # Against a wider Gaussian, the best attack rejects both tails.
    false_negatives = 2 * stats.norm.cdf(stats.norm.isf(0.025) / 2) - 1
    assert GaussianPair(0, 4, 0, 1).profile.tradeoff(0.05) == pytest.approx(
        false_negatives, abs=1e-7
    )


def test_zero_leakage_holds_in_the_easy_direction_only():
    pair = GaussianPair([0, 0], np.eye(2), [0, 0], [[2, 1], [1, 2]])
    threshold = pair.zero_leakage_epsilon("forward")
    assert threshold == pytest.approx(math.log(3) / 2)
    assert pair.delta(threshold, "forward") == 0 < pair.delta(threshold * (1 - 1e-15), "forward")
    assert pair.delta(threshold * (1 - 1e-15), "forward") < 1e-15
    assert pair.delta(threshold, "reverse") > 0.1
    assert pair.zero_leakage_epsilon() == pair.profile.epsilon(0) == math.inf


@pytest.mark.parametrize(
    "gaussians",
    [
        ([0, 0], [[1, 1], [1, 1]], [0, 0], [[1, -1], [-1, 1]]),
        ([0, 0], [[1, 1], [1, 1]], [0, 0], np.outer([1, 1 + 1e-9], [1, 1 + 1e-9])),
        ([0, 1e-9], [[1, 1], [1, 1]], [0, 0], [[1, 1], [1, 1]]),
        ([0, 0], [[1, 1], [1, 1]], [0, 0], [[2, 1], [1, 2]]),
        (0, 0, 1e-300, 0),
    ],
)
def test_different_supports_have_no_privacy(gaussians):
    pair = GaussianPair(*gaussians).repeat(2)
    assert pair.disjoint
    assert "supports differ" in pair.warnings[0]
    assert pair.delta(1e3, "forward") == pair.delta(math.inf, "reverse") == 1
    assert pair.profile.epsilon(0.99) == math.inf
    assert pair.sensitivity.profile().delta(5) == pair.monte_carlo(1).delta == 1


def test_identical_gaussians_and_only_they_leak_nothing():
    assert GaussianPair(1, 0, 1, 0).profile.epsilon(0) == 0
    assert GaussianPair([1, 2], np.diag([3, 0]), [1, 2], np.diag([3, 0])).delta(0) == 0
    assert GaussianPair(1e-200, 1, 0, 1).delta(0) > 0
    assert GaussianPair(1, 1, 0, 1).delta(1e300) > 0


def test_ill_conditioning_is_reported_with_an_error_that_holds():
    turn = np.array([[3, 4], [-4, 3]])  # whole numbers keep the inputs exact
    scales = np.array([2.0**30, 1])
    pair = GaussianPair(
        [0, 0], (turn * scales * [1, 1.25]) @ turn.T, [0, 0], (turn * scales) @ turn.T
    )
    assert "ill-conditioned" in pair.warnings[0]
    expected = references.scalar_log_delta(0, 1.25, 1)
    assert pair.log_delta(1) == pytest.approx(expected, abs=pair.condition * 1e-14)


@given(SEEDS, st.sampled_from([1, 2, 10]))
def test_evenly_spaced_points_that_share_a_path_match_points_taken_alone(seed, size):
    random = np.random.default_rng(seed)
    stretch = random.choice([-1, 1], size) * 10 ** random.uniform(-4, 1, size)
    loss = PrivacyLoss.from_blocks(
        stretch, random.choice([1, 2, 1000], size), 10 ** random.uniform(-6, 2, size)
    )
    last = min(
        loss.mean + loss.standard_deviation * 10 ** random.uniform(-1, 3), 0.999 * loss.maximum
    )
    points = np.linspace(0, last, 100)
    for function in (loss.log_delta, loss.log_tail):
        alone = function(points[::-1])[::-1]  # falling points never share
        assert function(points) == pytest.approx(alone, rel=1e-13, abs=1e-10)


def test_a_whole_curve_keeps_nine_digits_down_to_the_smallest_floats():
    epsilons = np.linspace(0, 364, 200)
    expected = [references.scalar_log_delta(0.5, 1.5, epsilon) for epsilon in epsilons]
    found = GaussianPair(0.5, 1.5, 0, 1).log_delta(epsilons, "forward")
    assert found == pytest.approx(expected, rel=0, abs=1e-9)


@given(SEEDS)
def test_delta_falls_with_epsilon_over_many_scales(seed):
    random = np.random.default_rng(seed)
    stretch = random.choice([-1, 0, 1], 3) * 10 ** random.uniform(-12, 2.3, 3)
    loss = PrivacyLoss.from_blocks(
        stretch, random.choice([1, 2, 10**6], 3), 10 ** random.uniform(-20, 6, 3)
    )
    logs = loss.log_delta(np.concatenate([[0], np.geomspace(1e-15, 1e300, 64)]))
    finite = logs[np.isfinite(logs)]
    assert (np.diff(finite) <= 1e-9 * np.maximum(1, -finite[1:])).all()
    assert logs[-1] < -1e100


@pytest.mark.parametrize(
    ("mean", "cov", "message"),
    [
        ([0, 0], [[1, 0.5], [0.4, 1]], "cov0 must be symmetric"),
        ([0, 0], [[1e-20, 1e-21], [0, 1e-20]], "cov0 must be symmetric"),
        ([0, 0], [[1, 1.5], [1.5, 1]], "cov0 must be positive semidefinite"),
        ([0, 0], [[1, 0], [0, -1e-30]], "cov0 must be positive semidefinite"),
        ([0, 0], [[0, 1e-9], [1e-9, 1]], "cov0 must be positive semidefinite"),
        ([0, 0], [[1, 0], [0, math.nan]], "cov0 must hold finite numbers"),
        ([0, math.inf], np.eye(2), "mean0 must hold finite numbers"),
        ([0, 0], [1, 1], "cov0 must be 2 × 2"),
        ([0, 0], [[1, 0], [0]], "cov0 must hold real numbers"),
        ([0, 0, 0], np.eye(3), "mean1 must have 3 entries"),
        ([], [], "mean0 must be a vector"),
        ([0, 0], 1e120 * np.eye(2), "limit of 1e100"),
        ([0, 1e308], np.eye(2), "limit of 1e50"),
    ],
)
def test_bad_gaussians_are_refused(mean, cov, message):
    with pytest.raises(InputError, match=message):
        GaussianPair(mean, cov, [0, 0], np.eye(2))


def test_bad_arguments_are_refused():
    pair = GaussianPair(1, 1, 0, 1)
    for call, message in [
        (lambda: pair.log_delta(math.nan), "epsilon"),
        (lambda: pair.log_delta(1, "backward"), "direction"),
        (lambda: pair.monte_carlo(1, "both"), "direction"),
        (lambda: pair.monte_carlo(1, samples=10**11), "samples"),
        (lambda: pair.loss_distribution("both"), "under"),
        (lambda: pair.loss_distribution().tail(math.nan), "threshold"),
        (lambda: GaussianPair(1, 0, 0, 0).loss_distribution(), "supports differ"),
        (lambda: pair.repeat(0), "times"),
        (lambda: pair.compose(3), "other"),
        (lambda: GaussianPair(1, 1, 0, 1, device="gpu"), "device"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
