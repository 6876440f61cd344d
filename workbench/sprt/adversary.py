"""Streams built to make a test lose as much privacy as it can.

Outlasting one threshold tells on the threshold noise, and then stopping early at the other tells
on the query noise, so the worst streams do both.
"""

import numpy as np

from workbench.sprt import simulation
from workbench.sprt.kernel import Bits
from workbench.sprt.rules import IntervalRule
from workbench.sprt.sequential import SequentialTest

_HOVER_STEPS, _HOVER_SCALES = 3000, 2


def turning(test: SequentialTest, length: int) -> Bits:
    """Return ones until only a few runs in a thousand are still going, and then zeros."""
    stream = np.ones(length, np.uint8)
    seen = stream ^ np.uint8(test.problem.flipped)
    runs = simulation.simulate(test.rule, seen, test.max_samples, trials=400, seed=0)
    stream[runs.quantile(0.995) - 1 :] = 0
    return stream


def hovering(test: SequentialTest, length: int) -> Bits:
    """Return a stream that stays just inside the threshold for H1, and then heads for H0."""
    steps, rule = np.arange(1, min(_HOVER_STEPS, length) + 1), test.rule
    wanted = test.problem.centre * steps
    if isinstance(rule, IntervalRule):
        gap = 1 + _HOVER_SCALES * float(rule.noise.query_scale)
        wanted = rule.centre * steps + (rule.high.at(steps) - gap) / rule.keep_rate
    counts = np.clip(np.ceil(wanted), 0, steps)
    stream = np.zeros(length, np.uint8)
    stream[: steps.size] = np.diff(counts, prepend=0) > 0
    return stream ^ np.uint8(test.problem.flipped)
