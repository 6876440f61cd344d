"""Accounting by sampling the privacy loss: a quick estimate, or a confidence bound."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from workbench.core import InputError, Kind, checks, progress, roots
from workbench.core.checks import Floats
from workbench.core.device import name_of
from workbench.training.accountants import Accountant, Unamplified
from workbench.training.composition import Terms
from workbench.training.curve import Curve
from workbench.training.draws import Simulator
from workbench.training.pairs import Atoms
from workbench.training.profiles import ZERO_OUT, BandedProfile, RunProfile, point_guarantee

# Losses, and weights that sum to about 1.
Weighted: TypeAlias = tuple[Floats, Floats]
Drawn: TypeAlias = dict[int, Sequence[Weighted]]  # both directions, by band of δ

CHUNK_ENTRIES = {"cpu": 2**17, "cuda": 2**23}
MAX_WORK = 2 * 10**10  # samples times the numbers drawn for each
MAX_ESTIMATE_SAMPLES = 5_000_000
# With one signal this many deviations strong, ε is in the hundreds: use the unamplified bound.
_MAX_SHIFT = 20.0
_KEPT_LOSSES = 2**20
# Independent streams of one seed.
ESTIMATE, PILOT, BOUND = range(3)


@dataclass(frozen=True)
class Simulation:
    """How to sample: in which array namespace, how many times, and from what key."""

    xp: Any = np
    samples: int | None = None
    key: int = 0

    @property
    def device(self) -> str:
        """Where the namespace keeps its arrays."""
        return name_of(self.xp)

    def chunks(self, samples: int, width: int) -> list[int]:
        """Split samples, each of which holds `width` numbers at once, so as to bound memory."""
        size = max(CHUNK_ENTRIES[self.device] // width // 8 * 8, 256)
        return [min(size, samples - done) for done in range(0, samples, size)]


class MonteCarlo(Accountant):
    """An accountant that can draw the privacy loss. Each sample takes `cost` normals."""

    precision = 1e-3

    def __init__(self, simulation: Simulation, sensitivity: float, cost: int, width: int) -> None:
        self.simulation, self.sensitivity = simulation, sensitivity
        self.cost, self.width = cost, width
        self.strongest_signal = sensitivity
        self._last: tuple[tuple[float, int], Drawn] | None = None

    @abstractmethod
    def plain_losses(self, noise: float, count: int, source: Simulator) -> Sequence[Floats]:
        """Return `count` independent losses for remove, and as many for add."""

    @abstractmethod
    def weighted_losses(self, noise: float, delta: float, samples: int) -> Sequence[Weighted]:
        """Return importance samples for remove and for add, aimed at the tail of mass `delta`."""

    def profile(self, noise: float, rough: bool = False) -> RunProfile:
        if not self._worth_sampling(noise):
            return Unamplified(self.sensitivity, Kind.UPPER_BOUND).profile(noise)
        samples = self.simulation.samples or min(max(2**24 // self.cost, 4096), 400_000)
        checks.integer("samples", samples, at_least=256, at_most=MAX_ESTIMATE_SAMPLES)
        self._check_work(samples)
        if rough:
            samples = min(samples, max(samples // 8, 1024))
        # A search ends by asking again for what it has just tried.
        if self._last is None or self._last[0] != (noise, samples):
            self._last = (noise, samples), {}
        return Estimate(self, noise, samples // 8 * 8, self._last[1])

    def certify(self, noise: float, delta: float, failure_probability: float) -> RunProfile:
        """Return a guarantee at `delta` that is wrong with at most this probability."""
        if not self._worth_sampling(noise):
            return self.profile(noise)
        evidence = math.log(2 / failure_probability)
        samples = self.simulation.samples or max(math.ceil(4 * evidence / delta), 200_000)
        if (needed := evidence / -math.log1p(-delta)) >= samples:
            raise InputError(
                f"samples must be above {needed:,.0f} for a confidence bound at delta {delta:g}, "
                f"got {samples:,}"
            )
        self._check_work(samples)
        source = Simulator(self.simulation.xp, self.simulation.key, BOUND)
        largest = [_Largest(), _Largest()]
        for count in progress.steps(self.simulation.chunks(samples, self.width), "Sampling losses"):
            for kept, losses in zip(largest, self.plain_losses(noise, count, source), strict=True):
                kept.add(losses)
        allowed = np.array(allowed_delta(delta, samples, evidence))
        epsilon = max(float(kept.curve(samples).epsilon(allowed)) for kept in largest)
        bound = ConfidenceBound(epsilon, delta, self.sensitivity / noise, samples)
        bound.device, bound.failure_probability = self.simulation.device, failure_probability
        return bound

    def _worth_sampling(self, noise: float) -> bool:
        return 1e-9 * noise < self.strongest_signal <= _MAX_SHIFT * noise

    def _check_work(self, samples: int) -> None:
        if samples * self.cost > MAX_WORK:
            raise InputError(
                f"this needs {samples:,} samples of {self.cost:,} normals each; the limit is "
                f"{MAX_WORK:,} in all. Raise delta, lower samples, or shorten the run."
            )


def allowed_delta(delta: float, samples: int, evidence: float) -> float:
    """Return the largest δ′ < δ with samples·KL(δ′‖δ) ≥ evidence (Hoeffding 1963)."""

    def excess(gap: float) -> float:
        seen = max(delta - gap, 0.0)
        rest = (1 - seen) * math.log1p((delta - seen) / (1 - delta))
        return evidence - samples * (float(special.rel_entr(seen, delta)) + rest)

    return max(delta - roots.smallest_passing(excess, delta / 2), 0.0)


def weighted_curve(losses: Floats, weights: Floats) -> Curve:
    """Return the estimate of δ(ε) that these samples give."""
    order = np.argsort(losses)
    return Curve(losses[order], weights[order])


def tail_depth(delta: float, deviation: float) -> float:
    """Return how many standard deviations out a normal loss reaches the ε of this δ."""
    return -float(special.ndtri(min(delta / min(deviation, 1.0), 0.5)))


class _Largest:
    """The largest losses seen. Every loss above `least` is among them."""

    def __init__(self) -> None:
        self._parts: list[Floats] = []
        self._count, self._least = 0, 0.0

    def add(self, losses: Floats) -> None:
        if np.isnan(losses).any():
            raise FloatingPointError("a sampled privacy loss is not a number")
        self._parts.append(losses[losses > self._least])
        self._count += self._parts[-1].size
        if self._count > 2 * _KEPT_LOSSES:
            kept = np.partition(np.concatenate(self._parts), -_KEPT_LOSSES)[-_KEPT_LOSSES:]
            self._parts, self._count, self._least = [kept], kept.size, float(kept[0])

    def curve(self, samples: int) -> Curve:
        losses = np.sort(np.concatenate(self._parts))
        return Curve(losses, np.full(losses.size, 1 / samples), least=self._least)


class Estimate(BandedProfile):
    """A Monte Carlo estimate, and no guarantee. Below δ = 3e-12 it is the unamplified bound."""

    floors = (3e-2, 3e-4, 3e-6, 3e-8, 3e-10, 3e-12)

    def __init__(self, accountant: MonteCarlo, noise: float, samples: int, drawn: Drawn) -> None:
        super().__init__(kind=Kind.ESTIMATE, neighbours=ZERO_OUT)
        self.samples, self.device = samples, accountant.simulation.device
        self._accountant, self._noise, self._drawn = accountant, noise, drawn

    @property
    def unamplified_shift(self) -> float:
        return self._accountant.sensitivity / self._noise

    def standard_error(self, delta: float) -> float:
        """Return the standard error of `epsilon(delta)`, as the samples themselves put it."""
        epsilon = self.epsilon(checks.number("delta", delta, at_least=0, at_most=1))
        if (band := self._band_of(delta)) == len(self.floors) or epsilon == 0:
            return 0.0
        way = np.argmax([curve.epsilon(np.array(delta)) for curve in self._curves(band)])
        losses, weights = self._drawn[band][int(way)]
        shares = -weights * np.expm1(np.minimum(epsilon - losses, 0))
        slope = (weights - shares)[losses >= epsilon].sum()
        return float(shares.std() * math.sqrt(shares.size) / slope)

    def terms(self) -> Terms:
        """Join each band's samples, over the losses for which it is used, into one law."""
        directions = []
        for way in (0, 1):
            edges, pieces = [-math.inf], []
            for band, floor in enumerate(self.floors):
                edge = float(self._curves(band)[way].epsilon(np.array(floor)))
                edges.append(max(edge, edges[-1]) if floor > self.floors[-1] else math.inf)
                losses, weights = self._drawn[band][way]
                used = (losses > edges[-2]) & (losses <= edges[-1])
                pieces.append(np.stack([losses[used], weights[used]]))
            losses, weights = np.concatenate(pieces, axis=1)
            directions.append((losses, weights / weights.sum()))
        return [(Atoms(tuple(directions), (self.floors[-1], self.floors[-1])), 1)]

    def _compute(self, band: int) -> Sequence[Curve]:
        if band not in self._drawn:
            aim = 10 * self.floors[band] if band else 0.5
            self._drawn[band] = self._accountant.weighted_losses(self._noise, aim, self.samples)
        return [weighted_curve(*way) for way in self._drawn[band]]


