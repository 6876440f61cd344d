"""A chart as an SVG, PDF or PNG file, drawn by Matplotlib so that no browser is needed."""

import io
from typing import Any

import holoviews as hv
import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, LogFormatter

from workbench.views.render import live_chart

_SIZE_INCHES = {False: (6.0, 3.9), True: (9.0, 3.9)}
# Users' labels are text, not formulas; fonts are embedded so that journals accept the PDF.
_SETTINGS: Any = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "workbench",
    "font.size": 10,
}
_DASHES = {"dotdash": "dashdot"}
_MARKERS = {
    "circle": "o",
    "square": "s",
    "triangle": "^",
    "inverted_triangle": "v",
    "diamond": "D",
    "cross": "+",
    "plus": "P",
    "star": "*",
    "hex": "h",
    "dash": "_",
    "dot": ".",
}
_FILLED = (
    hv.Area,
    hv.Spread,
    hv.Histogram,
    hv.Polygons,
    hv.Rectangles,
    hv.Bars,
    hv.HSpan,
    hv.VSpan,
)
_POINTS = (hv.Scatter, hv.Points)
_BOKEH_ONLY = (
    "hooks",
    "colorbar",
    "title",
    "legend_position",
    "legend_cols",
    "legend_opts",
    "xformatter",
    "yformatter",
    "aspect",
    "fontsize",
    "colorbar_opts",
    "gridstyle",
)


def render(chart: Any, title: str, kind: str, *, wide: bool = False, pinned: Any = None) -> bytes:
    """Return the file for a chart that carries Bokeh options."""
    previous = hv.Store.current_backend
    renderer = hv.renderer("matplotlib")
    hv.Store.set_current_backend(previous)
    own = live_chart.options(chart) if isinstance(chart, hv.Overlay) else {}
    layers = live_chart.with_pinned(chart, pinned)
    drawn = [_translated(layer, live_chart.options(layer)) for layer in layers if _has_data(layer)]
    overlay = _translated(hv.Overlay(drawn or [hv.Curve([])]), own)
    with mpl.rc_context(_SETTINGS):
        figure = Figure(figsize=_SIZE_INCHES[wide])
        axes = figure.add_subplot()
        # HoloViews places a colour bar by hand, in the figure as it sized it, so we add our own.
        colour_bars = [layer for layer in drawn if live_chart.options(layer).get("colorbar")]
        renderer.get_plot(overlay.opts(aspect="auto", backend="matplotlib"), fig=figure, axis=axes)
        figure.set_size_inches(_SIZE_INCHES[wide])
        if shaded := [
            art for art in (*axes.images, *axes.collections) if art.get_array() is not None
        ]:
            for layer in colour_bars[:1]:
                label = live_chart.options(layer).get("clabel") or layer.vdims[0].label
                _plain_powers(figure.colorbar(shaded[0], ax=axes, label=label).ax.yaxis)
        _finish(axes, title)
        file = io.BytesIO()
        figure.savefig(file, format=kind, dpi=200, bbox_inches="tight")
    return file.getvalue()


def _has_data(layer: Any) -> bool:
    return isinstance(layer, hv.Annotation) or len(layer) > 0


def _finish(axes: Any, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=11)
    axes.set_title("")
    if (legend := axes.get_legend()) is not None:
        labels = [text.get_text() for text in legend.get_texts()]
        axes.legend(
            legend.legend_handles, labels, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False
        )
    _plain_powers(axes.xaxis)
    _plain_powers(axes.yaxis)
    for label in axes.get_xticklabels():
        if label.get_rotation():
            label.set_horizontalalignment("right")


def _plain_powers(axis: Any) -> None:
    """Label a log axis without formulas, which are switched off."""
    if axis.get_scale() == "log" and not isinstance(axis.get_major_locator(), FixedLocator):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(LogFormatter(labelOnlyBase=False))


def _translated(layer: Any, given: dict[str, Any]) -> Any:
    """Return a copy that has, for Matplotlib, each Bokeh option with a counterpart."""
    filled, points = isinstance(layer, _FILLED), isinstance(layer, _POINTS)
    renamed = {
        "line_width": "linewidth",
        "line_dash": "linestyle",
        "fill_color": "color",
        "fill_alpha": "alpha",
        "line_color": "edgecolor" if filled or points else "color",
        "line_alpha": "" if filled or points else "alpha",
        "text_color": "color",
        "size": "s",
    }
    options = {
        renamed.get(name, name): value for name, value in given.items() if name not in _BOKEH_ONLY
    }
    if filled and "color" in options and not isinstance(layer, hv.Bars):
        # HoloViews has a default for one or the other, but maps a column through only one.
        by_column = options["color"] in layer.dimensions(label=True)
        options["facecolor"] = options.pop("color") if by_column else options["color"]
    if "s" in options:
        size = options["s"]
        options["s"] = (hv.dim(size) if isinstance(size, str) else size) ** 2 * 0.6
    if "linewidth" in options and not isinstance(options["linewidth"], str):
        options["linewidth"] = options["linewidth"] * 0.75
    if filled and given.get("line_alpha") == 0:
        options["linewidth"] = 0
    for name, table in ("linestyle", _DASHES), ("marker", _MARKERS):
        if isinstance(options.get(name), str):
            options[name] = table.get(options[name], options[name])
    if isinstance(options.get("linestyle"), list | tuple):
        options["linestyle"] = "dashed"
    known = hv.Store.options(backend="matplotlib")[type(layer).__name__]
    allowed = {name for group in known.groups.values() for name in group.allowed_keywords}
    kept = {name: value for name, value in options.items() if name in allowed and value is not None}
    return layer.opts(clone=True, backend="matplotlib", **kept) if kept else layer
