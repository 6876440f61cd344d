"""The privacy profile of a noisy sum, over one secret pair or several."""

from collections.abc import Sequence

import numpy as np

from workbench.core import Kind, PrivacyProfile, progress
from workbench.core.checks import Floats
from workbench.pufferfish.pair import EXACT_WITHIN, SecretPair
from workbench.pufferfish.sums import Bracket

_ROUNDING_ONLY = 1e-12


def pure_epsilon(pairs: Sequence[SecretPair], scale: float) -> tuple[float, Kind]:
    """Return the largest ε of any pair. This seldom needs all of the other users."""
    worst = Bracket(0.0, 0.0)
    searches = [pair.brackets(scale) for pair in pairs]
    started = [(next(search), search) for search in searches]
    for found, search in sorted(started, key=lambda entry: -entry[0].high):
        while found.high > worst.high and (tighter := next(search, None)):
            found = tighter
        worst = Bracket(max(worst.low, found.low), max(worst.high, found.high))
    tight = worst.high <= worst.low * (1 + EXACT_WITHIN) + _ROUNDING_ONLY
    return worst.high, Kind.EXACT if tight else Kind.UPPER_BOUND


class SumProfile(PrivacyProfile):
    """The (ε, δ) pairs that a sum with Laplace noise of this scale gives every secret pair."""

    def __init__(self, pairs: Sequence[SecretPair], others: int, scale: float) -> None:
        epsilon, kind = pure_epsilon(pairs, scale)
        self._scale, self._sums = scale, []
        for pair in pairs:
            if pair.rules.plan.largest_move > 0:
                sums, counted = pair.fullest()
                self._sums.append(sums.bulk(epsilon))
                if counted < others or self._sums[-1].uncertain_mass > EXACT_WITHIN:
                    kind = Kind.UPPER_BOUND
        super().__init__(
            kind=kind,
            neighbours="the two laws that a secret pair gives one user's value",
            pure_epsilon=epsilon,
        )

    def _delta(self, epsilons: Floats) -> Floats:
        deltas = np.zeros_like(epsilons)
        for done, sums in enumerate(self._sums):
            with progress.step(done, len(self._sums)):
                deltas = np.maximum(deltas, sums.delta(self._scale, epsilons))
        return deltas

    def _delta_at_infinity(self) -> float:
        return 0.0 if self._scale else max(sums.exposed_mass() for sums in self._sums)
