"""Ways to draw batches. The object that draws them also picks the accountant that fits."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import numpy as np

from workbench.core import InputError, Kind, checks
from workbench.core.checks import Ints, Seed
from workbench.core.noise import NoiseSource
from workbench.training import batches
from workbench.training.accountants import Accountant, Allocated, Sampled, Truncated, Unamplified
from workbench.training.b_min_sep import MAX_SEPARATION, RestingAccountant
from workbench.training.balls_in_bins import MAX_BINS, BinsAccountant
from workbench.training.matrix import StrategyMatrix
from workbench.training.monte_carlo import Simulation
from workbench.training.profiles import ADD_REMOVE, ZERO_OUT
from workbench.training.strategy import MAX_STEPS

MAX_EXAMPLES = 10**8


class Sampler(ABC):
    """How examples are put into batches."""

    neighbours: ClassVar[str] = ZERO_OUT

    def batches(self, dataset_size: int, *, steps: int, seed: Seed = None) -> Iterator[Ints]:
        """Return an iterator over each step's example indices. Keep empty batches.

        Amplification needs the batches to stay secret, so they come from the operating system's
        randomness. A `seed` makes them repeatable, and so not private.
        """
        size = checks.integer("dataset_size", dataset_size, at_least=1, at_most=MAX_EXAMPLES)
        steps = checks.integer("steps", steps, at_least=1, at_most=MAX_STEPS)
        self._check_run(size, steps)
        return islice(self._draw(NoiseSource(seed), size, steps), steps)

    @abstractmethod
    def objection(self, matrix: StrategyMatrix) -> str | None:
        """Return why the accountant would be unsound for this matrix, or None if it is sound."""

    @abstractmethod
    def accountant(self, matrix: StrategyMatrix, steps: int, simulation: Simulation) -> Accountant:
        """Return the accountant for the rows of `matrix`, which open a run of `steps` steps."""

    @abstractmethod
    def _draw(self, source: NoiseSource, size: int, steps: int) -> Iterator[Ints]:
        """Yield at least `steps` batches."""

    def _check_run(self, size: int, steps: int) -> None:  # noqa: B027 (most runs need no check)
        """Refuse a run that this sampler cannot make batches for."""

    def _keep_rate(self, name: str) -> None:
        vars(self)[name] = checks.number(name, getattr(self, name), at_least=0, at_most=1)

    def _keep_count(self, name: str, most: int = MAX_STEPS) -> None:
        vars(self)[name] = checks.integer(name, getattr(self, name), at_least=1, at_most=most)


class _NeedsIndependentNoise(Sampler):
    def objection(self, matrix: StrategyMatrix) -> str | None:
        if matrix.bands == 1:
            return None
        return "its accountant adds up independent steps, and this noise is correlated across steps"


@dataclass(frozen=True)
class Poisson(_NeedsIndependentNoise):
    """Each example joins each step independently with chance `rate`. Shuffling is not this."""

    rate: float
    neighbours = ADD_REMOVE

    def __post_init__(self) -> None:
        self._keep_rate("rate")

    def accountant(self, matrix: StrategyMatrix, steps: int, simulation: Simulation) -> Sampled:
        return Sampled(self.rate, matrix.steps, matrix.column_norm, self.neighbours)

    def _draw(self, source: NoiseSource, size: int, steps: int) -> Iterator[Ints]:
        while True:
            yield batches.poisson(source, size, self.rate)


@dataclass(frozen=True)
class TruncatedPoisson(_NeedsIndependentNoise):
    """Poisson batches, cut at random to `max_batch`. `dataset_size` is the larger neighbour's."""

    rate: float
    dataset_size: int
    max_batch: int
    neighbours = ADD_REMOVE

    def __post_init__(self) -> None:
        self._keep_rate("rate")
        self._keep_count("dataset_size", 10**12)
        self._keep_count("max_batch", 10**12)

    def accountant(self, matrix: StrategyMatrix, steps: int, simulation: Simulation) -> Accountant:
        plain = Sampled(self.rate, matrix.steps, matrix.column_norm, self.neighbours)
        if self.max_batch >= self.dataset_size or self.rate == 0:
            return plain
        loose = Sampled(self.rate, plain.count, plain.norm, self.neighbours, tight=False)
        return Truncated(loose, self.dataset_size, self.max_batch)

    def _check_run(self, size: int, steps: int) -> None:
        if self.dataset_size - size not in (0, 1):
            raise InputError(
                f"dataset_size must be the {self.dataset_size:,} that this sampler accounts for, "
                f"or one fewer, got {size:,}"
            )

    def _draw(self, source: NoiseSource, size: int, steps: int) -> Iterator[Ints]:
        while True:
            batch = batches.poisson(source, size, self.rate)
            if batch.size > self.max_batch:
                batch = np.sort(batch[batches.shuffled(source, batch.size)[: self.max_batch]])
            yield batch


