"""How well can one output tell two Gaussians apart?"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from workbench.builtin_labs.ndis import inputs as ndis_inputs
from workbench.builtin_labs.ndis import plane as ndis_plane
from workbench.builtin_labs.ndis.plane import FIRST, SECOND
from workbench.core import Kind, progress
from workbench.core import device as devices
from workbench.core.formatting import format_number
from workbench.core.profile import delta_from_log
from workbench.datasets import UserFile
from workbench.labs import Lab, Preset, Summary, Value, common, part, settings, shared
from workbench.ndis import GaussianPair, bounds
from workbench.ndis.pair import loss_of

WAYS = {"forward": "First against second", "reverse": "Second against first"}
BOUNDS = {"split": "Split bound (paper)", "renyi": "Rényi bound", "envelope": "Envelope bound"}
EXACT, PLAIN, TILTED, CDFS = (
    "Exact",
    "Monte Carlo (paper)",
    "Tilted Monte Carlo",
    "Two CDFs (paper)",
)
_GAUSSIANS = (
    "source",
    "shift_x",
    "shift_y",
    "width0",
    "height0",
    "angle0",
    "width1",
    "height1",
    "angle1",
    *ndis_inputs.NAMES,
    "file",
    "device",
)
_PAIR = (*_GAUSSIANS, "times")
_SIMULATION = (*_PAIR, "samples", "seed")
_DRAWN, _TYPED = {"source": ("ellipses",)}, {"source": ("typed",)}
_DEEPEST_DRAWN = 1e-16
_MAX_DRAWS = 5_000_000


def _shift(default: float, label: str) -> Any:
    return settings.number(
        default,
        bounds=(-1e6, 1e6),
        slider=(-3, 3),
        label=label,
        group=FIRST,
        when=_DRAWN,
        help="The first Gaussian's mean; the second is centred on 0.",
    )


def _deviation(default: float, label: str, group: str) -> Any:
    return settings.number(
        default,
        bounds=(1e-6, 1e6),
        slider=(0.2, 3),
        label=label,
        group=group,
        when=_DRAWN,
        help="The standard deviation along this axis of the ellipse.",
    )


def _angle(default: float, group: str) -> Any:
    return settings.number(
        default,
        bounds=(-360, 360),
        slider=(-90, 90),
        label="Angle",
        group=group,
        when=_DRAWN,
        help="How far the ellipse is turned anticlockwise, in degrees.",
    )


def _mean(default: str, group: str) -> Any:
    return settings.text(
        default,
        max_length=50_000,
        label="Mean",
        group=group,
        when=_TYPED,
        help="Numbers separated by commas or spaces.",
    )


def _covariance(default: str, group: str) -> Any:
    return settings.text(
        default,
        lines=4,
        max_length=30_000_000,
        label="Covariance",
        group=group,
        when=_TYPED,
        help="A row on each line, or a single line of variances for a diagonal matrix.",
    )


class PairLab(Lab):
    """The exact privacy profile of two Gaussians, beside the bounds and the paper's two forms."""

    key = "ndis"
    topic = "ndis"
    page = f"{__package__}.page"
    title = "Two Gaussians"
    question = "How private is an algorithm whose outputs on two neighbours are these Gaussians?"
    presets: ClassVar[Mapping[str, Preset]] = {
        "both": Preset("Moved and wider", {}),
        "mean": Preset(
            "The Gaussian mechanism", {"shift_x": 1, "shift_y": 0, "width0": 1, "height0": 1}
        ),
        "variance": Preset(
            "Variance e against 1",
            {"shift_x": 0, "shift_y": 0, "width0": math.exp(0.5), "height0": 1, "angle0": 0},
        ),
        "crossed": Preset(
            "Crossed ellipses",
            {
                "shift_x": 0,
                "shift_y": 0,
                "width0": 1.3,
                "height0": 0.8,
                "width1": 1.3,
                "height1": 0.8,
                "angle1": -30,
            },
        ),
        "typed": Preset("Four dimensions, typed", {"source": "typed"}),
    }

    epsilon: float = common.epsilon(
        "Outputs that are over e^ε times likelier under one Gaussian count towards δ.",
        bounds=(0, 1e6),
        slider=(0, 8),
        log=False,
    )
    delta: float = common.delta("The δ at which to report the least ε.")
    times: int = settings.integer(
        1,
        bounds=(1, 10**9),
        slider=(1, 1000),
        log=True,
        label="Draws released",
        help="How many independent outputs an attacker sees.",
    )
    source: str = settings.choice(
        "ellipses",
        {"ellipses": "Two ellipses", "typed": "Typed means and covariances", "file": "A file"},
        label="Gaussians from",
        help="Sliders give two dimensions; text or a file gives up to 1,000.",
    )
    file: UserFile | None = settings.file(
        accept=".json,.csv,.tsv,.txt",
        label="File",
        when={"source": ("file",)},
        help="JSON with the keys mean0, cov0, mean1 and cov1, or a CSV file without a header "
        "that stacks them in that order.",
    )
    shift_x: float = _shift(0.5, "Mean, across")
    shift_y: float = _shift(0.2, "Mean, up")
    width0: float = _deviation(1.25, "Width", FIRST)
    height0: float = _deviation(1.05, "Height", FIRST)
    angle0: float = _angle(30, FIRST)
    width1: float = _deviation(1, "Width", SECOND)
    height1: float = _deviation(1, "Height", SECOND)
    angle1: float = _angle(0, SECOND)
    mean0: str = _mean("0.2, 0.1, 0, -0.1", FIRST)
    cov0: str = _covariance("1.2, 0.3, 0, 0\n0.3, 1, 0.1, 0\n0, 0.1, 0.9, 0\n0, 0, 0, 2", FIRST)
    mean1: str = _mean("0, 0, 0, 0", SECOND)
    cov1: str = _covariance("1, 0.2, 0, 0\n0.2, 1, 0, 0\n0, 0, 1, 0\n0, 0, 0, 2.1", SECOND)
    samples: int = settings.integer(
        20_000,
        bounds=(100, 1_000_000),
        label="Monte Carlo samples",
        advanced=True,
        help="Simulated outputs for each check. Many dimensions get fewer.",
    )
    seed: int = common.seed()
    device: str = settings.device()

    @shared(reads=_GAUSSIANS, keep=1)
    def _single(self) -> tuple[GaussianPair, ndis_plane.Plane]:
        given: tuple[Any, Any, Any, Any]
        if self.source == "file":
            given = ndis_inputs.uploaded(self.file)
        elif self.source == "typed":
            given = (
                *ndis_inputs.typed(self.mean0, self.cov0, ("mean0", "cov0")),
                *ndis_inputs.typed(self.mean1, self.cov1, ("mean1", "cov1")),
            )
        else:
            given = (
                [self.shift_x, self.shift_y],
                ndis_inputs.ellipse(self.width0, self.height0, self.angle0),
                [0, 0],
                ndis_inputs.ellipse(self.width1, self.height1, self.angle1),
            )
        pair = GaussianPair(*given, device=self.device)
        return pair, ndis_plane.plane_of(pair, given)

    @shared(reads=_PAIR)
    def pair(self) -> GaussianPair:
        """Return the pair, with all its draws."""
        return self._single()[0].repeat(self.times)

    @shared(reads=_PAIR, keep=4)
    def _least_epsilon(self, delta: float) -> float:
        return self.pair().profile.epsilon(delta)

    @shared(reads=(*_PAIR, "epsilon"))
    def _bounds(self) -> dict[str, float]:
        limits = self.pair().sensitivity
        return {method: limits.profile(method).delta(self.epsilon) for method in limits.methods}

    def summary(self) -> Summary:
        pair, (single, plane), found = self.pair(), self._single(), self._bounds()
        log_delta, least = pair.log_delta(self.epsilon), self._least_epsilon(self.delta)
        threshold = min(map(pair.zero_leakage_epsilon, WAYS))
        tiny = -math.inf < log_delta < math.log(1e-300)
        delta, kind = (1e-300, Kind.UPPER_BOUND) if tiny else (pair.delta(self.epsilon), Kind.EXACT)
        values = {
            "exact_delta": Value("δ at this ε", delta, kind, "up"),
            "least_epsilon": Value("ε at this δ", least, Kind.EXACT, "up"),
            "split_delta": Value("Paper's bound on δ", found["split"], Kind.UPPER_BOUND, "up"),
            "best_bound_delta": Value(
                "Best bound on δ", min(found.values()), Kind.UPPER_BOUND, "up"
            ),
            "advantage": Value("Attack advantage", pair.profile.advantage, Kind.EXACT, "up"),
            "zero_leakage_epsilon": Value("One-way δ = 0 from ε", threshold, Kind.EXACT, "up"),
            "log10_delta": Value("log₁₀ δ", log_delta / math.log(10), Kind.EXACT, "up"),
            "device_used": Value("Ran on", single.device),
        }
        notes = ["The figures cover these two Gaussians only, in the worse of the two directions."]
        if plane.note:
            notes.append(f"The Gaussians have dimension {single.dimension:,}. {plane.note}")
        if "envelope" not in found:
            notes.append(
                "Neither covariance is the wider in every direction, so the envelope bound does "
                "not apply."
            )
        if pair.disjoint:
            answer = "These Gaussians live on different sets, so δ = 1 at every ε: no privacy."
        elif pair.profile.pure_epsilon == 0:
            answer = "The two Gaussians are the same, so δ = 0 at every ε."
        else:
            exact = "below 1e-300" if tiny else values["exact_delta"].text
            answer = (
                f"At ε = {format_number(self.epsilon, 'up')} the exact δ is {exact}, where the "
                f"paper's bound gives {format_number(max(found['split'], 1e-300), 'up')}; "
                f"δ = {format_number(self.delta, 'up')} needs ε = {values['least_epsilon'].text}."
            )
        return Summary(answer, values, pair.warnings, notes)

    @part("The two ellipses", reads=_GAUSSIANS)
    def outlines(self) -> pd.DataFrame:
        return ndis_plane.outlines(self._single()[1])

    @part("Where the loss exceeds ε", reads=(*_GAUSSIANS, "epsilon"))
    def regions(self) -> pd.DataFrame:
        return ndis_plane.regions(self._single()[1], self.epsilon)

    @part("δ against ε", reads=(*_PAIR, "epsilon", "delta"))
    def profile(self) -> pd.DataFrame:
        needed = self._least_epsilon(min(self.delta, 1e-10))
        return self._profile_up_to(
            max(needed if needed < math.inf else 0, 1.1 * self.epsilon) or 1.0
        )

    @shared(reads=_PAIR)
    def _profile_up_to(self, last: float) -> pd.DataFrame:
        pair, epsilons = self.pair(), np.linspace(0, last, 81)
        limits = pair.sensitivity
        tables = [(name, pair.delta(epsilons, way), Kind.EXACT) for way, name in WAYS.items()]
        for method in limits.methods:
            logs = bounds.log_bound(limits, epsilons, method, cells=12)
            tables.append((BOUNDS[method], delta_from_log(logs), Kind.UPPER_BOUND))
        return pd.concat(
            [
                pd.DataFrame(
                    {"method": name, "epsilon": epsilons, "delta": deltas, "kind": str(kind)}
                )
                for name, deltas, kind in tables
            ],
            ignore_index=True,
        )

    @part("The toolbox", reads=(*_PAIR, "epsilon"))
    def toolbox(self) -> pd.DataFrame:
        pair, at = self.pair(), np.array([self.epsilon])
        rows = [(name, pair.delta(self.epsilon, way), Kind.EXACT) for way, name in WAYS.items()]
        rows += [
            (BOUNDS[method], delta, Kind.UPPER_BOUND) for method, delta in self._bounds().items()
        ]
        if not pair.disjoint:
            for name, logs, kind in (
                (
                    "If only the means differed",
                    bounds.log_mean_shift(pair.sensitivity, at),
                    Kind.EXACT,
                ),
                (
                    "If only the covariances differed",
                    bounds.log_covariance_shift(pair.sensitivity, at),
                    Kind.UPPER_BOUND,
                ),
            ):
                rows.append((name, float(delta_from_log(logs)[0]), kind))
        return pd.DataFrame(rows, columns=["method", "delta", "kind"]).astype({"kind": str})

    @part("The loss's distribution", reads=_PAIR)
    def losses(self) -> pd.DataFrame:
        rows = []
        for name, (edges, tails) in self._tails().items():
            chances = np.abs(np.diff(tails[name]))
            rows += [
                (name, (low + high) / 2, chance / (high - low), str(Kind.EXACT))
                for low, high, chance in zip(edges[:-1], edges[1:], chances, strict=True)
            ]
        return pd.DataFrame(rows, columns=["gaussian", "loss", "density", "kind"])

    @part("The best attack's errors", reads=_PAIR)
    def tradeoff(self) -> pd.DataFrame:
        tails = [found for _, found in self._tails().values()]
        ends = [[0.0, 0.0, 1.0], [0.0, 1.0, 1.0]] if self.pair().disjoint else [[0.0, 1.0]] * 2
        alarms, hits = (
            np.sort(np.concatenate([end, *(found[name] for found in tails)]))
            for end, name in zip(ends, (SECOND, FIRST), strict=True)
        )
        return pd.DataFrame(
            {
                "false_positive_rate": alarms,
                "false_negative_rate": 1 - hits,
                "kind": str(Kind.EXACT),
            }
        )

    @shared(reads=_PAIR)
    def _tails(self) -> dict[str, Any]:
        """Return, on a grid that spans each Gaussian's losses, the loss's tail under both."""
        loss = loss_of(self.pair())
        if loss is None or not loss.stretch.size:
            return {}
        found = {}
        for name, sign, own in ((FIRST, 1, loss), (SECOND, -1, loss.reverse)):
            spread = sign * (own.mean + own.deviation * np.array([-4.5, 4.5]))
            low, high = np.sort(np.clip(spread, -loss.reverse.largest, loss.largest))
            edges = np.unique(low + (high - low) * np.linspace(-0.02, 1.02, 105))
            found[name] = (
                edges,
                {FIRST: np.exp(loss.log_tail(edges)), SECOND: loss.tail_under_second(edges)},
            )
        return found

    @part("Checks at this ε", reads=(*_SIMULATION, "epsilon"), slow=True)
    def checks(self) -> pd.DataFrame:
        return self._checked(self.epsilon)

    @part("Checks along the profile", reads=_SIMULATION, slow=True)
    def checks_by_epsilon(self) -> pd.DataFrame:
        last = self._least_epsilon(_DEEPEST_DRAWN)
        epsilons = np.linspace(0, last if 0 < last < math.inf else 1, 9)
        tables = []
        for done, epsilon in enumerate(epsilons.tolist()):
            with progress.step(done, epsilons.size):
                tables.append(self._checked(epsilon))
        return pd.concat(tables, ignore_index=True)

    def _checked(self, epsilon: float) -> pd.DataFrame:
        """Return δ in the harder direction by every route."""
        pair = self.pair()
        way = max(WAYS, key=lambda name: pair.log_delta(epsilon, name))
        samples = min(self.samples, _MAX_DRAWS // self._single()[0].dimension)
        simulated: dict[str, Any] = {
            "samples": samples,
            "seed": self.seed,
            "device": devices.resolve(self.device),
        }
        estimates = {
            PLAIN: pair.monte_carlo(epsilon, way, **simulated),
            TILTED: pair.monte_carlo(epsilon, way, tilted=True, **simulated),
        }
        if epsilon <= 700:
            estimates[CDFS] = pair.two_cdfs(epsilon, way)
        rows: list[tuple[Any, ...]] = [
            (EXACT, epsilon, pair.delta(epsilon), math.nan, str(Kind.EXACT), "cpu")
        ]
        rows += [
            (name, epsilon, one.delta, one.error, str(one.kind), one.device)
            for name, one in estimates.items()
        ]
        return pd.DataFrame(rows, columns=["method", "epsilon", "delta", "error", "kind", "device"])
