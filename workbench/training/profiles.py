"""The privacy profiles of training runs, and their composition."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from workbench.core import InputError, Kind, PrivacyProfile
from workbench.core.checks import Floats
from workbench.core.errors import shown
from workbench.core.standard_profiles import (
    GaussianProfile,
    epsilon_before_sampling,
    gaussian_log_delta,
)
from workbench.training.composition import Terms, bounding_curves
from workbench.training.curve import Curve
from workbench.training.pairs import Atoms, Pair, SampledGaussian

ADD_REMOVE = "add or remove one example"
ZERO_OUT = "zero out one example's gradients"

# Outside these a grid loses its digits, so the noise is taken as 0 or as the upper one.
MIN_NOISE, MAX_NOISE = 1e-6, 1e12


class RunProfile(PrivacyProfile):
    """The guarantee of a training run. `device` says where it was computed."""

    device = "cpu"
    # The chance, over the accountant's own sampling, that a confidence bound is wrong.
    failure_probability = 0.0

    def compose(self, *others: "RunProfile") -> "RunProfile":
        """Return the guarantee of this run and the others together, on the same data.

        The runs must use independent noise and batches. The result is of the weakest kind.
        """
        runs = (self, *others)
        for run in others:
            if not isinstance(run, RunProfile):
                raise InputError(f"only training profiles compose, got {shown(run)}")
            if run.neighbours != self.neighbours:
                raise InputError(
                    "profiles with different neighbouring relations do not compose: "
                    f"one has {self.neighbours!r} and another {run.neighbours!r}"
                )
        order = [Kind.EXACT, Kind.UPPER_BOUND, Kind.CONFIDENCE_BOUND, Kind.ESTIMATE]
        kind = max((run.kind for run in runs), key=order.index)
        shift = math.hypot(*(run.unamplified_shift for run in runs))
        if all(isinstance(run, OneGaussian) for run in runs):
            return OneGaussian(shift, neighbours=self.neighbours, kind=kind)
        counts: Counter[Pair] = Counter()
        for run in runs:
            for pair, count in run.terms():
                counts[pair] += count
        kind = max(kind, Kind.UPPER_BOUND, key=order.index)
        whole = Composed(list(counts.items()), shift, neighbours=self.neighbours, kind=kind)
        whole.failure_probability = min(1.0, sum(run.failure_probability for run in runs))
        whole.device = "cuda" if any(run.device == "cuda" for run in runs) else "cpu"
        return whole

    @property
    @abstractmethod
    def unamplified_shift(self) -> float:
        """The shift of one Gaussian that bounds the run even if its batches are published."""

    @abstractmethod
    def terms(self) -> Terms:
        """Return pairs, each with its number of repeats, whose product dominates the run."""

    def _unamplified(self) -> GaussianProfile:
        return GaussianProfile(self.unamplified_shift, neighbours=self.neighbours)


class OneGaussian(GaussianProfile, RunProfile):
    """A run that is a single Gaussian release."""

    @property
    def unamplified_shift(self) -> float:
        return self.shift

    def terms(self) -> Terms:
        return [(sampled_gaussian(1 / self.shift, 1.0), 1)] if self.shift else []


class OneStep(RunProfile):
    """One Poisson-sampled Gaussian step, in closed form (Balle, Barthe and Gaboardi 2018)."""

    def __init__(self, noise: float, rate: float, *, neighbours: str, kind: Kind) -> None:
        super().__init__(kind=kind, neighbours=neighbours)
        self._noise, self._rate = noise, rate

    @property
    def unamplified_shift(self) -> float:
        return 1 / self._noise

    def terms(self) -> Terms:
        return [(sampled_gaussian(self._noise, self._rate), 1)]

    def _delta(self, epsilons: Floats) -> Floats:
        inner = epsilon_before_sampling(epsilons, self._rate)
        return self._rate * np.exp(gaussian_log_delta(inner, 1 / self._noise))


class BandedProfile(RunProfile):
    """A profile computed on demand, one band of δ at a time. Band i reaches down to `floors[i]`.

    The bands are fixed, so an answer never depends on what was asked before. Their edges avoid
    round numbers.
    """

    floors: Sequence[float]

    def __init__(self, *, kind: Kind, neighbours: str) -> None:
        super().__init__(kind=kind, neighbours=neighbours)
        self._bands: dict[int, Sequence[Curve]] = {}

    @abstractmethod
    def _compute(self, band: int) -> Sequence[Curve]:
        """Return the curves of both directions, accurate within the band."""

    def _curves(self, band: int) -> Sequence[Curve]:
        if band not in self._bands:
            self._bands[band] = self._compute(band)
        return self._bands[band]

    def _band_of(self, delta: float) -> int:
        return sum(delta < floor for floor in self.floors)

    def _delta(self, epsilons: Floats, bands: int | None = None) -> Floats:
        deltas = np.ones_like(epsilons)
        deeper = np.arange(epsilons.size)
        for band, floor in enumerate(self.floors[:bands]):
            found = np.max([curve.delta(epsilons[deeper]) for curve in self._curves(band)], axis=0)
            deltas[deeper] = np.clip(found, floor, deltas[deeper])
            if not (deeper := deeper[found < floor]).size:
                return deltas
        deltas[deeper] = np.minimum(deltas[deeper], self._unamplified().delta(epsilons[deeper]))
        return deltas

    def _epsilon(self, deltas: Floats) -> Floats:
        def invert(delta: float) -> float:
            if delta == 1:
                return 0.0
            if (band := self._band_of(delta)) < len(self.floors):
                found = max(curve.epsilon(np.array(delta)) for curve in self._curves(band))
                if math.isfinite(found):
                    return float(found)
            return self._unamplified().epsilon(delta) if delta else math.inf

        return np.array([invert(delta) for delta in deltas.tolist()])

    def _tradeoff(self, rates: Floats) -> Floats:
        # The search tries ε up to 700; bands far below the smallest rate cannot move the curve.
        smallest = float(rates[rates > 0].min(initial=1.0))
        bands = self._band_of(max(smallest / 100, 1e-12)) + 1
        return _Shallow(lambda epsilons: self._delta(epsilons, bands)).tradeoff(rates)


class _Shallow(PrivacyProfile):
    def __init__(self, delta: Callable[[Floats], Floats]) -> None:
        super().__init__(kind=Kind.UPPER_BOUND, neighbours="")
        self._function = delta

    def _delta(self, epsilons: Floats) -> Floats:
        return self._function(epsilons)


class Composed(BandedProfile):
    """A product of pairs, bounded through its privacy-loss distribution."""

    floors = tuple(3 * 10.0**-power for power in (8, 12, 17, 25, 37, 55, 81, 121, 171, 221, 271))

    def __init__(
        self,
        terms: Terms,
        shift: float,
        *,
        neighbours: str,
        kind: Kind = Kind.UPPER_BOUND,
        tolerance: float = 0.0,
    ) -> None:
        super().__init__(kind=kind, neighbours=neighbours)
        self._terms, self._shift, self._tolerance = terms, shift, tolerance

    @property
    def unamplified_shift(self) -> float:
        return self._shift

    def terms(self) -> Terms:
        return self._terms

    def _compute(self, band: int) -> Sequence[Curve]:
        floor = self.floors[band]
        if band == 0:
            centre, probes = 0.1, [1e-3, 1e-5, floor]
        else:
            ceiling = self.floors[band - 1]
            centre, probes = math.sqrt(ceiling) * math.sqrt(floor), [ceiling, floor]
        reachable = np.array(probes) + self._revealed * (1 + 1e-3)
        return bounding_curves(self._terms, centre, reachable, self._tolerance)

    @cached_property
    def _revealed(self) -> float:
        atoms = [(max(pair.infinite), n) for pair, n in self._terms if isinstance(pair, Atoms)]
        return min(1.0, sum(mass * count for mass, count in atoms))

    def _delta_at_infinity(self) -> float:
        return self._revealed if math.isinf(self._shift) else 0.0


class Noiseless(RunProfile):
    """A run without noise, which reveals the example if it is ever sampled."""

    def __init__(self, chance: float, *, neighbours: str, kind: Kind) -> None:
        super().__init__(kind=kind, neighbours=neighbours)
        self._chance = chance

    @property
    def unamplified_shift(self) -> float:
        return math.inf

    def terms(self) -> Terms:
        return [(point_guarantee(0.0, self._chance), 1)]

    def _delta(self, epsilons: Floats) -> Floats:
        return np.full_like(epsilons, self._chance)

    def _delta_at_infinity(self) -> float:
        return self._chance


def sampled_gaussian(noise: float, rate: float) -> Pair:
    """Return a pair that dominates one Poisson-sampled step, for any noise and positive rate."""
    if noise < MIN_NOISE:
        return point_guarantee(0.0, rate)
    return SampledGaussian(min(noise, MAX_NOISE), max(rate, 1e-30))


def point_guarantee(epsilon: float, delta: float) -> Atoms:
    """Return the pair that dominates every (ε, δ)-private mechanism (Kairouz et al. 2015)."""
    lie = math.exp(-epsilon) / (1 + math.exp(-epsilon))
    way = np.array([-epsilon, epsilon]), (1 - delta) * np.array([lie, 1 - lie])
    return Atoms((way, way), (delta, delta))
