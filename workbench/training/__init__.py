"""Noise, batches and accounting for DP-SGD and DP-FTRL."""

from workbench.training.accounting import account, calibrate, certify
from workbench.training.comparison import compare
from workbench.training.pairings import compatibility
from workbench.training.samplers import (
    BallsInBins,
    BMinSep,
    CyclicPoisson,
    KOutOfT,
    MinSep,
    Poisson,
    TruncatedPoisson,
)
from workbench.training.strategies import (
    BISR,
    BLT,
    BSR,
    BandMF,
    Gaussian,
    Identity,
    LambdaCGD,
    Toeplitz,
)
from workbench.training.workload import Workload

__all__ = [
    "BISR",
    "BLT",
    "BSR",
    "BMinSep",
    "BallsInBins",
    "BandMF",
    "CyclicPoisson",
    "Gaussian",
    "Identity",
    "KOutOfT",
    "LambdaCGD",
    "MinSep",
    "Poisson",
    "Toeplitz",
    "TruncatedPoisson",
    "Workload",
    "account",
    "calibrate",
    "certify",
    "compare",
    "compatibility",
]
