"""The GPU code, run in a strict namespace whose arrays refuse to mix with NumPy's."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest

from tests.ndis.references import random_gaussians
from workbench import InputError, ndis
from workbench.core import device
from workbench.ndis import crosschecks, projection, rows

strict = pytest.importorskip("array_api_strict")
REMOTE = strict.Device("device1")
ROWS = np.random.default_rng(0).normal(size=(500, 6))
# All that the code may call. Each takes the same arguments in CuPy's reference.
CREATION = ("asarray", "eye", "zeros")
FUNCTIONS = (
    "abs",
    "exp",
    "expm1",
    "float64",
    "max",
    "maximum",
    "ones_like",
    "sqrt",
    "sum",
    "where",
    "zeros_like",
)


def fetch(array):
    if isinstance(array, np.ndarray):
        return array
    return np.asarray(array.to_device(strict.Device("CPU_DEVICE")))


def remote_generator(seed):
    random, send = np.random.default_rng(seed), functools.partial(strict.asarray, device=REMOTE)
    return SimpleNamespace(
        standard_normal=lambda size: send(random.standard_normal(size)),
        standard_gamma=lambda shape, size: send(random.standard_gamma(fetch(shape), size)),
    )


@pytest.fixture
def remote(monkeypatch):
    """Make "cuda" mean the strict namespace, and make chunks small enough to need several."""
    xp = SimpleNamespace(
        **{name: functools.partial(getattr(strict, name), device=REMOTE) for name in CREATION},
        **{name: getattr(strict, name) for name in FUNCTIONS},
        linalg=SimpleNamespace(eigh=strict.linalg.eigh, svd=strict.linalg.svd),
        random=SimpleNamespace(default_rng=remote_generator),
    )
    monkeypatch.setattr(device, "cuda_problem", lambda: None)
    monkeypatch.setattr(device, "namespace", lambda name: np if name == "cpu" else xp)
    monkeypatch.setattr(device, "to_host", fetch)
    for module in (crosschecks, projection, rows):
        monkeypatch.setattr(module, "_CHUNK_VALUES", 400)
    return xp


def test_the_namespace_rejects_silent_conversion(remote):
    array = remote.asarray(ROWS)
    for mix in (np.asarray, np.sqrt, lambda x: x + ROWS, lambda x: ROWS * x):
        with pytest.raises((TypeError, RuntimeError, ValueError)):
            mix(array)


@pytest.mark.parametrize("gap", [0.01, 0.8])
@pytest.mark.parametrize("extra", [0, 2])
def test_eigenproblems(remote, gap, extra):
    random = np.random.default_rng(1)
    turn = random.normal(size=(6 + extra, 6))
    gaussians = [
        turn @ part if part.ndim == 1 else turn @ part @ turn.T
        for part in random_gaussians(random, 6, gap)
    ]
    there, here = (ndis.GaussianPair(*gaussians, device=name) for name in ("cuda", "cpu"))
    assert (there.device, here.device, there.disjoint) == ("cuda", "cpu", False)
    assert there.log_delta(0.1) == pytest.approx(here.log_delta(0.1), rel=1e-9)


def test_auto_sends_only_large_eigenproblems(remote):
    for size, expected in ((3, "cpu"), (256, "cuda")):
        assert (
            ndis.GaussianPair(np.ones(size), np.eye(size), np.zeros(size), np.eye(size)).device
            == expected
        )


@pytest.mark.parametrize("tilted", [False, True])
def test_monte_carlo(remote, tilted):
    pair = ndis.GaussianPair(*random_gaussians(np.random.default_rng(2), 4)).repeat(3)
    there, here = (
        pair.monte_carlo(4, samples=1050, tilted=tilted, seed=0, device=name)
        for name in ("auto", "cpu")
    )
    assert (there.device, here.device) == ("cuda", "cpu")
    assert (there.delta, there.error) == pytest.approx((here.delta, here.error))
    assert abs(there.delta - pair.delta(4, "forward")) < 4 * there.error


def test_leverage_scores(remote):
    found = ndis.leverage_scores(ROWS, row_norm=100, device="cuda")
    assert found.device == "cuda"
    assert found.scores == pytest.approx((np.linalg.qr(ROWS)[0] ** 2).sum(axis=1))


def test_projection(remote):
    plan = ndis.Projection(
        epsilon=1, delta=1e-5, columns=150, row_norm=2, sampling_rate=0.5, eigenvalue_noise=40
    )
    there, here = (plan.release(ROWS, seed=0, device=name) for name in ("cuda", "cpu"))
    assert (there.device, here.device) == ("cuda", "cpu")
    assert there.matrix == pytest.approx(here.matrix)
    shared = {"columns": 150, "sampling_rate": 0.5, "repeats": 2, "seed": 0}
    clipped = ndis.clip_rows(ROWS, 2)
    there, here = (ndis.SketchTrials(clipped, **shared, device=name) for name in ("cuda", "cpu"))
    assert (there.device, here.device) == ("cuda", "cpu")
    assert there.errors(plan, 2).gram == pytest.approx(here.errors(plan, 2).gram)


def test_without_a_gpu_auto_falls_back_and_cuda_says_what_is_missing(monkeypatch):
    monkeypatch.setattr(device, "cuda_problem", lambda: "CuPy is not installed")
    assert ndis.leverage_scores(ROWS).device == "cpu"
    with pytest.raises(InputError, match="CuPy is not installed"):
        ndis.GaussianPair(0, 1, 0, 2, device="cuda")
