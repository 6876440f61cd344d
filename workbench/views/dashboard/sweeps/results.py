"""The cards that show a visitor's sweep as it runs: its chart, its table and its downloads."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import panel as pn
import panel_material_ui as pmui

from workbench.core import InputError
from workbench.datasets import UserFile
from workbench.sweep import axes
from workbench.sweep.spec import Spec
from workbench.views.dashboard import shell
from workbench.views.dashboard.downloads import download_button
from workbench.views.dashboard.sweeps import chart
from workbench.views.dashboard.sweeps.run import Run
from workbench.views.export import files, worker
from workbench.views.render import markup
from workbench.views.render.live_chart import LiveChart

_CURVES, _HEAT_MAP = "Curves", "Heat map"
_MAX_REASONS = 3


class Results:
    """Shows one run after another, in `cards`."""

    def __init__(self) -> None:
        self._run: Run | None = None
        self._rows = pd.DataFrame()
        self._plot: chart.Plot | None = None
        self._showing = self._value_chosen = self._scale_chosen = False
        self._heading = shell.html()
        menu = {"size": "small", "margin": (12, 12, 4, 0)}
        self._value = pmui.Select(label="Value", width=280, css_classes=["value"], **menu)
        self._form = pmui.Select(label="Show as", width=140, css_classes=["show-as"], **menu)
        self._log = pmui.Switch(label="Log scale", size="small", margin=(18, 0, 0, 0))
        for widget in (self._value, self._form, self._log):
            widget.param.watch(self._chosen, "value")
        self._chart = LiveChart(400)
        # A Material container would hand the chart a `design`, which Bokeh figures reject.
        self._frame = pn.Column(self._chart.pane, sizing_mode="stretch_width")
        self._caption = shell.html(css_classes=["sweep-caption"])
        self._table = shell.html(css_classes=["sweep-table"])
        self._python = shell.html(css_classes=["python"])
        self._problem = shell.html()
        makers: dict[str, Callable[[], tuple[str, bytes]]] = {
            "CSV": lambda: (self._named("csv"), files.to_csv(self._rows)),
            "Parquet": lambda: (self._named("parquet"), self._rows.to_parquet(index=False)),
            "Spec": lambda: (self._named("toml"), self._spec().toml().encode()),
            **{kind.upper(): self._chart_as(kind) for kind in files.CHART_FORMATS},
        }
        buttons = [download_button(label, make, self._problem) for label, make in makers.items()]
        self.cards = [
            shell.card(
                self._heading,
                pmui.FlexBox(self._value, self._form, self._log, margin=0),
                self._frame,
                self._caption,
                css_classes=["sweep-chart"],
            ),
            shell.card(shell.html(markup.heading("Points")), self._table),
            shell.card(
                shell.html(markup.heading("Export"), margin=(0, 0, 8, 0)),
                pmui.FlexBox(*buttons, margin=0),
                self._problem,
                shell.fold("Python for this sweep", self._python),
            ),
        ]
        for card in self.cards:
            card.visible = False

    def show(self, run: Run) -> None:
        """Bring everything up to date, unless no row has arrived since the last call."""
        if run is self._run and run.status.done == len(self._rows):
            return
        rows = run.rows()
        if run is not self._run or self._rows.empty:
            self._python.object = markup.tag("pre", "code", to_python(run.spec))
            self._heading.object = markup.heading(run.spec.lab.title)
        fresh, self._run, self._rows = run is not self._run, run, rows
        for card in self.cards:
            card.visible = not rows.empty
        lengths = run.spec.shape[1:-1]
        forms = [_CURVES] * all(n <= chart.MAX_CURVES for n in lengths)
        forms += [_HEAT_MAP] * len(lengths)
        plottable = {
            label: column
            for column, label in self._labels().items()
            if not pd.api.types.is_string_dtype(rows[column]) and rows[column].notna().any()
        }
        with self._quietly():
            if fresh:
                self._form.param.update(options=forms, value=forms[0], visible=len(forms) > 1)
            if plottable:
                self._value.param.update(options=plottable, value=self._preferred(plottable))
        self._table.object = self._table_html(run)
        self._draw()

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        self._showing = True
        try:
            yield
        finally:
            self._showing = False

    def _chosen(self, event: Any) -> None:
        if not self._showing:
            self._value_chosen |= event.obj is self._value
            if event.obj is not self._form:
                self._scale_chosen = event.obj is self._log
            self._draw()

    def _preferred(self, plottable: dict[str, str]) -> str:
        """Keep the visitor's choice, or take a value that varies and says how exact it is."""
        columns = list(plottable.values())
        if self._value_chosen and self._value.value in columns:
            return str(self._value.value)
        rows = self._rows
        return max(columns, key=lambda name: (rows[name].nunique() > 1, f"{name}_kind" in rows))

    def _labels(self) -> dict[str, str]:
        """Return each value's label, or its name where a label would be ambiguous."""
        texts, columns = defaultdict(set), defaultdict(set)
        for label in self._run.labels if self._run else ():
            texts[label.column].add(label.text)
            columns[label.text].add(label.column)
        found = {}
        for column in filter(texts.__contains__, self._rows.columns):
            text, *others = texts[column]
            found[column] = column if others or len(columns[text]) > 1 else text
        return found

    def _draw(self) -> None:
        labels, column = self._labels(), self._value.value
        self._plot, caption = None, "No point has a number to draw."
        if column in labels and column in self._value.options.values():
            if not self._scale_chosen:
                with self._quietly():
                    self._log.value = chart.spans_decades(self._rows[column])
            plot = chart.Plot(
                chart.grid_axes(self._spec()),
                column,
                labels[column],
                heat=self._form.value == _HEAT_MAP,
                log=self._log.value,
            )
            caption = plot.caption(self._rows)
            if plot.can_draw(self._rows):
                self._plot = plot
                self._chart.show(plot.draw(self._rows))
        self._frame.visible = self._plot is not None
        self._caption.object = markup.tag("p", "caption", caption)

    def _table_html(self, run: Run) -> str:
        rows, spec = self._rows, run.spec
        titles = {name: spec.lab.settings()[name].label for name in spec.grid}
        if spec.repeats > 1:
            titles["repeat"] = "Repeat"
        for column, label in self._labels().items():
            titles[column] = label
            if f"{column}_kind" in rows:
                titles[f"{column}_kind"] = "Kind"
        if run.status.failed:
            titles["error"] = "Error"
        rounding = {
            titles[label.column]: label.rounding
            for label in run.labels
            if label.column in titles and label.rounding != "nearest"
        }
        shown = rows[list(titles)].set_axis(titles.values(), axis=1)
        return (
            _commonest(rows["error"], "error", "Failed")
            + _commonest(rows["warnings"], "warning", "Warning")
            + markup.plain_table(shown, rounding)
        )

    def _spec(self) -> Spec:
        if self._run is None:
            raise InputError("there is no sweep to export yet")
        return self._run.spec

    def _named(self, ending: str) -> str:
        return f"{self._spec().lab.key}-sweep.{ending}"

    def _chart_as(self, kind: str) -> Callable[[], tuple[str, bytes]]:
        def make() -> tuple[str, bytes]:
            if self._plot is None:
                raise InputError("there is no chart to export yet")
            return self._named(kind), worker.call(self._plot.file, self._rows, kind)

        return make


