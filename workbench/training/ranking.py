"""Calibrated mechanisms, and the table that ranks them."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from workbench.core import InputError, Kind
from workbench.core.errors import counted, shown
from workbench.training.sampler import Sampler
from workbench.training.samplers import TruncatedPoisson
from workbench.training.strategies import BLT, LambdaCGD
from workbench.training.strategy import Strategy


@dataclass(frozen=True)
class CalibratedMechanism:
    """A strategy and a sampler with the noise that meets a `Comparison`'s privacy.

    Attributes
    ----------
    strategy
        How the noise is correlated across steps.
    sampler
        How batches are drawn.
    noise_multiplier
        The least σ that meets the target, rounded up.
    rmse
        The error at that σ, in clipping norms.
    kind
        Whether the ε behind σ is exact, an upper bound or an estimate.
    device
        Where that ε was computed: "cpu" or "cuda".

    Notes
    -----
    The neighbours are the sampler's. An estimate is no guarantee until `certify` has checked it.

    References
    ----------
    docs/training.md, "Which mechanism?".

    Examples
    --------
    >>> from workbench.training import BSR, Comparison, MinSep, RunSize
    >>> comparison = Comparison(RunSize(1000, 100, epochs=2), epsilon=2, delta=1e-5)
    >>> found = comparison.evaluate(BSR(4), MinSep(10, 2))
    >>> found.mechanism, found.tuning, str(found.kind)
    ('BSR, min-sep', '4 bands', 'exact')
    """

    strategy: Strategy
    sampler: Sampler
    noise_multiplier: float
    rmse: float
    kind: Kind
    device: str

    @property
    def mechanism(self) -> str:
        """The strategy's and the sampler's names."""
        return f"{self.strategy.name}, {self.sampler.name}"

    @property
    def tuning(self) -> str:
        """The parameter that was chosen for this run, in words; empty if there is none."""
        if isinstance(self.sampler, TruncatedPoisson):
            return f"cap {self.sampler.max_batch:,}"
        if isinstance(self.strategy, LambdaCGD):
            return f"λ = {self.strategy.correlation:g}"
        if isinstance(self.strategy, BLT):
            return counted(self.strategy.buffers, "buffer")
        return f"{stored + 1} bands" if (stored := self.strategy.stored_vectors) else ""


def rank(mechanisms: Iterable[CalibratedMechanism]) -> pd.DataFrame:
    """Return calibrated mechanisms as a table, least error first.

    Parameters
    ----------
    mechanisms
        Results of one `Comparison`, so that they have the same privacy.

    Returns
    -------
    DataFrame
        The columns `mechanism`, `tuning`, `noise_multiplier`, `rmse`, `stored_vectors`, `kind`,
        `neighbours` and `device`, then `strategy` and `sampler`: the Python that builds each.

    Notes
    -----
    Proven rows and estimates are ranked together, so read each row's `kind`.

    References
    ----------
    docs/training.md, "Which mechanism?".

    Examples
    --------
    >>> from workbench.training import BSR, Comparison, Identity, MinSep, RunSize
    >>> comparison = Comparison(RunSize(1000, 100, epochs=2), epsilon=2, delta=1e-5)
    >>> tried = [comparison.evaluate(each, MinSep(10, 2)) for each in (Identity(), BSR(4))]
    >>> rank(tried)["mechanism"].tolist()
    ['BSR, min-sep', 'Identity, min-sep']
    """
    rows = list(mechanisms)
    for row in rows:
        if not isinstance(row, CalibratedMechanism):
            raise InputError(f"mechanisms must come from a Comparison, got {shown(row)}")
    return pd.DataFrame(
        {
            "mechanism": row.mechanism,
            "tuning": row.tuning,
            "noise_multiplier": row.noise_multiplier,
            "rmse": row.rmse,
            "stored_vectors": row.strategy.stored_vectors,
            "kind": str(row.kind),
            "neighbours": row.sampler.neighbours,
            "device": row.device,
            "strategy": repr(row.strategy),
            "sampler": repr(row.sampler),
        }
        for row in sorted(rows, key=lambda row: row.rmse)
    )