@dataclass(frozen=True)
class KOutOfT(_NeedsIndependentNoise):
    """Each example joins exactly `participations` steps.

    With "block" allocation it picks one in each of that many blocks. With "total" it picks any,
    which is at least as private.
    """

    participations: int
    allocation: str = "block"

    def __post_init__(self) -> None:
        self._keep_count("participations")
        checks.one_of("allocation", self.allocation, ("block", "total"))

    def accountant(self, matrix: StrategyMatrix, steps: int, simulation: Simulation) -> Accountant:
        self._check_run(1, steps)
        lengths = self._lengths(steps)
        if self.allocation == "block":  # a block that has begun counts in full
            lengths = lengths[np.cumsum(lengths) - lengths < matrix.steps]
        sizes, counts = np.unique(lengths, return_counts=True)
        blocks = dict(zip(sizes.tolist(), counts.tolist(), strict=True))
        return Allocated(blocks, matrix.column_norm)

    def _lengths(self, steps: int) -> Ints:
        length, longer = divmod(steps, self.participations)
        return length + (np.arange(self.participations) < longer)

    def _check_run(self, size: int, steps: int) -> None:
        if self.participations > steps:
            raise InputError(
                f"participations must be at most the {steps:,} steps, got {self.participations:,}"
            )

    def _draw(self, source: NoiseSource, size: int, steps: int) -> Iterator[Ints]:
        if self.allocation == "block":
            for length in self._lengths(steps).tolist():
                yield from batches.grouped(source.integers(length, size), length)
            return
        # Joining with chance (joins left)/(steps left) gives every subset the same chance.
        owed = np.full(size, self.participations)
        for left in range(steps, 0, -1):
            most = min(self.participations, left)
            asked = batches.poisson(source, size, most / left)
            batch = asked[source.integers(most, asked.size) < owed[asked]]
            owed[batch] -= 1
            yield batch