def to_python(spec: Spec) -> str:
    """Return a script that gives the same table. Users' text appears only through `repr`."""
    grid = {
        name: dict(axis.span) if axis.span else [axes.cell(value) for value in axis.values]
        for name, axis in spec.grid.items()
    }
    fixed = {name: axes.cell(value) for name, value in spec.fixed.items()}
    lines = ["from workbench import sweep", "", "table = sweep.run(", f"    {spec.lab.key!r},"]
    for keyword, settings in ("grid", grid), ("fixed", fixed):
        lines.append(f"    {keyword}={{")
        for name, value in settings.items():
            upload = any(isinstance(given, UserFile) for given in spec.given(name))
            hint = "  # the path to your copy" if upload else ""
            lines.append(f"        {name!r}: {value!r},{hint}")
        lines.append("    },")
    return "\n".join([*lines, f"    repeats={spec.repeats},", ")", "print(table)", ""])


def _commonest(messages: pd.Series, css_class: str, opening: str) -> str:
    counts = messages.dropna().str.split("\n").explode().value_counts()
    shown = [
        markup.tag("p", css_class, f"{opening} at {count:,} of the points: {text}")
        for text, count in counts.head(_MAX_REASONS).items()
    ]
    if (more := len(counts) - len(shown)) > 0:
        shown.append(markup.tag("p", "note", f"The downloads hold {more:,} more such messages."))
    return "".join(shown)
