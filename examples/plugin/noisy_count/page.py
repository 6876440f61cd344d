"""How the lab is shown."""

from typing import Any

import pandas as pd

from noisy_count.lab import CENTRAL, LOCAL
from workbench.views import layers, style
from workbench.views.panels import Chart


def draw_errors(errors: pd.DataFrame, epsilon: float) -> Any:
    """Draw each method's error, and mark the chosen ε."""
    colours = {CENTRAL: style.TIGHTEST, LOCAL: style.BASELINE}
    axis = ("error", "Standard deviation of the count")
    curves = style.lines(errors, layers.EPSILON, axis, by="method", colours=colours)
    return (curves * style.marker(epsilon)).opts(logx=True, logy=True, xticks=layers.EPSILON_TICKS)


PANELS = [
    Chart(
        name="errors",
        title="Error against ε",
        caption="Without a curator, the error grows as the square root of the number of people.",
        parts=("errors",),
        settings=("epsilon",),
        draw=draw_errors,
        wide=True,
    )
]

HOW_IT_WORKS = r"""
A curator adds two-sided geometric noise to the true count (Ghosh, Roughgarden and Sundararajan,
2009). Without one, each of *n* people randomizes their own answer (Warner, 1965). The standard
deviations are

$$\frac{\sqrt{2 e^{-\varepsilon}}}{1 - e^{-\varepsilon}} \quad \mathrm{and} \quad
\frac{\sqrt{n e^{-\varepsilon}}}{1 - e^{-\varepsilon}}$$
"""
