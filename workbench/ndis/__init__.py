"""The privacy of algorithms whose output is Gaussian (Wei, Lu, Magdon-Ismail and Zikas)."""

from workbench.ndis.auditing import audit
from workbench.ndis.bounds import Sensitivity
from workbench.ndis.domain import Domain
from workbench.ndis.lifting import OutputChange, lift
from workbench.ndis.models import GaussianProcess, LogisticRegression
from workbench.ndis.pair import GaussianPair
from workbench.ndis.projection import Projection, projection_ridge
from workbench.ndis.ridge import projection_profile
from workbench.ndis.rows import leverage_scores

__all__ = [
    "Domain",
    "GaussianPair",
    "GaussianProcess",
    "LogisticRegression",
    "OutputChange",
    "Projection",
    "Sensitivity",
    "audit",
    "leverage_scores",
    "lift",
    "projection_profile",
    "projection_ridge",
]
