"""The named strategies."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import InputError, checks
from workbench.core.checks import Floats
from workbench.core.errors import shown
from workbench.training import filters, optimise
from workbench.training.matrix import StrategyMatrix
from workbench.training.strategy import MAX_FILTER_WORK, Strategy
from workbench.training.streaming import Buffers, PastDraws, PastOutputs, Recurrence
from workbench.training.workload import PREFIX_SUMS, Workload, checked

MAX_BANDS = 20_000
MAX_BUFFERS = 16


class _Banded(Strategy):
    """A strategy whose C has few diagonals."""

    bands: int

    @property
    def stored_vectors(self) -> int:
        return self.bands - 1

    def _recurrence(self, steps: int) -> Recurrence:
        return PastOutputs(self._column(steps)[:steps])


class Gaussian(_Banded):
    """Independent noise at every step, as in DP-SGD: C = I."""

    bands = 1

    def __init__(self) -> None:
        super().__init__()

    def _column(self, steps: int) -> Floats:
        return np.ones(1)


class Identity(Gaussian):
    """The same C = I, under the name it has in DP-FTRL."""


class Toeplitz(_Banded):
    """Any first column, continued with zeros.

    >>> round(Toeplitz([1, 0.1, 0.1, 0.9]).sensitivity(16, separation=2, participations=2), 4)
    2.3367
    """

    _coefficients: tuple[float, ...]

    def __init__(self, coefficients: ArrayLike, normalized: bool = False) -> None:
        super().__init__(normalized, _coefficients=_given_column(coefficients))
        vars(self).update(bands=len(self._coefficients))

    def _column(self, steps: int) -> Floats:
        return np.array(self._coefficients)


class BandMF(_Banded):
    """The banded Toeplitz column of norm 1 with the least mean error (Choquette-Choo et al. 2023).

    Given `coefficients` are used as they are, in place of the optimised ones.
    """

    workload: Workload
    _coefficients: tuple[float, ...] | None

    def __init__(
        self,
        bands: int | None = None,
        *,
        coefficients: ArrayLike | None = None,
        workload: Workload = PREFIX_SUMS,
        normalized: bool = False,
    ) -> None:
        column = None if coefficients is None else _given_column(coefficients)
        if column is not None:
            if bands is not None and _bands(bands) < len(column):
                raise InputError(f"bands is {bands}, but there are {len(column):,} coefficients")
            bands = len(column)
        super().__init__(
            normalized, bands=_bands(bands), _coefficients=column, workload=checked(workload)
        )

    def _column(self, steps: int) -> Floats:
        return np.array(
            self._coefficients
            or optimise.banded_column(min(self.bands, steps), steps, self.workload)
        )


class BSR(_Banded):
    """The first bands of the workload's square root (Kalinin and Lampert 2024).

    >>> BSR(3).coefficients(4).tolist()
    [1.0, 0.5, 0.375, 0.0]
    """

    decay: float
    momentum: float

    def __init__(
        self, bands: int, decay: float = 1.0, momentum: float = 0.0, normalized: bool = False
    ) -> None:
        workload = Workload(momentum, decay)
        super().__init__(
            normalized, bands=_bands(bands), decay=workload.decay, momentum=workload.momentum
        )

    def _column(self, steps: int) -> Floats:
        return Workload(self.momentum, self.decay).root(-0.5, min(self.bands, steps))


class BISR(Strategy):
    """C⁻¹ is the first bands of the workload's inverse square root (Kalinin et al. 2025).

    With `replay`, past draws are made again at each step and none is stored.
    """

    bands: int
    momentum: float
    decay: float
    replay: bool

    def __init__(
        self,
        bands: int,
        momentum: float = 0.0,
        normalized: bool = False,
        *,
        decay: float = 1.0,
        replay: bool = False,
    ) -> None:
        workload = Workload(momentum, decay)
        super().__init__(
            normalized,
            bands=_bands(bands),
            momentum=workload.momentum,
            decay=workload.decay,
            replay=bool(replay),
        )

    @property
    def stored_vectors(self) -> int:
        return 0 if self.replay else self.bands - 1

    def _column(self, steps: int) -> Floats:
        if steps * self.bands > MAX_FILTER_WORK:
            raise InputError(
                f"steps times bands must be at most {MAX_FILTER_WORK:,}, "
                f"got {steps:,} × {self.bands:,}"
            )
        return filters.divide(filters.impulse(steps), self._recurrence(steps).inverse)

    def _recurrence(self, steps: int) -> PastDraws:
        inverse = Workload(self.momentum, self.decay).root(0.5, min(self.bands, steps))
        return PastDraws(inverse, self.replay)


class LambdaCGD(Strategy):
    """DP-λCGD: each step takes back `correlation` times the last draw (Kalinin et al. 2026).

    The last draw is made again from the key, so no noise is stored.

    >>> LambdaCGD(0.5).correlate([1, 0, 2]).tolist()
    [1.0, -0.5, 2.0]
    """

    correlation: float

    def __init__(self, correlation: float, normalized: bool = False) -> None:
        correlation = checks.number("correlation", correlation, at_least=0, below=1)
        super().__init__(normalized, correlation=correlation)

    @property
    def stored_vectors(self) -> int:
        return 0

    def build(self, steps: int) -> StrategyMatrix:
        return replace(super().build(steps), earliest_is_worst=self.normalized)

    def _column(self, steps: int) -> Floats:
        return filters.flushed(self.correlation ** np.arange(steps, dtype=np.float64))

    def _recurrence(self, steps: int) -> Recurrence:
        return PastDraws(np.array([1.0, -self.correlation]), replay=True)


class BLT(Strategy):
    """Buffered linear Toeplitz: c₀ = 1 and cₜ = Σ scale·decayᵗ⁻¹ (Dvijotham et al. 2024).

    Give `decays` and `scales`, or the number of `buffers` (3 by default) to optimise for the
    "mean" or "max" `error` when examples join every `separation` steps (once, by default).

    >>> BLT(decays=[0.5], scales=[0.4]).coefficients(3).tolist()
    [1.0, 0.4, 0.2]
    """

    buffers: int
    separation: int | None
    participations: int | None
    error: str
    workload: Workload
    decays: tuple[float, ...] | None
    scales: tuple[float, ...] | None

    def __init__(
        self,
        buffers: int | None = None,
        *,
        separation: int | None = None,
        participations: int | None = None,
        error: str = "mean",
        workload: Workload = PREFIX_SUMS,
        decays: ArrayLike | None = None,
        scales: ArrayLike | None = None,
        normalized: bool = False,
    ) -> None:
        given: dict[str, tuple[float, ...] | None] = {"decays": None, "scales": None}
        if decays is not None or scales is not None:
            if decays is None or scales is None:
                raise InputError("decays and scales must be given together")
            rates = checks.array("decays", decays, ndim=1, at_least=0, at_most=1)
            sizes = checks.array("scales", scales, ndim=1, at_least=-1e6, at_most=1e6)
            if rates.size != sizes.size or buffers not in (None, rates.size):
                raise InputError(
                    f"decays and scales must hold one number for each buffer, "
                    f"got {rates.size:,} and {sizes.size:,}"
                )
            buffers = rates.size
            given = {"decays": tuple(rates.tolist()), "scales": tuple(sizes.tolist())}
        pattern = {"separation": separation, "participations": participations}
        if separation is None and participations not in (None, 1):
            raise InputError("participations needs a separation to optimise BLT for")
        super().__init__(
            normalized,
            buffers=checks.integer(
                "buffers", 3 if buffers is None else buffers, at_least=1, at_most=MAX_BUFFERS
            ),
            **{
                name: None if value is None else checks.integer(name, value, at_least=1)
                for name, value in pattern.items()
            },
            error=checks.one_of("error", error, ("mean", "max")),
            workload=checked(workload),
            **given,
        )

    @property
    def stored_vectors(self) -> int:
        return self.buffers

    def parameters(self, steps: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Return the decays and scales, given or optimised for this many steps."""
        if self.decays is not None and self.scales is not None:
            return self.decays, self.scales
        steps = checks.integer("steps", steps, at_least=1)
        return optimise.buffer_parameters(
            self.buffers,
            steps,
            min(self.separation or steps, steps),
            self.participations or steps,
            self.workload,
            self.error,
        )

    def _column(self, steps: int) -> Floats:
        column, lags = filters.impulse(steps), np.arange(steps - 1.0)
        for decay, scale in zip(*self.parameters(steps), strict=True):
            column[1:] += scale * decay**lags
        return filters.flushed(column)

    def _recurrence(self, steps: int) -> Recurrence:
        return Buffers(*map(np.array, self.parameters(steps)))


def _bands(bands: object) -> int:
    return checks.integer("bands", bands, at_least=1, at_most=MAX_BANDS)


def _given_column(coefficients: ArrayLike) -> tuple[float, ...]:
    column = checks.array("coefficients", coefficients, ndim=1, at_least=-1e50, at_most=1e50)
    if column.size == 0 or column[0] < 1e-50:
        raise InputError(
            f"coefficients must start with a positive number, got {shown(coefficients)}"
        )
    column = np.trim_zeros(column, "b")
    if column.size > MAX_BANDS:
        raise InputError(f"there are {column.size:,} coefficients; the limit is {MAX_BANDS:,}")
    return tuple(column.tolist())
