"""Every GPU workload against the CPU. Run `python -m benchmarks.gpu` from a checkout.

It needs only NumPy, SciPy, Numba, pandas and CuPy. Without a GPU it reports nothing.
"""

import functools
import sys
from collections.abc import Callable

import numpy as np

from benchmarks import harness
from workbench import ndis, sprt, training
from workbench.core import device, threads

# Each workload prepares for a size, and returns the work to time on a device. That work ends by
# reading its result on the host, so the time includes copying and all queued kernels.
Work = Callable[[str], object]


def sequential_tests(trials: int) -> Work:
    test = sprt.design(0.3, 0.7, alpha=0.05, beta=0.05, epsilon=1, method="laplace")
    return lambda on: test.simulate(0.3, trials=trials, seed=0, device=on).mean


def monte_carlo_accounting(sampler: object, samples: int) -> Work:
    return lambda on: training.account(
        training.BSR(bands=8), sampler, noise_multiplier=2, steps=1000, samples=samples, device=on
    ).epsilon(1e-2)


def gaussians(dimension: int) -> tuple[np.ndarray, ...]:
    random = np.random.default_rng(0)
    factor = random.normal(size=(dimension, 2 * dimension)) / (2 * dimension) ** 0.5
    moved = factor + 0.1 * random.normal(size=factor.shape) / dimension
    return (
        np.full(dimension, 0.5 / dimension),
        moved @ moved.T,
        np.zeros(dimension),
        factor @ factor.T,
    )


def gaussian_monte_carlo(samples: int) -> Work:
    pair = ndis.GaussianPair(*gaussians(50), device="cpu")
    return lambda on: pair.monte_carlo(0.1, samples=samples, seed=0, device=on).delta


def eigenproblem(dimension: int) -> Work:
    given = gaussians(dimension)
    return lambda on: ndis.GaussianPair(*given, device=on).log_delta(1.0)


def leverage_scores(count: int) -> Work:
    rows = np.random.default_rng(0).normal(size=(count, 100))
    return lambda on: ndis.leverage_scores(rows, ridge=1, row_norm=10, device=on).scores.max()


def projection(count: int) -> Work:
    rows = np.random.default_rng(0).normal(size=(count, 100))
    plan = ndis.Projection(epsilon=1, delta=1e-5, columns=500, row_norm=10)
    return lambda on: plan.release(rows, seed=0, device=on).matrix.max()


def streaming_noise(parameters: int) -> Work:
    def work(on: str) -> float:
        stream = training.BSR(bands=8).noise(
            parameters, steps=20, noise_multiplier=1, seed=0, device=on, dtype="float32"
        )
        return sum(float(noise[0]) for noise in stream)

    return work


# The measure, with a place for its size; how to prepare it; the size; the least speed-up wanted.
WORKLOADS: list[tuple[str, Callable[[int], Work], int, float | None]] = [
    ("DP-SPRT simulation, {:,} trials", sequential_tests, 10_000_000, 20),
    (
        "Balls-in-bins Monte Carlo, {:,} draws",
        functools.partial(monte_carlo_accounting, training.BallsInBins(100)),
        1_000_000,
        None,
    ),
    (
        "b-min-sep Monte Carlo, {:,} draws",
        functools.partial(monte_carlo_accounting, training.BMinSep(8, 0.01)),
        50_000,
        None,
    ),
    ("NDIS Monte Carlo in 50 dimensions, {:,} draws", gaussian_monte_carlo, 2_000_000, None),
    ("A Gaussian pair in {:,} dimensions", eigenproblem, 2_000, None),
    ("Leverage scores of {:,} rows of 100", leverage_scores, 500_000, None),
    ("Projecting {:,} rows of 100 to 500 columns", projection, 200_000, None),
    ("20 steps of seeded banded noise for {:,} parameters", streaming_noise, 5_000_000, None),
]


def main() -> int:
    if missing := device.cuda_problem():
        print(f"No GPU benchmark was run: {missing}.", file=sys.stderr)
        return 1
    runtime = device.namespace("cuda").cuda.runtime
    name = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
    harness.heading(f"{name} against {threads.count()} CPU threads")
    for measure, prepare, size, least in WORKLOADS:
        work = prepare(size)
        cpu, gpu = (harness.seconds(functools.partial(work, on), 3) for on in ("cpu", "cuda"))
        harness.row(
            measure.format(size),
            f"{cpu / gpu:.1f}× ({gpu:.3f} s against {cpu:.3f} s)",
            f"at least {least}×" if least else "",
            cpu / gpu >= least if least else None,
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
