"""The card from which a visitor takes the link, the Python, tables, charts and the report."""

import asyncio
import io
import logging
from collections.abc import Callable
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core import InputError
from workbench.labs import Result, links
from workbench.labs.session import Session, Snapshot
from workbench.views.dashboard import patches, shell
from workbench.views.export import files, worker
from workbench.views.panels import View
from workbench.views.render import markup

_LOG = logging.getLogger(__name__)


class Downloads:
    """Exports of the result on the page, in `view`. Each waits for the tables to finish."""

    def __init__(self, session: Session, view: View) -> None:
        self._session = session
        self._lab = session.snapshot().wanted.key
        self._page, self._charts = view, view.charts
        self._chart = pmui.Select(label="Chart", **shell.FIELD)
        self._table = pmui.Select(label="Table", **shell.FIELD)
        self._link = shell.html(css_classes=["link"])
        self._python = shell.html(css_classes=["python"])
        self._problem = shell.html()
        charts = [self._button(kind.upper(), self._chart_as(kind)) for kind in files.CHART_FORMATS]
        self._chart_row = pn.Row(*charts, margin=0)
        self._csv_button = self._button("CSV", self._csv)
        self.view = pn.Column(
            shell.html(markup.heading("Share and export")),
            self._link,
            self._chart,
            self._chart_row,
            self._table,
            pn.Row(self._csv_button, self._button("HTML report", self._report), margin=0),
            self._problem,
            shell.fold("Python for this result", self._python),
            sizing_mode="stretch_width",
            margin=0,
        )

    def show(self, state: Snapshot, link: str | None) -> None:
        """Offer what exists for the result on the page."""
        if state.result is None:
            return
        lab = state.result.lab
        self._link.object = (
            markup.tag("p", "note", "Link to this result") + markup.tag("div", "code", link)
            if link is not None
            else markup.tag("p", "note", "These settings are too long for a link; use the Python.")
        )
        self._python.object = markup.tag("pre", "code", links.to_python(lab))
        _offer(self._table, {lab.parts()[name].title: name for name in state.tasks})
        drawable = [
            chart for chart in self._charts.values() if state.tasks.keys() >= set(chart.parts)
        ]
        _offer(self._chart, {chart.title: chart.name for chart in drawable})
        self._chart.visible = self._chart_row.visible = bool(drawable)
        self._table.visible = self._csv_button.visible = bool(state.tasks)

    def _button(self, label: str, make: Callable[[Snapshot, Result], tuple[str, bytes]]) -> Any:
        def finish() -> tuple[str, bytes]:
            state = self._session.wait()
            if state.result is None:
                raise InputError("there is no result to export yet")
            name, content = make(state, state.result)
            return f"{self._lab}-{name}", content

        return download_button(label, finish, self._problem)

    def _csv(self, state: Snapshot, _: Result) -> tuple[str, bytes]:
        name = self._table.value
        _require(state, [name])
        return f"{name}.csv", files.to_csv(state.tables[name])

    def _chart_as(self, kind: str) -> Callable[[Snapshot, Result], tuple[str, bytes]]:
        def make(state: Snapshot, result: Result) -> tuple[str, bytes]:
            chart = self._charts[self._chart.value]
            _require(state, chart.parts)
            pinned = (
                state.pinned
                and state.pinned.result
                and (state.pinned.result.lab, state.pinned.tables)
            )
            content = worker.call(files.chart_file, chart, result.lab, state.tables, kind, pinned)
            return f"{chart.name}.{kind}", content

        return make

    def _report(self, state: Snapshot, result: Result) -> tuple[str, bytes]:
        if state.summary.state == "cancelled":
            raise InputError("the answer was cancelled; press Resume first")
        return "report.html", worker.call(files.report, result, state.tables, self._page).encode()


def download_button(label: str, make: Callable[[], tuple[str, bytes]], problem: Any) -> Any:
    """Return a button for the file that `make` names and fills; a refusal goes to `problem`."""

    async def download() -> io.BytesIO | None:
        button.loading = True
        try:
            button.filename, content = await asyncio.to_thread(make)
        except Exception as error:
            if not isinstance(error, InputError):
                _LOG.exception("An export failed")
            problem.object = markup.errors([f"Nothing was exported: {error}"])
            return None
        finally:
            button.loading = False
        problem.object = ""
        return io.BytesIO(content)

    button = patches.FileDownload(
        label=label,
        callback=download,
        filename=label,
        variant="outlined",
        size="small",
        icon="download",
        margin=(0, 8, 8, 0),
    )
    return button


def _require(state: Snapshot, parts: Any) -> None:
    if not state.tables.keys() >= set(parts):
        raise InputError("that has not been computed; press Compute or Resume first")


def _offer(select: Any, options: dict[str, str]) -> None:
    if select.options != options:
        kept = (
            select.value if select.value in options.values() else next(iter(options.values()), None)
        )
        select.param.update(options=options, value=kept)
