"""The pieces that lessons are built from: live charts, predictions and checked exercises."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as widgets
import panel as pn
from IPython.display import display

from workbench.core import InputError, checks
from workbench.views.notebook import explorer as notebook
from workbench.views.render import markup
from workbench.views.render.live_chart import LiveChart

__all__ = ["check", "live", "predict", "setup", "show"]


def setup() -> None:
    """Prepare the notebook for charts. Call it in the first cell."""
    notebook.load_charts()


def live(draw: Callable[..., Any], *, height: int = 340, **controls: Any) -> None:
    """Show ipywidgets above the chart that `draw` makes from their values, and keep it current.

    `draw` returns a HoloViews chart, or a chart and a sentence to print above it.
    """
    chart, sentence = LiveChart(height), widgets.HTML()

    def repaint(_: Any = None) -> None:
        try:
            drawn = draw(**{name: control.value for name, control in controls.items()})
        except InputError as error:
            if chart.pane.object is None:
                raise
            sentence.value = markup.errors([f"{error}. The chart shows the last good values."])
            return
        picture, text = drawn if isinstance(drawn, tuple) else (drawn, "")
        sentence.value = markup.tag("p", "question", text) if text else ""
        chart.show(picture)

    repaint()
    for name, control in controls.items():
        control.description = control.description or name
        control.style.description_width = "initial"
        control.observe(repaint, "value")
    _display(notebook.flow(list(controls.values())), sentence, pn.ipywidget(chart.pane))


def show(chart: Any, *, height: int = 340) -> None:
    """Show a still chart in the workbench's frame."""
    live(lambda: chart, height=height)


def predict(question: str, options: Sequence[str], *, answer: str, because: str) -> None:
    """Ask the reader to commit to an option, and only then reveal the answer and its reason."""
    checks.one_of("answer", answer, options)
    choices = widgets.RadioButtons(options=options, value=None, layout={"width": "98%"})
    verdict = widgets.HTML()

    def reveal(change: Any) -> None:
        opening = "Yes." if change["new"] == answer else f"No: the answer is “{answer}”."
        verdict.value = markup.tag("p", "warning", f"{opening} {because}")

    choices.observe(reveal, "value")
    _display(widgets.HTML(markup.tag("p", "title", f"Predict: {question}")), choices, verdict)


def check(given: object, expected: object, *, hint: str = "", rtol: float = 1e-3) -> None:
    """Say whether an exercise's answer is right, without giving it away.

    >>> check(None, 2), check(2.0001, 2), check(3, 2, hint="Halve four.")
    Not tried yet: replace None with your answer, and run the cell again.
    ✓ Right.
    ✗ Not yet. Halve four.
    (None, None, None)
    """
    if given is None:
        print("Not tried yet: replace None with your answer, and run the cell again.")
        return
    if isinstance(given, numbers.Real) and isinstance(expected, numbers.Real):
        right = math.isclose(given, expected, rel_tol=rtol)
    else:
        right = bool(given == expected)
    print("✓ Right." if right else f"✗ Not yet. {hint}".rstrip())


def _display(*children: Any) -> None:
    display(widgets.VBox([notebook.stylesheet(), *children]).add_class("wb-root"))
