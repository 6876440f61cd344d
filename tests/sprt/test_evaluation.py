import math

import numpy as np
import pytest

from tests.sprt.helpers import assert_follows, asymmetric, designed
from workbench import InputError, sprt
from workbench.core import Kind


def test_evaluate_is_exact_within_its_limit_and_otherwise_a_labelled_estimate():
    test = asymmetric("laplace")
    exact = test.stopping_law(0.3)
    assert np.array_equal(sprt.evaluate(test, 0.3).pmf, exact.pmf)
    estimate = sprt.evaluate(designed("laplace", epsilon=0.1), 0.3, max_work=1e8)
    assert estimate.kind == Kind.ESTIMATE
    assert 100 < estimate.trials < 10_000
    assert abs(estimate.mean - 3454) < 4 * estimate.mean_se
    assert sprt.evaluate(test, 0.3, max_work=1).trials == 4
    assert sprt.evaluate(asymmetric("subsampled"), 0.3).trials == 10_000


@pytest.mark.parametrize("rates", [(0.2, 0.65), (0.65, 0.2)])
def test_performance_is_measured_at_the_callers_hypotheses(rates):
    test = designed("batched", *rates, alpha=0.02, beta=0.2)
    under_h0, under_h1 = map(test.stopping_law, rates)
    found, simulated = sprt.performance(test), sprt.simulate_performance(test, 20_000)
    assert found.under_h0.accept_h1 == under_h0.accept_h1
    assert found.under_h1.accept_h0 == under_h1.accept_h0
    assert found.samples == pytest.approx(np.mean([under_h0.mean, under_h1.mean]))
    assert (found.kind, found.samples_se, simulated.kind) == (Kind.EXACT, 0, Kind.ESTIMATE)
    assert_follows(simulated.under_h0, under_h0)
    assert_follows(simulated.under_h1, under_h1)
    assert sprt.Performance(test, under_h0, simulated.under_h1).kind == Kind.ESTIMATE


def test_the_standard_error_of_the_average_matches_the_spread_between_seeds():
    runs = [sprt.simulate_performance(designed("batched"), 500, seed=seed) for seed in range(200)]
    spread = np.std([run.samples for run in runs])
    assert spread == pytest.approx(np.mean([run.samples_se for run in runs]), rel=0.15)


def test_a_limit_on_steps_lowers_the_trials_under_both_hypotheses_alike():
    found = sprt.simulate_performance(designed("laplace", 0.05, 0.25), 10**6, max_steps=1e6)
    assert found.under_h0.trials == found.under_h1.trials
    steps = found.under_h0.trials * max(found.under_h0.mean, found.under_h1.mean)
    assert 0.7e6 < steps < 1.3e6


def test_the_most_efficient_test_has_the_lowest_mean_in_either_order():
    tests = [asymmetric(method) for method in ("laplace", "calibrated", "batched", "gaussian")]
    means = [test.stopping_law(0.2).mean + test.stopping_law(0.65).mean for test in tests]
    for candidates in (tests, tests[::-1]):
        assert sprt.most_efficient(candidates).test is tests[np.argmin(means)]


def test_a_test_that_gives_up_does_not_win():
    capped, patient = designed("laplace", max_samples=5), designed("batched")
    found = sprt.performance(capped)
    assert found.samples < sprt.performance(patient).samples
    assert found.undecided == pytest.approx(1, abs=0.01)
    assert sprt.most_efficient([patient, capped]).test is patient
    assert sprt.most_efficient([capped]) is None


def test_a_clear_loser_is_never_measured_in_full():
    measured = []

    def measure(test, max_work):
        measured.append((test.method, max_work == 1e9))
        return sprt.performance(test, max_work=max_work)

    sprt.most_efficient([designed("batched"), designed("laplace")], max_work=1e9, measure=measure)
    assert measured == [("batched", True), ("laplace", False)]


@pytest.mark.parametrize("rates", [(0.05, 0.4), (0.4, 0.05)])
def test_the_log_likelihood_ratio_has_mean_zero_at_the_zero_drift_rate(rates):
    (p0, p1), p = rates, designed("wald", *rates).zero_drift_rate
    drift = p * math.log(p1 / p0) + (1 - p) * math.log((1 - p1) / (1 - p0))
    assert drift == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda test: sprt.evaluate("batched", 0.3), "test must"),
        (lambda test: sprt.evaluate(test, 2), "p must"),
        (lambda test: sprt.evaluate(test, 0.3, max_work=math.nan), "max_work"),
        (lambda test: sprt.performance(None), "test must"),
        (lambda test: sprt.performance(test, seed=-1), "seed"),
        (lambda test: sprt.simulate_performance(test, 0), "trials"),
        (lambda test: sprt.simulate_performance(test, max_steps=0), "max_steps"),
        (lambda test: sprt.most_efficient([test, "laplace"]), "test must"),
        (lambda test: sprt.most_efficient([test], max_work=0), "max_work"),
        (lambda test: sprt.sample_path(test, math.nan), "p must"),
        (lambda test: sprt.sample_path(test, 0.3, max_samples=0), "max_samples"),
        (lambda test: sprt.adversarial_stream(test, "ones", 10), "pattern"),
        (lambda test: sprt.adversarial_stream(test, "turning", 10**9), "length"),
        (lambda test: sprt.audit(test, max_steps=math.nan), "max_steps"),
        (lambda test: sprt.audit(test).outcome_losses("high"), "decision"),
        (lambda test: sprt.audit(test).survival_loss_bounds([1]), "exact audit"),
        (lambda test: test.stopping_law(0.3).survival([math.nan]), "steps"),
        (lambda test: sprt.design(0.3, 0.7, epsilon=1, max_work=-1), "max_work"),
        (lambda test: sprt.Noise.laplace(1, split=1), "split"),
        (lambda test: sprt.Noise.normal(math.nan), "deviation"),
    ],
)
def test_bad_arguments_are_refused_by_name(call, named):
    with pytest.raises(InputError, match=named):
        call(designed("batched"))
