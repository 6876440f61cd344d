"""Passes over a table's rows, a chunk at a time, in any array namespace."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import InputError, checks, progress
from workbench.core import device as devices
from workbench.core.checks import Floats
from workbench.ndis.reduction import MAX_DIMENSIONS, RANK_CUTOFF

_CHUNK_VALUES = 1 << 18
_LARGEST_ENTRY = 1e100


@dataclass(frozen=True)
class Leverage:
    """Each row's leverage, and the device that computed them. They are not private."""

    scores: Floats
    device: str


def matrix(rows: ArrayLike, width: int | None = None) -> Floats:
    """Return checked rows. There may be none, since the empty dataset is a dataset too."""
    table = checks.array("rows", rows, ndim=2)
    if width is not None and table.shape[1] != width:
        raise InputError(f"rows must have {width} columns, got shape {table.shape}")
    if not 1 <= table.shape[1] <= MAX_DIMENSIONS:
        raise InputError(f"rows must have 1 to {MAX_DIMENSIONS:,} columns, got shape {table.shape}")
    return table


def checked_norm(row_norm: float) -> float:
    """Return a bound on the rows' length whose square is safely within float range."""
    return checks.number("row_norm", row_norm, at_least=1e-50, at_most=1e50)


def clip(rows: Any, row_norm: float, xp: Any = np) -> Any:
    """Shorten the rows that are longer than `row_norm`, and leave the others as they are."""
    # Dividing by the largest entry first keeps the squares of huge rows finite.
    largest = xp.max(xp.abs(rows), axis=1, keepdims=True)
    largest = xp.where(largest > 0, largest, xp.ones_like(largest))
    shape = rows / largest
    length = xp.sqrt(xp.sum(shape * shape, axis=1, keepdims=True))
    most = row_norm * (1 - 1e-15) / xp.maximum(length, xp.ones_like(length))
    return xp.where(largest > most, shape * most, rows)


def gram(rows: Floats, xp: Any, row_norm: float | None = None) -> Any:
    """Return DᵀD in namespace `xp`, after clipping if there is a `row_norm`."""
    total = xp.zeros((rows.shape[1], rows.shape[1]), dtype=xp.float64)
    for _, chunk in _chunks(rows, xp, row_norm):
        total = total + chunk.T @ chunk
    return total


def spectrum(square: Any, xp: Any) -> tuple[Floats, Any]:
    """Return a Gram matrix's eigenvalues, ascending and on the host, and its eigenvectors."""
    values, vectors = xp.linalg.eigh(square)
    values = devices.to_host(values)
    if not np.isfinite(values).all():
        raise ArithmeticError("the eigenproblem did not converge")  # CuPy does not raise itself
    return np.maximum(values, 0), vectors


def leverage_scores(
    rows: ArrayLike, *, ridge: float = 0.0, row_norm: float | None = None, device: str = "auto"
) -> Leverage:
    """Return xᵀ(DᵀD + ridge·I)⁻¹x for each row x, after clipping if there is a `row_norm`.

    Leverage is a diagnostic only: a ridge chosen from it is not private. Dependent columns are
    handled by the pseudo-inverse.

    >>> leverage_scores([[1, 0], [1, 0], [0, 5]]).scores.round(9).tolist()
    [0.5, 0.5, 1.0]
    """
    table = matrix(rows)
    ridge = checks.number("ridge", ridge, at_least=0, at_most=1e300)
    if row_norm is not None:
        row_norm = checked_norm(row_norm)
    elif (largest := max(table.max(initial=0), -table.min(initial=0))) > _LARGEST_ENTRY:
        raise InputError(f"rows must be at most 1e100 in size without a row_norm, got {largest:g}")
    ran = devices.resolve(device)
    xp = devices.namespace(ran)
    with progress.share(0, 0.5):
        ridged = gram(table, xp, row_norm) + ridge * xp.eye(table.shape[1], dtype=xp.float64)
    # At unit diagonal, a column's units cannot make it look dependent.
    scale = np.sqrt(devices.to_host(ridged).diagonal())
    scale = xp.asarray(np.where(scale > 0, scale, 1))
    values, vectors = spectrum(ridged / scale[:, None] / scale, xp)
    weights = 1 / np.sqrt(np.where(values > RANK_CUTOFF * values[-1], values, np.inf))
    whiten = vectors * xp.asarray(weights) / scale[:, None]
    scores = np.empty(len(table))
    with progress.share(0.5, 1):
        for place, chunk in _chunks(table, xp, row_norm):
            white = chunk @ whiten
            scores[place] = devices.to_host(xp.sum(white * white, axis=1))
    return Leverage(np.minimum(scores, 1, out=scores), ran)


def _chunks(rows: Floats, xp: Any, row_norm: float | None) -> Iterator[tuple[slice, Any]]:
    size = max(rows.shape[1], _CHUNK_VALUES // rows.shape[1])
    for start in progress.steps(range(0, len(rows), size), "Reading rows"):
        place = slice(start, start + size)
        chunk = xp.asarray(rows[place])
        yield place, chunk if row_norm is None else clip(chunk, row_norm, xp)
