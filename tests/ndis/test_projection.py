import functools
import math
import tracemalloc

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.ndis import references
from workbench import InputError, ndis
from workbench.ndis import projection

DELTAS, CALIBRATIONS = references.cases("rp_delta"), references.cases("rp_calibration")
TARGET = {"epsilon": 1, "delta": 1e-5, "columns": 100, "row_norm": 1}


def unit_rows(seed, count, width):
    rows = np.random.default_rng(seed).normal(size=(count, width))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def sketch_pair(first, second, ridge, columns):
    zero, eye = np.zeros(first.shape[1]), np.eye(first.shape[1])
    covs = [rows.T @ rows + ridge * eye for rows in (first, second)]
    return ndis.GaussianPair(zero, covs[0], zero, covs[1]).repeat(columns)


@pytest.mark.parametrize("case", DELTAS.values(), ids=DELTAS)
def test_reference_deltas(case):
    delta = ndis.projection_profile(case["leverage"], columns=case["r"]).delta(case["epsilon"])
    assert references.close(math.log(delta), case["log_delta"])


@pytest.mark.parametrize("case", CALIBRATIONS.values(), ids=CALIBRATIONS)
def test_reference_calibrations(case):
    target = {name: case[name] for name in ("epsilon", "delta", "row_norm", "neighbours")}
    plan = ndis.Projection(**target, columns=case["r"])
    assert plan.leverage == pytest.approx(case["p_star"], rel=1e-8)
    assert case["ridge_tight"] <= plan.ridge == pytest.approx(case["ridge_tight"], rel=1e-8)
    if case["ridge_paper"]:
        paper = ndis.projection_ridge(**target, columns=case["r"], method="paper")
        assert paper == pytest.approx(case["ridge_paper"], rel=1e-8)


def test_the_baselines():
    ridges = [
        ndis.projection_ridge(**TARGET, method=m)
        for m in ("sheffet", "blocki", "blocki_multiplied")
    ]
    assert [float(f"{r:.{n}g}") for r, n in zip(ridges, (4, 3, 2), strict=True)] == [
        262.9,
        876,
        1.1e8,
    ]
    assert f"{ndis.Projection(**TARGET, method='sheffet').profile.delta(1):.0e}" == "2e-79"


def test_a_baseline_that_misses_its_target_releases_nothing():
    plan = ndis.Projection(**{**TARGET, "epsilon": 200}, method="blocki")
    assert plan.profile.delta(200) > 1e-5
    with pytest.raises(InputError, match="misses this target"):
        plan.release(np.eye(2))


@given(st.floats(-3, 3), st.floats(-100, -0.5), st.integers(1, 2000))
def test_one_row_against_none_attains_the_target(log_epsilon, log_delta, columns):
    epsilon, delta = 10**log_epsilon, 10**log_delta
    ridge = ndis.projection_ridge(epsilon, delta, columns, row_norm=3)
    with mpmath.workdps(60):
        reached = references.isotropic_log_delta(1 + 9 / mpmath.mpf(ridge), columns, epsilon)
    assert math.log(delta) - 1e-8 < reached <= math.log(delta)


@given(st.integers(0, 2**32), st.integers(1, 12), st.sampled_from(["add_remove", "replace"]))
def test_no_real_neighbours_exceed_the_target(seed, count, neighbours):
    rows = unit_rows(seed, count + 1, 4)
    ridge = ndis.projection_ridge(**TARGET, neighbours=neighbours)
    other = rows[1:] if neighbours == "replace" else rows[1:-1]
    assert sketch_pair(rows[:-1], other, ridge, 100).delta(1) <= 1e-5


def test_orthogonal_rows_attain_the_target_for_replacement():
    ridge = ndis.projection_ridge(**TARGET, neighbours="replace")
    pair = sketch_pair(np.eye(2)[:1], np.eye(2)[1:], ridge, 100)
    assert pair.delta(1) == pytest.approx(1e-5, rel=1e-7)


@pytest.mark.parametrize("options", [{}, {"method": "paper"}, {"neighbours": "replace"}])
def test_the_worst_pair_has_the_projections_profile(options):
    plan, epsilons = ndis.Projection(**{**TARGET, "row_norm": 3}, **options), [0.0, 1.0, 5.0]
    expected = plan.profile.delta(epsilons)
    assert plan.worst_pair().delta(epsilons) == pytest.approx(expected, rel=1e-9, abs=0)


def test_the_incomplete_gamma_formula_holds_until_it_underflows():
    plan = ndis.Projection(**{**TARGET, "row_norm": 3})
    expected = math.exp(references.isotropic_log_delta(1 + 9 / plan.ridge, 100, 2))
    assert plan.incomplete_gamma_delta(2) == pytest.approx(expected, rel=1e-9, abs=0)
    assert plan.incomplete_gamma_delta(100) is None
    with pytest.raises(InputError, match="add_remove"):
        ndis.Projection(**TARGET, neighbours="replace").incomplete_gamma_delta(1)


