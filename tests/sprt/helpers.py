"""What the sequential tests' tests share. It needs only NumPy, SciPy and the package."""

import functools

import numpy as np
from scipy import stats

from workbench import sprt
from workbench.sprt import METHODS

ALL = list(METHODS)
EXACT = [name for name, method in METHODS.items() if method.exact]
RUNNABLE = [name for name in METHODS if name != "subsampled_published"]


@functools.cache
def designed(method, p0=0.3, p1=0.7, epsilon=1, **options):
    return sprt.design(p0, p1, epsilon=epsilon, method=method, **options)


def asymmetric(method, **options):
    """A quick test with no symmetry, so that a swapped side or error shows."""
    return designed(method, 0.2, 0.65, 3, alpha=0.1, beta=0.2, **options)


def outcome_pmf(distribution, length):
    """Return the pmf of the outcomes: 0 is undecided, 2n is H0 at step n, and 2n + 1 is H1."""
    flat = np.zeros(2 * length + 2)
    flat[2 * distribution.times], flat[2 * distribution.times + 1], flat[0] = (
        distribution.to_h0,
        distribution.to_h1,
        distribution.undecided,
    )
    return flat


def coded(outcomes):
    """Return (decision, samples) pairs as the outcomes of `outcome_pmf`."""
    return np.array(
        [0 if side is None else 2 * n + (side in ("h1", "high")) for side, n in outcomes]
    )


def assert_follows(seen, distribution):
    """Assert by a chi-square test that coded outcomes, or a simulation, follow a distribution."""
    if isinstance(seen, sprt.Simulation):
        length, trials = (
            max(seen.times.max(initial=0), distribution.times.max(initial=0)),
            seen.trials,
        )
        counts = outcome_pmf(seen, length) * trials
    else:
        length, trials = max(seen.max() // 2, distribution.times.max(initial=0)), seen.size
        counts = np.bincount(seen, minlength=2 * length + 2)
    expected = outcome_pmf(distribution, length)
    # Pool neighbouring times on each side into about a dozen cells.
    order = np.concatenate([np.arange(0, expected.size, 2), np.arange(1, expected.size, 2)])
    cells = (12 * (np.cumsum(expected[order]) - expected[order] / 2)).clip(0, 11.5).astype(int)
    cells += 12 * (order % 2)
    counts, expected = (
        np.bincount(cells, counts[order]),
        np.bincount(cells, expected[order]) * trials,
    )
    large = expected >= 5
    assert counts[~large].sum() <= stats.poisson.isf(1e-4, expected[~large].sum() + 1e-9)
    statistic = ((counts[large] - expected[large]) ** 2 / expected[large]).sum()
    assert stats.chi2.sf(statistic, max(large.sum() - 1, 1)) > 1e-4
