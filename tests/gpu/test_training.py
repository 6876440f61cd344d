"""CPU and GPU must agree. These need only NumPy, SciPy, Numba, pandas and CuPy."""

import numpy as np
import pytest

from workbench import training
from workbench.core.device import namespace, to_host
from workbench.training.draws import secret_draws

pytestmark = pytest.mark.gpu
DEVICES = ("cuda", "cpu")
STRATEGIES = [
    training.Gaussian(),
    training.BandMF(4),
    training.BISR(4, normalized=True),
    training.BISR(4, replay=True),
    training.LambdaCGD(0.9),
    training.BLT(decays=[0.9, 0.5], scales=[0.2, 0.3]),
]
PAIRINGS = [
    (training.LambdaCGD(0.9, normalized=True), training.BallsInBins(20)),
    (training.BandMF(4), training.BMinSep(4, 0.08)),
]


@pytest.mark.parametrize("strategy", STRATEGIES, ids=repr)
def test_the_same_draws_give_the_same_noise(strategy):
    normals = np.random.default_rng(0).standard_normal((9, 300_000))
    there, here = (to_host(strategy.correlate(normals, device=name)) for name in DEVICES)
    np.testing.assert_allclose(there, here, atol=1e-10)


def test_the_same_key_gives_the_same_private_draws():
    there, here = (
        to_host(secret_draws(namespace(name), "float64", b"k" * 32)(3, 0, 10_001))
        for name in DEVICES
    )
    np.testing.assert_allclose(there, here, atol=1e-9)


@pytest.mark.parametrize("strategy", STRATEGIES, ids=repr)
@pytest.mark.parametrize(("seed", "dtype"), [(None, "float64"), (1, "float32")])
def test_streamed_noise_has_the_right_covariance(strategy, seed, dtype):
    stream = strategy.noise(
        300_000, steps=6, noise_multiplier=1, seed=seed, dtype=dtype, device="cuda"
    )
    normals = strategy.matrix(6) @ np.array([to_host(noise) for noise in stream])
    assert stream.device == "cuda"
    np.testing.assert_allclose(np.cov(normals), np.eye(6), atol=0.02)


@pytest.mark.parametrize(("strategy", "sampler"), PAIRINGS, ids=repr)
def test_estimates_agree_within_their_errors(strategy, sampler):
    there, here = (
        training.account(strategy, sampler, noise_multiplier=1.5, steps=60, device=name)
        for name in DEVICES
    )
    assert (there.device, here.device) == DEVICES
    for delta in (1e-3, 1e-7):
        error = np.hypot(there.standard_error(delta), here.standard_error(delta))
        assert there.epsilon(delta) == pytest.approx(here.epsilon(delta), abs=5 * error)


@pytest.mark.parametrize(("strategy", "sampler"), PAIRINGS, ids=repr)
def test_confidence_bounds_agree(strategy, sampler):
    run = {"noise_multiplier": 1.5, "steps": 60, "delta": 1e-3, "samples": 10**6, "seed": 0}
    there, here = (training.certify(strategy, sampler, **run, device=name) for name in DEVICES)
    assert (there.device, here.device) == DEVICES
    assert there.epsilon(1e-3) == pytest.approx(here.epsilon(1e-3), rel=0.02)
