import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

from tests.ndis import references
from workbench import InputError, ndis

CASES = references.cases("lifting")
TARGET = {"epsilon": 1, "delta": 1e-5}


def dataset(seed, count, width):
    random = np.random.default_rng(seed)
    rows = ndis.clip_rows(random.normal(size=(count, width)), 1.5)
    return rows, np.where(rows[:, 0] + random.normal(size=count) > 0, 1.0, -1.0)


def logistic(**changes):
    return ndis.LogisticRegression(
        **{"dimension": 3, "row_norm": 1.5, "ridge": 3, "max_rows": 455, **changes}
    )


def process(**changes):
    public = {"queries": [[0, 0, 0]], "noise_variance": 1, "label_bound": 1, "max_rows": 30}
    return ndis.GaussianProcess(**{**public, **changes})


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_reference_cases(case):
    if case["model"] == "gp":
        model = process(
            noise_variance=case["noise_var"], label_bound=case["label_max"], max_rows=case["n_max"]
        )
    else:
        model = logistic(dimension=case["d"], covariance=case["model"].removeprefix("blr_"))
    lifted = model.lift(**TARGET, method="paper" if case["method"] == "paper" else "tight")
    found = lifted.variance, lifted.sensitivity.shift, lifted.sensitivity.stretch
    assert found == pytest.approx((case["tau"], case["shift"], case["rho"]), rel=1e-6, abs=0)
    assert lifted.bound == case["method"].replace("paper", "split")
    assert lifted.profile.delta(1) <= 1e-5


def test_the_published_process_calibration_with_little_label_noise():
    lifted = process(label_bound=0.5, max_rows=16).lift(**TARGET, method="paper")
    assert lifted.variance**0.5 == pytest.approx(9.142, abs=5e-4)


@pytest.mark.parametrize(
    ("epsilon", "standard_deviation"), [(0.001, 1724.259), (0.01, 243.785), (1000, 0.0245818)]
)
def test_a_constant_covariance_gives_the_gaussian_mechanism(epsilon, standard_deviation):
    lifted = ndis.lift(ndis.OutputChange(mean=1, covariance=0, rank=0), epsilon=epsilon, delta=1e-5)
    assert lifted.variance**0.5 == pytest.approx(standard_deviation, rel=3e-6)


@settings(max_examples=20)
@given(
    st.floats(-2, 2),
    st.floats(-30, -1),
    st.floats(0.01, 5),
    st.sampled_from(["split", "renyi", "envelope"]),
)
def test_the_variance_is_the_smallest_that_meets_the_target(log_epsilon, log_delta, change, method):
    epsilon, delta = 10**log_epsilon, 10**log_delta
    sensitivity = ndis.OutputChange(mean=1, covariance=change, rank=2, ordered=True)
    lifted = ndis.lift(sensitivity, epsilon=epsilon, delta=delta, method=method)
    less = sensitivity(lifted.variance * (1 - 1e-6)).profile(method)
    assert lifted.profile.delta(epsilon) <= delta < less.delta(epsilon)


def test_a_formula_may_divide_by_the_variance():
    def sensitivity(variance):
        return ndis.Sensitivity(shift=1 / math.sqrt(variance), stretch=0, rank=0)

    assert ndis.lift(sensitivity, epsilon=4.37718, delta=1e-5).variance == pytest.approx(
        1, rel=1e-5
    )
    with pytest.raises(InputError, match="no added variance"):
        ndis.lift(lambda _: sensitivity(1), **TARGET)
    with pytest.raises(InputError, match="must return a Sensitivity"):
        ndis.lift(lambda _: 1.0, **TARGET)


@pytest.mark.parametrize("ridge", [1e-6, 3])
def test_the_logistic_posterior_matches_a_general_optimiser(ridge):
    rows, labels = dataset(0, 80, 3)

    def objective(weights):
        return np.logaddexp(0, -labels * (rows @ weights)).sum() + ridge * weights @ weights / 2

    expected = optimize.minimize(objective, np.zeros(3), tol=1e-10).x
    probability = special.expit(rows @ expected)
    for name, weight in (("boehning", 0.25), ("laplace", probability * (1 - probability))):
        mean, cov = logistic(ridge=ridge, covariance=name).posterior(rows, labels)
        assert mean == pytest.approx(expected, abs=1e-5)
        assert np.linalg.inv(cov) == pytest.approx(
            (rows.T * weight) @ rows + ridge * np.eye(3), abs=1e-4
        )


