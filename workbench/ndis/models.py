"""Two Bayesian models whose posteriors can be lifted. Every field must be public."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special

from workbench.core import InputError, checks, progress
from workbench.core.checks import Floats, Seed
from workbench.ndis import domain, lifting
from workbench.ndis import rows as tables
from workbench.ndis.bounds import Sensitivity
from workbench.ndis.lifting import Lifting, Release, ratio
from workbench.ndis.reduction import MAX_DIMENSIONS
from workbench.ndis.ridge import NEIGHBOURS

METHODS = ("tight", "paper")
COVARIANCES = ("boehning", "laplace")
MAX_KERNEL_ROWS = 5_000
# The solver stops at a gradient this small, in units of row_norm; the sensitivities allow for it.
_GRADIENT_TOLERANCE = 1e-8
_MAX_NEWTON_STEPS = 200
_MIN_EIGENVALUE_RATIO = 1e-6


class _Model(ABC):
    max_rows: int

    @abstractmethod
    def posterior(self, rows: ArrayLike, labels: ArrayLike) -> tuple[Floats, Floats]:
        """Return the posterior's mean and covariance. They are not private."""

    @abstractmethod
    def sensitivity(self, variance: float, method: str = "tight") -> Sensitivity:
        """Return the limits on neighbours' posteriors after adding this variance."""

    def lift(self, *, epsilon: float, delta: float, method: str = "tight") -> Lifting:
        """Return the least added variance: ours ("tight") or the published one ("paper")."""
        tightest = self.sensitivity(1.0, method).methods[-1]
        return lifting.lift(
            functools.partial(self.sensitivity, method=method),
            epsilon=epsilon,
            delta=delta,
            method="split" if method == "paper" else tightest,
            neighbours=f"{NEIGHBOURS['add_remove']}, with at most {self.max_rows:,} rows",
        )

    def release(
        self,
        rows: ArrayLike,
        labels: ArrayLike,
        *,
        epsilon: float,
        delta: float,
        method: str = "tight",
        seed: Seed = None,
    ) -> Release:
        """Fit the model, and return one (ε, δ)-private draw from its lifted posterior."""
        lifted = self.lift(epsilon=epsilon, delta=delta, method=method)
        return lifted.release(*self.posterior(rows, labels), seed=seed)

    def _check(self, *names: str) -> None:
        object.__setattr__(self, "max_rows", domain.checked_max_rows(self.max_rows))
        for name in names:
            value = checks.number(name, getattr(self, name), at_least=1e-9, at_most=1e9)
            object.__setattr__(self, name, value)


@dataclass(frozen=True, kw_only=True)
class LogisticRegression(_Model):
    """Weights for labels ±1, with prior precision `ridge` and rows clipped to `row_norm`.

    The covariance is Böhning's, (ridge·I + XᵀX/4)⁻¹, as in the paper, or Laplace's.

    >>> model = LogisticRegression(dimension=30, row_norm=1.5, ridge=3, max_rows=455)
    >>> [round(model.lift(epsilon=1, delta=1e-5, method=m).variance, 3) for m in METHODS]
    [4.111, 16.998]
    """

    dimension: int
    row_norm: float
    ridge: float
    max_rows: int
    covariance: str = "boehning"

    def __post_init__(self) -> None:
        self._check("row_norm", "ridge")
        dimension = checks.integer("dimension", self.dimension, at_least=1, at_most=MAX_DIMENSIONS)
        object.__setattr__(self, "dimension", dimension)
        checks.one_of("covariance", self.covariance, COVARIANCES)
        if self.ridge < 1e-12 * self.max_rows * self.row_norm**2:
            raise InputError(
                "ridge must be at least 1e-12 × max_rows × row_norm², or rounding would swamp "
                f"the prior; got {self.ridge:g}"
            )

    def posterior(self, rows: ArrayLike, labels: ArrayLike) -> tuple[Floats, Floats]:
        table, signs = domain.labelled(rows, labels, self.dimension, self.max_rows)
        domain.check_among(signs, (-1, 1))
        signed = tables.clip(table, self.row_norm) * signs[:, None]
        mean = self._mode(signed)
        margins = signed @ mean if self.covariance == "laplace" else np.zeros(len(signed))
        cov = np.linalg.inv(self._curvature(signed, margins))
        return mean, (cov + cov.T) / 2

    def sensitivity(self, variance: float, method: str = "tight") -> Sensitivity:
        variance = checks.number("variance", variance, at_least=0)
        ridge, slack = self.ridge, 1 + 2 * _GRADIENT_TOLERANCE
        one_row = self.row_norm**2 / 4
        floor = variance + 1 / (ridge + self.max_rows * one_row)
        shift = slack * self.row_norm / ridge / math.sqrt(floor)
        if checks.one_of("method", method, METHODS) == "paper":
            if self.covariance != "boehning":
                raise InputError("method 'paper' covers only the 'boehning' covariance")
            everything = self.max_rows * one_row
            stretch = math.log1p(everything / (ridge * (ridge + everything)) / floor)
            return Sensitivity(shift=shift, stretch=stretch, rank=self.dimension, ordered=True)
        if self.covariance == "boehning":
            stretch = math.log1p(one_row / ridge / (variance * (ridge + one_row) + 1))
            return Sensitivity(shift=shift, stretch=stretch, rank=1, ordered=True)
        change = (math.tanh(slack * one_row / ridge) + one_row / (ridge + one_row)) / ridge
        return Sensitivity(shift=shift, stretch=math.log1p(change / floor), rank=self.dimension)

    def _curvature(self, signed: Floats, margins: Floats) -> Floats:
        weighted = signed * np.sqrt(special.expit(margins) * special.expit(-margins))[:, None]
        curvature: Floats = weighted.T @ weighted + self.ridge * np.eye(self.dimension)
        return curvature

    def _mode(self, signed: Floats) -> Floats:
        """Return the posterior's mode, by Newton's method."""

        def gradient(weights: Floats) -> Floats:
            slope: Floats = self.ridge * weights - special.expit(-(signed @ weights)) @ signed
            return slope

        weights = np.zeros(self.dimension)
        slope = gradient(weights)
        for _ in range(_MAX_NEWTON_STEPS):
            if np.linalg.norm(slope) <= _GRADIENT_TOLERANCE * self.row_norm:
                return weights
            progress.report()
            step = np.linalg.solve(self._curvature(signed, signed @ weights), slope)
            # Newton's direction shortens the gradient, which rounding blurs less than the loss.
            for _ in range(60):
                if np.linalg.norm(after := gradient(weights - step)) < np.linalg.norm(slope):
                    break
                step /= 2
            weights, slope = weights - step, after
        raise InputError(f"the fit did not converge with ridge {self.ridge:g}; use a larger one")


