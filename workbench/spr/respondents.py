"""Tests on many answers, their exact errors, and the fewest respondents that suffice.

Each output's log ratio is rounded to an integer score. The law of the total score is then one
FFT power, so the errors are exact for the test on those scores.
"""

import functools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, special

from workbench.core import InputError, Kind, checks, progress, roots
from workbench.core.checks import Floats, Ints
from workbench.spr.problem import distributions, log_ratios

MIN_ERROR = 1e-9
MAX_EXACT, MAX_EXACT_BINARY = 200_000, 100_000_000
# A likelihood ratio of e^25 already outweighs the least error that can be asked for.
_LARGEST_SCORE = 25.0
_LOG_OUTSIDE_WINDOW = -37.0
_MAX_POINTS = 2**20
_MAX_SCANNED = 40


@dataclass(frozen=True, eq=False)
class ThresholdTest:
    """Decide for p0 when the `scores` of `respondents` answers total at least `threshold`.

    `alpha` and `beta` are its exact errors, so the count is an upper bound on what is needed.
    Where that would be too much work, `kind` is "estimate" and all come from the normal law.
    """

    respondents: int
    scores: Floats
    threshold: float
    alpha: float
    beta: float
    kind: Kind

    def decide(self, answers: ArrayLike) -> Literal["h0", "h1"]:
        """Return "h0" for p0 or "h1" for p1, from exactly `respondents` answers."""
        outputs = symbols_below("answers", answers, self.scores.size)
        if outputs.size != self.respondents:
            raise InputError(
                f"answers must number {self.respondents:,} for this test, got {outputs.size:,}"
            )
        return "h0" if self.scores[outputs].sum() >= self.threshold else "h1"


class Tests:
    """The threshold tests between two laws on the same outputs."""

    def __init__(self, law0: Floats, law1: Floats, ratios: Floats) -> None:
        self._laws = law0, law1
        self._ratios = np.clip(ratios, -_LARGEST_SCORE, _LARGEST_SCORE)
        self._binary = ratios.size == 2
        # (√M₀ − √M₁)² and M₀ − M₁ through the ratio, which has digits that the laws lack.
        larger = np.maximum(law0, law1)
        distance = float(larger @ np.expm1(-np.abs(ratios) / 2) ** 2)
        self._drift = float((larger * -np.expm1(-np.abs(ratios))) @ np.abs(self._ratios))
        self._deviations = [
            math.sqrt(law @ (self._ratios - law @ self._ratios) ** 2) for law in self._laws
        ]
        self._distance = distance
        self.possible = ratios.size > 1 and distance > 1e-200
        self._step = min(math.sqrt(4 * distance) / 16, 0.01)
        self._lattice = functools.lru_cache(maxsize=2)(self._rounded)

    def smallest(self, alpha: float, beta: float) -> ThresholdTest:
        """Return the test on the fewest respondents found to meet both errors."""
        alpha, beta = _error("alpha", alpha), _error("beta", beta)
        if not self.possible:
            raise InputError("p0 and p1 give the same answers, so no number of respondents will do")
        most = MAX_EXACT_BINARY if self._binary else MAX_EXACT
        most = min(most, int(min(alpha, beta) * 1e13))  # keeps round-off under 1% of the errors
        guess = -sum(special.ndtri([alpha, beta]) * self._deviations)
        guess = max(1, math.ceil((guess / self._drift) ** 2))
        # No test can do with fewer, by the Bhattacharyya coefficient.
        too_many = -math.log(2 * (alpha + beta)) > most * 2 * self._distance

        @functools.cache
        def attempt(respondents: int) -> tuple[ThresholdTest, float]:
            progress.report()
            return self._exact(respondents, alpha)

        def suffices(respondents: int) -> bool:
            return attempt(respondents)[0].beta + _round_off(respondents) <= beta

        # Errors are not monotone in the count. With a coin tossed at the threshold they are, and
        # no smaller count can work, so search with the coin and then walk up without it.
        first = None
        if not too_many:
            first = roots.smallest_passing_integer(lambda n: attempt(n)[1] <= beta, guess, most)
        if first is not None:
            for respondents in range(first, min(first + _MAX_SCANNED, most) + 1):
                if suffices(respondents):
                    return attempt(respondents)[0]
            more = roots.smallest_passing_integer(
                lambda extra: suffices(respondents + extra), _MAX_SCANNED, most - respondents + 1
            )
            if more is not None:
                return attempt(respondents + more)[0]
        return self._normal(max(guess, most), alpha)

    def of_size(self, respondents: int, alpha: float) -> ThresholdTest:
        """Return the test on this many answers that rejects p0 most while keeping to `alpha`."""
        return self._exact(respondents, _error("alpha", alpha))[0]

    def _exact(self, respondents: int, alpha: float) -> tuple[ThresholdTest, float]:
        """Return the test, and the β that tossing a coin at its threshold would reach."""
        coarseness = 1
        while True:
            scores, sums = self._lattice(coarseness)
            if self._binary or max(total.points(respondents) for total in sums) <= _MAX_POINTS:
                break
            coarseness *= 2
        (start0, masses0), (start1, masses1) = (total.law(respondents) for total in sums)
        below = np.concatenate([[0.0], np.cumsum(masses0)])
        room = max(alpha - _round_off(respondents), 0)
        cut = int(np.searchsorted(below, room, side="right")) - 1 if room else 0
        threshold = start0 + cut
        at = threshold - start1
        beta = min(1.0, float(masses1[max(at, 0) :].sum()))
        coin = (alpha - below[cut]) / max(masses0[cut], alpha - below[cut])
        with_coin = beta - coin * (masses1[at] if 0 <= at < masses1.size else 0)
        test = ThresholdTest(
            respondents, scores, threshold, float(below[cut]), beta, Kind.UPPER_BOUND
        )
        return test, with_coin

    def _rounded(self, coarseness: int) -> tuple[Floats, list["_Total"]]:
        if self._binary or not self._step:
            scores = (self._ratios > self._ratios.min()).astype(float)
        else:
            scores = np.round(self._ratios / (self._step * coarseness))
        return scores, [_Total(scores.astype(np.int64), law) for law in self._laws]

    def _normal(self, respondents: int, alpha: float) -> ThresholdTest:
        spread0, spread1 = (deviation * math.sqrt(respondents) for deviation in self._deviations)
        margin = float(special.ndtri(alpha)) * spread0
        threshold = respondents * float(self._laws[0] @ self._ratios) + margin
        beta = special.ndtr(-(respondents * self._drift + margin) / spread1) if spread1 else 0
        return ThresholdTest(
            respondents, self._ratios, threshold, alpha, float(beta), Kind.ESTIMATE
        )