@pytest.mark.parametrize("options", [{"sampling_rate": 0.5}, {"eigenvalue_noise": 10}])
def test_the_gaussian_checks_refuse_mixtures(options):
    plan = ndis.Projection(**TARGET, **options)
    for call in (plan.worst_pair, lambda: plan.incomplete_gamma_delta(1)):
        with pytest.raises(InputError, match="mixture"):
            call()


def test_a_rows_leverage_gives_its_exact_delta():
    rows = unit_rows(0, 30, 4)
    leverage = ndis.leverage_scores(rows, ridge=2).scores[0]
    expected = sketch_pair(rows, rows[1:], 2, 10).delta(1)
    assert ndis.projection_profile(leverage, columns=10).delta(1) == pytest.approx(
        expected, rel=1e-9
    )
    assert ndis.projection_profile(1, columns=10).delta(50) == 1
    assert ndis.projection_profile(0, columns=10).delta(0) == 0


def test_the_release_has_the_distribution_of_the_literal_mechanism():
    rows = unit_rows(1, 60, 3) * [3, 1, 0.2]
    plan = ndis.Projection(epsilon=300, delta=1e-5, columns=20_000, row_norm=1)
    sketch, random = plan.release(rows, seed=0), np.random.default_rng(0)
    clipped = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    literal = clipped.T @ random.normal(size=(60, 20_000))
    literal += plan.ridge**0.5 * random.normal(size=(3, 20_000))
    for direction in [*np.eye(3), np.ones(3)]:
        assert stats.ks_2samp(direction @ sketch.matrix, direction @ literal).pvalue > 1e-3
    assert sketch.gram() == pytest.approx(clipped.T @ clipped, abs=1.5)


def test_releases_are_fresh_unless_seeded():
    plan, empty = ndis.Projection(**TARGET), np.empty((0, 2))
    first, second, seeded = plan.release(empty), plan.release(empty), plan.release(empty, seed=1)
    assert (first.private, seeded.private) == (True, False)
    assert not np.array_equal(first.matrix, second.matrix)
    assert np.array_equal(seeded.matrix, plan.release(empty, seed=1).matrix)


def test_clipping_survives_huge_rows_and_spares_short_ones():
    clipped = ndis.clip_rows(np.array([[3e300, 4e300], [0.1, 0.2], [0, 0], [1e-320, 0]]), 1.0)
    assert clipped[0] == pytest.approx([0.6, 0.8])
    assert clipped[1:].tolist() == [[0.1, 0.2], [0, 0], [1e-320, 0]]
    assert np.linalg.norm(ndis.clip_rows(7 * unit_rows(0, 1000, 9), 1.0), axis=1).max() <= 1


def test_sampling_saves_ridge_and_its_mixture_meets_the_target():
    plan = ndis.Projection(epsilon=1, delta=1e-3, columns=5, row_norm=1, sampling_rate=0.1)
    assert plan.ridge < ndis.projection_ridge(1, 1e-3, 5, 1)
    # One row against none: the squared length is a mixture of two scaled chi-squares.
    lengths = np.linspace(0, 400 * plan.ridge, 400_001)
    without, having = (stats.chi2.pdf(lengths, 5, scale=plan.ridge + extra) for extra in (0, 1))
    mixed = 0.9 * without + 0.1 * having
    deltas = [
        np.trapezoid(np.maximum(p - math.e * q, 0), lengths)
        for p, q in ((mixed, without), (without, mixed))
    ]
    assert deltas == pytest.approx([1e-3, 0], rel=1e-5)
    assert 0.999e-3 < plan.profile.delta(1) <= 1e-3


def test_sampled_sketches_are_unbiased():
    rows = unit_rows(2, 20_000, 2)
    plan = ndis.Projection(**{**TARGET, "columns": 20_000}, sampling_rate=0.3)
    assert plan.release(rows, seed=0).gram() == pytest.approx(rows.T @ rows, abs=600)


def test_the_eigenvalue_test_drops_the_ridge_only_for_well_spread_data():
    plan = ndis.Projection(**TARGET, eigenvalue_noise=10)
    assert 0.999e-5 < plan.profile.delta(1) <= 1e-5
    assert plan.release(unit_rows(0, 2000, 3), seed=0).ridge == 0
    assert plan.release(np.tile([1, 0, 0], (2000, 1)), seed=0).ridge == plan.ridge
    with pytest.raises(InputError, match="eigenvalue_noise is too small"):
        ndis.Projection(**TARGET, eigenvalue_noise=1)


def test_the_ridge_subtracts_a_noisy_lower_bound_on_the_smallest_eigenvalue():
    plan = ndis.Projection(**{**TARGET, "columns": 2000}, eigenvalue_noise=10)
    rows, random = np.repeat(np.eye(2), [140, 300], axis=0), np.random.default_rng(0)
    ridges = np.array([plan.release(rows, seed=random).ridge for _ in range(800)])
    # The bound may exceed the eigenvalue, 140, with probability δ/3.
    expected = stats.norm(140 - 10 * stats.norm.isf(1e-5 / 3), 10)
    assert abs((plan.ridge - ridges).mean() - expected.mean()) < 3 * 10 / 800**0.5
    assert stats.kstest(plan.ridge - ridges, expected.cdf).pvalue > 1e-3


