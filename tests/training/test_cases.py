"""Reference values from peers, closed forms and enumeration; each case names its source."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from tests.training.references import b_min_sep_loss, balls_in_bins_loss
from workbench import training

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


def workload_of(given):
    return training.Workload(given.get("beta", 0), given.get("alpha", 1))


def strategy_of(inputs):
    given = inputs["strategy"]
    normalized = given.get("normalized", False)
    match given["name"]:
        case "gaussian":
            return training.Gaussian()
        case "identity":
            return training.Identity()
        case "bandmf":
            return training.BandMF(given["bands"], workload=workload_of(inputs))
        case "bsr":
            return training.BSR(given["bands"], given["alpha"], given["beta"])
        case "bisr":
            return training.BISR(given["bands"], given["beta"], normalized)
        case "lambda_cgd":
            return training.LambdaCGD(given["lambda"], normalized)
        case "blt" if "theta" in given:
            return training.BLT(decays=given["theta"], scales=given["omega"])
        case "blt":
            return training.BLT(
                given["buffers"],
                separation=inputs["min_sep"],
                participations=inputs["k"],
                error=inputs["error"],
            )
    return training.Toeplitz(given["coefficients"])


def sampler_of(given, strategy):
    match given["name"]:
        case "poisson":
            return training.Poisson(given["q"])
        case "truncated_poisson":
            return training.TruncatedPoisson(given["q"], given["dataset_size"], given["max_batch"])
        case "k_out_of_t":
            return training.KOutOfT(given["k"], given["allocation"])
        case "cyclic_poisson":
            return training.CyclicPoisson(strategy.bands, given["q"])
        case "balls_in_bins":
            return training.BallsInBins(given["bins"])
        case "b_min_sep":
            return training.BMinSep(strategy.bands, given["p0"])
    return training.MinSep(given["min_sep"], given["k"])


def computed(inputs, name):
    strategy, steps = strategy_of(inputs), inputs["n"]
    sampler = "sampling" in inputs and sampler_of(inputs["sampling"], strategy)
    pattern = steps, inputs.get("min_sep", 1), inputs.get("k", 1)
    match inputs["task"], name:
        case "coefficients", _:
            return strategy.coefficients(steps)[: 10 if steps == 1000 else None]
        case "noise", _:
            return strategy.correlate(inputs["z"])
        case _, "sensitivity":
            return strategy.sensitivity(*pattern)
        case _, "rmse_unit":
            return strategy.rmse(steps)
        case "optimise", _:
            squares = strategy.error_by_step(steps, workload=workload_of(inputs)) ** 2
            error = squares[-1] if inputs.get("error") == "max" else squares.mean()
            return error * strategy.sensitivity(*pattern) ** 2
        case "calibrate", _:
            return training.calibrate(
                strategy, sampler, steps=steps, epsilon=inputs["epsilon"], delta=inputs["delta"]
            )
        case "privacy_loss", _:
            loss = b_min_sep_loss if isinstance(sampler, training.BMinSep) else balls_in_bins_loss
            return loss(strategy, sampler, inputs["sigma"], np.array(inputs["y"]))
    profile = training.account(strategy, sampler, noise_multiplier=inputs["sigma"], steps=steps)
    assert (profile.kind == "estimate") == (name == "epsilon_estimate")
    return profile.epsilon(inputs["delta"])


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_reference_case(case):
    inputs, expected = case["inputs"], case["expected"]
    if "epsilon_lower" in expected:
        assert expected["epsilon_lower"] <= computed(inputs, "epsilon") <= expected["epsilon_upper"]
        return
    for name in expected.keys() - {"epsilon_peer_upper"}:
        assert computed(inputs, name) == pytest.approx(expected[name], **case["tolerance"])


# A smaller δ takes millions of samples, so benchmarks/training.py runs that case.
@pytest.mark.parametrize(
    "case",
    [
        case
        for case in CASES
        if "epsilon_estimate" in case["expected"] and case["inputs"]["delta"] >= 1e-3
    ],
    ids=lambda case: case["id"],
)
def test_confidence_bound_lies_above_the_reference_estimate(case):
    inputs, estimate = case["inputs"], case["expected"]["epsilon_estimate"]
    strategy = strategy_of(inputs)
    bound = training.certify(
        strategy,
        sampler_of(inputs["sampling"], strategy),
        noise_multiplier=inputs["sigma"],
        steps=inputs["n"],
        delta=inputs["delta"],
        seed=1,
    )
    assert bound.kind == "confidence bound"
    assert estimate < bound.epsilon(inputs["delta"]) < 1.1 * estimate
    assert math.isfinite(bound.epsilon(1e-12))