class ConfidenceBound(RunProfile):
    """One (ε, δ) pair shown by sampling, with what it and the unamplified bound imply."""

    def __init__(self, epsilon: float, delta: float, shift: float, samples: int) -> None:
        super().__init__(kind=Kind.CONFIDENCE_BOUND, neighbours=ZERO_OUT)
        self.samples = samples
        self._point, self._shift = (epsilon, delta), shift

    @property
    def unamplified_shift(self) -> float:
        return self._shift

    def terms(self) -> Terms:
        return [(point_guarantee(*self._point), 1)]

    def _delta(self, epsilons: Floats) -> Floats:
        epsilon, delta = self._point
        short = -np.expm1(np.minimum(epsilons - epsilon, 0)) / (1 + math.exp(-epsilon))
        return np.minimum(delta + (1 - delta) * short, self._unamplified().delta(epsilons))


def gathered(
    chunks: Sequence[int], draw: Callable[[int, int], Sequence[Floats]], message: str = ""
) -> list[Floats]:
    """Call `draw(index, count)` for each chunk, and join each of its arrays along the last axis."""
    drawn = [draw(index, count) for index, count in enumerate(progress.steps(chunks, message))]
    return [np.concatenate(arrays, axis=-1) for arrays in zip(*drawn, strict=True)]
