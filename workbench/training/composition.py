"""Many steps' losses added by FFT, tilted towards the δ of interest, on a grid that is refined."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import fft, optimize

from workbench.core import progress
from workbench.core.checks import Floats
from workbench.training.curve import Curve
from workbench.training.pairs import Directions, Masses, Pair

Terms: TypeAlias = Sequence[tuple[Pair, int]]

# The window leaves out e^−30 of the tilted law on each side.
_WINDOW_DEPTH = 30.0
_FIRST_BINS, _CHEAP_BINS, _MAX_BINS = 2**15, 2**17, 2**21
_COSTLY_TOLERANCE = 3e-4


@dataclass(frozen=True)
class _Tilts:
    """Exponents for the tilt and for the Chernoff bounds on the window. Any values are sound."""

    centre: float
    up: float
    down: float


class _Sum:
    """One direction of a sum of independent losses, on one grid."""

    def __init__(self, parts: Sequence[tuple[Masses, int]], step: float) -> None:
        self.step = step
        self._parts = [(masses, masses.knots * step, count) for masses, count in parts]

    def cumulant(self, tilt: float) -> float:
        """Return ln E[e^(tilt·loss)] over the finite losses."""
        return sum(count * _tilted(m.logs + tilt * at)[1] for m, at, count in self._parts)

    def choose_tilts(self, delta: float) -> _Tilts:
        """Centre the law near where its tail is `delta`, and make the window narrow."""

        def best(bound: Callable[[float], float]) -> float:
            found = optimize.minimize_scalar(
                lambda x: bound(math.exp(x) / self.step) / self.step,
                bounds=(-16, 1.5),
                method="bounded",
                options={"xatol": 0.04},
            )
            return math.exp(found.x) / self.step

        centre = best(lambda t: (self.cumulant(t) - math.log(delta)) / t)
        base = self.cumulant(centre) - _WINDOW_DEPTH
        up = best(lambda t: (self.cumulant(centre + t) - base) / t)
        down = best(lambda t: (self.cumulant(centre - t) - base) / t)
        return _Tilts(centre, up, down)

    def curve(self, tilts: _Tilts, smallest: float) -> tuple[Curve, int] | None:
        """Return a bound on δ down to `smallest` and the bins it took, or None if too many."""
        tilted = [_tilted(m.logs + tilts.centre * at) for m, at, _ in self._parts]
        counts = [count for *_, count in self._parts]
        scale = sum(count * log_total for count, (_, log_total) in zip(counts, tilted, strict=True))
        base = scale - _WINDOW_DEPTH
        lowest = sum(count * int(m.knots.min()) for m, _, count in self._parts)
        highest = sum(count * int(m.knots.max()) for m, _, count in self._parts)
        steep = tilts.centre + tilts.up
        far = self.cumulant(steep)
        top = max((far - base) / tilts.up, (far - math.log(1e-6 * smallest)) / steep)
        bottom = (base - self.cumulant(tilts.centre - tilts.down)) / tilts.down
        first = max(lowest, math.floor(bottom / self.step))
        last = min(highest, math.ceil(top / self.step))
        if last - first > 2 * _MAX_BINS:
            return None
        size = fft.next_fast_len(last - first + 1, real=True)
        folded = (
            np.bincount((m.knots - m.knots.min()) % size, masses, size).astype(np.float64)
            for (m, *_), (masses, _) in zip(self._parts, tilted, strict=True)
        )
        wrapped = _convolve(folded, counts, size)

        # Mass outside the window wraps into it, which only adds. What lies above is added again.
        infinite = sum(count * m.infinite for m, _, count in self._parts) + 1e-295
        if last < highest:
            infinite += math.exp(far - steep * top)
        kept = np.arange(max(first, 0) - first, last - first + 1)
        losses = (float(first) + kept) * self.step
        masses = np.roll(wrapped, (lowest - first) % size)[kept]
        masses *= np.exp(np.minimum(scale - tilts.centre * losses, 200))
        least = first * self.step if first > lowest else 0.0
        return Curve(losses, np.minimum(masses, 1), infinite, least), size


def _tilted(logs: Floats) -> tuple[Floats, float]:
    """Return e^logs scaled to sum to 1, and the log of the sum."""
    peak = logs.max()
    masses = np.exp(np.maximum(logs - peak, -600))
    total = masses.sum()
    return masses / total, float(peak + math.log(total))


def _convolve(laws: Iterable[Floats], counts: Sequence[int], size: int) -> Floats:
    """Return the circular convolution of `counts` copies of each law, raised by its round-off."""
    live = np.arange(size // 2 + 1)
    product = np.ones(live.size, dtype=np.complex128)
    for law, count in zip(laws, counts, strict=True):
        spectrum = fft.rfft(law)[live]
        # Powers are dear, and most of them are far below the guard.
        matters = np.abs(spectrum) > math.exp(-60 / count)
        live, product = live[matters], product[matters] * spectrum[matters] ** count
    whole = np.zeros(size // 2 + 1, dtype=np.complex128)
    whole[live] = product
    guard = 1e-15 * (sum(counts) + 20) * 2 * np.abs(product).sum() / size
    masses: Floats = np.maximum(fft.irfft(whole, size), 0) + guard
    return masses


class _Direction:
    """The best curve so far for one direction, and the grid to try next, if any."""

    def __init__(
        self, on_grid: Callable[[float], _Sum], step: float, centre: float, probes: Floats
    ) -> None:
        self._on_grid, self._probes = on_grid, probes
        while True:
            total = on_grid(step)
            self._tilts = total.choose_tilts(centre)
            if found := total.curve(self._tilts, probes.min()):
                break
            step *= 4
        self.curve, self._bins = found
        self.epsilons = self.curve.epsilon(probes)
        self._step, self._error = step, math.inf

    def refine(self, tolerance: float) -> bool:
        """Try a finer grid, unless the error is small enough or the grid too dear."""
        bins = self._bins
        factor = 1
        while factor < (4 if math.isinf(self._error) else 8) and 2 * factor * bins <= _MAX_BINS:
            cheap = 2 * factor * bins <= _CHEAP_BINS
            if self._error / factor**2 <= (
                tolerance if cheap else max(tolerance, _COSTLY_TOLERANCE)
            ):
                break
            factor *= 2
        found = None
        if factor > 1:
            found = self._on_grid(self._step / factor).curve(self._tilts, self._probes.min())
        if found is None:
            return False
        epsilons = found[0].epsilon(self._probes)
        if np.isinf(epsilons).any() or epsilons.sum() > self.epsilons.sum():
            return False
        self._step /= factor
        sizes = np.maximum(epsilons, 0.02 * epsilons.max() + 1e-300)
        # The error falls with the square of the step, but only in proportion while that is large.
        order = 2 if self._step < 0.5 else 1
        self._error = float(np.max((self.epsilons - epsilons) / sizes)) / (factor**order - 1)
        if order == 1 and epsilons.any():
            self._error = max(self._error, self._step / epsilons.max())
        (self.curve, self._bins), self.epsilons = found, epsilons
        return True


def bounding_curves(
    terms: Terms, centre: float, probes: Floats, tolerance: float = 0.0
) -> list[Curve]:
    """Return bounds for remove and add, tilted to δ = `centre`, tight at each δ in `probes`."""
    steps = sum(count for _, count in terms)
    tail = 1e-5 * float(probes.min()) / steps
    grids: dict[float, list[Directions]] = {}

    def sum_for(way: int) -> Callable[[float], _Sum]:
        def on_grid(step: float) -> _Sum:
            progress.report()
            if step not in grids:
                grids[step] = [pair.on_grid(step, tail) for pair, _ in terms]
            counted = zip(grids[step], terms, strict=True)
            return _Sum([(both[way], count) for both, (_, count) in counted], step)

        return on_grid

    deviation = math.sqrt(sum(count * pair.deviation**2 for pair, count in terms))
    span = max(pair.span(tail) for pair, _ in terms)
    # The tilt cannot be much steeper than 1/step, and a small δ needs a steep one.
    fine_enough = deviation / max(4 * math.sqrt(steps), math.sqrt(-math.log(centre)))
    wanted = max(fine_enough, 2 * max(span, 16 * deviation) / _FIRST_BINS)
    step = 2.0 ** math.floor(math.log2(wanted))
    tolerance = max(tolerance, *(pair.tolerance for pair, _ in terms))
    both = [_Direction(sum_for(way), step, centre, probes) for way in (0, 1)]
    # Only the direction that sets ε needs a finer grid.
    unsettled = list(both)
    while leading := [
        each
        for each in unsettled
        if (each.epsilons >= np.maximum(both[0].epsilons, both[1].epsilons))[
            each.epsilons > 0
        ].any()
    ]:
        if not leading[0].refine(tolerance):
            unsettled.remove(leading[0])
    return [each.curve for each in both]
