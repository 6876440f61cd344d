"""A result as files: CSV tables, charts, JSON, a one-file HTML report, and its Python."""

import base64
import re
from collections.abc import Collection, Mapping
from html import escape
from os import PathLike
from pathlib import Path

import pandas as pd

import workbench
from workbench.core import InputError
from workbench.labs import Lab, Result, links
from workbench.views.export import figure
from workbench.views.panels import Chart, View, view_of
from workbench.views.render import markup, prose

CHART_FORMATS = ("svg", "pdf", "png")
Tables = Mapping[str, pd.DataFrame]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_REPORT_CSS = """
body { font-family: Roboto, Helvetica, Arial, sans-serif; max-width: 920px; margin: 24px auto;
  padding: 0 16px; color: #1c1c1c; background: white; }
section { margin: 28px 0; break-inside: avoid; } img { max-width: 100%; }
.wb-scroll { max-height: none; }
"""


def to_csv(table: pd.DataFrame) -> bytes:
    """Return a table at full precision. Text that a spreadsheet would run gains a leading '."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
        return f"'{cell}" if risky else cell

    safe = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, table.iloc[:, position].astype(object).map(inert))
    text: str = safe.rename(columns=inert).to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig")  # the mark tells Excel that ε is not two Latin letters


def chart_file(
    chart: Chart, lab: Lab, tables: Tables, kind: str, pinned: tuple[Lab, Tables] | None = None
) -> bytes:
    """Return one of a lab's charts in one of `CHART_FORMATS`."""
    under = chart.of(*pinned) if pinned and chart.pin else None
    return figure.render(chart.of(lab, tables), chart.title, kind, wide=chart.wide, pinned=under)


def report(result: Result, tables: Tables, view: View) -> str:
    """Return one HTML file that needs no network and runs no script."""
    lab, sections = result.lab, []
    for panel in view.panels:
        if not all(map(lab.offers, panel.parts)):
            continue
        if not tables.keys() >= set(panel.parts):
            body = markup.heading(panel.title) + markup.tag("p", "note", "Not computed.")
        elif isinstance(panel, Chart):
            image = base64.b64encode(chart_file(panel, lab, tables, "svg")).decode()
            body = f'<img alt="{escape(panel.title)}" src="data:image/svg+xml;base64,{image}">'
        else:
            body = markup.heading(panel.title) + markup.table(panel, tables[panel.part])
        sections.append(body + markup.tag("p", "caption", panel.caption))
    if view.how_it_works:
        sections.append(markup.heading("How it works") + prose.to_html(view.how_it_works))
    sections.append(
        markup.heading("Python for this result")
        + markup.tag("pre", "code", links.to_python(lab))
        + markup.tag("p", "note", f"Made with dp-workbench {workbench.__version__}.")
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(lab.title)}</title><style>{markup.CSS}{_REPORT_CSS}</style>"
        f"<h1>{escape(lab.title)}</h1>{markup.tag('p', 'lead', lab.question)}"
        f"{markup.answer(result)}<section>{'</section><section>'.join(sections)}</section></html>"
    )


def save_all(
    result: Result, folder: str | PathLike[str], requested: Collection[str] = ()
) -> list[Path]:
    """Write every export into a new or empty folder."""
    checked = check_folder(folder)
    return write(result, tables_to_save(result, requested), checked)


def tables_to_save(result: Result, requested: Collection[str] = ()) -> Tables:
    """Compute a result's tables; those that wait to be asked for, only if `requested`."""
    names = [name for name in result.tables if not result.lab.parts()[name].on_request]
    return {name: result.table(name) for name in dict.fromkeys([*names, *requested])}


def write(result: Result, tables: Tables, folder: Path) -> list[Path]:
    """Write a result, these of its tables, and the charts that they draw."""
    lab, view = result.lab, view_of(type(result.lab))
    files = {
        "result.json": result.to_json().encode(),
        "reproduce.py": links.to_python(lab).encode(),
        "report.html": report(result, tables, view).encode(),
        **{f"{name}.csv": to_csv(table) for name, table in tables.items()},
    }
    for name, chart in view.charts.items():
        if tables.keys() >= set(chart.parts):
            files |= {
                f"{name}.{kind}": chart_file(chart, lab, tables, kind) for kind in CHART_FORMATS
            }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"folder {str(folder)!r} cannot be written: {error.strerror}") from None
    return [folder / name for name in files]


def check_folder(folder: str | PathLike[str]) -> Path:
    """Refuse a place where writing could replace somebody's files."""
    path = Path(folder).expanduser()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"folder must be new or empty, got {str(folder)!r}")
    return path
