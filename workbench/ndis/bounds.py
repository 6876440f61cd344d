"""Bounds on δ that need only how far neighbours' means and covariances can differ."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from workbench.core import InputError, Kind, PrivacyProfile, checks
from workbench.core.checks import Floats
from workbench.core.errors import shown
from workbench.core.standard_profiles import gaussian_log_delta
from workbench.ndis.loss import MAX_SHIFT, MAX_STRETCH, Loss

METHODS = ("split", "renyi", "envelope")
_ENVELOPE_CELLS = 64


@dataclass(frozen=True, kw_only=True)
class Sensitivity:
    """How far apart the Gaussian outputs of any two neighbours can be.

    With e^ℓᵢ the eigenvalues of one covariance relative to the other: `stretch` (ρ) bounds every
    |ℓᵢ|, `total_stretch` (ν) their sum, and `rank` how many are not 0. `shift` (Δ) bounds the
    Mahalanobis distance between the means, in either covariance. `ordered` promises that one
    covariance exceeds the other in every direction, which the envelope bound needs.

    >>> limits = Sensitivity(shift=0.2, stretch=0.01, rank=1, ordered=True)
    >>> [round(limits.profile(method).epsilon(1e-5), 2) for method in METHODS]
    [0.89, 0.88, 0.8]
    """

    shift: float
    stretch: float
    rank: int
    total_stretch: float = math.inf
    ordered: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.ordered, bool | np.bool_):
            raise InputError(f"ordered must be true or false, got {shown(self.ordered)}")
        rank = checks.integer("rank", self.rank, at_least=0, at_most=10**18)
        object.__setattr__(self, "rank", rank)
        for name in ("shift", "stretch", "total_stretch"):
            value = checks.number(name, getattr(self, name), at_least=0, infinite=True)
            object.__setattr__(self, name, value)
        if self.stretch and not rank:
            raise InputError(f"rank must be at least 1 with a stretch of {self.stretch}, got 0")
        total = min(self.total_stretch, rank * self.stretch)
        object.__setattr__(self, "total_stretch", total)
        object.__setattr__(self, "stretch", min(self.stretch, total))

    @property
    def methods(self) -> tuple[str, ...]:
        """The bounds that hold under these limits."""
        return METHODS if self.ordered or not self.stretch else METHODS[:2]

    def profile(self, method: str = "best", *, neighbours: str = "as stated") -> PrivacyProfile:
        """Return the "split" (published), "renyi" or "envelope" bound, or the "best" at each ε."""
        return _BoundProfile(self, method, neighbours)


def log_bound(
    limits: Sensitivity, epsilons: Floats, method: str, cells: int = _ENVELOPE_CELLS
) -> Floats:
    """Return a bound on ln δ in both directions, for a flat array of finite ε ≥ 0."""
    checks.one_of("method", method, ("best", *METHODS))
    if method == "best":
        least: Floats = np.min([log_bound(limits, epsilons, way) for way in limits.methods], axis=0)
        return least
    if method not in limits.methods:
        raise InputError("method 'envelope' needs ordered covariances; use 'renyi' or 'best'")
    if not (limits.shift or limits.stretch):
        return np.full_like(epsilons, -math.inf)
    if limits.shift > MAX_SHIFT or limits.stretch > MAX_STRETCH:
        return np.zeros_like(epsilons)
    envelope = functools.partial(log_envelope, cells=cells)
    bound = envelope if method == "envelope" else log_split if method == "split" else log_renyi
    # δ never rises with ε, so the cap is safe, and it keeps products finite.
    logs: Floats = np.minimum(bound(limits, np.minimum(epsilons, 1e120)), 0)
    return logs


class _BoundProfile(PrivacyProfile):
    def __init__(self, limits: Sensitivity, method: str, neighbours: str) -> None:
        leaks = log_bound(limits, np.zeros(1), method)[0] > -math.inf
        super().__init__(
            kind=Kind.UPPER_BOUND, neighbours=neighbours, pure_epsilon=math.inf if leaks else 0.0
        )
        self._limits, self._method = limits, method

    def _delta(self, epsilons: Floats) -> Floats:
        return np.exp(log_bound(self._limits, epsilons, self._method))

    def _delta_at_infinity(self) -> float:
        return float(self._limits.shift > MAX_SHIFT or self._limits.stretch > MAX_STRETCH)


def log_mean_shift(limits: Sensitivity, epsilons: Floats) -> Floats:
    """Return ln δ as if only the means differed (published, and exact in that case)."""
    if not limits.shift:
        return np.full_like(epsilons, -math.inf)
    return gaussian_log_delta(epsilons, limits.shift)


def log_covariance_shift(limits: Sensitivity, epsilons: Floats) -> Floats:
    """Return the published Chernoff bound on ln δ as if only the covariances differed."""
    if not limits.stretch:
        return np.full_like(epsilons, -math.inf)
    excess, full, rest = _worst_axes(limits)
    # The best order solves full/w + share/(1 − share + share·w) = level, for w = 1 − s·excess.
    share = math.expm1(rest) / excess
    level = (2 * epsilons + limits.total_stretch) / excess
    square, constant = level * share, full * (1 - share)
    linear = level * (1 - share) - share * (full + 1)
    root = np.hypot(linear, 2 * np.sqrt(square * constant))
    with np.errstate(all="ignore"):
        room = np.where(linear > 0, 2 * constant / (linear + root), (root - linear) / (2 * square))
    room = np.clip(room, 1e-300, 1)
    order = (1 - room) / excess
    logs: Floats = np.minimum(_worst_cumulant(limits, order, room) - order * epsilons, 0)
    return logs


def log_split(limits: Sensitivity, epsilons: Floats) -> Floats:
    """Return the published bound: move the mean at ε₁, then the covariance at ε − ε₁."""
    if not limits.stretch:
        return log_mean_shift(limits, epsilons)
    whole = epsilons[:, None]

    def bound(fractions: Floats) -> Floats:
        first = fractions * whole
        second = first + log_covariance_shift(limits, whole - first)
        total: Floats = np.logaddexp(log_mean_shift(limits, first), second)
        return total

    return _least(bound, epsilons.size, 0, 1, rounds=4)


def log_renyi(limits: Sensitivity, epsilons: Floats) -> Floats:
    """Return our bound from the worst Rényi divergence of each order. It needs no ordering."""
    excess = _worst_axes(limits)[0] if limits.stretch else 0.0
    most = 1 / max(excess, 1e-40)

    def bound(logits: Floats) -> Floats:
        order = most * special.expit(logits)
        room = special.expit(-logits) + special.expit(logits) * max(1 - most * excess, 0)
        cumulant = order * (order + 1) * limits.shift**2 / (2 * room)
        if limits.stretch:
            cumulant += _worst_cumulant(limits, order, room)
        conversion = -np.log1p(order) - order * np.log1p(1 / order)
        total: Floats = cumulant - order * epsilons[:, None] + conversion
        return total

    return _least(bound, epsilons.size, -130, 30, rounds=5)


def log_envelope(limits: Sensitivity, epsilons: Floats, cells: int = _ENVELOPE_CELLS) -> Floats:
    """Return our bound for ordered covariances: the exact δ of the worst pair within the limits.

    That pair has `rank` fully stretched axes, and divides its shift between them and one more.
    From `settled` on, the worst division is known (docs/ndis.md has the proof). Below it,
    `cells` pairs with slightly more shift cover every division.
    """
    if not limits.stretch:
        return log_mean_shift(limits, epsilons)
    squared, excess = limits.shift**2, math.expm1(limits.stretch)

    def pair(stretched: float, plain: float) -> Loss:
        shifts = [squared * stretched, squared * plain]
        return Loss.of([limits.stretch, 0], [limits.rank, 1], shifts)

    widest = pair(1, 0)
    settled = widest.mean + excess + math.sqrt(3) * math.hypot(widest.deviation, excess)
    result = np.maximum(widest.log_delta(epsilons), pair(0, 1).reverse.log_delta(epsilons))
    early = epsilons < settled
    if squared and early.any():
        for cell in range(cells):
            cover = pair(1 - cell / cells, (cell + 1) / cells)
            for way in (cover, cover.reverse):
                result[early] = np.maximum(result[early], way.log_delta(epsilons[early]))
    return result


def _worst_axes(limits: Sensitivity) -> tuple[float, float, float]:
    """Return e^ρ − 1, how many axes the total can stretch fully, and the stretch left over."""
    full, rest = divmod(limits.total_stretch, limits.stretch)
    return math.expm1(max(limits.stretch, 1e-150)), full, rest


def _worst_cumulant(limits: Sensitivity, order: Floats, room: Floats) -> Floats:
    """Return the most that the covariances add to K(s), given room = 1 − s(e^ρ − 1)."""
    excess, full, rest = _worst_axes(limits)
    share = math.expm1(rest) / excess
    logs = np.where(room > 0.5, np.log1p(-np.minimum(order * excess, 0.6)), np.log(room))
    logs = full * logs + np.log((1 - share) + share * room)
    cumulant: Floats = np.maximum(-(logs + order * limits.total_stretch) / 2, 0)
    return cumulant


def _least(
    function: Callable[[Floats], Floats], size: int, low: float, high: float, *, rounds: int
) -> Floats:
    """Minimise each row by zooming in on a grid. Every point is a bound, so a miss is safe."""
    grid = np.linspace(-1, 1, 49)
    centres, reach = np.full(size, (low + high) / 2), (high - low) / 2
    rows, least = np.arange(size), np.full(size, math.inf)
    for _ in range(rounds):
        points = np.clip(centres[:, None] + reach * grid, low, high)
        with np.errstate(over="ignore"):
            values = function(points)
        best = values.argmin(axis=1)
        centres, least = points[rows, best], np.minimum(least, values[rows, best])
        reach *= grid[1] - grid[0]
    return least
