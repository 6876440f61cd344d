"""The dominating pair for Poisson sampling whose large batches are cut (Ganesh 2025)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from workbench.pld import PLD, DominatingPair, SubsampledGaussianPair
from workbench.pld.discretisation import connect_the_dots, covering_grid, mixture
from workbench.pld.gaussian import (
    log_mixture,
    log_normal_cells,
    loss_after_sampling,
    loss_standard_deviation,
)


@dataclass(frozen=True)
class TruncatedGaussianPair(DominatingPair):
    """One step in which the other examples fill the batch with probability `overflow`.

    Otherwise it is the `plain` Poisson step. In a full batch the example displaces another with
    probability `swap_rate`, which doubles the sensitivity, and so in effect halves the noise.
    """

    plain: SubsampledGaussianPair
    overflow: float
    swap_rate: float

    @property
    def deviation(self) -> float:
        swapped = loss_standard_deviation(self.plain.noise / 2, self.swap_rate)
        return math.hypot(self.plain.deviation, math.sqrt(self.overflow) * swapped)

    def span(self, tail: float) -> float:
        return self.plain.span(tail) + 2 * self._max_swapped_loss(tail)

    def _on_grid(self, step: float, tail: float) -> tuple[PLD, PLD]:
        swapped = self._swapped(step, tail)
        remove, add = (
            mixture(self.overflow, plain, swapped) for plain in self.plain.on_grid(step, tail)
        )
        return remove, add

    def _max_swapped_loss(self, tail: float) -> float:
        noise = self.plain.noise / 2
        output = 1 / noise - special.ndtri(min(tail / self.overflow, 0.01) / 2)
        losses = (np.array([output, -output]) - 0.5 / noise) / noise
        up, down = loss_after_sampling(self.swap_rate, losses)
        return float(up - down)

    def _swapped(self, step: float, tail: float) -> PLD:
        """Return the PLD of a full batch, which is the same in both directions.

        P and Q are N(0, s²), mixed at the swap rate with N(1, s²) and N(−1, s²) respectively.
        """
        noise, rate, reach = self.plain.noise / 2, self.swap_rate, self._max_swapped_loss(tail)
        grid = covering_grid(np.array([-reach, reach]), step, thinned=True)
        size = np.abs(grid) * step
        with np.errstate(divide="ignore", invalid="ignore"):
            # The output whose loss is ℓ lies s·(ℓ/2 + asinh(e^inner)) standard deviations from 0.
            log_sinh = size / 2 + np.log(-np.expm1(-size) / 2)
            inner = np.log1p(-rate) - math.log(rate) + 0.5 / noise**2 + log_sinh
            arcsinh = np.where(
                inner > 30, inner + math.log(2), np.arcsinh(np.exp(np.minimum(inner, 30)))
            )
            edges = np.sign(grid) * noise * (size / 2 + arcsinh)
            middle, up, down = (log_normal_cells(edges - mean / noise) for mean in (0, 1, -1))
            log_ratios = loss_after_sampling(rate, up - middle)
            log_ratios -= loss_after_sampling(rate, down - middle)
        log_p, log_q = log_mixture(rate, middle, up), log_mixture(rate, middle, down)
        return connect_the_dots(grid, step, log_p, log_q, log_ratios)[0]
