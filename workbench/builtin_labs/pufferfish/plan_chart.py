"""Two distributions, one above the other, with the transport plan between them."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.core.checks import Floats
from workbench.core.formatting import format_number
from workbench.views import style

_MAX_BARS, _MAX_LINES, _MAX_NAME_LENGTH = 150, 300, 24
_GAP = 0.45  # half the space between the two rows of bars, whose tallest is 1 high
_AXES = [("value", "The person's value"), ("height", "Probability")]
_CORNERS = [*_AXES, "to_value", "to_height"]


def side_label(table: pd.DataFrame, side: str) -> str:
    """Return the legend entry of the "first" or the "second" side of a secret pair."""
    short = style.shorten(table[side].iloc[0], _MAX_NAME_LENGTH)
    return f"{'P' if side == 'first' else 'Q'}: {short}"


def transport(plan: pd.DataFrame) -> Any:
    """Draw P upwards, Q downwards, and a line for each move."""
    sources, targets, masses, distances = (
        plan[column].to_numpy() for column in ("source", "target", "mass", "distance")
    )
    values = np.union1d(sources, targets)
    span = float(np.ptp(values)) or 1.0
    width = float(np.clip(0.7 * np.diff(values).min(initial=span), span / 250, span / 12))
    bars = [_bars(places, masses, values) for places in (sources, targets)]
    tallest = max(float(heights.max()) for _, heights in bars)
    layers = [
        hv.Rectangles(
            (
                places - width / 2,
                np.full(places.size, sign * _GAP),
                places + width / 2,
                sign * (_GAP + heights / tallest),
            ),
            _CORNERS,
            label=side_label(plan, side),
        ).opts(color=colour, line_color=colour, show_legend=True)
        for (places, heights), side, sign, colour in zip(
            bars, ("first", "second"), (1, -1), (style.FIRST, style.SECOND), strict=True
        )
    ]

    def lines(moves: Any, label: str) -> Any:
        top = np.full(len(moves), _GAP)
        widths = 0.6 + 7 * np.sqrt(masses[moves] / masses.max()) * min(1, 50 / masses.size)
        return hv.Segments(
            (sources[moves], top, targets[moves], -top, widths), _CORNERS, ["width"], label=label
        )

    sampled = np.unique(np.linspace(0, masses.size - 1, _MAX_LINES).round().astype(int))
    longest = [int(np.lexsort((masses, distances))[-1])]
    layers += [
        lines(sampled, "Moves").opts(
            color=style.REFERENCE, alpha=0.55, line_width="width", show_legend=True
        ),
        lines(longest, f"Longest: Δ = {format_number(distances.max())}").opts(
            color=style.PUBLISHED, line_width=2.5, show_legend=True
        ),
    ]
    ticks = [
        (sign * (_GAP + share), format_number(share * tallest, digits=2))
        for sign in (-1, 1)
        for share in (0, 0.5, 1)
    ]
    return hv.Overlay(layers).opts(
        yticks=sorted(ticks),
        ylim=(-1.1 - _GAP, 1.1 + _GAP),
        xlim=(values[0] - 0.06 * span, values[-1] + 0.06 * span),
    )


def _bars(places: Floats, masses: Floats, values: Floats) -> tuple[Floats, Floats]:
    if values.size > _MAX_BARS:
        bin_width = np.ptp(values) / _MAX_BARS
        places = values[0] + bin_width * np.round((places - values[0]) / bin_width)
    centres, bar_of_move = np.unique(places, return_inverse=True)
    return centres, np.bincount(bar_of_move, weights=masses).astype(np.float64)
