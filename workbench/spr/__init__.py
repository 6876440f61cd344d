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
from workbench.spr.divergences import Custom, Divergence, HockeyStick, Lr, Renyi
from workbench.spr.mechanism import Mechanism, channel_epsilon
from workbench.spr.problem import RandomizedBlocks, log_likelihood_ratios, random_distributions
from workbench.spr.published import linear_program
from workbench.spr.respondents import MIN_ERROR, ThresholdTest, respondents_without_privacy
from workbench.spr.simulation import SimulatedErrors, simulate_errors

__all__ = [
    "MIN_ERROR",
    "Custom",
    "Divergence",
    "HockeyStick",
    "Lr",
    "Mechanism",
    "RandomizedBlocks",
    "Renyi",
    "SimulatedErrors",
    "ThresholdTest",
    "binary_mechanism",
    "channel_epsilon",
    "linear_program",
    "log_likelihood_ratios",
    "optimal_mechanism",
    "random_distributions",
    "randomized_response",
    "respondents_without_privacy",
    "simulate_errors",
    "utility_by_outputs",
]