@pytest.mark.parametrize("count", [0, 40, 80, 120])
def test_the_eigenvalue_test_meets_its_target_by_integration(count):
    """In one dimension, integrate the exact δ given the noisy eigenvalue over that eigenvalue."""
    plan = ndis.Projection(**TARGET, eigenvalue_noise=10)
    normals = np.linspace(-8, 8, 161)
    for own, other in ((count + 1, count), (count, count + 1)):
        total = 0
        for normal in normals:
            ridge = projection.ridge_given(plan, own, normal)
            spent = stats.norm.logpdf(normal) - stats.norm.logpdf(normal + (own - other) / 10)
            pair = ndis.GaussianPair(0, own + ridge, 0, other + ridge).repeat(100)
            total += 0.1 * stats.norm.pdf(normal) * pair.delta(1 - spent, "forward")
        assert total <= 1e-5


def test_leverage_matches_the_hat_matrix_whatever_the_units_and_dependence():
    rows = unit_rows(3, 200, 4)
    expected = (np.linalg.qr(rows)[0] ** 2).sum(axis=1)
    awkward = np.column_stack([rows * [1e-9, 1, 1e9, 1], rows[:, 1] + rows[:, 3], np.zeros(200)])
    assert ndis.leverage_scores(awkward).scores == pytest.approx(expected, rel=1e-9)
    ridged = np.diag(rows @ np.linalg.solve(rows.T @ rows + 3 * np.eye(4), rows.T))
    assert ndis.leverage_scores(9 * rows, ridge=3, row_norm=1).scores == pytest.approx(ridged)


def test_leverage_needs_less_memory_than_the_table():
    rows = unit_rows(4, 300_000, 10)
    tracemalloc.start()
    total = ndis.leverage_scores(rows, device="cpu").scores.sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == pytest.approx(10)
    assert peak < rows.nbytes / 2


def test_simulated_errors_match_those_of_real_releases():
    rows, plan = (
        ndis.clip_rows(unit_rows(5, 400, 4) * [2, 1, 0.5, 0.5], 1.0),
        ndis.Projection(**TARGET),
    )
    truth = rows.T @ rows
    real = [np.linalg.norm(plan.release(rows, seed=seed).gram() - truth) for seed in range(200)]
    trials = ndis.SketchTrials(
        rows, columns=100, sampling_rate=1, repeats=200, seed=0, device="cpu"
    )
    tight, loose = (
        trials.errors(plan, 1),
        trials.errors(ndis.Projection(**TARGET, method="blocki"), 1),
    )
    assert stats.ks_2samp(tight.gram, real / np.linalg.norm(truth)).pvalue > 1e-3
    for name in ("ridge", "gram", "pca", "least_squares"):
        assert getattr(tight, name).mean() < getattr(loose, name).mean()


def test_trials_refuse_what_they_would_measure_wrongly():
    plan, trials = ndis.Projection(**TARGET), functools.partial(ndis.SketchTrials, columns=100)
    for call, message in [
        (lambda: trials([[1], [1]]), "at least 2 columns"),
        (lambda: trials([[1, 0]]), "last column"),
        (lambda: trials([[1e200, 1]]), "clipped"),
        (lambda: trials(np.eye(2), repeats=10**9), "repeats"),
        (lambda: trials(2 * np.eye(2)).errors(plan), "clip_rows"),
        (lambda: trials(np.eye(2), columns=5).errors(plan), "5 columns"),
        (lambda: trials(np.eye(2), sampling_rate=0.5).errors(plan), "sampling_rate 0.5"),
        (lambda: trials(np.eye(2)).errors(plan, 0), "components"),
        (lambda: trials(np.eye(2)).errors(30.66), "must be a Projection"),
        (lambda: ndis.clip_rows([[math.nan]], 1), "rows"),
        (lambda: ndis.clip_rows([[1]], 0), "row_norm"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize(
    "change",
    [
        {"epsilon": 0},
        {"epsilon": math.nan},
        {"delta": 0},
        {"columns": 0.5},
        {"row_norm": -1},
        {"method": "best"},
        {"sampling_rate": 1e-6},
        {"neighbours": "replace", "sampling_rate": 0.5},
    ],
)
def test_bad_targets_are_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        ndis.Projection(**{**TARGET, **change})


def test_bad_rows_and_huge_sketches_are_refused():
    with pytest.raises(InputError, match="position 0, 1"):
        ndis.Projection(**TARGET).release([[0, math.nan]])
    with pytest.raises(InputError, match="the limit is"):
        ndis.Projection(**{**TARGET, "columns": 10**9}).release([[0, 1]])
