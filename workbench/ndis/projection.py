"""The random-projection mechanism: Y = DᵀG₁ + √ridge·G₂, for secret standard normal G₁, G₂."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from workbench.core import InputError, PrivacyProfile, checks, progress
from workbench.core import device as devices
from workbench.core.checks import Floats, Seed
from workbench.core.noise import NoiseSource
from workbench.core.standard_profiles import epsilon_before_sampling
from workbench.ndis import ridge as ridges
from workbench.ndis import rows as tables

MAX_SKETCH_VALUES = 10**8
_CHUNK_VALUES = 1 << 20


@dataclass(frozen=True)
class Sketch:
    """A released projection: `matrix` has a row per feature. A seeded one is not `private`."""

    matrix: Floats = field(repr=False)
    ridge: float
    sampling_rate: float
    profile: PrivacyProfile
    private: bool
    device: str

    def gram(self) -> Floats:
        """Return an unbiased estimate of DᵀD for the clipped rows. It may be indefinite."""
        features, columns = self.matrix.shape
        released: Floats = self.matrix @ self.matrix.T / columns - self.ridge * np.eye(features)
        return released / self.sampling_rate


class Projection:
    """A projection to `columns`, calibrated from public values alone.

    `method` is "tight" (ours), "paper", or a least-singular-value baseline: "sheffet", "blocki"
    or "blocki_multiplied". `leverage` is p*, the most that the target allows any row.

    With a `sampling_rate` below 1, each row is kept with that probability. With
    `eigenvalue_noise`, part of the budget buys a noisy look at the data's least eigenvalue,
    which is subtracted; `ridge` is then the most that a release can use.

    >>> plan = Projection(epsilon=1, delta=1e-5, columns=100, row_norm=1)
    >>> round(plan.leverage, 7), plan.release(np.eye(3)).matrix.shape
    (0.0315846, (3, 100))
    """

    def __init__(
        self,
        *,
        epsilon: float,
        delta: float,
        columns: int,
        row_norm: float,
        method: str = "tight",
        neighbours: str = "add_remove",
        sampling_rate: float = 1.0,
        eigenvalue_noise: float | None = None,
    ) -> None:
        self.epsilon, self.delta = epsilon, delta = ridges.checked_target(epsilon, delta)
        self.columns = checks.integer("columns", columns, at_least=1, at_most=ridges.MAX_COLUMNS)
        self.row_norm = tables.checked_norm(row_norm)
        self.method = checks.one_of("method", method, ridges.METHODS)
        self.sampling_rate = checks.number("sampling_rate", sampling_rate, above=0, at_most=1)
        self.eigenvalue_noise = eigenvalue_noise
        refined = self.sampling_rate < 1 or eigenvalue_noise is not None
        if checks.one_of("neighbours", neighbours, ridges.NEIGHBOURS) == "replace" and (
            refined or method != "tight"
        ):
            raise InputError(
                "neighbours 'replace' needs method 'tight', with no sampling and no "
                "eigenvalue_noise: the others are stated for adding or removing a row"
            )
        if self.sampling_rate <= delta:
            raise InputError(f"sampling_rate must be above delta ({delta:g}), got {sampling_rate}")
        epsilon = float(epsilon_before_sampling(epsilon, self.sampling_rate))
        delta /= self.sampling_rate
        if eigenvalue_noise is None:
            self._calibrate(epsilon, delta, neighbours)
        else:
            self._calibrate_with_test(epsilon, delta, eigenvalue_noise)
        if self.sampling_rate < 1:
            self.profile: PrivacyProfile = ridges.SampledProfile(self.profile, self.sampling_rate)

    def _calibrate(self, epsilon: float, delta: float, neighbours: str) -> None:
        least = ridges.least_ridge(epsilon, delta, self.columns, neighbours)
        if self.method in ("tight", "paper"):
            unit_ridge = least + (self.method == "paper")
        else:
            unit_ridge = ridges.baseline_ridge(self.method, epsilon, delta, self.columns)
        self.leverage = 1 / (1 + least)
        self.ridge = self.row_norm**2 * unit_ridge
        self.profile = ridges.stretch_profile(math.log1p(1 / unit_ridge), self.columns, neighbours)

    def _calibrate_with_test(self, epsilon: float, delta: float, noise: float) -> None:
        if self.method not in ("tight", "paper"):
            raise InputError(
                f"eigenvalue_noise needs method 'tight' or 'paper', got {self.method!r}"
            )
        self.eigenvalue_noise = checks.number(
            "eigenvalue_noise", noise, at_least=1e-100, at_most=1e150
        )
        shift, third = self.row_norm**2 / self.eigenvalue_noise, delta / 3
        spent = ridges.eigenvalue_test_epsilon(shift, third, epsilon)
        self._calibrate(epsilon - spent, third, "add_remove")
        # The eigenvalue may already count the row in question, so the tight saving is lost.
        self.ridge = self.row_norm**2 / self.leverage
        self._margin = -float(special.ndtri(third))
        release = ridges.projection_profile(self.leverage, columns=self.columns)
        self.profile = ridges.EigenvalueTestProfile(release, shift, spent / epsilon, third)

    def release(self, rows: ArrayLike, *, seed: Seed = None, device: str = "auto") -> Sketch:
        """Clip the rows to `row_norm` and project them, by default with the system's randomness.

        The columns of Y are independent N(0, DᵀD + ridge·I), and are drawn as that, so the noise
        needed does not grow with the number of rows.
        """
        if (reached := self.profile.delta(self.epsilon)) > self.delta:
            raise InputError(
                f"method {self.method!r} misses this target: its true delta is {reached:.3g}, "
                f"above {self.delta:g}. Use 'tight'."
            )
        table = tables.matrix(rows)
        features = table.shape[1]
        if features * self.columns > MAX_SKETCH_VALUES:
            raise InputError(
                f"the sketch would hold {features:,} × {self.columns:,} numbers; "
                f"the limit is {MAX_SKETCH_VALUES:,}"
            )
        ran, noise = devices.resolve(device), NoiseSource(seed)
        xp = devices.namespace(ran)
        if self.sampling_rate < 1:
            table = table[noise.bernoulli(self.sampling_rate, len(table))]
        with progress.share(0, 0.5):
            values, vectors = tables.spectrum(tables.gram(table, xp, self.row_norm), xp)
        ridge = ridge_given(self, values[0], float(noise.normal(1)[0]))
        root = ridged_root(values, vectors, ridge, xp)
        sketch = np.empty((features, self.columns))
        size = max(1, _CHUNK_VALUES // features)
        with progress.share(0.5, 1):
            for start in progress.steps(range(0, self.columns, size), "Projecting"):
                drawn = noise.normal((features, min(size, self.columns - start)))
                sketch[:, start : start + size] = devices.to_host(root @ xp.asarray(drawn))
        return Sketch(sketch, ridge, self.sampling_rate, self.profile, noise.private, ran)

    def __repr__(self) -> str:
        return f"<Projection to {self.columns:,} columns with ridge {self.ridge:.6g}>"


def ridge_given(plan: Projection, least_eigenvalue: float, normal: float) -> float:
    """Return the ridge of one release, given a standard normal draw for the eigenvalue test."""
    if plan.eigenvalue_noise is None:
        return plan.ridge
    assured = least_eigenvalue + plan.eigenvalue_noise * (normal - plan._margin)
    return max(0.0, plan.ridge - max(0.0, float(assured)))


def ridged_root(values: Floats, vectors: Any, ridge: float, xp: Any) -> Any:
    """Return the symmetric square root of DᵀD + ridge·I, which no choice of eigenbasis affects."""
    return (vectors * xp.asarray(np.sqrt(values + ridge))) @ vectors.T


def projection_ridge(
    epsilon: float,
    delta: float,
    columns: int,
    row_norm: float,
    *,
    method: str = "tight",
    neighbours: str = "add_remove",
    sampling_rate: float = 1.0,
) -> float:
    """Return the ridge that makes a projection of rows no longer than `row_norm` (ε, δ)-private.

    The tight one is the least that does. The baselines are formulas, which can miss an extreme
    target; `Projection.profile` has their true δ.

    >>> [round(projection_ridge(1, 1e-5, 100, 1, method=m), 2) for m in ("tight", "paper")]
    [30.66, 31.66]
    """
    return Projection(
        epsilon=epsilon,
        delta=delta,
        columns=columns,
        row_norm=row_norm,
        method=method,
        neighbours=neighbours,
        sampling_rate=sampling_rate,
    ).ridge
