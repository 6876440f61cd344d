"""Lifting: the least variance to add so that one draw from a Gaussian output is private."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import InputError, PrivacyProfile, checks, progress, roots
from workbench.core.checks import Floats, Seed
from workbench.core.errors import shown
from workbench.core.noise import NoiseSource
from workbench.ndis import bounds, reduction
from workbench.ndis.bounds import Sensitivity
from workbench.ndis.loss import ACCURACY
from workbench.ndis.ridge import checked_target


@dataclass(frozen=True)
class Release:
    """One draw, which is all that may be published. A seeded one is not `private`."""

    values: Floats
    profile: PrivacyProfile
    private: bool


@dataclass(frozen=True)
class Lifting:
    """An added `variance` (τ), the `sensitivity` that results, and the `bound` that holds."""

    variance: float
    sensitivity: Sensitivity
    bound: str
    neighbours: str

    @property
    def profile(self) -> PrivacyProfile:
        """An upper bound on the privacy of one release."""
        return self.sensitivity.profile(self.bound, neighbours=self.neighbours)

    def output(self, mean: ArrayLike, cov: ArrayLike) -> tuple[Floats, Floats]:
        """Return the lifted mean and covariance, for an audit. They are not private."""
        centre, spread = reduction.gaussian(mean, cov, ("mean", "cov"))
        reduction.square_root(spread, "cov")  # the added variance would hide an indefinite one
        return centre, spread + self.variance * np.eye(centre.size)

    def release(self, mean: ArrayLike, cov: ArrayLike, *, seed: Seed = None) -> Release:
        """Draw once from N(mean, cov + τI), by default with the system's randomness."""
        centre, spread = self.output(mean, cov)
        noise = NoiseSource(seed)
        drawn = centre + reduction.square_root(spread, "cov") @ noise.normal(centre.size)
        return Release(drawn, self.profile, noise.private)


@dataclass(frozen=True, kw_only=True)
class OutputChange:
    """Sensitivities in an algorithm's own units, which `lift` accepts.

    Between neighbours, the mean moves at most `mean` in Euclidean length, and the covariance
    changes by a matrix of spectral norm at most `covariance` and rank at most `rank`, which is
    semidefinite if `ordered`. No covariance has an eigenvalue below `least_variance`.
    """

    mean: float
    covariance: float
    rank: int
    least_variance: float = 0.0
    ordered: bool = False

    def __post_init__(self) -> None:
        for name in ("mean", "covariance", "least_variance"):
            object.__setattr__(self, name, checks.number(name, getattr(self, name), at_least=0))
        self(1.0)

    def __call__(self, variance: float) -> Sensitivity:
        """Return the sensitivity after adding this variance."""
        floor = self.least_variance + variance
        return Sensitivity(
            shift=ratio(self.mean, math.sqrt(floor)),
            stretch=math.log1p(ratio(self.covariance, floor)),
            rank=self.rank,
            ordered=self.ordered,
        )


def ratio(change: float, scale: float) -> float:
    """Return change/scale: with no noise, any change is infinite and none is still none."""
    return change / scale if scale else math.inf if change else 0.0


def lift(
    sensitivity: Callable[[float], Sensitivity],
    *,
    epsilon: float,
    delta: float,
    method: str = "best",
    neighbours: str = "as stated",
) -> Lifting:
    """Return the least added variance at which a bound meets (ε, δ).

    `sensitivity` maps an added variance to the limits that then hold for all neighbours. `method`
    is "split" (published), "renyi", "envelope", or the "best" of those that apply.

    >>> change = OutputChange(mean=1, covariance=0.5, rank=1, least_variance=2, ordered=True)
    >>> round(lift(change, epsilon=1, delta=1e-5).variance, 2)
    18.06
    """
    epsilon, delta = checked_target(epsilon, delta)
    checks.one_of("method", method, ("best", *bounds.METHODS))
    if not callable(sensitivity):
        raise InputError(
            "sensitivity must be an OutputChange, or a function from the added variance to a "
            f"Sensitivity, got {shown(sensitivity)}"
        )

    def limits_at(variance: float) -> Sensitivity:
        progress.report()
        try:
            limits = sensitivity(variance)
        except ZeroDivisionError:  # a formula in 1/τ says that no noise is too little
            limits = Sensitivity(shift=math.inf, stretch=0, rank=0)
        if not isinstance(limits, Sensitivity):
            raise InputError(f"sensitivity must return a Sensitivity, got {shown(limits)}")
        return limits

    methods = limits_at(1.0).methods if method == "best" else (method,)
    variance, bound = min((_least_variance(limits_at, epsilon, delta, way), way) for way in methods)
    if math.isinf(variance):
        raise InputError(
            f"no added variance up to 1e300 meets epsilon {epsilon:g} and delta {delta:g}; "
            "the sensitivity must fall to 0 as the variance grows"
        )
    return Lifting(variance, limits_at(variance), bound, neighbours)


def _least_variance(
    limits_at: Callable[[float], Sensitivity], epsilon: float, delta: float, method: str
) -> float:
    at, allowed = np.array([epsilon]), math.log(delta) - ACCURACY

    def excess(variance: float) -> float:
        limits = limits_at(variance)
        # If the envelope's two extreme pairs already fail, its costly cover is not needed.
        if method == "envelope":
            extremes = float(bounds.log_bound(limits, at, method, cells=0)[0])
            if extremes > allowed:
                return extremes - allowed
        return float(bounds.log_bound(limits, at, method)[0]) - allowed

    if excess(0.0) <= 0:
        return 0.0
    return max(roots.smallest_passing(excess, 4 / epsilon, rtol=1e-9), 1e-300)
