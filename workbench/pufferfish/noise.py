"""Calibrated noise, and the release of a sum with it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from workbench.core import InputError, Kind, PrivacyProfile
from workbench.core.checks import Seed
from workbench.core.errors import shown
from workbench.core.noise import NoiseSource, lattice_step
from workbench.pufferfish import decimals
from workbench.pufferfish.decimals import Real
from workbench.pufferfish.distribution import Numbers

if TYPE_CHECKING:
    from workbench.pufferfish.calibration import Secret


@dataclass(frozen=True, eq=False)
class Noise:
    """Laplace noise of `scale` θ, which hides the secret at `epsilon`.

    `kind` is exact if no smaller θ would do, and otherwise an upper bound on the least one.
    `hardest` is the position of the secret pair that decides θ.
    """

    scale: float
    epsilon: float
    method: str
    kind: Kind
    hardest: int
    _secret: "Secret" = field(repr=False)
    _profile: list[PrivacyProfile] = field(default_factory=list, init=False, repr=False)

    @property
    def profile(self) -> PrivacyProfile:
        """The privacy that this θ really gives, other users included. Computed on first use."""
        if not self._profile:
            self._profile.append(self._secret.profile(self.scale))
        return self._profile[0]

    def release(self, total: Real | Numbers, *, seed: Seed = None) -> float:
        """Return the total plus noise from the operating system. With a seed it is not private.

        Give the users' values in place of their total, and they are added up without rounding.
        The guarantee covers one release: repeats can be averaged.
        """
        source = NoiseSource(seed)
        exact = self._exact_total(total)
        unit = self._secret.unit
        if self.scale == 0:
            # Rounding errors in a total could tell apart sums that the others make equal.
            return float(_nearest(exact, unit) if self._secret.crowd.users else exact)
        # The target's values are multiples of the step, so this rounds only what the others add,
        # and that stays independent of the secret.
        step = lattice_step(self.scale, unit)
        return float(_nearest(exact, step) + source.laplace(self.scale, step))

    def _exact_total(self, total: Real | Numbers) -> Fraction:
        if isinstance(total, Iterable) and getattr(total, "shape", None) != ():
            whole, denominator = decimals.multiples("total", total, at_least=-1e200, at_most=1e200)
            return Fraction(sum(whole.tolist()), denominator)
        exact = decimals.exact("total", total, at_least=-1e200, at_most=1e200)
        if isinstance(total, float | np.floating):
            spacing = abs(float(np.spacing(total)))
            whole_numbers = exact.denominator == self._secret.unit == 1 and spacing <= 1
            if self.scale > 0 and spacing > self.scale / 2**20 and not whole_numbers:
                raise InputError(
                    f"total {shown(total)} is too coarse a float for noise of scale "
                    f"{self.scale:g}: its rounding could reveal the secret. Give the values "
                    "themselves, or the total as an int, Decimal or Fraction."
                )
        return exact


def _nearest(value: Fraction, step: Fraction) -> Fraction:
    # Halves go up. Rounding them to even would depend on the target's value.
    return step * math.floor(value / step + Fraction(1, 2))
