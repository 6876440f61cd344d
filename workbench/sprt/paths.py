"""Single simulated runs, kept whole so that they can be drawn. Plain NumPy, and never private."""

from dataclasses import dataclass

import numpy as np

from workbench.core.checks import Floats, Ints
from workbench.sprt.methods import nats_per_count
from workbench.sprt.monitor import Decision
from workbench.sprt.rules import BatchRule, IntervalRule
from workbench.sprt.sequential import SequentialTest

_FIRST_LENGTH = 512


@dataclass(frozen=True, eq=False)
class Path:
    """The evidence for H1, in nats, after each of `steps`; `last` is its noisy value at the end."""

    steps: Ints
    evidence: Floats
    last: float
    decision: Decision


def sample_path(test: SequentialTest, p: float, rng: np.random.Generator, longest: int) -> Path:
    """Follow one run at true rate p, for at most `longest` observations."""
    rule, rate = test.rule, test.problem.oriented(p)
    longest = min(longest, test.max_samples)
    # Each kind of draw has its own stream, so a longer attempt retraces the shorter one.
    seeds = rng.integers(2**63, size=4).tolist()
    length = _FIRST_LENGTH
    while True:
        length = min(length, longest)
        streams = [np.random.default_rng(seed) for seed in seeds]
        if isinstance(rule, BatchRule):
            path = _batched(rule, rate, length, streams)
        else:
            path = _interval(rule, rate, length, streams, nats_per_count(test.method, test.problem))
        if path.decision is not None or length == longest:
            return path
        length *= 4


def _interval(
    rule: IntervalRule, p: float, length: int, streams: list[np.random.Generator], nats: float
) -> Path:
    def noise(stream: np.random.Generator, scale: float, size: int) -> Floats:
        draw = stream.normal if rule.noise.gaussian else stream.laplace
        return draw(0, scale, (size, 2 if rule.noise.paired else 1))

    steps = np.arange(1, length + 1)
    kept = streams[0].random(length) < rule.keep_rate
    totals = np.cumsum(kept * ((streams[1].random(length) < p) - rule.centre))
    z, y = (
        noise(streams[2], rule.noise.scales[0], 1),
        noise(streams[3], rule.noise.scales[1], length),
    )
    counted = np.cumsum(kept)
    weight = steps / (rule.keep_rate * np.maximum(counted, 1)) if rule.rescaled else 1.0
    totals = weight * totals
    for_low, for_high = totals + y[:, 0] + z[0, 0], totals + y[:, -1] - z[0, -1]
    low = for_low <= -weight * rule.low.offset - rule.low.correction(steps)
    high = for_high >= weight * rule.high.offset + rule.high.correction(steps)
    stops = np.flatnonzero((low | high) & ((counted > 0) | (not rule.rescaled)))
    if not stops.size:
        return Path(steps, nats * totals, nats * totals[-1], None)
    end = stops[0]
    last = nats * (for_low if low[end] else for_high)[end]
    return Path(steps[: end + 1], nats * totals[: end + 1], last, "h0" if low[end] else "h1")


def _batched(rule: BatchRule, p: float, length: int, streams: list[np.random.Generator]) -> Path:
    count = length // rule.size
    up, down = (stream.geometric(-np.expm1(-rule.epsilon), count) for stream in streams[1:3])
    noisy = np.clip(streams[0].binomial(rule.size, p, count) + up - down, 0, rule.size)
    totals = np.cumsum(rule.scores[noisy])
    stops = np.flatnonzero((totals <= -rule.low) | (totals >= rule.high))
    evidence = rule.unit * totals[: stops[0] + 1 if stops.size else count]
    steps, last = rule.size * np.arange(1, evidence.size + 1), float(evidence[-1:].sum())
    return Path(steps, evidence, last, ("h1" if last > 0 else "h0") if stops.size else None)
