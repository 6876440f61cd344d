"""The pieces that lessons are built from: live charts, predictions and checked exercises."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as widgets
import panel as pn
from IPython.display import display

from workbench.core import InputError, checks
from workbench.views.notebook import explorer
from workbench.views.render import markup
from workbench.views.render.live_chart import LiveChart

__all__ = ["check", "live", "predict", "setup", "show"]


def setup() -> None:
    """Prepare the notebook for charts. Call it in the first cell.

    Examples
    --------
    >>> setup()
    """
    explorer.load_charts()


def live(draw: Callable[..., Any], *, height: int = 340, **controls: Any) -> None:
    """Show ipywidgets above a chart, and keep the chart current.

    Parameters
    ----------
    draw
        Takes the widgets' values by name. It returns a HoloViews chart, or a chart and a sentence
        to print above it.
    height
        In pixels.
    **controls
        The widgets.

    Examples
    --------
    >>> import holoviews as hv
    >>> live(lambda slope: hv.Curve([0, slope]), slope=widgets.FloatSlider(1))  # doctest: +SKIP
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
    _display(explorer.flow(list(controls.values())), sentence, pn.ipywidget(chart.pane))


def show(chart: Any, *, height: int = 340) -> None:
    """Show a still chart in the workbench's frame.

    Parameters
    ----------
    chart
        A HoloViews element or overlay.
    height
        In pixels.

    Examples
    --------
    >>> import holoviews as hv
    >>> show(hv.Curve([0, 1, 4]))  # doctest: +SKIP
    """
    live(lambda: chart, height=height)


def predict(question: str, options: Sequence[str], *, answer: str, because: str) -> None:
    """Ask the reader to commit to an option, and only then reveal the answer.

    Parameters
    ----------
    question
        What to predict.
    options
        The choices.
    answer
        The right one.
    because
        The reason, shown with it.

    Examples
    --------
    >>> predict("Halve ε. The noise…", ["halves", "doubles"], answer="doubles",
    ...         because="Its scale is 1/ε.")  # doctest: +SKIP
    """
    checks.one_of("answer", answer, options)
    choices = widgets.RadioButtons(options=options, value=None, layout={"width": "98%"})
    verdict = widgets.HTML()

    def reveal(change: Any) -> None:
        opening = "Yes." if change["new"] == answer else f"No: the answer is “{answer}”."
        verdict.value = markup.tag("p", "warning", f"{opening} {because}")

    choices.observe(reveal, "value")
    _display(widgets.HTML(markup.tag("p", "title", f"Predict: {question}")), choices, verdict)


def check(given: object, expected: object, *, hint: str = "", rtol: float = 1e-3) -> None:
    """Print whether an exercise's answer is right, without giving it away.

    Parameters
    ----------
    given
        The reader's answer, or `None` before they have tried.
    expected
        The right answer.
    hint
        Printed after a wrong answer.
    rtol
        The relative tolerance for numbers.

    Examples
    --------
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
    display(widgets.VBox([explorer.stylesheet(), *children]).add_class("wb-root"))
