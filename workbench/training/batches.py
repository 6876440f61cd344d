"""The random draws that batches are made of."""

import math
from collections.abc import Iterator

import numpy as np

from workbench.core.checks import Ints
from workbench.core.noise import NoiseSource

_RESOLUTION = 2**53  # uniform draws are multiples of one over this


def poisson(source: NoiseSource, size: int, rate: float) -> Ints:
    """Return each of 0..size − 1 independently with probability `rate`, by drawing the gaps."""
    if rate in (0, 1):
        return np.arange(size if rate else 0)
    parts, last = [], -1.0
    while last < size:
        expected = (size - last) * rate
        uniform = (
            source.integers(_RESOLUTION, int(expected + 4 * math.sqrt(expected)) + 4) + 1
        ) / _RESOLUTION
        gaps = np.floor(np.log(uniform) / min(math.log1p(-rate), -1e-300)) + 1
        parts.append(last + np.cumsum(gaps))
        last = parts[-1][-1]
    chosen = np.concatenate(parts)
    return chosen[chosen < size].astype(np.int64)


def shuffled(source: NoiseSource, size: int) -> Ints:
    """Return 0..size − 1 in a random order."""
    return np.argsort(source.integers(2**63, size))


def grouped(labels: Ints, count: int) -> Iterator[Ints]:
    """Yield the positions of each label from 0 to count − 1."""
    order = np.argsort(labels, kind="stable")
    ends, start = np.searchsorted(labels[order], np.arange(count), side="right"), 0
    for end in ends:
        yield order[start:end].copy()
        start = end
