import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from tests.sprt.helpers import EXACT, assert_follows, asymmetric, designed
from workbench import InputError, sprt
from workbench.core import Kind, progress

CASES = json.loads((Path(__file__).parent / "cases.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_reference_cases(case):
    names = ("p0", "p1", "alpha", "beta", "epsilon", "method")
    distribution = sprt.design(**{name: case[name] for name in names}, delta=1e-5).stopping_law(
        case["p"]
    )
    assert distribution.mean == pytest.approx(case["mean"], rel=1e-4)
    assert distribution.accept_h1 == pytest.approx(case["accept_h1"], rel=2e-3)
    assert abs(distribution.quantile(0.5) - case["median"]) <= 1
    assert distribution.kind == Kind.EXACT


@pytest.mark.parametrize("method", EXACT)
@pytest.mark.parametrize("p", [0.0, 0.2, 0.45, 1.0])
def test_exact_distribution_agrees_with_simulation(method, p):
    test = asymmetric(method, max_samples=150)
    distribution, simulated = test.stopping_law(p), test.simulate(p, 20_000, seed=1)
    assert_follows(simulated, distribution)
    assert abs(simulated.mean - distribution.mean) <= 4.5 * simulated.mean_se + 1e-9


@pytest.mark.parametrize(
    ("method", "family"), [("laplace", stats.laplace), ("gaussian", stats.norm)]
)
def test_recursion_matches_a_sum_over_every_path(method, family):
    # With κ = 0 the thresholds are near, and cross for a good share of the threshold noise.
    length, p = 4, 0.35
    test = asymmetric(method, kappa=0, max_samples=length)
    z_scale, y_scale = test.rule.noise.scales
    paths = np.array(list(np.ndindex(*[2] * length)))
    weights = np.where(paths, p, 1 - p).prod(axis=1)
    totals = paths.cumsum(axis=1) - test.rule.centre * np.arange(1, length + 1)
    lower, upper = -test.rule.low.offset, test.rule.high.offset

    def stops(z):
        low = family.cdf((lower - z - totals) / y_scale)
        high = family.sf((max(upper + z, lower - z) - totals) / y_scale)
        going = np.cumprod(np.column_stack([np.ones(len(paths)), 1 - low - high]), axis=1)[:, :-1]
        return family.pdf(z, scale=z_scale) * (weights @ np.array([going * low, going * high]))

    reach = 30 * z_scale
    slow, _ = integrate.quad_vec(stops, -reach, reach, points=[0, (lower - upper) / 2], epsabs=1e-8)
    distribution = test.stopping_law(p)
    np.testing.assert_allclose([distribution.to_h0, distribution.to_h1], slow, rtol=1e-4)
    assert distribution.undecided == pytest.approx(1 - slow.sum(), rel=1e-4)


def test_wald_is_the_gamblers_ruin_even_when_a_total_lands_on_the_threshold():
    # Each observation doubles or halves the likelihood ratio, so it meets 8 and 1/8 exactly.
    test = sprt.design(1 / 3, 2 / 3, alpha=1 / 8, beta=1 / 8, method="wald")
    assert test.stopping_law(1 / 3).accept_h1 == pytest.approx(1 / 9)
    assert test.stopping_law(0.5).mean == pytest.approx(9)
    assert test.run([1] * 9).samples == test.simulate(1, 10).mean == 3


@settings(max_examples=25)
@given(
    method=st.sampled_from(["wald", "laplace", "gaussian", "batched"]),
    rates=st.tuples(st.floats(0.02, 0.35), st.floats(0.6, 0.98)),
    epsilon=st.floats(1, 200),
    p=st.floats(0, 1),
    cap=st.integers(1, 120),
)
def test_a_distribution_adds_up_and_mirrors_when_the_hypotheses_do(method, rates, epsilon, p, cap):
    options = {"alpha": 0.03, "beta": 0.1, "epsilon": epsilon, "method": method, "max_samples": cap}
    distribution = sprt.design(*rates, **options).stopping_law(p)
    assert (
        distribution.accept_h0 + distribution.accept_h1 + distribution.undecided
        == pytest.approx(1, abs=1e-9)
    )
    assert distribution.pmf.sum() + distribution.undecided == pytest.approx(1, abs=1e-9)
    assert distribution.pmf.min() >= 0 == distribution.pmf[0]
    assert (
        1
        <= distribution.quantile(0)
        <= distribution.quantile(0.5)
        <= distribution.quantile(1)
        <= cap
    )
    mirrored = sprt.design(1 - rates[0], 1 - rates[1], **options).stopping_law(1 - p)
    assert (mirrored.mean, mirrored.accept_h1) == pytest.approx(
        (distribution.mean, distribution.accept_h1), abs=1e-6
    )


@pytest.mark.parametrize("method", ["laplace", "batched"])
def test_a_cap_cuts_the_distribution_short_and_counts_the_rest_as_undecided(method):
    whole = asymmetric(method).stopping_law(0.3)
    cap = whole.quantile(0.6) + 1
    size = {"batch_size": asymmetric(method).batch_size} if method == "batched" else {}
    capped = asymmetric(method, max_samples=cap, **size).stopping_law(0.3)
    assert capped.undecided == pytest.approx(whole.pmf[cap + 1 :].sum())
    assert capped.mean == pytest.approx(np.minimum(np.arange(whole.pmf.size), cap) @ whole.pmf)
    assert capped.quantile(0.999) == cap


@pytest.mark.parametrize("method", ["subsampled", "subsampled_published", "privsprt"])
def test_methods_without_an_exact_distribution_point_to_simulation(method):
    with pytest.raises(InputError, match="use simulate"):
        asymmetric(method).stopping_law(0.3)


def test_huge_work_is_refused_before_it_starts():
    test = sprt.design(0.5, 0.5001, epsilon=1, method="laplace")
    assert "undecided" in test.warnings[0]
    reports = []
    with progress.listen(lambda *report: reports.append(report)):
        with pytest.raises(InputError, match="too much work"):
            test.stopping_law(0.5)
        with pytest.raises(InputError, match="Use at most"):
            test.simulate(0.5, 10**6)
        for method in ("calibrated", "privsprt"):
            with pytest.raises(InputError, match="too much work"):
                sprt.design(0.5, 0.5001, epsilon=1, method=method)
    assert not reports
    with pytest.raises(InputError, match="say too little"):
        sprt.design(1e-9, 3e-9, epsilon=1, method="batched")


def test_a_lower_limit_on_work_is_honoured_under_either_name():
    for name in ("max_work", "most_work"):
        with pytest.raises(sprt.TooMuchWorkError):
            designed("laplace").stopping_law(0.3, **{name: 1e4})
    with pytest.raises(sprt.TooMuchWorkError):
        sprt.design(0.3, 0.7, epsilon=1, method="calibrated", max_work=1e4)


@pytest.mark.parametrize("method", ["laplace", "batched"])
def test_survival_is_one_minus_the_cdf_and_ends_at_the_undecided_share(method):
    found = asymmetric(method, max_samples=60).stopping_law(0.4)
    survival = found.survival(np.arange(found.pmf.size))
    assert survival == pytest.approx(1 - found.pmf.cumsum(), abs=1e-9)
    assert found.survival(10**6) == found.undecided > 0


def test_a_distribution_can_be_cancelled():
    def cancel(fraction, message):
        if fraction:
            raise progress.Cancelled

    with progress.listen(cancel), pytest.raises(progress.Cancelled):
        designed("laplace", epsilon=0.1).stopping_law(0.3)


@pytest.mark.parametrize("p", [-0.1, 1.1, math.nan, "0.3"])
def test_bad_rates_are_refused(p):
    for ask in (asymmetric("laplace").stopping_law, asymmetric("laplace").simulate):
        with pytest.raises(InputError, match="p must be"):
            ask(p)
