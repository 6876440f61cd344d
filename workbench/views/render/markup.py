"""HTML shared by pages, notebooks and reports. Every text that passes through is escaped."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

import pandas as pd

from workbench.core.formatting import Rounding
from workbench.labs import Lab, Result
from workbench.labs.session import BUSY, Snapshot, Task
from workbench.labs.summary import format_cell
from workbench.views.panels import Table

MAX_ROWS, MAX_COLUMNS, MAX_CELL_LENGTH = 100, 60, 400

# Greys are translucent and text inherits its colour, so that one sheet serves light and dark.
CSS = """
.wb-answer { font-size: clamp(1.1rem, 4vw, 1.45rem); font-weight: 500; line-height: 1.35;
  margin: 0 0 12px; overflow-wrap: anywhere; }
.wb-values { display: grid; grid-template-columns: repeat(auto-fit, minmax(112px, 1fr));
  gap: 8px; margin: 0; }
.wb-values > div { background: #8881; border-radius: 6px; padding: 6px 10px; display: grid;
  grid-row: span 2; grid-template-rows: subgrid; gap: 2px; }
.wb-label, .wb-kind, .wb-note, .wb-caption, .wb-state { font-size: 0.8rem; opacity: 0.78; }
.wb-value { font-size: 1.1rem; font-weight: 500; overflow-wrap: anywhere; }
.wb-kind, .wb-pinned { display: block; font-weight: 400; }
.wb-pinned { font-size: 0.8rem; }
.wb-note, .wb-caption { margin: 6px 0 0; line-height: 1.4; overflow-wrap: anywhere; }
.wb-warning, .wb-error { border-left: 4px solid #E69F00; background: #E69F0022; margin: 8px 0;
  padding: 6px 10px; border-radius: 4px; font-size: 0.9rem; overflow-wrap: anywhere; }
