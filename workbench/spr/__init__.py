"""Optimal local-DP tests: sort by likelihood ratio, partition, randomize the block.

The structure of the optimum is from Ghazi, Nasser, Calmon and Issa (2026). The O(k log k)
solver, Chernoff information and the count of respondents are ours; docs/spr.md argues them.
"""

from workbench.spr.design import (
    binary_mechanism,
    optimal_mechanism,
    randomized_response,
    utility_by_outputs,
)
from workbench.spr.divergences import Custom, HockeyStick, Lr, Renyi
from workbench.spr.mechanism import Mechanism, channel_epsilon
from workbench.spr.published import linear_program
from workbench.spr.respondents import ThresholdTest, respondents_without_privacy

__all__ = [
    "Custom",
    "HockeyStick",
    "Lr",
    "Mechanism",
    "Renyi",
    "ThresholdTest",
    "binary_mechanism",
    "channel_epsilon",
    "linear_program",
    "optimal_mechanism",
    "randomized_response",
    "respondents_without_privacy",
    "utility_by_outputs",
]
