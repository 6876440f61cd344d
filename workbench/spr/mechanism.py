"""Randomized response on the block that a symbol belongs to."""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import InputError, Kind, PrivacyProfile, checks
from workbench.core.checks import Floats, Ints, Seed
from workbench.core.noise import NoiseSource
from workbench.core.standard_profiles import PureProfile
from workbench.spr.problem import Outputs
from workbench.spr.respondents import Tests, ThresholdTest, symbols_below

MAX_CHANNEL_ENTRIES = 50_000_000
NEIGHBOURS = "any two answers of one respondent"


class Mechanism:
    """An ε-LDP channel from symbols 0..k − 1, in the caller's order, to outputs 0..s − 1.

    `labels[x]` is symbol x's block, which is also its truthful output. `utility` is this
    channel's divergence in nats. For an optimal mechanism the best possible lies at most `gap`
    above it, and `gap` is 0 except for Chernoff information.
    """

    def __init__(self, labels: Ints, outputs: Outputs, utility: float, gap: float) -> None:
        self.labels = labels
        self.labels.flags.writeable = False
        self.utility = utility
        self.gap = gap
        self.epsilon = outputs.epsilon
        self.outputs = outputs.mass0.size
        self._randomized = outputs

    def __repr__(self) -> str:
        return (
            f"<Mechanism: {self.labels.size} symbols to {self.outputs} outputs, "
            f"epsilon {self.epsilon:g}, utility {self.utility:.6g}>"
        )

    @cached_property
    def blocks(self) -> list[Ints]:
        """The symbols of each block. An optimal mechanism's blocks rise in p0/p1."""
        ends = np.cumsum(np.bincount(self.labels))
        return np.split(np.argsort(self.labels, kind="stable"), ends[:-1])

    @property
    def output_laws(self) -> tuple[Floats, Floats]:
        """The chance of each output under p0 and under p1."""
        return self._randomized.laws

    @property
    def separates(self) -> bool:
        """Whether some number of respondents can tell p0 from p1."""
        return self._tests.possible

    @property
    def profile(self) -> PrivacyProfile:
        """The exact privacy profile. With one output it is 0 at every ε."""
        return PureProfile(
            self.epsilon, neighbours=NEIGHBOURS, kind=Kind.EXACT, outputs=self.outputs
        )

    @property
    def channel(self) -> Floats:
        """`channel[x, y]`: the chance that `privatize` turns symbol x into output y."""
        return self.rows(np.arange(self.labels.size))

    def rows(self, symbols: ArrayLike) -> Floats:
        """Return some rows of `channel`, for when the whole is too large."""
        labels = self.labels[symbols_below("symbols", symbols, self.labels.size).ravel()]
        if labels.size * self.outputs > MAX_CHANNEL_ENTRIES:
            raise InputError(
                f"the channel would have {labels.size:,} × {self.outputs:,} entries; the limit "
                f"is {MAX_CHANNEL_ENTRIES:,}. Use `labels` or `rows` instead."
            )
        other = self._redraw / self.outputs
        rows = np.full((labels.size, self.outputs), float(other))
        rows[np.arange(labels.size), labels] = float(1 - self._redraw + other)
        return rows

    def privatize(self, symbols: ArrayLike, *, seed: Seed = None) -> Any:
        """Return an ε-LDP output for each true symbol. With a seed it is not private.

        Each call spends ε again, so run it once for each respondent, ideally on their device.
        """
        labels = self.labels[symbols_below("symbols", symbols, self.labels.size)]
        noise = NoiseSource(seed)
        redrawn = noise.bernoulli(self._redraw, labels.size)
        answers = np.where(redrawn, noise.integers(self.outputs, labels.size), labels.ravel())
        return answers.reshape(labels.shape) if labels.ndim else int(answers[0])

    def respondents_needed(self, alpha: float = 0.05, beta: float = 0.05) -> ThresholdTest:
        """Return the test on the fewest respondents found to keep both errors in bounds.

        `alpha` bounds the chance of rejecting p0 when it holds, and `beta` that of missing p1.
        """
        return self._tests.smallest(alpha, beta)

    def decide(self, answers: ArrayLike, alpha: float = 0.05) -> Literal["h0", "h1"]:
        """Test any number of privatized answers, rejecting p0 wrongly with chance at most alpha."""
        outputs = symbols_below("answers", answers, self.outputs)
        if not outputs.size:
            raise InputError("answers must hold at least one privatized answer, got none")
        return self._tests.of_size(outputs.size, alpha).decide(outputs)

    @cached_property
    def _tests(self) -> Tests:
        return Tests(*self.output_laws, self._randomized.log_ratios)

    @cached_property
    def _redraw(self) -> Fraction:
        """The chance of answering uniformly at random, rounded up so that ε is never exceeded."""
        other = self._randomized.floor / self._randomized.total
        rounded_up = math.nextafter(other * (1 + 2**-49), 1)
        return min(Fraction(rounded_up) * self.outputs, Fraction(1))


def channel_epsilon(channel: ArrayLike) -> float:
    """Return the exact local ε of any channel[x, y]: its largest log ratio within a column.

    >>> round(channel_epsilon([[0.75, 0.25], [0.25, 0.75]]), 6)
    1.098612
    """
    matrix = checks.array("channel", channel, ndim=2, at_least=0, at_most=1)
    if not matrix.size or (np.abs(matrix.sum(axis=1) - 1) > 1e-9).any():
        raise InputError("channel must have a row for each symbol, and each row must sum to 1")
    used = matrix[:, matrix.any(axis=0)]
    most, least = used.max(axis=0), used.min(axis=0)
    with np.errstate(divide="ignore", over="ignore"):
        ratios = np.log1p((most - least) / least)
        return float(np.where(np.isinf(ratios), np.log(most) - np.log(least), ratios).max())
