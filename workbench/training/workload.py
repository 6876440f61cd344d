"""What the noise is judged by: how an optimiser accumulates it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.core import InputError, checks
from workbench.core.checks import Floats
from workbench.core.errors import shown
from workbench.training import filters


@dataclass(frozen=True)
class Workload:
    """SGD with `momentum`, whose weights shrink by the factor `decay` at each step.

    The default is prefix sums. `learning_rates`, one per step, scale each step's error.

    >>> Workload(momentum=0.5).coefficients(3).tolist()
    [1.0, 1.5, 1.75]
    """

    momentum: float = 0.0
    decay: float = 1.0
    learning_rates: Sequence[float] | None = None

    def __post_init__(self) -> None:
        decay = checks.number("decay", self.decay, above=0, at_most=1)
        momentum = checks.number("momentum", self.momentum, at_least=0, below=decay)
        vars(self).update(decay=decay, momentum=momentum)
        if self.learning_rates is not None:
            rates = checks.array(
                "learning_rates", self.learning_rates, ndim=1, at_least=0, at_most=1e50
            )
            if not rates.max(initial=0) > 1e-50:
                raise InputError("learning_rates must hold at least one positive rate")
            vars(self).update(learning_rates=tuple(rates.tolist()))

    def coefficients(self, steps: int) -> Floats:
        """Return the first column of the workload matrix A, before learning rates."""
        powers = filters.flushed(self.decay ** np.arange(steps, dtype=np.float64))
        return filters.divide(powers, np.array([1.0, -self.momentum]))

    def rates(self, steps: int) -> Floats:
        """Return each step's learning rate."""
        if self.learning_rates is None:
            return np.ones(steps)
        if len(self.learning_rates) != steps:
            raise InputError(
                f"learning_rates must hold one rate for each of the {steps:,} steps, "
                f"got {len(self.learning_rates):,}"
            )
        return np.array(self.learning_rates)

    def weights(self, steps: int, error: str) -> Floats:
        """Return u, for which the "mean" or "max" (last step's) error is Σ u·(AC⁻¹)₀²."""
        if error == "max":
            if self.learning_rates is not None:
                raise InputError("error='max' needs a constant learning rate; use error='mean'")
            return np.ones(steps)
        return np.cumsum(self.rates(steps)[::-1] ** 2)[::-1] / steps

    def root(self, power: float, bands: int) -> Floats:
        """Return the first coefficients of A^−power."""
        lags = np.arange(1, bands)
        series = np.cumprod(np.append(1.0, (lags - 1 - power) / lags))
        first, second = (series * base ** np.arange(bands) for base in (self.decay, self.momentum))
        return np.convolve(filters.flushed(first), filters.flushed(second))[:bands]


PREFIX_SUMS = Workload()


def checked(workload: object) -> Workload:
    """Return `workload` if it is one."""
    if not isinstance(workload, Workload):
        raise InputError(f"workload must be a Workload, got {shown(workload)}")
    return workload
