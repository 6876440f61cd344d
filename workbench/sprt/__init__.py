"""Private sequential tests between two Bernoulli rates: design, exact laws, real runs, audits."""

from workbench.sprt.auditing import Audit, audit
from workbench.sprt.bounds import fixed_sample_size, mean_lower_bounds
from workbench.sprt.law import Simulation, StoppingLaw
from workbench.sprt.monitor import Monitor, Outcome
from workbench.sprt.primitives import OutsideInterval, TwoAboveThresholds
from workbench.sprt.sequential import SequentialTest, design

__all__ = [
    "Audit",
    "Monitor",
    "Outcome",
    "OutsideInterval",
    "SequentialTest",
    "Simulation",
    "StoppingLaw",
    "TwoAboveThresholds",
    "audit",
    "design",
    "fixed_sample_size",
    "mean_lower_bounds",
]