.wb-error { border-color: #D55E00; background: #D55E0022; }
.wb-lead { margin: 0 0 6px; font-size: 0.9rem; opacity: 0.78; }
.wb-question { margin: 0; font-size: 1rem; line-height: 1.45; }
.wb-prose { font-size: 0.9rem; line-height: 1.5; }
.wb-prose svg { display: block; margin: 10px auto; max-width: 100%; }
.wb-stale { opacity: 0.45; }
.wb-title { font-size: 1rem; font-weight: 500; margin: 0; }
.wb-state { font-weight: 400; margin-left: 8px; }
.wb-scroll { overflow: auto; max-height: 720px; }
.wb-table { border-collapse: collapse; width: 100%; font-size: 0.85rem; }
.wb-table th, .wb-table td { padding: 6px 8px; text-align: left; border-bottom: 1px solid #8884; }
.wb-table .wb-long { min-width: 14em; }
.wb-table .wb-short { white-space: nowrap; }
.wb-table .wb-number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.wb-code { background: #8881; border-radius: 6px; padding: 8px 10px; margin: 4px 0 10px;
  font-size: 0.8rem; white-space: pre-wrap; overflow-wrap: anywhere; user-select: all; }
"""


def tag(name: str, css_class: str, text: str) -> str:
    """Return one element holding plain text."""
    return f'<{name} class="wb-{css_class}">{escape(text)}</{name}>'


def errors(messages: Iterable[str]) -> str:
    return "".join(f'<p class="wb-error" role="alert">{escape(text)}</p>' for text in messages)


def answer(result: Result, pinned: Result | None = None) -> str:
    """Return the sentence, its warnings, the values with their kinds, and the notes."""
    summary, earlier = result.summary, pinned.summary.values if pinned else {}
    cells = []
    for name, value in summary.values.items():
        kind = " " + tag("span", "kind", value.kind) if value.kind else ""
        before = ""
        if name in earlier and earlier[name].label == value.label:
            other = earlier[name].kind
            differs = f" ({other})" if other and other != value.kind else ""
            before = tag("span", "pinned", f"pinned: {earlier[name].text}{differs}")
        cells.append(
            f"<div><div class='wb-label'>{escape(value.label)}</div>"
            f"<div class='wb-value'>{escape(value.text)}{kind}{before}</div></div>"
        )
    pin = [_pin_note(result.lab, pinned)] if pinned else []
    return "".join(
        [
            tag("p", "answer", summary.answer),
            *(tag("p", "warning", text) for text in summary.warnings),
            f'<div class="wb-values">{"".join(cells)}</div>',
            *(tag("p", "note", text) for text in (*pin, *summary.notes)),
        ]
    )


def live_answer(state: Snapshot) -> str:
    """Return the answer, marked if it is not the one for the settings as they stand."""
    banner = errors(state.errors)
    if (diagnostics := state.summary.diagnostics) is not None:
        banner += "".join(tag("p", "note", text) for text in diagnostics.remarks)
        banner += plain_table(diagnostics.rows, verbatim=True)
    if state.result is None:
        return banner or tag("p", "answer", _progress(state.summary) or "Working…")
    body = answer(state.result, state.pinned.result if state.pinned else None)
    if banner:
        banner += tag("p", "note", "Below is the last good result, not one for this input.")
    elif state.summary.state == "cancelled":
        banner = tag("p", "warning", "Cancelled: this is not the full answer for these settings.")
    elif state.result.lab is state.wanted:
        return body
    return f'{banner}<div class="wb-stale">{body}</div>'


def status(state: Snapshot, *, drawing: bool = False) -> str:
    """Return a progress bar for the work in hand, or say that there is none."""
    busy = state.in_state(*BUSY)
    measured = [task for task in busy if task.fraction is not None]
    if not measured:
        idle = "" if state.errors or state.in_state("cancelled", "failed") else "Up to date"
        return tag("span", "state", "Updating…" if busy or drawing else idle)
    task = measured[0]
    bar = f'<progress aria-label="Progress" value="{task.fraction:.2f}"></progress>'
    return bar + tag("span", "state", task.message or "Updating…")


def heading(title: str, tasks: Sequence[Task] = ()) -> str:
    """Return a panel's title, with the state of its tables unless they are finished."""
    state = next(filter(None, map(_progress, tasks)), "")
    failures = errors({task.message for task in tasks if task.state == "failed"})
    return f'<h2 class="wb-title">{escape(title)}{tag("span", "state", state)}</h2>{failures}'


def table(panel: Table, rows: pd.DataFrame) -> str:
    """Return a panel's table, cut to a size that a page can show."""
    if panel.verbatim:
        return plain_table(rows, verbatim=True)
    labels = {name: label for name, label in panel.columns.items() if name in rows}
    shown = rows[list(labels)].set_axis(labels.values(), axis=1) if labels else rows
    rounding = {labels.get(name, name): way for name, way in panel.rounding.items()}
    return plain_table(shown, rounding)


def plain_table(
    rows: pd.DataFrame, rounding: Mapping[str, Rounding] | None = None, *, verbatim: bool = False
) -> str:
    """Return any table. `rounding` names columns that round up or down; `verbatim` rounds none."""
    shown = rows.iloc[:MAX_ROWS, :MAX_COLUMNS]
    aligned = [
        ' class="wb-number"'
        if column.dtype.kind in "iuf"
        else f' class="wb-{"short" if all(len(str(cell)) <= 26 for cell in column) else "long"}"'
        for _, column in shown.items()
    ]
    ways = [(rounding or {}).get(name, "nearest") for name in shown.columns]

    def text(value: object, way: Rounding) -> str:
        plain = verbatim and not pd.isna(value)
        return escape((str(value) if plain else format_cell(value, way))[:MAX_CELL_LENGTH])

    def line(cell: str, values: Iterable[object]) -> str:
        cells = (
            f"<{cell}{align}>{text(value, way)}</{cell}>"
            for value, align, way in zip(values, aligned, ways, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", row) for row in shown.to_numpy(dtype=object))
    cut = ""
    if shown.shape != rows.shape:
        size = "{:,} rows and {:,} columns"
        cut = tag(
            "p", "note", f"Showing {size.format(*shown.shape)} of {size.format(*rows.shape)}."
        )
    return (
        f'<div class="wb-scroll" tabindex="0"><table class="wb-table">'
        f"<thead>{line('th', shown.columns)}</thead><tbody>{body}</tbody></table></div>{cut}"
    )


def _progress(task: Task) -> str:
    if task.state in BUSY:
        return "Updating…" if task.fraction is None else f"Updating… {task.fraction:.0%}"
    return {"cancelled": "Cancelled", "on request": "Computed on request"}.get(task.state, "")


def _pin_note(lab: Lab, pinned: Result) -> str:
    now, settings = lab.in_use(), lab.settings()
    differences = [
        f"{settings[name].label} = {settings[name].spell(value)[:40] or 'blank'}"
        for name, value in pinned.settings.items()
        if name in now and now[name] != value
    ]
    if not differences:
        return "Pinned. Change a setting to compare with this result."
    return f"Pinned, and faded in the charts: {'; '.join(differences)}. {pinned.answer}"
