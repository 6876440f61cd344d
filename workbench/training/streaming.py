"""C⁻¹z one step at a time, written once for NumPy and CuPy.

Arrays are handled in flat chunks, so a step needs its result, the stored vectors and little else.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.core import progress
from workbench.core.checks import Floats
from workbench.core.device import name_of
from workbench.training import filters
from workbench.training.draws import Draws

CHUNK = 2**18


class Recurrence(ABC):
    """How a step's noise follows from the draws and from a few stored vectors."""

    @property
    @abstractmethod
    def stored(self) -> int:
        """How many vectors it keeps between steps."""

    @abstractmethod
    def solve(self, values: Floats) -> Floats:
        """Return C⁻¹·values for a whole sequence of scalars."""

    @abstractmethod
    def advance(self, xp: Any, step: int, draws: Draws, start: int, stop: int, held: Any) -> Any:
        """Return entries `start` to `stop` of the step's noise, and update them in `held`."""


@dataclass(frozen=True, eq=False)
class PastOutputs(Recurrence):
    """A banded C: subtract what the last outputs already contribute."""

    column: Floats

    @property
    def stored(self) -> int:
        return self.column.size - 1

    def solve(self, values: Floats) -> Floats:
        return filters.divide(values, self.column)

    def advance(self, xp: Any, step: int, draws: Draws, start: int, stop: int, held: Any) -> Any:
        noise = draws(step, start, stop)
        if not self.stored:
            return noise / float(self.column[0])
        noise = (noise - _ring(xp, self.column, step, held) @ held[:, start:stop]) / float(
            self.column[0]
        )
        held[step % self.stored, start:stop] = noise
        return noise


@dataclass(frozen=True, eq=False)
class PastDraws(Recurrence):
    """A banded C⁻¹ that starts with 1: mix the last draws, stored or made again."""

    inverse: Floats
    replay: bool

    @property
    def stored(self) -> int:
        return 0 if self.replay else self.inverse.size - 1

    def solve(self, values: Floats) -> Floats:
        return np.convolve(values, self.inverse)[: values.size]

    def advance(self, xp: Any, step: int, draws: Draws, start: int, stop: int, held: Any) -> Any:
        noise = fresh = draws(step, start, stop)
        if self.stored:
            noise = fresh + _ring(xp, self.inverse, step, held) @ held[:, start:stop]
            held[step % self.stored, start:stop] = fresh
        else:
            for lag in range(1, min(self.inverse.size, step + 1)):
                noise = noise + float(self.inverse[lag]) * draws(step - lag, start, stop)
        return noise


@dataclass(frozen=True, eq=False)
class Buffers(Recurrence):
    """A BLT: each buffer is a decaying sum of past outputs."""

    decays: Floats
    scales: Floats

    @property
    def stored(self) -> int:
        return self.decays.size

    def solve(self, values: Floats) -> Floats:
        quotient: Floats = filters.divide_buffered(values, self.decays, self.scales)
        return quotient

    def advance(self, xp: Any, step: int, draws: Draws, start: int, stop: int, held: Any) -> Any:
        scales = xp.asarray(self.scales, dtype=held.dtype)
        noise = draws(step, start, stop) - scales @ held[:, start:stop]
        for i, decay in enumerate(self.decays.tolist()):
            held[i, start:stop] = decay * held[i, start:stop] + noise
        return noise


def _ring(xp: Any, coefficients: Floats, step: int, held: Any) -> Any:
    """Return the coefficient of each row of a ring buffer, which puts step t in row t mod size."""
    size = coefficients.size - 1
    return xp.asarray(coefficients[1 + (step - 1 - np.arange(size)) % size], dtype=held.dtype)


class NoiseStream(Iterator[Any]):
    """The noise to add to each step's sum of clipped gradients. It ends with the run.

    `private` is false if a seed made it repeatable; `device` says where its arrays are.
    """

    def __init__(
        self,
        recurrence: Recurrence,
        scales: Floats,
        shape: tuple[int, ...],
        draws: Draws,
        *,
        xp: Any,
        precision: str = "float64",
        private: bool = False,
    ) -> None:
        self.shape, self.private, self.stored_vectors = shape, private, recurrence.stored
        self.device = name_of(xp)
        self._recurrence, self._scales, self._draws, self._xp = recurrence, scales, draws, xp
        size = int(np.prod(shape))
        self._held = xp.zeros((recurrence.stored, size), dtype=getattr(xp, precision))
        self._step, self._whole = 0, True

    def __next__(self) -> Any:
        if not self._whole:
            raise RuntimeError("the stream was interrupted within a step, so its state is lost")
        if self._step == self._scales.size:
            raise StopIteration
        progress.report()
        xp, size, scale = self._xp, self._held.shape[1], float(self._scales[self._step])
        noise = xp.empty(size, dtype=self._held.dtype)
        self._whole = False
        for start in range(0, size, CHUNK):
            stop = min(start + CHUNK, size)
            noise[start:stop] = scale * self._recurrence.advance(
                xp, self._step, self._draws, start, stop, self._held
            )
        self._step, self._whole = self._step + 1, True
        return xp.reshape(noise, self.shape)