@dataclass(frozen=True)
class CyclicPoisson(Sampler):
    """Steps take `groups` equal parts of the data in turn, and sample each at `group_rate`.

    That rate is the batch size over the size of one part, about `groups` times DP-SGD's.
    """

    groups: int
    group_rate: float

    def __post_init__(self) -> None:
        self._keep_count("groups")
        self._keep_rate("group_rate")

    def objection(self, matrix: StrategyMatrix) -> str | None:
        return _too_wide(matrix, self.groups, "groups")

    def accountant(self, matrix: StrategyMatrix, steps: int, simulation: Simulation) -> Sampled:
        turns = -(-matrix.steps // self.groups)
        return Sampled(self.group_rate, turns, matrix.column_norm, ZERO_OUT, matrix.bands == 1)

    def _check_run(self, size: int, steps: int) -> None:
        if size < self.groups:
            raise InputError(
                f"dataset_size must be at least the {self.groups:,} groups, got {size}"
            )

    def _draw(self, source: NoiseSource, size: int, steps: int) -> Iterator[Ints]:
        parts = batches.shuffled(source, size)[: size - size % self.groups].reshape(self.groups, -1)
        while True:
            for part in parts:
                yield np.sort(part[batches.poisson(source, part.size, self.group_rate)])


@dataclass(frozen=True)
class BallsInBins(Sampler):
    """Each example picks one of `bins` batches, once, and every epoch repeats them in order."""

    bins: int

    def __post_init__(self) -> None:
        self._keep_count("bins")

    def objection(self, matrix: StrategyMatrix) -> str | None:
        return _negative(matrix)

    def accountant(self, matrix: StrategyMatrix, steps: int, simulation: Simulation) -> Accountant:
        if matrix.bands == 1:  # an epoch that has begun counts in full
            epochs = -(-matrix.steps // self.bins)
            return Allocated({self.bins: 1}, matrix.column_norm * math.sqrt(epochs))
        checks.integer("bins, with correlated noise,", self.bins, at_least=1, at_most=MAX_BINS)
        products = matrix.bin_products(self.bins)
        if self.bins == 1:
            return Unamplified(math.sqrt(products[0, 0]), Kind.EXACT)
        return BinsAccountant(products, simulation)

    def _draw(self, source: NoiseSource, size: int, steps: int) -> Iterator[Ints]:
        labels = source.integers(self.bins, size)
        while True:
            yield from batches.grouped(labels, self.bins)


@dataclass(frozen=True)
class MinSep(Sampler):
    """One fixed order of `separation` batches, for at most `participations` epochs.

    No amplification is claimed, so the bound holds for any batches, even public ones, in which
    an example's steps are at least `separation` apart.
    """

    separation: int
    participations: int

    def __post_init__(self) -> None:
        self._keep_count("separation")
        self._keep_count("participations")

    def objection(self, matrix: StrategyMatrix) -> str | None:
        return None

    def accountant(self, matrix: StrategyMatrix, steps: int, simulation: Simulation) -> Accountant:
        sensitivity, exact = matrix.sensitivity(self.separation, self.participations)
        return Unamplified(sensitivity, Kind.EXACT if exact else Kind.UPPER_BOUND)

    def _check_run(self, size: int, steps: int) -> None:
        if steps > (most := self.separation * self.participations):
            raise InputError(
                f"steps must be at most separation times participations, {most:,}, got {steps:,}: "
                "a longer run would use examples more often than is accounted for"
            )

    def _draw(self, source: NoiseSource, size: int, steps: int) -> Iterator[Ints]:
        labels = batches.shuffled(source, size) % self.separation
        while True:
            yield from batches.grouped(labels, self.separation)


@dataclass(frozen=True)
class BMinSep(Sampler):
    """Poisson sampling at mean `rate`, in which an example rests after it joins.

    Its steps are at least `separation` apart, and the run starts in the steady state.
    """

    separation: int
    rate: float

    def __post_init__(self) -> None:
        self._keep_count("separation", MAX_SEPARATION)
        self._keep_rate("rate")
        if self.rate > 1 / self.separation:
            raise InputError(
                f"rate must be at most 1/separation, {1 / self.separation:g}, got {self.rate:g}"
            )

    @property
    def chance(self) -> float:
        """The chance that an example which is not resting joins a step."""
        chance = self.rate / (1 - self.rate * (self.separation - 1))
        return chance if chance < 1 - 1e-9 else 1.0

    def objection(self, matrix: StrategyMatrix) -> str | None:
        return _too_wide(matrix, self.separation, "steps of separation") or _negative(matrix)

    def accountant(self, matrix: StrategyMatrix, steps: int, simulation: Simulation) -> Accountant:
        if self.separation == 1 or self.rate == 0:
            return Sampled(self.rate, matrix.steps, matrix.column_norm, ZERO_OUT)
        return RestingAccountant(matrix, self.separation, max(self.chance, 1e-30), simulation)

    def _draw(self, source: NoiseSource, size: int, steps: int) -> Iterator[Ints]:
        eligible_at = np.zeros(size, dtype=np.int64)
        if self.separation > 1:
            resting = batches.poisson(source, size, self.rate * (self.separation - 1))
            eligible_at[resting] = 1 + source.integers(self.separation - 1, resting.size)
        for step in range(steps):
            asked = batches.poisson(source, size, self.chance)
            batch = asked[eligible_at[asked] <= step]
            eligible_at[batch] = step + self.separation
            yield batch


def _too_wide(matrix: StrategyMatrix, most: int, unit: str) -> str | None:
    if matrix.bands <= most:
        return None
    return (
        f"C has {matrix.bands:,} bands but there are only {most:,} {unit}, "
        "so one participation would overlap the next"
    )


def _negative(matrix: StrategyMatrix) -> str | None:
    if matrix.column.min() >= 0:
        return None
    return "C has a negative entry, and the accountant is proved only for non-negative ones"
