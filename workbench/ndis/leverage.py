"""The leverage of a table's rows, computed a chunk at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import InputError, checks, progress
from workbench.core import device as devices
from workbench.core.checks import Floats
from workbench.ndis.reduction import RANK_CUTOFF
from workbench.ndis.rows import checked_norm, checked_rows, chunks, gram_matrix, spectrum

_MAX_ENTRY = 1e100


@dataclass(frozen=True)
class Leverage:
    """The result of `leverage_scores`.

    Attributes
    ----------
    scores
        Each row's leverage, from 0 to 1.
    device
        Where they were computed, "cpu" or "cuda".

    Notes
    -----
    The scores are exact functions of the raw rows, so they are not private.

    References
    ----------
    Wei, Lu, Magdon-Ismail and Zikas, arXiv 2309.01243.

    Examples
    --------
    >>> leverage_scores([[1], [1]], ridge=2).scores.round(9).tolist()
    [0.25, 0.25]
    """

    scores: Floats
    device: str


def leverage_scores(
    rows: ArrayLike, *, ridge: float = 0.0, row_norm: float | None = None, device: str = "auto"
) -> Leverage:
    """Return the leverage xᵀ(DᵀD + ridge·I)⁻¹x of each row x of a table D.

    Parameters
    ----------
    rows
        The table, with at most 5,000 columns. Dependent columns use the pseudo-inverse.
    ridge
        What is added to the diagonal of DᵀD, at least 0.
    row_norm
        If given, longer rows are first clipped to this length.
    device
        "auto", "cpu" or "cuda".

    Returns
    -------
    Leverage
        A score for each row, and the device used.

    Notes
    -----
    A row's leverage determines its exact δ in a random projection (published). It is a diagnostic
    only: a ridge chosen from it is not private.

    References
    ----------
    Wei, Lu, Magdon-Ismail and Zikas, arXiv 2309.01243.

    Examples
    --------
    >>> leverage_scores([[1, 0], [1, 0], [0, 5]]).scores.round(9).tolist()
    [0.5, 0.5, 1.0]
    """
    table = checked_rows(rows)
    ridge = checks.number("ridge", ridge, at_least=0, at_most=1e300)
    if row_norm is not None:
        row_norm = checked_norm(row_norm)
    elif (largest := max(table.max(initial=0), -table.min(initial=0))) > _MAX_ENTRY:
        raise InputError(f"rows must be at most 1e100 in size without a row_norm, got {largest:g}")
    resolved = devices.resolve(device)
    xp = devices.namespace(resolved)
    with progress.share(0, 0.5):
        ridged = gram_matrix(table, xp, row_norm) + ridge * xp.eye(table.shape[1], dtype=xp.float64)
    # At unit diagonal, a column's units cannot make it look dependent.
    scale = np.sqrt(devices.to_host(ridged).diagonal())
    scale = xp.asarray(np.where(scale > 0, scale, 1))
    values, vectors = spectrum(ridged / scale[:, None] / scale, xp)
    weights = 1 / np.sqrt(np.where(values > RANK_CUTOFF * values[-1], values, np.inf))
    whiten = vectors * xp.asarray(weights) / scale[:, None]
    scores = np.empty(len(table))
    with progress.share(0.5, 1):
        for place, chunk in chunks(table, xp, row_norm):
            white = chunk @ whiten
            scores[place] = devices.to_host(xp.sum(white * white, axis=1))
    return Leverage(np.minimum(scores, 1, out=scores), resolved)
