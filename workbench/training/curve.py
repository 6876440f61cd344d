"""δ as a function of ε, in one direction, for a privacy loss that takes finitely many values."""

import math

import numpy as np
from numba import njit

from workbench.core.checks import Floats


class Curve:
    """δ(ε) = `infinite` + Σ mass·(1 − e^(ε − loss))₊, for rising `losses`.

    Losses below `least` may have been left out, so nothing is claimed for a smaller ε.
    """

    def __init__(
        self, losses: Floats, masses: Floats, infinite: float = 0.0, least: float = 0.0
    ) -> None:
        self.least = max(least, 0.0)
        first = np.searchsorted(losses, self.least, side="right")
        self._knots = np.concatenate([[self.least], losses[first:]])
        self._deltas, self._slopes = _accumulate(
            self._knots, np.concatenate([[0.0], masses[first:]]), infinite
        )

    def delta(self, epsilons: Floats) -> Floats:
        """Return δ at each ε."""
        above = np.minimum(np.searchsorted(self._knots, epsilons), self._knots.size - 1)
        gaps = np.minimum(epsilons - self._knots[above], 0)
        deltas = self._deltas[above] - self._slopes[above] * np.expm1(gaps)
        return np.where(epsilons < self.least, 1.0, np.minimum(deltas, 1))

    def epsilon(self, deltas: Floats) -> Floats:
        """Return the least ε at each δ."""
        failing = self._knots.size - np.searchsorted(self._deltas[::-1], deltas, side="right")
        above = np.minimum(failing, self._knots.size - 1)
        with np.errstate(all="ignore"):
            # Aiming just under δ keeps rounding from carrying `delta(epsilon(δ))` over it.
            spare = np.maximum(deltas * (1 - 1e-12) - self._deltas[above], 0)
            inside = self._knots[above] + np.log1p(-spare / self._slopes[above])
        inside = np.fmax(np.nextafter(inside, math.inf), self._knots[np.maximum(above - 1, 0)])
        return np.where(failing > above, math.inf, np.minimum(inside, self._knots[above]))


@njit(cache=True, nogil=True)
def _accumulate(knots: Floats, masses: Floats, infinite: float) -> tuple[Floats, Floats]:
    """Return δ and −dδ/dε at each knot. Only positive terms are added, so nothing cancels."""
    deltas, slopes = np.empty(knots.size), np.empty(knots.size)
    deltas[-1], slopes[-1] = infinite, masses[-1]
    gap, kept, lost = 0.0, 1.0, 0.0
    for i in range(knots.size - 2, -1, -1):
        if knots[i + 1] - knots[i] != gap:
            gap = knots[i + 1] - knots[i]
            kept, lost = math.exp(-gap), -math.expm1(-gap)
        deltas[i] = deltas[i + 1] + lost * slopes[i + 1]
        slopes[i] = masses[i] + kept * slopes[i + 1]
    return deltas, slopes
