"""Which strategies may be used with which samplers."""

import pandas as pd

from workbench.core import InputError
from workbench.training.b_min_sep import MAX_SEPARATION
from workbench.training.matrix import StrategyMatrix
from workbench.training.monte_carlo import Simulation
from workbench.training.samplers import (
    BallsInBins,
    BMinSep,
    CyclicPoisson,
    KOutOfT,
    MinSep,
    Poisson,
    Sampler,
    TruncatedPoisson,
)
from workbench.training.strategies import BISR, BLT, BSR, BandMF, Gaussian, Identity, LambdaCGD
from workbench.training.strategy import Strategy


def check(strategy: Strategy, sampler: Sampler, matrix: StrategyMatrix) -> None:
    """Refuse an unsound pairing, saying why and what would work."""
    if (reason := sampler.objection(matrix)) is None:
        return
    # Groups as many as the steps would be sound, but would let no example join twice.
    width = matrix.bands if matrix.bands < matrix.steps else 1
    needs = {CyclicPoisson: "groups", BMinSep: "separation"}
    working = [
        type(other).__name__
        + (f" ({needs[type(other)]} ≥ {width:,})" if type(other) in needs else "")
        for other in _samplers(width)
        if other.objection(matrix) is None
    ]
    raise InputError(
        f"{type(strategy).__name__} cannot be accounted with {type(sampler).__name__}: {reason}. "
        f"It works with {', '.join(working)}."
    )


def compatibility() -> pd.DataFrame:
    """Return the kind of guarantee that each pairing gets, or "unsound".

    Cyclic Poisson and b-min-sep are taken to have as many groups or steps as a banded C has bands.
    """
    steps, blt = 16, BLT(decays=[0.9], scales=[0.3])
    rows = []
    for strategy in (Gaussian(), Identity(), BandMF(4), BSR(4), BISR(4), LambdaCGD(0.9), blt):
        matrix = strategy.build(steps)
        row = {"strategy": type(strategy).__name__}
        for sampler in _samplers(4):
            row[type(sampler).__name__] = (
                "unsound"
                if sampler.objection(matrix)
                else str(sampler.accountant(matrix, steps, Simulation()).profile(1.0).kind)
            )
        rows.append(row)
    return pd.DataFrame(rows)


def _samplers(width: int) -> list[Sampler]:
    return [
        Poisson(0.25),
        TruncatedPoisson(0.25, 100, 30),
        KOutOfT(4),
        CyclicPoisson(width, 0.5),
        BallsInBins(4),
        MinSep(4, 4),
        BMinSep(min(width, MAX_SEPARATION), 0.5 / width),
    ]
