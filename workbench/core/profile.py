"""The privacy profile: one view of every mechanism's guarantee."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import checks, roots
from workbench.core.checks import Floats
from workbench.core.formatting import Kind

_MIN_POSITIVE = 5e-324
_TANGENTS = np.concatenate([[0.0], np.geomspace(1e-6, 700, 120)])


class PrivacyProfile(ABC):
    """The (ε, δ) pairs that a mechanism satisfies, over both orders of two neighbours.

    Every method takes a number or an array, and returns the same shape. A subclass supplies
    `_delta`, and overrides `_epsilon` or `_tradeoff` where it knows better than a search.

    Parameters
    ----------
    kind
        Whether the values are exact, bounds or estimates.
    neighbours
        The inputs that are compared, in words.
    pure_epsilon
        The ε at which δ reaches 0, if it ever does.

    Notes
    -----
    δ(ε) is the hockey-stick divergence between the two output distributions: the largest
    P(S) − e^ε·Q(S) over events S and both orders of P and Q.

    References
    ----------
    Balle and Wang (2018), for the profile; Dong, Roth and Su (2022), for the trade-off curve.

    Examples
    --------
    >>> from workbench.core import GaussianProfile
    >>> profile = GaussianProfile(1, neighbours="add or remove one row")
    >>> profile.delta(profile.epsilon(1e-5)) <= 1e-5
    True
    """

    def __init__(self, *, kind: Kind, neighbours: str, pure_epsilon: float = math.inf) -> None:
        self.kind = kind
        self.neighbours = neighbours
        self.pure_epsilon = pure_epsilon

    @overload
    def delta(self, epsilon: float) -> float: ...
    @overload
    def delta(self, epsilon: Floats | list[float]) -> Floats: ...
    def delta(self, epsilon: ArrayLike) -> float | Floats:
        """Find the least δ for which the mechanism is (ε, δ)-private.

        Parameters
        ----------
        epsilon
            At least 0; infinity is allowed.

        Returns
        -------
        float or ndarray
            δ. A positive one never underflows to 0.
        """
        given = checks.array("epsilon", epsilon, at_least=0, infinite=True)
        return _elementwise(self._delta_everywhere, given)

    @overload
    def epsilon(self, delta: float = ...) -> float: ...
    @overload
    def epsilon(self, delta: Floats | list[float]) -> Floats: ...
    def epsilon(self, delta: ArrayLike = 0.0) -> float | Floats:
        """Find the least ε for which the mechanism is (ε, δ)-private.

        Parameters
        ----------
        delta
            From 0 to 1.

        Returns
        -------
        float or ndarray
            ε, rounded up; infinite if none is enough.
        """
        return _elementwise(self._epsilon, checks.array("delta", delta, at_least=0, at_most=1))

    @overload
    def tradeoff(self, false_positive_rate: float) -> float: ...
    @overload
    def tradeoff(self, false_positive_rate: Floats | list[float]) -> Floats: ...
    def tradeoff(self, false_positive_rate: ArrayLike) -> float | Floats:
        """Find the least false-negative rate of any attack, whichever neighbour is the null.

        Parameters
        ----------
        false_positive_rate
            From 0 to 1.

        Returns
        -------
        float or ndarray
            The convex curve that the profile implies. No attack falls below it.
        """
        given = checks.array("false_positive_rate", false_positive_rate, at_least=0, at_most=1)
        return _elementwise(self._tradeoff, given)

    @property
    def advantage(self) -> float:
        """The most by which an attack's true-positive rate can exceed its false-positive rate."""
        return self.delta(0.0)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.kind}; neighbours: {self.neighbours}>"

    @abstractmethod
    def _delta(self, epsilons: Floats) -> Floats:
        """Return δ for a flat, non-empty array with 0 ≤ ε < `pure_epsilon`."""

    def _delta_everywhere(self, epsilons: Floats) -> Floats:
        deltas = np.zeros_like(epsilons)
        leaking = epsilons < self.pure_epsilon
        if leaking.any():
            # A δ too small for a float is still not 0.
            deltas[leaking] = np.clip(self._delta(epsilons[leaking]), _MIN_POSITIVE, 1)
        if math.isinf(self.pure_epsilon) and not leaking.all():
            deltas[~leaking] = self._delta_at_infinity()
        return deltas

    def _delta_at_infinity(self) -> float:
        """Return the chance of an output that only one of the neighbours can give."""
        return 0.0

    def _epsilon(self, deltas: Floats) -> Floats:
        def invert(delta: float) -> float:
            if self.advantage <= delta:
                return 0.0
            if delta == 0 or delta < self._delta_at_infinity():
                return self.pure_epsilon

            def excess(epsilon: float) -> float:
                reached = self.delta(epsilon)
                return (reached - delta) / (reached + delta)

            return min(roots.smallest_passing(excess, rtol=1e-13), self.pure_epsilon)

        return np.array([invert(delta) for delta in deltas.tolist()])

    def _tradeoff(self, rates: Floats) -> Floats:
        # Each (ε, δ) gives a line below the curve, so an imperfect search errs on the safe side.
        def line(epsilons: Floats, deltas: Floats, at: Floats) -> Floats:
            steep = 1 - deltas - np.exp(epsilons) * at
            return np.maximum(steep, np.exp(-epsilons) * (1 - deltas - at))

        grid = np.unique(np.minimum(_TANGENTS, self.pure_epsilon))
        coarse = line(grid, self._delta_everywhere(grid), rates[:, None])
        best = coarse.argmax(axis=1)
        refined = roots.maximise_unimodal(
            lambda epsilons: line(epsilons, self._delta_everywhere(epsilons), rates),
            grid[np.maximum(best - 1, 0)],
            grid[np.minimum(best + 1, grid.size - 1)],
            steps=28,
        )
        misses: Floats = np.clip(np.maximum(coarse.max(axis=1), refined), 0, 1 - rates)
        return misses


def delta_from_log(logs: ArrayLike) -> Floats:
    """Return δ from ln δ. One too small for a float is still not 0."""
    return np.where(np.equal(logs, -math.inf), 0.0, np.maximum(np.exp(logs), _MIN_POSITIVE))


def _elementwise(function: Callable[[Floats], Floats], given: Floats) -> float | Floats:
    if given.size == 0:
        return given.copy()
    result = function(given.ravel())
    return float(result[0]) if given.ndim == 0 else result.reshape(given.shape)
