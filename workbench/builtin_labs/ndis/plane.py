"""The picture of a Gaussian pair: two ellipses, and where the loss exceeds ε."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.core.checks import Floats
from workbench.ndis import GaussianPair, reduction
from workbench.ndis.pair import loss_of

FIRST, SECOND = "First Gaussian", "Second Gaussian"
_OUTLINE_DEVIATIONS, _FRAME_DEVIATIONS = 2, 4.5
_COLUMNS = 241


@dataclass(frozen=True)
class Plane:
    """Both Gaussians in two dimensions. `note` says which two, unless those are all."""

    means: Floats
    covs: Floats
    note: str
    shaded: bool

    @property
    def frame(self) -> tuple[Floats, Floats]:
        """The centre of the picture, and its reach along each axis."""
        reach = _FRAME_DEVIATIONS * np.sqrt(self.covs.diagonal(axis1=1, axis2=2))
        low, high = (self.means - reach).min(axis=0), (self.means + reach).max(axis=0)
        return low / 2 + high / 2, np.where(high > low, high / 2 - low / 2, 1)


def plane_of(pair: GaussianPair, gaussians: tuple[ArrayLike, ...]) -> Plane:
    """Return the pair itself if it is flat, or else its two most revealing independent axes."""
    loss = loss_of(pair)
    if loss is None or (pair.dimension == 2 and not pair.warnings):
        means, covs = np.zeros((2, 2)), np.zeros((2, 2, 2))
        size = min(pair.dimension, 2)
        for side in (0, 1):
            mean, cov = reduction.gaussian(
                gaussians[2 * side], gaussians[2 * side + 1], ("mean", "cov")
            )
            means[side, :size], covs[side, :size, :size] = mean[:size], cov[:size, :size]
        note = "The picture shows the first two coordinates." if pair.dimension > 2 else ""
        return Plane(means, covs, note, shaded=loss is not None)
    telling = np.cosh(loss.stretch) - 1 + (loss.squared_shift + loss.reverse.squared_shift) / 2
    best = np.argsort(-telling)[:2]
    shift, stretch = (
        np.append(part[best], [0, 0])[:2] for part in (loss.squared_shift, loss.stretch)
    )
    return Plane(
        np.array([np.sqrt(shift), [0, 0]]),
        np.array([np.diag(np.exp(stretch)), np.eye(2)]),
        "The picture shows the two most revealing independent axes, in units of the second "
        "Gaussian's deviation, and the loss on those axes alone.",
        shaded=True,
    )


def outlines(plane: Plane) -> pd.DataFrame:
    """Return each Gaussian's contour at two deviations."""
    angles = np.linspace(0, 2 * np.pi, 97)
    circle = _OUTLINE_DEVIATIONS * np.array([np.cos(angles), np.sin(angles)])
    points = np.hstack(
        [
            mean[:, None] + reduction.square_root(cov, "cov") @ circle
            for mean, cov in zip(plane.means, plane.covs, strict=True)
        ]
    )
    return pd.DataFrame(
        {"gaussian": np.repeat([FIRST, SECOND], angles.size), "x": points[0], "y": points[1]}
    )


def regions(plane: Plane, epsilon: float) -> pd.DataFrame:
    """Return where each Gaussian is over e^ε times likelier, as two bands of y at each x."""
    centre, reach = plane.frame
    xs = np.linspace(-1, 1, _COLUMNS)
    # The loss is quadratic in y, in coordinates that run from −1 to 1 across the frame.
    terms = np.zeros((3, xs.size))
    for sign, mean, cov in (
        zip((1, -1), plane.means, plane.covs, strict=True) if plane.shaded else ()
    ):
        scaled, (mean_x, mean_y) = cov / reach[:, None] / reach, (mean - centre) / reach
        (xx, xy), (_, yy) = np.linalg.inv(scaled)
        dx = xs - mean_x
        constant = xx * dx**2 - 2 * xy * dx * mean_y + yy * mean_y**2 + np.linalg.slogdet(scaled)[1]
        terms -= sign * np.array([np.full_like(xs, yy), 2 * (xy * dx - yy * mean_y), constant]) / 2
    tables = []
    for sign, name in ((1, FIRST), (-1, SECOND)):
        square, linear, constant = sign * terms
        for band, (low, high) in enumerate(_positive_bands(square, linear, constant - epsilon)):
            x, low, high = (
                centre[0] + reach[0] * xs,
                centre[1] + reach[1] * low,
                centre[1] + reach[1] * high,
            )
            tables.append(
                pd.DataFrame({"likelier": name, "band": band, "x": x, "low": low, "high": high})
            )
    return pd.concat(tables, ignore_index=True)


def _positive_bands(
    square: Floats, linear: Floats, constant: Floats
) -> list[tuple[Floats, Floats]]:
    """Return the two intervals of y within ±1 on which the quadratic is positive."""
    size = np.maximum(np.abs([square, linear, constant]).max(axis=0), 1e-300)
    square, linear, constant = square / size, linear / size, constant / size
    square = np.where(np.abs(square) < 1e-9, -1e-9, square)
    spread = np.sqrt(np.maximum(linear**2 - 4 * square * constant, 0))
    low, high = np.sort(
        np.clip((np.array([spread, -spread]) - linear) / (2 * square), -1, 1), axis=0
    )
    edge = np.ones_like(low)
    return [(-edge, low), (high, edge)] if square[0] > 0 else [(low, high), (edge, edge)]
