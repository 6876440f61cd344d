"""The exact law of a test on one fixed stream, where only the noise is random."""

import functools
import math

import numba
import numpy as np

from workbench.core import progress
from workbench.core.checks import Floats, Ints
from workbench.sprt import batches
from workbench.sprt.kernel import Bits
from workbench.sprt.law import StoppingLaw
from workbench.sprt.quadrature import even_nodes
from workbench.sprt.rules import BatchRule, IntervalRule, Noise, Rule

MAX_STEPS = 100_000
# No chance is out by more than this through what is left out, as opposed to rounded.
NEGLECTED = 1e-22
_STEPS_BETWEEN_REPORTS = 512


def stream_law(rule: Rule, stream: Bits) -> StoppingLaw:
    """Return the law of a rule that keeps every observation; the stream's end is the cap."""
    if isinstance(rule, BatchRule):
        return _batched(rule, stream)
    return _interval(rule, stream)


def _interval(rule: IntervalRule, stream: Bits) -> StoppingLaw:
    steps = np.arange(1, stream.size + 1)
    totals = np.cumsum(stream, dtype=np.int64) - rule.centre * steps
    return law_between(rule.noise, -rule.low.at(steps) - totals, totals - rule.high.at(steps))


def _batched(rule: BatchRule, stream: Bits) -> StoppingLaw:
    @functools.lru_cache(maxsize=64)
    def jumps_at(count: int) -> tuple[Ints, Floats]:
        return batches.jump_law(rule, np.eye(1, rule.size + 1, count)[0])

    whole = stream[: stream.size - stream.size % rule.size]
    counts = whole.reshape(-1, rule.size).sum(axis=1).tolist()
    return batches.follow_total(rule, map(jumps_at, counts), stream.size, NEGLECTED)


def law_between(noise: Noise, past_low: Floats, past_high: Floats) -> StoppingLaw:
    """Return the law given how far beyond each threshold the query lies at each step."""
    if noise.query_scale == 0:
        stops = np.zeros((2, past_low.size))
        crossed = np.flatnonzero((past_low >= 0) | (past_high >= 0))
        if crossed.size:
            stops[int(past_low[crossed[0]] < 0), crossed[0]] = 1
        low, high, going = *stops, 1 - np.cumsum(stops.sum(axis=0))
    elif noise.paired:
        never = np.full(past_low.size, -np.inf)
        low, _, low_going = _shared_noise(noise, past_low, never)
        _, high, high_going = _shared_noise(noise, never, past_high)
        low, high, going = low * (high_going + high), high * low_going, low_going * high_going
    else:
        low, high, going = _shared_noise(noise, past_low, past_high)
    return StoppingLaw(
        times=np.arange(1, low.size + 1),
        to_h0=low,
        to_h1=high,
        undecided=min(float(going[-1]), 1.0),
        neglected=0.0,
        max_samples=low.size,
    )


def _shared_noise(noise: Noise, past_low: Floats, past_high: Floats) -> Floats:
    """Return the chances of stopping low, stopping high and going on, at each step."""
    nodes, mass = even_nodes(noise, tail=NEGLECTED)
    scale = float(noise.query_scale)
    chances = np.zeros((3, past_low.size))
    for start in range(0, past_low.size, _STEPS_BETWEEN_REPORTS):
        progress.report(start / past_low.size, "Following the stream")
        part = slice(start, start + _STEPS_BETWEEN_REPORTS)
        chances[:, part] = _follow(
            past_low[part] / scale, past_high[part] / scale, nodes / scale, mass, noise.gaussian
        )
        if mass.sum() < NEGLECTED:
            break
    return chances


@numba.njit(cache=True, nogil=True)
def _smaller_tail(x: float, gaussian: bool) -> float:
    return math.erfc(abs(x) / math.sqrt(2)) / 2 if gaussian else math.exp(-abs(x)) / 2


@numba.njit(cache=True, nogil=True)
def _follow(
    past_low: Floats, past_high: Floats, nodes: Floats, mass: Floats, gaussian: bool
) -> Floats:
    chances = np.zeros((3, past_low.size))
    for step in range(past_low.size):
        for j in range(nodes.size):
            if mass[j] < 1e-10 * NEGLECTED:
                continue
            # The run goes on while Y lies between these. Small tails keep their digits.
            lower = past_low[step] - nodes[j]
            upper = max(nodes[j] - past_high[step], lower)
            low_tail, high_tail = _smaller_tail(lower, gaussian), _smaller_tail(upper, gaussian)
            chances[0, step] += mass[j] * (low_tail if lower < 0 else 1 - low_tail)
            chances[1, step] += mass[j] * (high_tail if upper > 0 else 1 - high_tail)
            mass[j] *= 1 - low_tail - high_tail if lower < 0 < upper else abs(high_tail - low_tail)
            chances[2, step] += mass[j]
    return chances
