"""The privacy loss of a test's output on two neighbouring streams.

An audit can refute a claim, and never prove one: other streams may lose more.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from workbench.core import InputError, Kind, checks, progress
from workbench.core.checks import Floats, Ints, Seed
from workbench.core.formatting import format_number
from workbench.core.standard_profiles import DiscreteProfile
from workbench.sprt import simulation, streams
from workbench.sprt.kernel import Bits
from workbench.sprt.law import Simulation, StoppingLaw
from workbench.sprt.monitor import checked_bits
from workbench.sprt.privacy import NEIGHBOURS
from workbench.sprt.sequential import SequentialTest

# Outcomes rarer than this on both streams are too near the integration error to compare.
FLOOR = 1e-12
# An exact loss refutes a claim only by more than the quadrature could be out.
_LOSS_ERROR = 1e-4
_DECISIONS = ("accepts H0", "accepts H1")


@dataclass(frozen=True, repr=False)
class Audit:
    """The least ε that two streams allow at the test's δ, against the ε `claimed`.

    `loss` is exact, or a lower bound, as `kind` says. `event` tells the streams apart best, and
    has the `chances` on each; `laws` holds the output's whole law on each.
    """

    loss: float
    kind: Kind
    claimed: float
    refuted: bool
    event: str
    chances: tuple[float, float]
    laws: tuple[StoppingLaw, StoppingLaw]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        verdict = "refutes" if self.refuted else "does not refute"
        return (
            f"<Audit: a loss of {format_number(self.loss, 'down')} ({self.kind}) {verdict} "
            f"ε = {format_number(self.claimed)}{''.join(f'. {text}' for text in self.warnings)}>"
        )


def audit(
    test: SequentialTest,
    first: Iterable[float] | None = None,
    second: Iterable[float] | None = None,
    *,
    simulate: bool = False,
    trials: int = 100_000,
    confidence: float = 0.999,
    seed: Seed = 0,
    device: str = "auto",
) -> Audit:
    """Audit a test on two streams, by default all ones and the same starting with a zero.

    The loss is exact, unless the test subsamples or `simulate` is set. Then an event is chosen
    on `trials` runs of each stream, and bounded at this `confidence` on as many fresh ones.

    >>> from workbench.sprt import design
    >>> audit(design(0.3, 0.7, method="wald")).loss
    inf
    """
    if not isinstance(test, SequentialTest):
        raise InputError(f"test must come from sprt.design, got a {type(test).__name__}")
    trials = checks.integer("trials", trials, at_least=1, at_most=simulation.MAX_TRIALS)
    confidence = checks.number("confidence", confidence, at_least=0.5, below=1)
    pair = _neighbours(test, first, second)
    if simulate or test.method.startswith("subsampled"):
        return _simulated(test, pair, trials, confidence, checks.generator(seed), device)
    return _exact(test, pair)


def outcome_chances(laws: tuple[StoppingLaw, StoppingLaw]) -> tuple[Ints, Floats]:
    """Return the times at which either law stops, and `chances[stream, decision, time]`."""
    times = np.union1d(*(law.times[law.to_h0 + law.to_h1 > 0] for law in laws))
    chances = np.zeros((2, 2, times.size))
    for row, law in zip(chances, laws, strict=True):
        stops = law.to_h0 + law.to_h1 > 0
        row[:, np.searchsorted(times, law.times[stops])] = law.to_h0[stops], law.to_h1[stops]
    return times, chances


def loss_at_least(
    likelier: Floats, rarer: Floats, trials: int, confidence: float, delta: float
) -> Floats:
    """Return the Clopper–Pearson lower bound on ε, given how often events occurred on each side."""
    risk = (1 - confidence) / 2
    often, seldom = np.rint(likelier * trials), np.rint(rarer * trials)
    least = np.where(
        often > 0, special.betaincinv(np.maximum(often, 1), trials - often + 1, risk), 0
    )
    most = np.where(
        seldom < trials, special.betainccinv(seldom + 1, np.maximum(trials - seldom, 1), risk), 1
    )
    bound: Floats = np.log(np.maximum(least - delta, 1e-300) / most)
    return bound


def _neighbours(
    test: SequentialTest, first: Iterable[float] | None, second: Iterable[float] | None
) -> tuple[Bits, Bits]:
    if first is None and second is not None:
        raise InputError("first must be given whenever second is")
    one = np.ones(streams.MAX_STEPS, np.uint8) if first is None else checked_bits("first", first)
    checks.integer("the length of first", one.size, at_least=1, at_most=streams.MAX_STEPS)
    other = np.append(1 - one[:1], one[1:]) if second is None else checked_bits("second", second)
    if one.size != other.size:
        raise InputError(f"the streams must be equally long, got {one.size:,} and {other.size:,}")
    if (differences := int((one != other).sum())) != 1:
        raise InputError(f"the streams must differ in exactly one place, got {differences:,}")
    flip = np.uint8(test.problem.flipped)
    return one[: test.max_samples] ^ flip, other[: test.max_samples] ^ flip


def _exact(test: SequentialTest, pair: tuple[Bits, Bits]) -> Audit:
    laws = streams.stream_law(test.rule, pair[0]), streams.stream_law(test.rule, pair[1])
    times, by_time = outcome_chances(laws)
    chances = np.column_stack([by_time.reshape(2, -1), [law.undecided for law in laws]])
    kept = np.flatnonzero(chances.max(axis=0) >= FLOOR)

    def loss_if_out_by(error: float) -> float:
        with np.errstate(divide="ignore"):
            logs = np.log(chances[:, kept] + error)
        return DiscreteProfile(*logs, neighbours=NEIGHBOURS).epsilon(test.delta)

    # A chance too small to resolve must not pass for an impossible outcome.
    error = 0.0 if test.method == "wald" else 4 * streams.NEGLECTED
    loss = float(f"{loss_if_out_by(error):.10g}")  # later digits are rounding noise
    resolved = math.isclose(loss, loss_if_out_by(error / 1000), abs_tol=_LOSS_ERROR / 10)
    # The very largest ratio may be at an outcome that never happens: name a likely one near it.
    ratios = chances[:, kept].min(axis=0) / chances[:, kept].max(axis=0)
    telling = kept[ratios <= max(ratios.min() * (1 + 1e-9), math.exp(-0.99 * loss))]
    worst = telling[chances[:, telling].sum(axis=0).argmax()]
    event = "is undecided at the end"
    if worst < 2 * times.size:
        event = f"{_DECISIONS[worst // times.size]} at step {times[worst % times.size]:,}"
    return Audit(
        loss=loss,
        kind=Kind.EXACT if resolved else Kind.LOWER_BOUND,
        claimed=test.epsilon,
        refuted=loss > test.epsilon + _LOSS_ERROR,
        event=event,
        chances=(float(chances[0, worst]), float(chances[1, worst])),
        laws=laws,
        notes=(f"Outcomes with a chance below {FLOOR:g} on both streams are ignored.",),
        warnings=test.warnings,
    )


def _simulated(
    test: SequentialTest,
    pair: tuple[Bits, Bits],
    trials: int,
    confidence: float,
    rng: np.random.Generator,
    device: str,
) -> Audit:
    runs: list[Simulation] = []
    for index, stream in enumerate(pair * 2):
        with progress.step(index, 4):
            runs.append(
                simulation.simulate(
                    test.rule,
                    stream,
                    stream.size,
                    trials=trials,
                    seed=rng,
                    device=device,
                    warnings=test.warnings,
                )
            )
    times, _ = outcome_chances((runs[0], runs[1]))
    cuts = np.unique(np.append(times[:: times.size // 500 + 1], 1))
    seen, fresh = (
        np.array([_event_chances(run, cuts) for run in two]) for two in (runs[:2], runs[2:])
    )
    # A stricter level for choosing keeps luck in a rare event from winning.
    promise = loss_at_least(seen, seen[::-1], trials, 1 - (1 - confidence) / 1000, test.delta)
    likelier, shape, cut = np.unravel_index(promise.argmax(), promise.shape)
    chances = fresh[:, shape, cut]
    loss = float(
        loss_at_least(chances[likelier], chances[1 - likelier], trials, confidence, test.delta)
    )
    return Audit(
        loss=max(loss, 0.0),
        kind=Kind.CONFIDENCE_BOUND,
        claimed=test.epsilon,
        refuted=loss > test.epsilon,
        event=_EVENTS[shape].format(int(cuts[cut])),
        chances=(float(chances[0]), float(chances[1])),
        laws=(runs[2], runs[3]),
        notes=(
            f"The event was chosen on {trials:,} runs of each stream, and the loss bounded from "
            f"below on {trials:,} fresh ones, with {100 * confidence:.10g}% confidence.",
        ),
        warnings=test.warnings,
    )


_EVENTS = (
    "stops by step {:,}",
    "has not stopped before step {:,}",
    *(f"{decision} by step {{:,}}" for decision in _DECISIONS),
    *(f"{decision} at step {{:,}} or later" for decision in _DECISIONS),
)


def _event_chances(law: StoppingLaw, cuts: Ints) -> Floats:
    """Return the chance of each of `_EVENTS`, at each cut."""
    reached = np.pad(np.cumsum([law.to_h0, law.to_h1], axis=1), ((0, 0), (1, 0)))
    by = reached[:, np.searchsorted(law.times, cuts, side="right")]
    later = reached[:, -1:] - reached[:, np.searchsorted(law.times, cuts)]
    return np.vstack([by.sum(axis=0), later.sum(axis=0) + law.undecided, by, later])
