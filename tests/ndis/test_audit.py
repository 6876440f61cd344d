import math

import numpy as np
import pytest

from workbench import InputError, ndis

TARGET = {"epsilon": 1, "delta": 1e-5}
DOMAIN = ndis.Domain(row_norm=2, max_rows=12)
ROWS = np.random.default_rng(0).uniform(-0.5, 0.5, (12, 3)) * [1, 1, 0]
VARIANCE = ndis.lift(ndis.OutputChange(mean=2, covariance=0, rank=0), **TARGET).variance


def noisy_sum(rows, variance=VARIANCE):
    return rows.sum(axis=0), variance * np.eye(3)


def run(mechanism, rows=ROWS, labels=None, **changes):
    return ndis.audit(
        mechanism, rows, labels, **{"domain": DOMAIN, **TARGET, "pairs": 60, **changes}
    )


def test_a_tight_mechanism_survives_and_one_with_a_little_less_noise_does_not():
    found = run(noisy_sum)
    assert (found.verdict, found.kind) == ("no violation found", "lower bound")
    assert found.delta == pytest.approx(1e-5, rel=1e-6)
    assert run(lambda rows: noisy_sum(rows, VARIANCE * 0.9999)).verdict == "refuted"


def test_the_tight_projection_survives_and_a_ridge_from_the_data_does_not():
    ridge = ndis.projection_ridge(**TARGET, columns=50, row_norm=2)

    def project(rows, ridge=ridge):
        return np.zeros(3), rows.T @ rows + ridge * np.eye(3)

    found = run(project, times=50)
    assert (found.verdict, found.delta) == ("no violation found", pytest.approx(1e-5, rel=1e-6))
    found = run(lambda rows: project(rows, ridge * (rows**2).sum(axis=1).max(initial=0)), times=50)
    assert (found.verdict, found.delta) == ("refuted", 1)


def test_the_worst_pair_reproduces_its_delta_and_its_witness():
    def shaped(rows):
        return rows.sum(axis=0), VARIANCE * (np.eye(3) + rows.T @ rows / 4)

    found = run(shaped)
    pair = ndis.GaussianPair(*shaped(found.rows), *shaped(np.delete(found.rows, found.index, 0)))
    assert found.verdict == "refuted"
    assert pair.delta(1, found.direction) == found.delta
    true_positives, false_positives = pair.attack_rates(1, found.direction)
    assert true_positives - math.e * false_positives == pytest.approx(found.delta)


@pytest.mark.parametrize("labels", [{"labels": (0, 1, 5)}, {"label_range": (0, 5)}])
@pytest.mark.parametrize("count", [0, 1, 12])
def test_every_dataset_tried_is_inside_the_domain(labels, count):
    seen = []

    def mechanism(rows, values):
        seen.append((rows.copy(), values.copy()))
        mean = values @ rows
        rows[:] = values[:] = 99  # edits must not reach the next dataset
        return mean, 100 * np.eye(3)

    domain = ndis.Domain(row_norm=2, max_rows=12, **labels)
    found = run(mechanism, ROWS[:count], np.ones(count), domain=domain, pairs=200)
    sizes = [len(rows) for rows, _ in seen]
    assert (min(sizes), max(sizes), len(found.trials)) == (0, 12, 200)
    assert np.linalg.norm(np.concatenate([rows for rows, _ in seen]), axis=1).max() <= 2 + 1e-12
    values = np.concatenate([values for _, values in seen])
    assert (values.min(), values.max()) == (0, 5)
    assert "label_range" in labels or set(values) <= {0, 1, 5}
    assert found.labels[found.index] == 5


def test_hill_climbing_finds_a_row_that_the_planned_pairs_miss():
    def bump(rows):
        return np.exp(-((rows - [0.8, -0.9, 0.7]) ** 2).sum(axis=1)).sum(), 9.0

    assert run(bump, pairs=400).pair.sensitivity.shift > 0.97 / 3


def test_outputs_that_cannot_be_compared_refute():
    assert run(lambda rows: (np.zeros(len(rows) + 1), np.eye(len(rows) + 1))).delta == 1
    assert run(lambda rows: noisy_sum(rows, 1e-200)).verdict == "refuted"


def test_failures_inside_the_domain_are_reported():
    found = run(lambda rows: (rows.sum(axis=0) * (1 / len(rows)), 1e3 * np.eye(3)))
    assert "could not be evaluated" in found.warnings[0]
    assert "ZeroDivisionError" in found.warnings[0]


def test_trials_are_named_by_their_family():
    assert {family for family, _ in run(noisy_sum).trials} == set(ndis.AUDIT_FAMILIES)


@pytest.mark.parametrize("name", ["sum", "projection"])
def test_the_tight_examples_attain_their_claim(name):
    found = ndis.audit_example(name, epsilon=2, delta=1e-7, rows=5, dimension=2, pairs=20)
    assert isinstance(found, ndis.Audit)
    assert (found.verdict, found.delta) == ("no violation found", pytest.approx(1e-7, rel=1e-6))
    assert (len(found.trials), found.rows.shape[1]) == (20, 2)


@pytest.mark.parametrize(
    "change", [{"name": "mean"}, {"rows": 101}, {"dimension": 201}, {"max_rows": 0}, {"delta": 0}]
)
def test_bad_examples_are_refused(change):
    with pytest.raises(InputError, match=f"^{next(iter(change))} must"):
        ndis.audit_example(**{"name": "sum", **TARGET, **change})


def test_bad_input_is_refused():
    random = np.random.default_rng(0)
    for call, message in [
        (lambda: run("print"), "must be a function"),
        (lambda: run(lambda rows: rows.sum(axis=0)), r"\(mean, covariance\)"),
        (lambda: run(lambda rows: (random.normal(size=3), np.eye(3))), "two different results"),
        (lambda: run(lambda rows: ([0, 0], [[1, 1.5], [1.5, 1]])), "semidefinite"),
        (lambda: run(noisy_sum, 9 * ROWS), "row_norm"),
        (lambda: run(noisy_sum, np.zeros((13, 3))), "max_rows"),
        (lambda: run(noisy_sum, ROWS, np.ones(12)), "labels"),
        (lambda: run(noisy_sum, delta=math.nan), "delta"),
        (lambda: ndis.Domain(row_norm=1, max_rows=2, label_range=(1, 0)), "label_range"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
