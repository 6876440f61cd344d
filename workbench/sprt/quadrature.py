"""Nodes and weights for averaging over the threshold noise Z."""

import functools
import math

import numpy as np

from workbench.core.checks import Floats
from workbench.sprt.rules import Noise

_PANEL_ORDER = 8


def threshold_nodes(
    noise: Noise, *, tail: float, crossing: float = math.inf, resolution: float = 1.0
) -> tuple[Floats, Floats]:
    """Return values of Z and their weights, leaving out tails of mass `tail`.

    Below z = −`crossing` the noisy thresholds have crossed each other. The integrand has a kink
    there, so a panel ends there. `resolution` multiplies the number of nodes.
    """
    scale = float(noise.threshold_scale)
    if scale == 0:
        return np.zeros(1), np.ones(1)
    cutoff = _tail_cutoff(noise, tail)
    panels = max(
        1, round(resolution * (cutoff / 3.5 if noise.gaussian else math.sqrt(cutoff) * 0.8))
    )
    # Laplace panels widen outwards, where they carry less weight.
    half = cutoff * np.linspace(0, 1, panels + 1) ** (1 if noise.gaussian else 2)
    breaks = {*half, *-half}
    if 0 < crossing / scale < cutoff / 2:
        breaks.add(-crossing / scale)
    return _on_panels(noise, np.array(sorted(breaks)), _PANEL_ORDER)


def even_nodes(noise: Noise, *, tail: float) -> tuple[Floats, Floats]:
    """Return nodes on narrow, equal panels, which resolve rare outcomes as well as common ones.

    Unless the noise is large, the panel width divides 1. Shifting Z by 1, as a neighbouring
    stream does, then maps nodes onto nodes, and the quadrature error cancels from the privacy loss.
    """
    scale = float(noise.threshold_scale)
    width = min(noise.scales) / 2
    if width < 4:
        width = 1 / math.ceil(1 / width)
    panels = math.ceil(_tail_cutoff(noise, tail) * scale / width)
    return _on_panels(noise, np.arange(-panels, panels + 1) * width / scale, _PANEL_ORDER // 2)


def _tail_cutoff(noise: Noise, tail: float) -> float:
    """Return how many scales out the noise must be cut to leave at most `tail` beyond."""
    return math.sqrt(-2 * math.log(tail)) if noise.gaussian else -math.log(tail)


def _on_panels(noise: Noise, breaks: Floats, order: int) -> tuple[Floats, Floats]:
    points, weights = _legendre(order)
    halves = np.diff(breaks)[:, None] / 2
    nodes = (breaks[:-1, None] + halves * (1 + points)).ravel()
    masses = (halves * weights).ravel() * np.exp(
        -(nodes**2) / 2 if noise.gaussian else -np.abs(nodes)
    )
    return float(noise.threshold_scale) * nodes, masses / masses.sum()


@functools.cache
def _legendre(order: int) -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(order)