class _Total:
    """The sum of independent integer scores."""

    def __init__(self, scores: Ints, law: Floats) -> None:
        self._values, positions = np.unique(scores[law > 0], return_inverse=True)
        self._masses = np.bincount(positions, law[law > 0])
        self._mean = float(self._masses @ self._values)
        centred = self._values - self._mean
        self._tilts = np.geomspace(1e-5, 30, 32) / max(float(np.abs(centred).max()), 1)
        self._log_moments = [
            np.log(np.exp(np.outer(side * self._tilts, centred)) @ self._masses) for side in (-1, 1)
        ]

    def _window(self, count: int) -> tuple[int, int]:
        """Return bounds that the sum leaves with a chance below 2e-16, by Chernoff's inequality."""
        under, over = (
            ((count * moments - _LOG_OUTSIDE_WINDOW) / self._tilts).min()
            for moments in self._log_moments
        )
        low = max(math.floor(count * self._mean - under), count * int(self._values[0]))
        return low, min(math.ceil(count * self._mean + over), count * int(self._values[-1]))

    def points(self, count: int) -> int:
        low, high = self._window(count)
        return high - low + 1

    def law(self, count: int) -> tuple[int, Floats]:
        """Return the least value of the sum of `count` scores, and the masses from it upward."""
        low, high = self._window(count)
        size = fft.next_fast_len(high - low + 1, real=True)
        spectrum = fft.rfft(np.bincount(self._values % size, self._masses, minlength=size))
        # Most frequencies vanish in the power, and powers of complex numbers are slow.
        alive = np.abs(spectrum) > math.exp(-46 / count)
        powers = np.zeros_like(spectrum)
        powers[alive] = spectrum[alive] ** count
        masses = np.roll(fft.irfft(powers, size), -(low % size))[: high - low + 1]
        return low, np.maximum(masses, 0)


def respondents_without_privacy(
    p0: ArrayLike, p1: ArrayLike, alpha: float = 0.05, beta: float = 0.05
) -> ThresholdTest:
    """Return the test on the fewest true answers, to set beside the private ones.

    >>> respondents_without_privacy([7, 3], [3, 7]).respondents
    17
    """
    first, second = distributions(p0, p1)
    return Tests(first, second, log_ratios(first, second)).smallest(alpha, beta)


def symbols_below(name: str, values: ArrayLike, count: int) -> Ints:
    """Return values as indices from 0 to count − 1."""
    given = checks.array(name, values, at_least=0, at_most=count - 1)
    if (broken := given != np.floor(given)).any():
        raise InputError(f"{name} must hold whole numbers, got {given[broken].flat[0]}")
    return given.astype(np.int64)


def _error(name: str, value: float) -> float:
    return checks.number(name, value, at_least=MIN_ERROR, below=0.5)


def _round_off(respondents: int) -> float:
    """Return an allowance for the FFT's error in a tail sum, which grows with the power."""
    return 1e-13 + 1e-15 * respondents
