"""Colours and the plainest chart, shared by all labs. A role has the same colour in every lab."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh  # registers the options that charts use
import numpy as np
import pandas as pd

__all__ = [
    "BASELINE",
    "CHECK",
    "FIRST",
    "HEAT",
    "PALETTE",
    "PUBLISHED",
    "REFERENCE",
    "SECOND",
    "TIGHTEST",
    "lines",
    "marker",
]

BLUE, VERMILION, GREEN, ORANGE = "#1F82C0", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, OLIVE, GREY = "#CC79A7", "#56B4E9", "#A6A632", "#8A8A8A"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, OLIVE, GREY)
"""Okabe and Ito's colour-blind safe set, with a grey and an olive that show on light and dark."""

TIGHTEST = BLUE
"""The colour of the tightest method."""
PUBLISHED = VERMILION
"""The colour of the published method."""
CHECK = GREEN
"""The colour of an independent check."""
BASELINE = ORANGE
"""The colour of the plainest fair baseline."""
REFERENCE = GREY
"""The colour of a target, a limit or the current setting."""
FIRST = PURPLE
"""The colour of the first of two hypotheses, populations or neighbours."""
SECOND = SKY
"""The colour of the second of two hypotheses, populations or neighbours."""
HEAT = "cividis"
"""The colour map of heat maps."""

# WebGL speckles lines, and repaints more slowly.
hv.renderer("bokeh").webgl = False


def lines(
    table: pd.DataFrame,
    x: tuple[str, str],
    y: tuple[str, str],
    *,
    by: str,
    colours: Mapping[str, str],
    dashes: Mapping[str, str] | None = None,
    **curve_options: Any,
) -> Any:
    """Overlay a curve for each group of a table's rows.

    Parameters
    ----------
    table
        The rows. Infinite values leave a gap.
    x, y
        Each axis's column and label.
    by
        The column that names each row's curve.
    colours
        The curves to draw, with their colours. One with no rows yet is drawn empty, so that partial
        results repaint in place.
    dashes
        The curves that are not solid, with Bokeh's name for their dash.
    **curve_options
        Bokeh options for every curve.

    Returns
    -------
    holoviews.Overlay
        The chart.

    Examples
    --------
    >>> table = pd.DataFrame({"n": [1, 2], "error": [1.0, 0.7], "method": "Ours"})
    >>> len(lines(table, ("n", "n"), ("error", "Error"), by="method", colours={"Ours": TIGHTEST}))
    1
    """
    names = table[by].to_numpy()
    xs, ys = (table[column].to_numpy(dtype=float) for column, _ in (x, y))
    ys = np.where(np.isfinite(ys), ys, np.nan)
    return hv.Overlay(
        [
            hv.Curve((xs[names == name], ys[names == name]), [x], [y], label=name).opts(
                color=colour,
                line_dash=(dashes or {}).get(name, "solid"),
                line_width=2.5,
                **curve_options,
            )
            for name, colour in colours.items()
        ]
    )


def marker(x: float) -> Any:
    """Draw the vertical line that shows where the current setting is.

    Parameters
    ----------
    x
        The setting's value.

    Returns
    -------
    holoviews.VLine
        A layer to overlay on a chart with `*`.

    Examples
    --------
    >>> chart = hv.Curve([(0, 1), (2, 0)]) * marker(1.5)
    """
    return hv.VLine(x).opts(color=REFERENCE, line_dash="dotted", line_width=1.5)


def shorten(text: str, longest: int) -> str:
    """Cut a user's label to a length that leaves room for the chart."""
    return text if len(text) <= longest else text[: longest - 1] + "…"
