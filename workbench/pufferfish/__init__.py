"""Multi-user Pufferfish: the least Laplace noise that hides one user's secret in a sum."""

from workbench.pufferfish.calibration import METHODS, account, calibrate, calibrate_pairs
from workbench.pufferfish.distribution import ABSENT, Distribution, Users
from workbench.pufferfish.noise import Noise
from workbench.pufferfish.transport import transport_plan

__all__ = [
    "ABSENT",
    "METHODS",
    "Distribution",
    "Noise",
    "Users",
    "account",
    "calibrate",
    "calibrate_pairs",
    "transport_plan",
]
