"""The two densities of a noisy sum, at enough outputs to draw them and show the peak ratio."""

from dataclasses import dataclass

import numpy as np

from workbench.core import Kind
from workbench.core.checks import Floats
from workbench.pufferfish.densities import SumDistributions

# The bulk is where the masses are within a factor e^12 of the largest.
_LOG_BULK = 12


@dataclass(frozen=True, eq=False)
class OutputDensities:
    """What an observer sees of the noisy sum, under each side of a secret pair.

    Attributes
    ----------
    outputs
        Increasing values of the released sum. With noise, they include where the ratio peaks.
    log_p, log_q
        The log density at each output under P and under Q. Without noise, the log masses.
    other_users
        How many of the other users with uncertain values the sum includes. At 0, `outputs` is
        the target's value plus noise, without the shift from users whose values are certain.
    kind
        "exact" if that is all of them, and otherwise "estimate".

    Notes
    -----
    Our check on a calibration, for the data's owner: it is not a private output. Other users are
    independent of the target. With only some of them, the peak ratio is an upper bound on that with
    all.

    References
    ----------
    docs/pufferfish.md, "Why our methods hold".

    Examples
    --------
    >>> from workbench.pufferfish import Secret
    >>> densities = Secret([(1, 0)]).output_densities(scale=2)
    >>> round(float(densities.log_ratio.max()), 9)
    0.5
    """

    outputs: Floats
    log_p: Floats
    log_q: Floats
    other_users: int
    kind: Kind

    @property
    def log_ratio(self) -> Floats:
        """ln(f_P/f_Q) at each output. The secret is hidden at ε if it stays within ±ε."""
        return _log_ratio(self.log_p, self.log_q)


def tabulate(sums: SumDistributions, scale: float, points: int) -> tuple[Floats, Floats]:
    """Return some outputs, and both log densities there; at scale 0, the log masses."""
    atoms, upper = sums.atoms, sums.logs[:2].max(axis=0)
    bulk = np.flatnonzero(upper > upper.max() - _LOG_BULK)[[0, -1]]
    logs = sums.logs[-2:]
    if scale > 0 and atoms.size > points:
        logs = sums.log_densities(scale, atoms)
    # The bulk shapes the densities, but the ratio may peak anywhere up to the ends.
    ratios = np.nan_to_num(_log_ratio(*logs), posinf=0, neginf=0)
    spread = [np.linspace(bulk[0], bulk[1], points), np.linspace(0, atoms.size - 1, points)]
    kept = np.unique(np.concatenate([*spread, [ratios.argmin(), ratios.argmax()]]).round())
    outputs, logs = atoms[kept.astype(int)], logs[:, kept.astype(int)]
    if scale == 0:
        return outputs, logs
    margin = max(4 * scale, 0.05 * np.ptp(atoms[bulk]))
    for low, high in (atoms[bulk], atoms[[0, -1]]):
        grid = np.linspace(low - margin, high + margin, points)
        # The density has a cusp at each atom. Where atoms are denser than the grid, points
        # between them would alias, so the atoms alone are kept there.
        atoms_per_cell = np.diff(np.searchsorted(atoms, grid), prepend=0)
        nearby = np.convolve(atoms_per_cell, np.ones(3), mode="same")
        outputs = np.union1d(outputs, grid[nearby < 2] if atoms.size > points else grid)
    return outputs, sums.log_densities(scale, outputs)


def _log_ratio(log_p: Floats, log_q: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return log_p - log_q
