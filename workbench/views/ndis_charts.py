"""Layers that the NDIS pages share."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.views import style

EPSILON, DELTA = ("epsilon", "Privacy ε"), ("delta", "δ")
EPSILON_TICKS = [(tick, f"{tick:g}") for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10)]
# Log axes cannot go much lower in a browser.
LEAST_DRAWN = 1e-300


def above(table: pd.DataFrame, column: str, floor: float = LEAST_DRAWN) -> pd.DataFrame:
    """Blank the values that a log axis starting at `floor` cannot show."""
    return table.assign(**{column: table[column].where(table[column] >= floor)})


def delta_floor(deltas: Any) -> float:
    """Return where a log axis of δ starts, so that it shows all of these that are not 0."""
    shown = np.asarray(deltas, dtype=float)
    return max(float(shown[shown >= LEAST_DRAWN].min(initial=0.1)) / 3, LEAST_DRAWN)


def level(y: float, low: float, high: float, axes: tuple[Any, Any], label: str) -> Any:
    """Return a horizontal line that, unlike an annotation, has a legend entry and is in range."""
    line = hv.Curve(([low, high], [y, y]), [axes[0]], [axes[1]], label=label)
    return line.opts(color=style.REFERENCE, line_dash="dashed", line_width=1.5)


def dots(
    x: Any,
    y: Any,
    axes: tuple[Any, Any],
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
