"""The distribution of a sum of two independent values, in logs to keep the tails accurate."""

import math

import numpy as np

from workbench.core import progress
from workbench.core.checks import Floats
from workbench.pufferfish import decimals, kernels
from workbench.pufferfish.decimals import INT64_LIMIT, MACHINE_EPSILON, Integers

MAX_ATOMS = 2_000_000
# With more lattice points than this for each product, sorting the sums beats a dense array.
_MAX_POINTS_PER_PRODUCT = 20


def cost(products: float, span: int) -> float:
    """Estimate the work of `convolve` for one row, in units of one product on a lattice."""
    if _on_lattice(products, span):
        return products + span
    if products > MAX_ATOMS:
        return math.inf
    return products * (15 if span < INT64_LIMIT else 150)


def convolve(
    support: Integers, logs: Floats, shifts: Integers, log_weights: Floats
) -> tuple[Integers, Floats]:
    """Convolve each row of `logs` with that of `log_weights`. Both supports start at 0."""
    span = int(support[-1]) + int(shifts[-1])
    rows = []
    if _on_lattice(support.size * shifts.size, span):
        support, shifts = np.asarray(support, np.int64), np.asarray(shifts, np.int64)
        for first, second in zip(logs, log_weights, strict=True):
            progress.report()
            rows.append(kernels.log_convolve(support, first, shifts, second))
        table = np.array(rows)
        places = np.flatnonzero(table.max(axis=0) > -np.inf)
        return places, table if places.size > span else table.take(places, axis=1)
    sums = np.add.outer(decimals.widen(support, span), shifts).ravel()
    order = np.argsort(sums, kind="stable")
    sums = sums[order]
    is_new = np.concatenate([[True], sums[1:] != sums[:-1]])
    starts, atom_of_term = np.flatnonzero(is_new), np.cumsum(is_new) - 1
    for first, second in zip(logs, log_weights, strict=True):
        progress.report()
        terms = np.add.outer(first, second).ravel()[order]
        peaks = np.maximum(np.maximum.reduceat(terms, starts), np.finfo(float).min)
        with np.errstate(divide="ignore"):
            rows.append(
                peaks + np.log(np.add.reduceat(np.exp(terms - peaks[atom_of_term]), starts))
            )
    return sums[starts], np.array(rows)


def rounding_error(logs: Floats, convolutions: int, terms: int) -> Floats:
    """Bound each log mass's rounding error, after `convolutions` that add `terms` atoms in all."""
    sizes: Floats = np.abs(np.where(logs > -np.inf, logs, 0))
    return np.multiply(2 * MACHINE_EPSILON, (convolutions + 1) * sizes + terms)


def _on_lattice(products: float, span: int) -> bool:
    return span <= min(MAX_ATOMS, _MAX_POINTS_PER_PRODUCT * products)