def test_the_logistic_sensitivity_allows_for_the_solvers_tolerance():
    model, (rows, labels) = logistic(), dataset(0, 80, 3)
    mean, _ = model.posterior(rows, labels)
    gradient = 3 * mean - (labels * special.expit(-labels * (rows @ mean))) @ rows
    tolerance = 1e-8 * 1.5
    assert np.linalg.norm(gradient) <= tolerance
    # By strong convexity, each neighbour's fit may be tolerance/ridge from its true mode.
    distance = model.sensitivity(2).shift * math.sqrt(2 + 1 / (3 + 455 * 1.5**2 / 4))
    assert distance == pytest.approx((1.5 + 2 * tolerance) / 3, rel=1e-12)


def test_separable_data_with_a_weak_prior_still_converges():
    rows, _ = dataset(1, 400, 3)
    mean, _ = logistic(ridge=1e-8).posterior(rows, np.sign(rows[:, 0]))
    assert (np.sign(rows @ mean) == np.sign(rows[:, 0])).all()


def test_the_process_posterior_matches_conditioning_the_joint_prior():
    rows, labels = dataset(2, 12, 3)
    points = np.concatenate([rows[:2] + 0.3, rows])
    joint = 2 * np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / (2 * 0.7**2))
    precision = np.linalg.inv(joint + np.diag([0, 0] + [0.5] * 12))
    model = process(queries=points[:2], noise_variance=0.5, length_scale=0.7, kernel_variance=2)
    mean, cov = model.posterior(rows, 9 * labels)
    assert cov == pytest.approx(np.linalg.inv(precision[:2, :2]))
    assert mean == pytest.approx(-cov @ precision[:2, 2:] @ labels)


MODELS = {
    "boehning": (logistic(), "tight"),
    "boehning-paper": (logistic(), "paper"),
    "boehning-strong-prior": (logistic(ridge=300), "tight"),
    "laplace": (logistic(covariance="laplace"), "tight"),
    "laplace-weak-prior": (logistic(covariance="laplace", ridge=0.1), "tight"),
    "gp": (process(), "tight"),
    "gp-paper": (process(), "paper"),
    "gp-no-noise": (process(noise_variance=250, label_bound=0.5), "tight"),
    "gp-many-queries": (process(queries=np.eye(3) / 2, noise_variance=0.1), "tight"),
    "gp-equal-queries": (process(queries=np.zeros((3, 3)), noise_variance=250), "tight"),
}


@pytest.mark.parametrize("target", [TARGET, {"epsilon": 8, "delta": 0.05}], ids=["strict", "loose"])
@pytest.mark.parametrize(("model", "method"), MODELS.values(), ids=MODELS)
def test_every_lifted_mechanism_survives_the_audit(model, method, target):
    lifted = model.lift(**target, method=method)
    labels = {"labels": (-1, 1)} if hasattr(model, "ridge") else {"label_range": (-1, 1)}
    found = ndis.audit(
        lambda rows, labels: lifted.output(*model.posterior(rows, labels)),
        *dataset(3, 20, 3),
        domain=ndis.Domain(row_norm=1.5, max_rows=model.max_rows, **labels),
        **target,
        pairs=120,
    )
    assert (found.verdict, found.warnings) == ("no violation found", ())
    assert found.pair.sensitivity.shift <= lifted.sensitivity.shift
    assert found.pair.sensitivity.stretch <= lifted.sensitivity.stretch * (1 + 1e-8)


def test_the_strongest_known_logistic_pair_comes_close():
    model = logistic(dimension=30)
    lifted, axis = model.lift(**TARGET), np.eye(30)[0]
    rows, labels = np.array([0.038 * axis] * 454 + [1.5 * axis]), np.array([1] * 454 + [-1])
    outputs = [lifted.output(*model.posterior(rows[:n], labels[:n])) for n in (455, 454)]
    pair = ndis.GaussianPair(*outputs[0], *outputs[1])
    assert round(pair.sensitivity.shift / lifted.sensitivity.shift, 2) == 0.89
    assert f"{pair.delta(1):.1e}" == "1.5e-06"


