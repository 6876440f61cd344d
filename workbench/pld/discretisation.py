"""The privacy loss ln(P/Q) on a grid, by connect-the-dots (Doroshenko et al. 2022).

A cell is the set of outputs whose loss lies between two neighbouring grid points. Its mass is split
between those points so that both P and Q keep their totals. The true pair is then a post-processing
of the result, so any grid gives an upper bound.
"""

import math
from dataclasses import dataclass

import numpy as np

from workbench.core import InputError
from workbench.core.checks import Floats, Ints

MAX_GRID_POINTS = 2**27
# Far from 0, a thinned grid spaces its points by this share of the loss, up to the maximum.
_RELATIVE_SPACING, _MAX_SPACING = 2.0**-10, 2.0**-7


@dataclass(frozen=True)
class PLD:
    """A privacy-loss distribution in one direction, as `DominatingPair.on_grid` returns it.

    Attributes
    ----------
    grid
        The finite losses, as whole multiples of the grid's step. They may repeat, in any order.
    log_masses
        The natural log of the probability of each of those losses.
    infinite
        The probability of an infinite loss, which includes any tails that were cut.

    Notes
    -----
    The "remove" direction is the distribution of ln(P/Q) under P, and "add" that of ln(Q/P)
    under Q. The δ(ε) that it gives is an upper bound on the pair's. The method is published.

    References
    ----------
    Doroshenko et al. (2022), connect-the-dots.

    Examples
    --------
    >>> from workbench import pld
    >>> remove, add = pld.point_guarantee(1.0, 0.0).on_grid(step=0.5, tail=1e-9)
    >>> remove.grid.tolist(), np.exp(remove.log_masses).round(3).tolist()
    ([-2, -1, 2, 3], [0.269, 0.0, 0.731, 0.0])
    """

    grid: Ints
    log_masses: Floats
    infinite: float


def both_directions(
    grid: Ints, step: float, log_p: Floats, p_only: float, q_only: float
) -> tuple[PLD, PLD]:
    """Return the remove and add PLDs, given P's log masses and each one's infinite-loss mass."""
    return PLD(grid, log_p, p_only), PLD(-grid, log_p - grid * step, q_only)


def covering_grid(ends: Floats, step: float, thinned: bool) -> Ints:
    """Return multiples of `step` that cover the losses between the two `ends`.

    A `thinned` grid skips points far from 0, which suits a pair whose large losses are rare.
    """
    _check_resolution(ends, step)
    first, last = math.floor(ends[0] / step), math.floor(ends[1] / step) + 1
    dense, stride = round(1 / _RELATIVE_SPACING), min(round(_MAX_SPACING / step), last - first)
    if not thinned or stride < 2:
        stride = 1
    if (points := (last - first) // stride) > MAX_GRID_POINTS:
        raise InputError(
            f"step {step:g} needs {points:,} grid points; the limit is {MAX_GRID_POINTS:,}"
        )
    if stride == 1:
        return np.arange(first, last + 1)
    growing = np.round(dense * np.exp(np.arange(0, math.log(stride), _RELATIVE_SPACING)))
    rest = np.arange(dense * stride, max(last, -first), stride)
    sizes = np.concatenate([np.arange(dense), growing.astype(np.int64), rest])
    signed = np.concatenate([-sizes[:0:-1], sizes])
    return np.concatenate([[first], signed[(first < signed) & (signed < last)], [last]])


def connect_the_dots(
    grid: Ints, step: float, log_p: Floats, log_q: Floats, log_ratios: Floats
) -> tuple[PLD, PLD]:
    """Split each cell's mass between the grid points at its ends, and return both directions.

    The arrays hold ln P, ln Q and ln(P/Q) of each cell. The first and last cells are the tails
    beyond the grid, and count as an infinite loss.
    """
    widths = np.diff(grid) * step
    # How far each cell's ln(P/Q) lies above its lower end. It is NaN for an empty cell, and
    # round-off can carry it just outside the cell.
    rise = np.fmin(np.maximum(log_ratios[1:-1] - grid[:-1] * step, 0), widths)
    scaled = log_p[1:-1] - np.log(-np.expm1(-widths))
    with np.errstate(divide="ignore"):
        upper = scaled + np.log(-np.expm1(-rise))
        lower = scaled - rise + np.log(-np.expm1(rise - widths))
    log_masses = np.logaddexp(np.append(lower, -np.inf), np.append(-np.inf, upper))
    p_only, q_only = (math.exp(cells[0]) + math.exp(cells[-1]) for cells in (log_p, log_q))
    return both_directions(grid, step, log_masses, p_only, q_only)


def split_atoms(losses: Floats, masses: Floats, infinite: float, step: float) -> PLD:
    """Split the mass of each single loss between the multiples of `step` on either side."""
    _check_resolution(losses, step)
    below = np.floor(losses / step)
    upper = np.clip(np.expm1(below * step - losses) / math.expm1(-step), 0, 1)
    grid, index = np.unique(np.r_[below, below + 1], return_inverse=True)
    binned = np.bincount(index, np.r_[1 - upper, upper] * np.tile(masses, 2))
    return PLD(grid.astype(np.int64), np.log(np.maximum(binned, 1e-300)), infinite)


def mixture(weight: float, first: PLD, second: PLD) -> PLD:
    """Return the PLD of a public choice between two mechanisms; `weight` is the second's."""
    if weight == 1:
        return second
    log_masses = np.append(
        first.log_masses + math.log1p(-weight), second.log_masses + math.log(weight)
    )
    infinite = (1 - weight) * first.infinite + weight * second.infinite
    return PLD(np.append(first.grid, second.grid), log_masses, infinite)


def _check_resolution(losses: Floats, step: float) -> None:
    """Refuse a step so small that the losses' multiples of it would overflow an integer."""
    if (largest := float(np.abs(losses).max())) > 2.0**62 * step:
        raise InputError(f"step {step:g} is too small for a loss of {largest:g}")
