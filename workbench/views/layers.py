"""The axes and layers that the labs' charts are built from."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.views import style

__all__ = ["DELTA", "EPSILON", "EPSILON_TICKS", "Axis", "dots", "guessing", "level", "tradeoff"]

Axis = tuple[str, str]
"""A column, and its label."""
EPSILON = ("epsilon", "Privacy ε")
"""The axis of ε."""
DELTA = ("delta", "Privacy δ")
"""The axis of δ."""
EPSILON_TICKS = [(tick, f"{tick:g}") for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10)]
"""Ticks for a log axis of ε."""
RATES = (
    ("false_positive_rate", "False-positive rate"),
    ("false_negative_rate", "False-negative rate"),
)
# Log axes cannot go much lower in a browser.
MIN_DRAWN = 1e-300


def present(colours: Mapping[str, str], names: pd.Series) -> dict[str, str]:
    """Return the colours of the names that occur, so that no other gets a legend entry."""
    found = set(names)
    return {name: colour for name, colour in colours.items() if name in found}


def above(table: pd.DataFrame, column: str, floor: float = MIN_DRAWN) -> pd.DataFrame:
    """Blank the values that a log axis starting at `floor` cannot show."""
    return table.assign(**{column: table[column].where(table[column] >= floor)})


def delta_floor(deltas: Any) -> float:
    """Return where a log axis of δ starts, so that it shows all of these that are not 0."""
    shown = np.asarray(deltas, dtype=float)
    return max(float(shown[shown >= MIN_DRAWN].min(initial=0.1)) / 3, MIN_DRAWN)


def level(y: float, low: float, high: float, axes: tuple[Axis, Axis], label: str) -> Any:
    """Draw a horizontal line that, unlike an annotation, has a legend entry and is kept in range.

    Parameters
    ----------
    y
        Its height.
    low, high
        Where it starts and ends.
    axes
        The chart's two axes.
    label
        Its legend entry.

    Returns
    -------
    holoviews.Curve
        The layer.

    Examples
    --------
    >>> level(1e-5, 0, 5, (EPSILON, DELTA), "Target").label
    'Target'
    """
    line = hv.Curve(([low, high], [y, y]), [axes[0]], [axes[1]], label=label)
    return line.opts(color=style.REFERENCE, line_dash="dashed", line_width=1.5)


def dots(
    x: Any,
    y: Any,
    axes: tuple[Axis, Axis],
    label: str,
    colour: str,
    marker: str = "circle",
    size: int = 8,
) -> Any:
    """Draw labelled points.

    Parameters
    ----------
    x, y
        Their coordinates.
    axes
        The chart's two axes.
    label
        Their legend entry.
    colour
        One of the colours in `style`.
    marker
        Bokeh's name for their shape.
    size
        In pixels.

    Returns
    -------
    holoviews.Scatter
        The layer.

    Examples
    --------
    >>> len(dots([1], [1e-5], (EPSILON, DELTA), "Claimed", style.PUBLISHED))
    1
    """
    points = hv.Scatter(
        (np.asarray(x, float), np.asarray(y, float)), [axes[0]], [axes[1]], label=label
    )
    return points.opts(color=colour, marker=marker, size=size)


def tradeoff(
    false_positives: Any, false_negatives: Any, label: str, colour: str, dash: str = "solid"
) -> Any:
    """Draw a trade-off curve.

    Parameters
    ----------
    false_positives, false_negatives
        An attack's two error rates, as from `PrivacyProfile.tradeoff`.
    label
        Its legend entry.
    colour
        One of the colours in `style`.
    dash
        Bokeh's name for its dash.

    Returns
    -------
    holoviews.Curve
        The layer.

    Examples
    --------
    >>> chart = tradeoff([0, 0.25, 1], [1, 0.25, 0], "Best attack", style.TIGHTEST) * guessing()
    """
    curve = hv.Curve(
        (np.asarray(false_positives), np.asarray(false_negatives)),
        [RATES[0]],
        [RATES[1]],
        label=label,
    )
    return curve.opts(color=colour, line_dash=dash, line_width=2.5)


def guessing() -> Any:
    """Draw the diagonal of a trade-off chart, which an attacker reaches with no data.

    Returns
    -------
    holoviews.Curve
        The layer.

    Examples
    --------
    >>> guessing().label
    'Guessing'
    """
    return tradeoff([0, 1], [1, 0], "Guessing", style.REFERENCE, "dotted").opts(line_width=1.5)