def test_releases_follow_the_lifted_distribution():
    lifted = ndis.lift(ndis.OutputChange(mean=0.3, covariance=0, rank=0), **TARGET)
    cov, random = np.array([[9, -2], [-2, 0.5]]), np.random.default_rng(0)
    draws = np.array([lifted.release([5, 7], cov, seed=random).values for _ in range(2000)])
    assert draws.mean(axis=0) == pytest.approx([5, 7], abs=0.3)
    assert np.cov(draws.T) == pytest.approx(cov + lifted.variance * np.eye(2), rel=0.15)


def test_simulated_releases_follow_the_lifted_distribution():
    lifted = ndis.lift(ndis.OutputChange(mean=0.3, covariance=0, rank=0), **TARGET)
    cov = np.array([[9, -2], [-2, 0.5]])
    draws = lifted.simulate([5, 7], cov, draws=200_000)
    assert draws.mean(axis=0) == pytest.approx([5, 7], abs=0.03)
    assert np.cov(draws.T) == pytest.approx(cov + lifted.variance * np.eye(2), rel=0.02)
    assert lifted.simulate([5, 7], cov, draws=3) == pytest.approx(draws[:3])


def test_scores_are_taken_for_each_draw():
    rows, labels = [[1, 0], [0, 1], [-1, 0], [2, -1]], [1, -1, -1, -1]
    model = logistic(dimension=2, max_rows=1)
    assert model.accuracy([[1, -1], [-1, 1]], rows, labels).tolist() == [0.75, 0.25]
    assert model.accuracy([1, -1], rows, labels).tolist() == [0.75]
    errors = process(queries=[[0], [1]]).absolute_error([[1, 5], [0, 2]], [1, 2])
    assert errors.tolist() == [1.5, 0.5]


def test_the_worst_batch_has_the_closest_queries_and_needs_the_most_noise():
    queries = np.array([[0], [5], [10], [10.1], [20]])
    worst = process(queries=queries).worst_batch(2)
    assert worst.queries.tolist() == [[10], [10.1]]
    for others in (queries[:2], queries[4:]):
        assert process(queries=others).lift(**TARGET).variance < worst.lift(**TARGET).variance


@pytest.mark.parametrize("model", [logistic(max_rows=30), process(queries=[[9, 9, 9]])])
def test_a_models_audit_refutes_only_too_little_noise(model):
    verdicts = [
        model.audit(
            model.lift(epsilon=epsilon, delta=1e-5), *dataset(6, 10, 3), **TARGET, pairs=20
        ).verdict
        for epsilon in (1, 10)
    ]
    assert verdicts == ["no violation found", "refuted"]


def test_a_models_release_is_private_unless_seeded():
    rows, labels = dataset(4, 20, 3)
    first, second = (logistic().release(rows, labels, **TARGET) for _ in range(2))
    assert first.private
    assert (first.values != second.values).all()
    assert not process().release(rows, labels, **TARGET, seed=0).private


def test_what_the_guarantee_does_not_cover_is_refused():
    rows, labels = dataset(5, 20, 3)
    for call, message in [
        (lambda: logistic(max_rows=19).posterior(rows, labels), "max_rows"),
        (lambda: logistic().posterior(rows, (labels + 1) / 2), "labels must be among"),
        (lambda: logistic().posterior(rows[:, :2], labels), "3 columns"),
        (lambda: logistic().posterior(rows, labels[1:]), "one value for each"),
        (lambda: logistic().accuracy([1, 2], rows, labels), "weights must be a vector of 3"),
        (lambda: logistic().accuracy([1, 2, 3], rows, labels + 1), "labels must be among"),
        (lambda: logistic().accuracy([1, 2, 3], rows[:0], labels[:0]), "predictions"),
        (lambda: process().absolute_error([1], [1, 2]), "each of 1 queries"),
        (lambda: process().worst_batch(0), "size"),
        (lambda: process().audit(2.0, rows, labels, **TARGET), "must be a Lifting"),
        (lambda: logistic().lift(**TARGET).simulate(0, 1, draws=10**9), "draws"),
        (lambda: process().audit(process().lift(**TARGET), rows[:0], [], **TARGET), "one row"),
        (lambda: logistic(ridge=0), "ridge"),
        (lambda: logistic(covariance="laplace").lift(**TARGET, method="paper"), "boehning"),
        (lambda: process(queries=np.eye(3)).lift(**TARGET, method="paper"), "one query"),
        (lambda: process().posterior(rows, labels * math.nan), "labels"),
        (lambda: logistic().lift(**TARGET).release([0, 0], [[1, 1.9], [1.9, 1]]), "semidefinite"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
