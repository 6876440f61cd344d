"""The Rényi accountant: a looser bound for Poisson batches, which uses no loss distribution."""

from typing import cast, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from workbench.core import InputError, checks
from workbench.core.checks import Floats
from workbench.training import pairings
from workbench.training.accountants import PoissonAccountant
from workbench.training.monte_carlo import Simulation
from workbench.training.sampler import Sampler
from workbench.training.samplers import CyclicPoisson, Poisson
from workbench.training.strategy import Strategy

_ORDERS = np.unique(np.geomspace(2, 512, 60).round())


@overload
def renyi_epsilon(
    strategy: Strategy, sampler: Sampler, *, noise_multiplier: float, steps: int, delta: float
) -> float: ...
@overload
def renyi_epsilon(
    strategy: Strategy,
    sampler: Sampler,
    *,
    noise_multiplier: float,
    steps: int,
    delta: Floats | list[float],
) -> Floats: ...
def renyi_epsilon(
    strategy: Strategy, sampler: Sampler, *, noise_multiplier: float, steps: int, delta: ArrayLike
) -> float | Floats:
    """Return the ε that the widely used Rényi accountant gives a run, to compare with `account`.

    Parameters
    ----------
    strategy
        How the noise is correlated across steps.
    sampler
        `Poisson` or `CyclicPoisson`.
    noise_multiplier
        σ, from 10⁻⁶ to 10¹².
    steps
        The length of the run.
    delta
        A number or an array, from 10⁻³⁰⁰ to 1.

    Returns
    -------
    float or ndarray
        An upper bound on ε at each δ.

    Notes
    -----
    The neighbours and assumptions are those of `account`. The method is published. It takes the
    best of the whole Rényi orders on a grid from 2 to 512.

    References
    ----------
    Mironov, Talwar and Zhang (2019); for the conversion to (ε, δ), Balle et al. (2020).

    Examples
    --------
    >>> from workbench.training import Gaussian
    >>> run = {"noise_multiplier": 1, "steps": 1000}
    >>> round(renyi_epsilon(Gaussian(), Poisson(0.01), **run, delta=1e-5), 2)  # `account`: 1.83
    2.11
    """
    pairings.check_types(strategy, sampler)
    if not isinstance(sampler, Poisson | CyclicPoisson):
        raise InputError(f"sampler must be Poisson or CyclicPoisson, got {type(sampler).__name__}")
    noise = checks.number("noise_multiplier", noise_multiplier, at_least=1e-6, at_most=1e12)
    deltas = checks.array("delta", delta, at_least=1e-300, at_most=1)
    matrix = strategy.build(steps)
    pairings.check_sound(strategy, sampler, matrix)
    # Both samplers reduce the run to a number of independent subsampled Gaussian releases.
    releases = cast(PoissonAccountant, sampler.accountant(matrix, steps, Simulation()))
    epsilons = _epsilons(noise / releases.norm, releases.rate, releases.count, deltas.ravel())
    return float(epsilons[0]) if deltas.ndim == 0 else epsilons.reshape(deltas.shape)


def _epsilons(noise: float, rate: float, count: int, deltas: Floats) -> Floats:
    """Return the bound for `count` releases, from the binomial expansion of each one's moments."""
    orders, joins = _ORDERS[:, None], np.arange(_ORDERS[-1] + 1)
    skips = np.maximum(orders - joins, 0)
    logs = special.gammaln(orders + 1) - special.gammaln(joins + 1) - special.gammaln(skips + 1)
    logs += special.xlogy(joins, rate) + special.xlog1py(skips, -rate)
    logs = np.where(joins <= orders, logs + joins * (joins - 1) / (2 * noise**2), -np.inf)
    moments = count * special.logsumexp(logs, axis=1, keepdims=True)
    epsilons = (moments - np.log(deltas) - np.log(orders)) / (orders - 1) + np.log1p(-1 / orders)
    bounds: Floats = np.maximum(epsilons.min(axis=0), 0)
    return bounds
