"""The accountants that need no sampling. Each turns a noise multiplier into a profile."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from scipy import special

from workbench.core import Kind
from workbench.training.allocation import Allocation
from workbench.training.composition import Terms
from workbench.training.pairs import SampledGaussian, TruncatedGaussian
from workbench.training.profiles import (
    MAX_NOISE,
    MIN_NOISE,
    ZERO_OUT,
    Composed,
    Noiseless,
    OneGaussian,
    OneStep,
    RunProfile,
    sampled_gaussian,
)

_ROUGH_TOLERANCE = 1e-2


class Accountant(ABC):
    """The accounting of one strategy with one sampler, at any noise."""

    # How close to its target, relatively, calibration should bring ε.
    precision = 2e-5

    @abstractmethod
    def profile(self, noise: float, rough: bool = False) -> RunProfile:
        """Return the profile. A `rough` one is quicker, and guides the first steps of a search."""

    @abstractmethod
    def guess(self, shift: float) -> float:
        """Return roughly the noise that makes the run as private as one Gaussian of this shift."""


@dataclass(frozen=True)
class Unamplified(Accountant):
    """The whole run as one Gaussian release."""

    sensitivity: float
    kind: Kind
    neighbours: str = ZERO_OUT

    def profile(self, noise: float, rough: bool = False) -> RunProfile:
        shift = self.sensitivity and (self.sensitivity / noise if noise else math.inf)
        return OneGaussian(shift, neighbours=self.neighbours, kind=self.kind)

    def guess(self, shift: float) -> float:
        return self.sensitivity / shift


@dataclass(frozen=True)
class Sampled(Accountant):
    """`count` Poisson-sampled Gaussian releases, each of sensitivity `norm`."""

    rate: float
    count: int
    norm: float
    neighbours: str
    # Whether the pair is attained, so that a closed form for it is exact.
    tight: bool = True

    def profile(self, noise: float, rough: bool = False) -> RunProfile:
        kind = Kind.EXACT if self.tight else Kind.UPPER_BOUND
        if self.rate in (0, 1):
            sensitivity = self.rate * self.norm * math.sqrt(self.count)
            return Unamplified(sensitivity, kind, self.neighbours).profile(noise)
        relative = noise / self.norm
        if relative < MIN_NOISE:
            chance = -math.expm1(self.count * math.log1p(-self.rate))
            kind = Kind.UPPER_BOUND if noise else kind
            return Noiseless(chance, neighbours=self.neighbours, kind=kind)
        if self.count == 1:
            return OneStep(relative, self.rate, neighbours=self.neighbours, kind=kind)
        terms = [(sampled_gaussian(relative, self.rate), self.count)]
        return _composed(terms, math.sqrt(self.count) / relative, self.neighbours, rough)

    def guess(self, shift: float) -> float:
        return self.norm * central_limit_noise(shift, self.rate, self.count)


@dataclass(frozen=True)
class Truncated(Accountant):
    """Poisson sampling from `dataset_size` examples, with batches cut to `max_batch`."""

    plain: Sampled
    dataset_size: int
    max_batch: int

    def profile(self, noise: float, rough: bool = False) -> RunProfile:
        plain = self.plain
        overflow = binomial_tail(self.dataset_size - 1, plain.rate, self.max_batch)
        if overflow == 0 or noise / plain.norm < MIN_NOISE:
            return plain.profile(noise, rough)
        larger = binomial_tail(self.dataset_size, plain.rate, self.max_batch + 1)
        # Where the tails lose their digits, the chance of being sampled bounds that of staying.
        swap_rate = plain.rate
        if larger > 1e-280:
            swap_rate = min(self.max_batch * larger / (self.dataset_size * overflow), swap_rate)
        relative = min(noise / plain.norm, MAX_NOISE)
        pair = TruncatedGaussian(
            SampledGaussian(relative, max(plain.rate, 1e-30)), overflow, max(swap_rate, 1e-30)
        )
        shift = 2 * math.sqrt(plain.count) / relative
        return _composed([(pair, plain.count)], shift, plain.neighbours, rough)

    def guess(self, shift: float) -> float:
        return self.plain.guess(shift)


@dataclass(frozen=True)
class Allocated(Accountant):
    """Blocks in each of which the example joins one step; `blocks` maps length to number."""

    blocks: Mapping[int, int]
    norm: float
    precision = 5e-4

    def profile(self, noise: float, rough: bool = False) -> RunProfile:
        relative = min(noise / self.norm, MAX_NOISE)
        sensitivity = self.norm * math.sqrt(sum(self.blocks.values()))
        if max(self.blocks) == 1:
            return Unamplified(sensitivity, Kind.EXACT).profile(noise)
        if relative < 0.01:  # ε is then in the thousands, and hiding the step saves almost nothing
            return Unamplified(sensitivity, Kind.UPPER_BOUND).profile(noise)
        terms = [
            (Allocation(relative, length) if length > 1 else SampledGaussian(relative), count)
            for length, count in self.blocks.items()
        ]
        return _composed(terms, sensitivity / noise, ZERO_OUT, rough)

    def guess(self, shift: float) -> float:
        steps = sum(length * count for length, count in self.blocks.items())
        return self.norm * central_limit_noise(shift, sum(self.blocks.values()) / steps, steps)


def central_limit_noise(shift: float, rate: float, count: int) -> float:
    """Return the noise at which many sampled steps resemble one Gaussian. It is no guarantee."""
    ratio = min(shift / max(rate * math.sqrt(count), 1e-100), 1e100)
    return max(
        1 / math.sqrt(math.log1p(max(ratio**2, 1e-300))), math.sqrt(rate * count) / shift / 4
    )


def binomial_tail(trials: int, chance: float, least: int) -> float:
    """Return the chance of at least `least` successes."""
    return float(special.betainc(least, trials - least + 1, chance)) if least <= trials else 0.0


def _composed(terms: Terms, shift: float, neighbours: str, rough: bool) -> RunProfile:
    return Composed(terms, shift, neighbours=neighbours, tolerance=rough * _ROUGH_TOLERANCE)
