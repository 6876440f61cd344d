"""The tables behind the Pufferfish lab's charts."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from workbench.core import Kind, PrivacyProfile, progress
from workbench.core.checks import Floats
from workbench.pufferfish import METHODS
from workbench.pufferfish.calibration import Secret
from workbench.pufferfish.pair import SecretPair
from workbench.pufferfish.profile import pure_epsilon
from workbench.pufferfish.sums import Sums

Names = tuple[str, str]

RULES = {
    "exact": "Exact",
    "one_sided": "One-sided",
    "relaxed": "Relaxed",
    "moment": "Moment",
    "bernoulli": "Bernoulli",
    "kantorovich": "Kantorovich",
    "maximum": "Maximum",
    "sensitivity": "Sensitivity",
}
_OURS = ("exact", "one_sided", "bernoulli")
_EPSILONS = np.geomspace(0.01, 10, 49)
_POINTS = 300


def typical_error(scale: float) -> float:
    """Return the root mean square of Laplace noise."""
    return math.sqrt(2) * scale


def likely_error(scale: float) -> float:
    """Return the size that Laplace noise stays within 19 times in 20."""
    return math.log(20) * scale


def percent_saved(scale: float, baseline: float) -> float:
    """Return how much smaller a scale is than the baseline."""
    return 100 * (1 - scale / baseline) if baseline else 0.0


def plan(pair: SecretPair, names: Names) -> pd.DataFrame:
    """Return a row for each move of the monotone plan."""
    moves = pair.rules.plan
    return pd.DataFrame(
        {
            "first": names[0],
            "source": moves.sources,
            "second": names[1],
            "target": moves.targets,
            "mass": moves.masses,
            "distance": moves.distances,
        }
    )


def outputs(sums: Sums, scale: float, names: Names) -> pd.DataFrame:
    """Return both output densities and their log ratio; without noise, the masses of the sums."""
    atoms, upper = sums.atoms, sums.logs[:2].max(axis=0)
    heavy = np.flatnonzero(upper > upper.max() - 12)[[0, -1]]
    logs = sums.logs[-2:]
    if scale > 0 and atoms.size > _POINTS:
        logs = sums.log_densities(scale, atoms)
    # The bulk shapes the densities, but the ratio may peak anywhere up to the ends.
    ratios = np.nan_to_num(_log_ratio(logs), posinf=0, neginf=0)
    spread = [np.linspace(heavy[0], heavy[1], _POINTS), np.linspace(0, atoms.size - 1, _POINTS)]
    shown = np.unique(np.concatenate([*spread, [ratios.argmin(), ratios.argmax()]]).round())
    places, logs = atoms[shown.astype(int)], logs[:, shown.astype(int)]
    if scale > 0:
        margin = max(4 * scale, 0.05 * np.ptp(atoms[heavy]))
        for low, high in (atoms[heavy], atoms[[0, -1]]):
            grid = np.linspace(low - margin, high + margin, _POINTS)
            # The density has a cusp at each atom. Where they crowd, follow the tips alone.
            crowding = np.diff(np.searchsorted(atoms, grid), prepend=0)
            near = np.convolve(crowding, np.ones(3), mode="same")
            places = np.union1d(places, grid[near < 2] if atoms.size > _POINTS else grid)
        logs = sums.log_densities(scale, places)
    return pd.DataFrame(
        {
            "output": places,
            "first": names[0],
            "first_density": np.exp(logs[0]),
            "second": names[1],
            "second_density": np.exp(logs[1]),
            "log_ratio": _log_ratio(logs),
            "noisy": scale > 0,
        }
    )


def _log_ratio(logs: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        ratios: Floats = logs[0] - logs[1]
    return ratios


def rules(secret: Secret, epsilon: float) -> pd.DataFrame:
    """Return each rule that applies, with its θ, its error and the ε that it really gives."""
    noises = {rule: secret.calibrate(epsilon, rule) for rule in RULES if secret.applies(rule)}
    return pd.DataFrame(
        {
            "method": rule,
            "rule": RULES[rule],
            "origin": "ours" if rule in _OURS else "published",
            "scale": noise.scale,
            "kind": str(noise.kind),
            "epsilon_read_back": pure_epsilon(secret.pairs, noise.scale)[0],
            "saved_percent": percent_saved(noise.scale, noises["kantorovich"].scale),
            "typical_error": typical_error(noise.scale),
            "likely_error": likely_error(noise.scale),
        }
        for rule, noise in noises.items()
    )


def curves(secret: Secret) -> Iterator[pd.DataFrame]:
    """Yield θ against ε for each rule that applies, first coarsely if there is much to do."""
    methods = [method for method in METHODS if secret.applies(method)]
    work = sum(pair.alone.ticks.size + 500 for pair in secret.pairs) + 1000 * secret.crowd.users
    rows: list[dict[str, object]] = []
    coarse = _EPSILONS[::6].tolist()
    order = coarse + [epsilon for epsilon in _EPSILONS.tolist() if epsilon not in coarse]
    for done, epsilon in enumerate(progress.steps(order, "Calibrating at each ε"), start=1):
        noises = {method: secret.calibrate(epsilon, method) for method in methods}
        rows += [
            {
                "epsilon": epsilon,
                "method": method,
                "rule": RULES[method],
                "scale": noise.scale,
                "saved_percent": percent_saved(noise.scale, noises["kantorovich"].scale),
                "kind": str(noise.kind),
            }
            for method, noise in noises.items()
        ]
        if done == len(order) or (done == len(coarse) and work > 10_000):
            yield pd.DataFrame(rows).sort_values("epsilon", kind="stable", ignore_index=True)


def deltas(profile: PrivacyProfile, epsilon: float) -> pd.DataFrame:
    """Return δ from ε = 0 to a little past the target, or past where δ reaches 0."""
    pure = profile.epsilon(0)
    reach = max(epsilon, pure if math.isfinite(pure) else 0)
    epsilons = np.unique([*np.linspace(0, 1.1 * reach, 45), min(pure, reach)])
    return pd.DataFrame(
        {"epsilon": epsilons, "delta": profile.delta(epsilons), "kind": str(profile.kind)}
    )


def class_pairs(secret: Secret | None, names: Sequence[Names], epsilon: float) -> pd.DataFrame:
    """Return the exact θ of each pair of classes, with no credit for other users."""
    rows = []
    for pair, (first, second) in zip(
        progress.steps(secret.pairs if secret else [], "Comparing classes"), names, strict=True
    ):
        scale = pair.least_alone(epsilon)
        kind = Kind.EXACT if pair.is_least(scale, epsilon) else Kind.UPPER_BOUND
        rows.append((first, second, scale, str(kind), pair.rules.plan.largest_move))
    return pd.DataFrame(rows, columns=["first", "second", "scale", "kind", "largest_move"])