@dataclass(frozen=True, kw_only=True, eq=False)
class GaussianProcess(_Model):
    """Predictions at public `queries`, under a squared-exponential kernel and a zero prior mean.

    Labels are clipped to ±`label_bound`. The posterior is that of the noise-free function.

    >>> model = GaussianProcess(queries=[[0]], noise_variance=1, label_bound=0.5, max_rows=16)
    >>> round(model.lift(epsilon=1, delta=1e-5).variance, 3)
    13.215
    """

    queries: ArrayLike = field(repr=False)
    noise_variance: float
    label_bound: float
    max_rows: int
    length_scale: float = 1.0
    kernel_variance: float = 1.0

    def __post_init__(self) -> None:
        self._check("noise_variance", "label_bound", "length_scale", "kernel_variance")
        queries = checks.array("queries", self.queries, ndim=2).copy()
        if not (1 <= len(queries) <= MAX_KERNEL_ROWS and queries.shape[1]):
            raise InputError(
                f"queries must have 1 to {MAX_KERNEL_ROWS:,} rows, got shape {queries.shape}"
            )
        queries.flags.writeable = False
        object.__setattr__(self, "queries", queries)
        if self.noise_variance < 1e-10 * self.max_rows * self.kernel_variance:
            raise InputError(
                "noise_variance must be at least 1e-10 × max_rows × kernel_variance, or rounding "
                f"would swamp it; got {self.noise_variance:g}"
            )

    def posterior(self, rows: ArrayLike, labels: ArrayLike) -> tuple[Floats, Floats]:
        queries = np.asarray(self.queries)
        table, values = domain.labelled(rows, labels, queries.shape[1], self.max_rows)
        if len(table) > MAX_KERNEL_ROWS:
            raise InputError(f"rows must number at most {MAX_KERNEL_ROWS:,}, got {len(table):,}")
        root = np.linalg.cholesky(
            self._kernel(table, table) + self.noise_variance * np.eye(len(table))
        )
        clipped = np.clip(values, -self.label_bound, self.label_bound)
        both = np.column_stack([self._kernel(table, queries), clipped])
        white = linalg.solve_triangular(root, both, lower=True, check_finite=False)
        cross = white[:, :-1]
        # The subtraction can leave eigenvalues just below 0.
        variances, axes = np.linalg.eigh(self._kernel(queries, queries) - cross.T @ cross)
        factor = axes * np.sqrt(np.maximum(variances, 0))
        return cross.T @ white[:, -1], factor @ factor.T

    def sensitivity(self, variance: float, method: str = "tight") -> Sensitivity:
        variance = checks.number("variance", variance, at_least=0)
        kernel, noise = self.kernel_variance, self.noise_variance
        signal = self.max_rows * kernel / noise
        if checks.one_of("method", method, METHODS) == "paper":
            if self._prior_spectrum.size > 1:
                raise InputError(
                    f"method 'paper' covers one query, got {self._prior_spectrum.size}"
                )
            shift = self.label_bound * math.sqrt(ratio(signal, variance))
            return Sensitivity(
                shift=shift, stretch=math.log1p(ratio(kernel, variance)), rank=1, ordered=True
            )
        share = 1 / (1 + variance / self._prior_spectrum[-1])
        explained = share * kernel / (kernel + noise)
        residual = self.label_bound * (1 + min(math.sqrt(signal) / 2, signal))
        worst = min(kernel, noise)
        shift = residual * math.sqrt(share * worst / (1 - explained)) / (worst + noise)
        return Sensitivity(shift=shift, stretch=-math.log1p(-explained), rank=1, ordered=True)

    def lift(self, *, epsilon: float, delta: float, method: str = "tight") -> Lifting:
        lifted = super().lift(epsilon=epsilon, delta=delta, method=method)
        # Close queries make the covariance singular to rounding, and rounding could then leak.
        least = float(_MIN_EIGENVALUE_RATIO * self._prior_spectrum[-1])
        if lifted.variance < least and self._prior_spectrum[0] < least:
            return replace(lifted, variance=least, sensitivity=self.sensitivity(least, method))
        return lifted

    @functools.cached_property
    def _prior_spectrum(self) -> Floats:
        queries = np.asarray(self.queries)
        return np.asarray(np.linalg.eigvalsh(self._kernel(queries, queries)), dtype=np.float64)

    def _kernel(self, first: Floats, second: Floats) -> Floats:
        from scipy.spatial import distance  # slow to import

        with np.errstate(over="ignore"):
            squared = distance.cdist(first, second, "sqeuclidean") / self.length_scale**2
        kernel: Floats = self.kernel_variance * np.exp(-squared / 2)
        return kernel
