"""The exact privacy of telling one Gaussian from another."""

import copy
import functools
import math
from typing import Self, overload

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import InputError, Kind, PrivacyProfile, checks
from workbench.core import device as devices
from workbench.core.checks import Floats, Seed
from workbench.core.errors import shown
from workbench.core.profile import delta_from_log
from workbench.ndis import crosschecks, reduction
from workbench.ndis.bounds import Sensitivity
from workbench.ndis.crosschecks import Estimate
from workbench.ndis.loss import Loss

DIRECTIONS = ("both", "forward", "reverse")
MAX_TIMES = 10**12
_WARN_ABOVE_CONDITION = 1e6
# Smaller eigenproblems finish on the CPU before a GPU has received them.
_MIN_DIMENSION_FOR_GPU = 256


class LossProfile(PrivacyProfile):
    """The profile of a Gaussian pair; `None` stands for disjoint supports."""

    def __init__(self, loss: Loss | None, *, neighbours: str, kind: Kind = Kind.EXACT) -> None:
        identical = loss is not None and not loss.stretch.size
        super().__init__(
            kind=kind, neighbours=neighbours, pure_epsilon=0.0 if identical else math.inf
        )
        self._loss = loss

    def _delta(self, epsilons: Floats) -> Floats:
        if self._loss is None:
            return np.ones_like(epsilons)
        forward, reverse = self._loss.log_delta(epsilons), self._loss.reverse.log_delta(epsilons)
        return np.exp(np.maximum(forward, reverse))

    def _delta_at_infinity(self) -> float:
        return float(self._loss is None)


