"""The axes and layers that the labs' charts are built from."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.views import style

Axis = tuple[str, str]  # a column, and its label

EPSILON, DELTA = ("epsilon", "Privacy ε"), ("delta", "Privacy δ")
RATES = (
    ("false_positive_rate", "False-positive rate"),
    ("false_negative_rate", "False-negative rate"),
)
EPSILON_TICKS = [(tick, f"{tick:g}") for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10)]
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
    """Return a horizontal line that, unlike an annotation, has a legend entry and is in range."""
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
    """Return labelled points."""
    points = hv.Scatter(
        (np.asarray(x, float), np.asarray(y, float)), [axes[0]], [axes[1]], label=label
    )
    return points.opts(color=colour, marker=marker, size=size)


def tradeoff(alarms: Any, misses: Any, label: str, colour: str, dash: str = "solid") -> Any:
    """Return an attack's false-negative rate against its false-positive rate."""
    curve = hv.Curve((np.asarray(alarms), np.asarray(misses)), [RATES[0]], [RATES[1]], label=label)
    return curve.opts(color=colour, line_dash=dash, line_width=2.5)


def guessing() -> Any:
    """Return the diagonal of a trade-off chart."""
    return tradeoff([0, 1], [1, 0], "Guessing", style.REFERENCE, "dotted").opts(line_width=1.5)
