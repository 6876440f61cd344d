"""Noise for real releases, drawn exactly in integer arithmetic.

Floating-point Laplace noise leaks through which doubles it can reach, so releases sample on a
lattice instead (Canonne, Kamath and Steinke 2020). The time a draw takes depends on its value.
"""

import math
import random
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray
from scipy import special

from workbench.core import checks
from workbench.core.checks import Floats, Ints, Seed

_WORD_BITS = 64


class NoiseSource:
    """The operating system's randomness or, with a seed, a repeatable stream that is not private.

    >>> NoiseSource().private, NoiseSource(seed=1).private
    (True, False)
    """

    def __init__(self, seed: Seed = None) -> None:
        self.private = seed is None
        self._random = (
            random.SystemRandom()
            if seed is None
            else random.Random(checks.generator(seed).bytes(32))
        )

    def discrete_laplace(self, scale: Fraction | float) -> int:
        """Draw an integer k with probability proportional to exp(−|k|/scale)."""
        if not isinstance(scale, Fraction) or scale < 0:
            scale = Fraction(checks.number("scale", scale, at_least=0))
        if scale == 0:
            return 0
        while True:
            size = self._geometric(scale.numerator) // scale.denominator
            if not self._random.getrandbits(1):
                return size
            if size:  # redraw −0, or 0 would have twice its probability
                return -size

    def laplace(self, scale: Fraction | float, step: Fraction) -> Fraction:
        """Draw Laplace noise on the multiples of `step`; see `lattice_step`."""
        return step * self.discrete_laplace(Fraction(scale) / step)

    def bernoulli(self, probability: Fraction | float, size: int) -> NDArray[np.bool_]:
        """Draw booleans that are true with exactly this probability, however small it is."""
        checks.number("probability", probability, at_least=0, at_most=1)
        if probability == 1:
            return np.ones(size, dtype=np.bool_)
        leading, rest = divmod(Fraction(probability) * 2**_WORD_BITS, 1)
        words = self._words(size)
        drawn = words < np.uint64(leading)
        for tie in np.flatnonzero(words == np.uint64(leading)):
            drawn[tie] = self._random.randrange(rest.denominator) < rest.numerator
        return drawn

    def integers(self, below: int, size: int) -> Ints:
        """Draw integers uniformly from 0..below − 1."""
        below = checks.integer("below", below, at_least=1, at_most=2**63)
        mask = np.uint64((1 << (below - 1).bit_length()) - 1)
        drawn = self._words(size) & mask
        while (rejected := np.flatnonzero(drawn >= np.uint64(below))).size:
            drawn[rejected] = self._words(rejected.size) & mask
        return drawn.astype(np.int64)

    def normal(self, shape: int | tuple[int, ...]) -> Floats:
        """Draw standard normals, which floating point only approximates."""
        size = int(np.prod(shape))
        coarse, fine = self._words(size), self._words(size)
        # 127 bits of tail probability reach 13 standard deviations; a plain double stops near 8.
        tail = ((coarse >> np.uint64(1)) + (fine + 0.5) * 2.0**-_WORD_BITS) * 2.0**-_WORD_BITS
        drawn: Floats = special.ndtri(tail) * np.where(coarse & np.uint64(1), 1.0, -1.0)
        return drawn.reshape(shape)

    def _words(self, size: int) -> NDArray[np.uint64]:
        return np.frombuffer(self._random.randbytes(size * _WORD_BITS // 8), dtype="<u8")

    def _geometric(self, scale: int) -> int:
        """Draw k ≥ 0 with probability proportional to exp(−k/scale)."""
        remainder = self._random.randrange(scale)
        while not self._bernoulli_exp(remainder, scale):
            remainder = self._random.randrange(scale)
        quotient = 0
        while self._bernoulli_exp(1, 1):
            quotient += 1
        return quotient * scale + remainder

    def _bernoulli_exp(self, numerator: int, denominator: int) -> bool:
        """Return true with probability exp(−x), for x = numerator/denominator ≤ 1."""
        # Passing j rounds has probability x^j/j!, so an even count sums the series of exp(−x).
        passed = 0
        while self._random.randrange(denominator * (passed + 1)) < numerator:
            passed += 1
        return passed % 2 == 0


def lattice_step(scale: Fraction | float, unit: Fraction = Fraction(1)) -> Fraction:
    """Return a step that divides `unit` and is at most 2⁻²⁰ of `scale`.

    If every value that could be released is a multiple of `unit`, noise on this lattice keeps
    pure ε exactly, and is fine enough for guarantees that assume continuous noise.

    >>> lattice_step(1.0)
    Fraction(1, 1048576)
    """
    checks.number("scale", scale, above=0)
    return unit / (1 << (math.ceil(unit * 2**20 / Fraction(scale)) - 1).bit_length())