class GaussianPair:
    """N(mean0, cov0) against N(mean1, cov1): an algorithm's outputs on two neighbouring inputs.

    Figures are exact to about nine digits; `warnings` says when conditioning costs some, and what
    was decided about a singular covariance. `device` says where the eigenproblems ran.

    >>> pair = GaussianPair([0], [[1]], [0], [[0.25]])
    >>> round(pair.delta(1, direction="forward"), 8), pair.delta(1, direction="reverse")
    (0.19671088, 0.0)
    >>> round(pair.log_delta(2000))
    -671
    """

    def __init__(
        self,
        mean0: ArrayLike,
        cov0: ArrayLike,
        mean1: ArrayLike,
        cov1: ArrayLike,
        *,
        device: str = "auto",
    ) -> None:
        first = reduction.gaussian(mean0, cov0, ("mean0", "cov0"))
        second = reduction.gaussian(mean1, cov1, ("mean1", "cov1"))
        self.dimension = first[0].size
        if second[0].size != self.dimension:
            raise InputError(
                f"mean1 must have {self.dimension} entries to match mean0, got {second[0].size}"
            )
        small = device == "auto" and self.dimension < _MIN_DIMENSION_FOR_GPU
        self.device: str = "cpu" if small else devices.resolve(device)
        axes = reduction.reduce(*first, *second, devices.namespace(self.device))
        self.condition = axes.condition
        self.warnings = _warnings(axes, self.dimension)
        self._loss: Loss | None = None
        if not axes.disjoint:
            ones = np.ones_like(axes.stretch)
            self._loss = Loss.of(axes.stretch, ones, axes.squared_shift).checked()

    @property
    def disjoint(self) -> bool:
        """Whether the supports differ, so that one output always tells the two apart."""
        return self._loss is None

    @property
    def profile(self) -> PrivacyProfile:
        """δ(ε), ε(δ) and the trade-off curve, over both directions."""
        return LossProfile(self._loss, neighbours="the two inputs that give these Gaussians")

    @functools.cached_property
    def sensitivity(self) -> Sensitivity:
        """The tightest limits that this pair meets, from which the bounds follow."""
        if (loss := self._loss) is None:
            return Sensitivity(shift=math.inf, stretch=0, rank=0)
        sizes = np.abs(loss.stretch)
        return Sensitivity(
            shift=math.sqrt(max(loss.squared_shift.sum(), loss.reverse.squared_shift.sum())),
            stretch=sizes.max(initial=0),
            total_stretch=float(loss.count @ sizes),
            rank=int(loss.count[sizes > 0].sum()),
            ordered=bool((loss.stretch >= 0).all() or (loss.stretch <= 0).all()),
        )

    def repeat(self, times: int) -> Self:
        """Return the pair for `times` independent draws."""
        times = checks.integer("times", times, at_least=1, at_most=MAX_TIMES)
        return self._with(
            None if self._loss is None else self._loss.repeat(times), times * self.dimension
        )

    def compose(self, other: "GaussianPair") -> Self:
        """Return the pair for one draw from each, with first matched to first."""
        if not isinstance(other, GaussianPair):
            raise InputError(f"other must be a GaussianPair, got {shown(other)}")
        both = (
            None if self._loss is None or other._loss is None else self._loss.compose(other._loss)
        )
        composed = self._with(both, self.dimension + other.dimension)
        composed.condition = max(self.condition, other.condition)
        composed.warnings = tuple(dict.fromkeys(self.warnings + other.warnings))
        return composed

    @overload
    def log_delta(self, epsilon: float, direction: str = ...) -> float: ...
    @overload
    def log_delta(self, epsilon: Floats | list[float], direction: str = ...) -> Floats: ...
    def log_delta(self, epsilon: ArrayLike, direction: str = "both") -> float | Floats:
        """Return ln δ(ε), or −∞ where δ is 0. "forward" is the first against the second."""
        given = checks.array("epsilon", epsilon, infinite=True)
        ways = self._ways(direction)
        logs = np.zeros(given.size)
        if ways:
            logs = np.max([way.log_delta(given.ravel()) for way in ways], axis=0)
        return float(logs[0]) if given.ndim == 0 else logs.reshape(given.shape)

    @overload
    def delta(self, epsilon: float, direction: str = ...) -> float: ...
    @overload
    def delta(self, epsilon: Floats | list[float], direction: str = ...) -> Floats: ...
    def delta(
        self, epsilon: float | Floats | list[float], direction: str = "both"
    ) -> float | Floats:
        """Return δ(ε). One too small for a float is rounded up to the least positive float."""
        deltas = delta_from_log(self.log_delta(epsilon, direction))
        return float(deltas) if deltas.ndim == 0 else deltas

    def zero_leakage_epsilon(self, direction: str = "both") -> float:
        """Return the least ε with δ = 0: finite only for a narrower Gaussian against a wider."""
        return max((way.largest for way in self._ways(direction)), default=math.inf)

    def attack_rates(
        self, threshold: ArrayLike, direction: str = "forward"
    ) -> tuple[Floats, Floats]:
        """Return the true- and false-positive rates of the best attack, "is the loss above this?"

        They are the loss's tail under each Gaussian, and δ(ε) is the first less e^ε times the
        second at threshold ε.
        """
        given = checks.array("threshold", threshold)
        if (loss := self._one_way(direction)) is None:
            return np.ones_like(given), np.zeros_like(given)
        points = given.ravel()
        log_hits = loss.log_tail(points)
        alarms = loss.tail_under_second(points)
        # A tiny rate is lost in 1 − P(L ≤ x), but follows from δ.
        if (rare := (alarms < 1e-6) & (points > 0) & (log_hits > -math.inf)).any():
            share = -np.expm1(np.minimum(loss.log_delta(points[rare]) - log_hits[rare], 0))
            alarms[rare] = share * np.exp(log_hits[rare] - points[rare])
        return np.exp(log_hits).reshape(given.shape), alarms.reshape(given.shape)

    def monte_carlo(
        self,
        epsilon: float,
        direction: str = "forward",
        *,
        samples: int = 100_000,
        tilted: bool = False,
        seed: Seed = None,
        device: str = "auto",
    ) -> Estimate:
        """Estimate δ = E[(1 − e^(ε − L))₊] by simulation, the paper's first form.

        It sees no δ far below 1/samples unless `tilted`, which uses importance sampling.
        """
        epsilon = checks.number("epsilon", epsilon, at_least=0)
        loss, ran = self._one_way(direction), devices.resolve(device)
        blocks = 1 if loss is None else max(loss.stretch.size, 1)
        most = crosschecks.MAX_DRAWS // blocks
        samples = checks.integer("samples", samples, at_least=2, at_most=most)
        start = checks.key(seed)
        if loss is None:
            return Estimate(1.0, 0.0, ran)
        xp = devices.namespace(ran)
        found = crosschecks.hinge_mean(
            loss, epsilon, samples=samples, tilted=tilted, seed=start, xp=xp
        )
        return Estimate(*found, ran)

    def two_cdfs(self, epsilon: float, direction: str = "forward") -> Estimate:
        """Estimate δ from two generalized chi-square CDFs, the paper's second form."""
        epsilon = checks.number("epsilon", epsilon, at_least=0, at_most=700)
        loss = self._one_way(direction)
        return Estimate(
            *((1.0, 0.0) if loss is None else crosschecks.two_cdfs(loss, epsilon)), "cpu"
        )

    def __repr__(self) -> str:
        return f"<GaussianPair of dimension {self.dimension:,}>"

    def _ways(self, direction: str) -> list[Loss]:
        checks.one_of("direction", direction, DIRECTIONS)
        if self._loss is None:
            return []
        ways = {"forward": self._loss, "reverse": self._loss.reverse}
        return [way for name, way in ways.items() if direction in ("both", name)]

    def _one_way(self, direction: str) -> Loss | None:
        return next(iter(self._ways(checks.one_of("direction", direction, DIRECTIONS[1:]))), None)

    def _with(self, loss: Loss | None, dimension: int) -> Self:
        if dimension > 10**16:
            raise InputError(f"the draws hold {dimension:,} numbers in all; the limit is 1e16")
        other = copy.copy(self)
        vars(other).pop("sensitivity", None)
        other._loss, other.dimension = None if loss is None else loss.checked(), dimension
        return other


def loss_of(pair: GaussianPair) -> Loss | None:
    """Return a pair's forward loss, or None if its supports are disjoint."""
    return pair._loss


def _warnings(axes: reduction.Axes, dimension: int) -> tuple[str, ...]:
    rule = (
        f"Eigenvalues below {reduction.RANK_CUTOFF:g} of the largest, at unit diagonal, count as 0."
    )
    if axes.disjoint:
        return (f"The supports differ: {axes.disjoint}. So δ = 1 at every ε. {rule}",)
    found = []
    if axes.stretch.size < dimension:
        found.append(
            f"Both Gaussians lie in the same subspace of dimension {axes.stretch.size} out of "
            f"{dimension}, and are compared there. {rule}"
        )
    if axes.condition > _WARN_ABOVE_CONDITION:
        found.append(
            f"The covariances are ill-conditioned (condition number {axes.condition:.1e}), so δ "
            f"may be off by a relative {min(axes.condition * 1e-14, 1):.0e}."
        )
    return tuple(found)
