"""The page's pieces, without a browser."""

import math
import threading

import holoviews as hv
import numpy as np
import pandas as pd
import panel_material_ui as pmui
import pytest

from tests.sweep import processes
from tests.sweep.toys import Toy
from workbench import InputError, labs, sweep
from workbench.datasets import UserFile
from workbench.sweep import cluster, engine
from workbench.sweep.spec import Spec
from workbench.views.dashboard.site import Site
from workbench.views.dashboard.sweeps import chart as sweeps_chart
from workbench.views.dashboard.sweeps import results as sweeps_results
from workbench.views.dashboard.sweeps import run as sweeps_run
from workbench.views.dashboard.sweeps.grid import AxisEditor
from workbench.views.dashboard.sweeps.page import SweepsPage
from workbench.views.dashboard.sweeps.run import Run

# Material's download button passes Panel an argument that Panel is retiring.
pytestmark = pytest.mark.filterwarnings("ignore:Both 'variant' and 'button_style'")
HOSTILE = '<img src=x onerror="alert(1)">\'\n$_$'
SLOW = Spec.of(Toy, {"count": range(2000)}, {"pause": 0.05})


@pytest.fixture(scope="module", autouse=True)
def _one_worker():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweeps_run, "shared_place", lambda: engine.Place(workers=1))
        yield
    cluster.close_idle()


def finished(run):
    assert run.finished.wait(120)
    return run


def widget(view, label):
    (found,) = (w for w in view.select(pmui.widgets.base.MaterialWidget) if w.label == label)
    return found


def editor_of(name):
    editor = AxisEditor("Sweep", lambda: None, optional=False)
    editor.show([name], Toy(), {})
    return editor


def test_a_visitor_is_capped_in_points_time_and_sweeps(monkeypatch):
    with pytest.raises(InputError, match="the limit is 2,500"):
        Run(Spec.of(Toy, {"count": range(1251)}, repeats=2))
    monkeypatch.setattr(sweeps_run, "_places", threading.BoundedSemaphore(1))
    first = Run(SLOW)
    with pytest.raises(InputError, match="try again shortly"):
        Run(SLOW)
    processes.wait_until(lambda: first.status.done)
    first.cancel()
    assert 0 < len(finished(first).rows()) == first.status.done < 2000
    monkeypatch.setattr(sweeps_run, "MAX_SECONDS", 0.3)
    assert "may take at most" in finished(Run(SLOW)).stopped_because


def test_a_visitor_never_learns_the_schedulers_address(monkeypatch):
    def unreachable(*_):
        raise InputError("scheduler 'secret' cannot be reached")

    monkeypatch.setattr(cluster, "connected", unreachable)
    assert finished(Run(SLOW)).stopped_because == "the server's cluster is not available"


def test_typed_values_never_name_a_file():
    editor = editor_of("file")
    for box in editor.view.select(lambda w: isinstance(w, pmui.TextInput | pmui.TextAreaInput)):
        box.value = __file__
    assert editor.values() == []
    widget(editor.view, "Choose files").param.update(filename=[__file__], value=[__file__])
    assert editor.values() == [UserFile(__file__, __file__.encode())]


@pytest.mark.parametrize(
    ("name", "label", "typed", "expected"),
    [
        ("x", "Numbers, separated by commas", "1, 2e-3; 4", [1, 0.002, 4]),
        ("cap", "Numbers, separated by commas", "none, 3", [None, 3]),
        ("words", "Values, one on each line", "1, 2\n\n3", ["1, 2", "3"]),
    ],
)
def test_typed_lists(name, label, typed, expected):
    editor = editor_of(name)
    widget(editor.view, label).value = typed
    assert editor.values() == expected


@pytest.mark.parametrize("name", labs.available())
def test_every_lab_opens_on_a_grid_that_can_run(name):
    page = SweepsPage(Site(map(labs.find, labs.available()), sweeps=True))
    widget(page.page.sidebar[0], "Lab").value = name
    page.close()
    buttons = page.page.main[0].select(pmui.Button)
    (start,) = (button for button in buttons if button.label.startswith("Run "))
    assert start.label.endswith(" points")
    assert not start.disabled


def test_results_escape_users_text_and_report_failures():
    results = sweeps_results.Results()
    results.show(finished(Run(Spec.of(Toy, {"x": [2, 13], "words": [HOSTILE, "b"]}))))
    panes = [pane for card in results.cards for pane in card.select()]
    html = "".join(text for pane in panes if isinstance(text := getattr(pane, "object", 0), str))
    assert "&lt;img" in html
    assert "<img" not in html
    assert "Failed at 2 of the points: x must not be 13" in html
    # The chart opens on the draw, which is the value that varies.
    assert "Kind of value: estimate. Points not drawn: 2 failed" in html


def test_the_python_gives_the_same_sweep(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.txt").write_text("abc")
    grid = {"x": {"start": 1, "stop": 2, "points": 3}, "cap": [None, 2]}
    spec = Spec.of(Toy, grid, {"words": HOSTILE, "file": "mine.txt"}, repeats=2)
    monkeypatch.setattr(sweep, "run", lambda _, **arguments: Spec.of(Toy, **arguments))
    exec(sweeps_results.to_python(spec), variables := {})
    assert variables["table"] == spec


def plot_and_rows(*, heat, log=False):
    spec = Spec.of(Toy, {"x": [2, 1], "words": [HOSTILE, "b"]}, repeats=2)
    rows = pd.DataFrame(
        {
            "x": [2.0, 2, 1, 1, 1],
            "words": ["b", "b", HOSTILE, HOSTILE, "b"],
            "repeat": [0, 1, 0, 1, 0],
            "v": [1, 3, 5, math.inf, 7],
        }
    )
    return sweeps_chart.Plot(sweeps_chart.grid_axes(spec), "v", "V", heat=heat, log=log), rows


def test_an_infinite_repeat_is_never_averaged_away():
    plot, rows = plot_and_rows(heat=False)
    hostile, other = plot.draw(rows).traverse(specs=[hv.Curve])
    assert np.isnan(hostile["y"]).all()
    assert (other["x"].tolist(), other["y"].tolist()) == ([1, 2], [7, 2])
    assert "only an estimate. Points not drawn: 1 infinite." in plot.caption(rows)


def test_the_heat_map_and_its_export_put_each_mean_in_its_cell():
    plot, rows = plot_and_rows(heat=True)
    (cells,), (image,) = plot.draw(rows), plot.draw(rows, still=True)
    assert cells.dframe()[["across", "up", "value"]].to_numpy().tolist() == [
        ["1", "b", 7],
        ["2", "b", 2],
    ]
    assert (image[0, 1], image[1, 1]) == (7, 2)


@pytest.mark.parametrize("heat", [False, True])
def test_charts_export(heat):
    plot, rows = plot_and_rows(heat=heat, log=True)
    assert b"V (mean of repeats)" in plot.file(rows, "svg")
