"""Multi-user Pufferfish: the least Laplace noise that hides one user's secret in a sum."""

from workbench.pufferfish.calibration import account, calibrate, calibrate_pairs
from workbench.pufferfish.decimals import exact_sum
from workbench.pufferfish.distribution import ABSENT, Distribution, Users
from workbench.pufferfish.noise import Noise
from workbench.pufferfish.outputs import OutputDensities
from workbench.pufferfish.secret import METHODS, MIN_SCALE, Secret
from workbench.pufferfish.transport import TransportPlan, transport_plan

__all__ = [
    "ABSENT",
    "METHODS",
    "MIN_SCALE",
    "Distribution",
    "Noise",
    "OutputDensities",
    "Secret",
    "TransportPlan",
    "Users",
    "account",
    "calibrate",
    "calibrate_pairs",
    "exact_sum",
    "transport_plan",
]
