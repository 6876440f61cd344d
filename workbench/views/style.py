"""Colours and the plainest chart, shared by all labs."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh  # registers the options that charts use
import numpy as np
import pandas as pd

# Okabe and Ito's colour-blind safe set, with a grey and an olive that show on light and dark.
BLUE, VERMILION, GREEN, ORANGE = "#1F82C0", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, OLIVE, GREY = "#CC79A7", "#56B4E9", "#A6A632", "#8A8A8A"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, OLIVE, GREY)

# The same role has the same colour in every lab.
TIGHTEST, PUBLISHED, CHECK, BASELINE, REFERENCE = BLUE, VERMILION, GREEN, ORANGE, GREY
FIRST, SECOND = PURPLE, SKY  # two hypotheses, populations or neighbours
HEAT = "cividis"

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
    """Overlay a curve for each value of column `by` that `colours` names.

    `x` and `y` are (column, axis label). A value with no rows yet draws an empty curve, so that
    partial results repaint in place. Infinite values leave a gap.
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
    """Return the vertical line that shows where the current setting is."""
    return hv.VLine(x).opts(color=REFERENCE, line_dash="dotted", line_width=1.5)


def shorten(text: str, longest: int) -> str:
    """Cut a user's label to a length that leaves room for the chart."""
    return text if len(text) <= longest else text[: longest - 1] + "…"
