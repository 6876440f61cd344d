"""The profiles that Monte Carlo accountants return: an estimate, or a confidence bound."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from workbench.core import Kind, checks
from workbench.core.checks import Floats
from workbench.pld import DiscretePair, HockeyStickCurve, Terms, point_guarantee
from workbench.pld.profiles import PiecewiseProfile
from workbench.training.profiles import ZERO_OUT, RunProfile

# Sampled losses, and their importance weights, which sum to about 1.
WeightedLosses: TypeAlias = tuple[Floats, Floats]
# The samples of both directions, for each piece of a profile that has been computed.
LossesByPiece: TypeAlias = dict[int, Sequence[WeightedLosses]]


def weighted_curve(losses: Floats, weights: Floats) -> HockeyStickCurve:
    """Return the estimate of δ(ε) that these samples give."""
    order = np.argsort(losses)
    return HockeyStickCurve(losses[order], weights[order])


class EstimatedProfile(PiecewiseProfile, RunProfile):
    """A Monte Carlo estimate of a run's profile, as `account` returns it. It is no guarantee.

    Attributes
    ----------
    samples
        How many losses are drawn for each range of δ.

    Notes
    -----
    Neighbours differ by zeroing one example's gradients. The losses follow published analyses;
    the importance sampling is ours. Below δ = 3·10⁻¹² it is the bound without amplification.

    References
    ----------
    docs/training.md, "Estimates and confidence bounds".

    Examples
    --------
    >>> from workbench.training import BSR, BallsInBins, account
    >>> estimate = account(BSR(4), BallsInBins(4), noise_multiplier=2, steps=8, samples=20_000)
    >>> str(estimate.kind), estimate.standard_error(1e-5) < 0.01 * estimate.epsilon(1e-5)
    ('estimate', True)
    """

    floors = (3e-2, 3e-4, 3e-6, 3e-8, 3e-10, 3e-12)

    def __init__(
        self,
        draw: Callable[[float], Sequence[WeightedLosses]],
        drawn: LossesByPiece,
        *,
        shift: float,
        samples: int,
        device: str,
    ) -> None:
        # `draw(δ)` samples both directions near that δ, and `drawn` keeps what it has returned.
        super().__init__(kind=Kind.ESTIMATE, neighbours=ZERO_OUT)
        self.samples, self.device = samples, device
        self._draw, self._drawn, self._shift = draw, drawn, shift

    @property
    def unamplified_shift(self) -> float:
        return self._shift

    def standard_error(self, delta: float) -> float:
        """Return the standard error of `epsilon(delta)`, estimated from the same samples.

        Parameters
        ----------
        delta
            The δ at which ε is read, from 0 to 1.

        Returns
        -------
        float
            The standard error, in units of ε. It is 0 where ε is 0 or is the unamplified bound.
        """
        epsilon = self.epsilon(checks.number("delta", delta, at_least=0, at_most=1))
        if (piece := self._piece_of(delta)) == len(self.floors) or epsilon == 0:
            return 0.0
        direction = np.argmax([curve.epsilon(delta) for curve in self._curves(piece)])
        losses, weights = self._drawn[piece][int(direction)]
        contributions = -weights * np.expm1(np.minimum(epsilon - losses, 0))
        # The standard error of δ, divided by the slope of δ(ε), is that of ε.
        slope = (weights - contributions)[losses >= epsilon].sum()
        return float(contributions.std() * math.sqrt(contributions.size) / slope)

    def terms(self) -> Terms:
        # Each piece's samples are accurate for one range of losses. Join those ranges.
        directions = []
        for direction in (0, 1):
            edges, ranges = [-math.inf], []
            for piece, floor in enumerate(self.floors):
                edge = float(self._curves(piece)[direction].epsilon(floor))
                edges.append(max(edge, edges[-1]) if floor > self.floors[-1] else math.inf)
                losses, weights = self._drawn[piece][direction]
                used = (losses > edges[-2]) & (losses <= edges[-1])
                ranges.append(np.stack([losses[used], weights[used]]))
            losses, weights = np.concatenate(ranges, axis=1)
            directions.append((losses, weights / weights.sum()))
        return [(DiscretePair(tuple(directions), (self.floors[-1], self.floors[-1]), self.kind), 1)]

    def _compute(self, piece: int) -> Sequence[HockeyStickCurve]:
        if piece not in self._drawn:
            aim = 10 * self.floors[piece] if piece else 0.5
            self._drawn[piece] = self._draw(aim)
        return [weighted_curve(*direction) for direction in self._drawn[piece]]


class ConfidenceBoundProfile(RunProfile):
    """One (ε, δ) shown by sampling, and what follows from it, as `certify` returns it.

    Attributes
    ----------
    samples
        How many unweighted losses were drawn in each direction.

    Notes
    -----
    Neighbours differ by zeroing one example's gradients. The whole profile is an upper bound,
    except with `failure_probability`. At a smaller δ than the one certified, it is the bound
    without amplification. The method is published.

    References
    ----------
    Hoeffding (1963); Kairouz et al. (2015).

    Examples
    --------
    >>> from workbench.training import BSR, BallsInBins, certify
    >>> bound = certify(BSR(4), BallsInBins(4), noise_multiplier=2, steps=8, delta=0.01, seed=0)
    >>> bound.samples, bound.failure_probability
    (200000, 1e-06)
    """

    def __init__(self, epsilon: float, delta: float, shift: float, samples: int) -> None:
        super().__init__(kind=Kind.CONFIDENCE_BOUND, neighbours=ZERO_OUT)
        self.samples = samples
        self._point, self._shift = (epsilon, delta), shift

    @property
    def unamplified_shift(self) -> float:
        return self._shift

    def terms(self) -> Terms:
        return [(replace(point_guarantee(*self._point), kind=self.kind), 1)]

    def _delta(self, epsilons: Floats) -> Floats:
        epsilon, delta = self._point
        # This is the profile of `point_guarantee`: below the certified ε, δ rises.
        rise = -np.expm1(np.minimum(epsilons - epsilon, 0)) / (1 + math.exp(-epsilon))
        return np.minimum(delta + (1 - delta) * rise, self._unamplified().delta(epsilons))
