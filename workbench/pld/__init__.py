"""Privacy-loss distributions: dominating pairs, their discretisation, and composition by FFT."""

from workbench.pld.discretisation import PLD
from workbench.pld.gaussian import SubsampledGaussianPair
from workbench.pld.hockey_stick import HockeyStickCurve
from workbench.pld.pairs import DiscretePair, DominatingPair, Terms, point_guarantee
from workbench.pld.profiles import ComposableProfile, ComposedProfile

__all__ = [
    "PLD",
    "ComposableProfile",
    "ComposedProfile",
    "DiscretePair",
    "DominatingPair",
    "HockeyStickCurve",
    "SubsampledGaussianPair",
    "Terms",
    "point_guarantee",
]
