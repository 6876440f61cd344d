"""The contract that every lab keeps, ours or anyone's."""

import io
import re
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import cloudpickle

from workbench.core import InputError, Kind
from workbench.labs import declaration, links
from workbench.labs.corners import extremes, starting_points, using
from workbench.labs.lab import Lab
from workbench.labs.result import Result
from workbench.labs.setting_types import Number
from workbench.labs.summary import Summary, Value

__all__ = ["check_lab"]

_PRIVACY_PARAMETER = re.compile(r"(privacy )?(ε|δ|epsilon|delta)\b", re.IGNORECASE)
_WRONG_WAY = {Kind.UPPER_BOUND: "down", Kind.LOWER_BOUND: "up"}


def check_lab(lab: type[Lab], *, only: Collection[str] | None = None) -> None:
    """Test that a lab works as a page, a command, widgets and a sweep. Call it from your tests.

    It cannot tell whether the lab's mathematics is right.

    Parameters
    ----------
    lab
        The class.
    only
        The checks to run, from those under Notes. By default, all.

    Raises
    ------
    AssertionError
        At the first fault, naming the check and the settings at which it failed.

    Notes
    -----
    The key, the names of the settings, their defaults and sliders are always checked.

    presets
        The defaults and every preset give an answer.
    bounds
        Each number at either bound, and each option of a choice or a switch, gives an answer
        with no NaN, or an `InputError`.
    links
        A link, and the exported Python, give the same settings and the same result.
    reads
        Each table reads only the settings that it declares.
    kinds
        Some value has a kind, and ε and δ always do. They round up unless they are lower
        bounds, and no bound rounds towards the true value.
    exports
        The lab can be sent to a worker, its charts draw, and `workbench.save` writes every file
        with no chart option left out.

    Examples
    --------
    >>> from workbench import labs
    >>> check_lab(labs.find("spr"), only=["presets", "kinds"])
    """
    name = getattr(lab, "__name__", "The lab")
    if faults := list(declaration.faults(lab)):
        raise AssertionError(f"{name} is declared wrongly: {'; '.join(faults)}")
    if unknown := set(only or ()) - CHECKS.keys():
        raise InputError(f"only must be among {list(CHECKS)}, got {sorted(unknown)}")
    for check in CHECKS if only is None else only:
        with _failing_as(f"{name} fails the {check} check"):
            CHECKS[check](lab)


def _check_presets(lab: type[Lab]) -> None:
    for place, start in starting_points(lab).items():
        with _failing_as(f"at {place}"):
            _check_summary(Result.of(start).summary)


def _check_bounds(lab: type[Lab]) -> None:
    for name, setting in lab.settings().items():
        for value in extremes(setting):
            with _failing_as(f"at {name}={value!r}"):
                corner = using(lab, name).replace(**{name: value})
                with suppress(InputError):
                    _check_summary(next(corner.summaries()))


def _check_summary(summary: Summary) -> None:
    _require(isinstance(summary.answer, str) and summary.answer, "the answer must be a sentence")
    _require(not re.search(r"\bnan\b", summary.answer), f"the answer has NaN: {summary.answer}")
    for remarks in summary.warnings, summary.notes:
        _require(not isinstance(remarks, str), "warnings and notes must be lists of sentences")
    for name, value in summary.values.items():
        _require(isinstance(value, Value), f"{name!r} must be a Value")
        scalar = value.value is None or isinstance(value.value, float | int | str)
        _require(scalar, f"the value {name!r} must be a number, text or None")
        _require(not value.kind or value.value == value.value, f"the value {name!r} is NaN")


def _check_links(lab: type[Lab]) -> None:
    for place, start in starting_points(lab).items():
        with _failing_as(f"at {place}"):
            query = links.to_query(start)
            _require(query is not None, "the settings are too long for a link")
            linked, rejected = links.from_query(lab, dict(parse_qsl(query, keep_blank_values=True)))
            _require(not rejected, "; ".join(rejected.values()))
            _require(linked.in_use() == start.in_use(), f"its link opens {linked!r}")
            _require(
                _run_python(start).to_json() == Result.of(start).to_json(),
                "its Python gives another result; take any randomness from a `seed` setting",
            )


def _run_python(lab: Lab) -> Result:
    # The script's own way to the class may need another folder, or a notebook's cells.
    setup, named = links.lab_in_python(type(lab))
    names: dict[str, Any] = {named: type(lab)}
    with redirect_stdout(io.StringIO()):
        exec(links.to_python(lab).replace(setup, "", 1), names)
    result: Result = names["result"]
    return result


def _check_reads(lab: type[Lab]) -> None:
    starts = starting_points(lab)
    # Another option may take a table down a branch that reads another setting.
    options = {
        f"{name}={value!r}": using(lab, name).replace(**{name: value})
        for name, setting in lab.settings().items()
        if not isinstance(setting, Number)
        for value in extremes(setting)
        if value != setting.default
    }
    tried = set()
    for place, corner in (starts | options).items():
        try:
            next(corner.summaries())
        except InputError:
            continue
        for name, part in lab.parts().items():
            if corner.offers(name) and not (part.slow and name in tried):
                tried.add(name)
                with _failing_as(f"in the table {name!r} at {place}"), suppress(InputError):
                    _require(deque(corner.stream(name), maxlen=1), "it yields nothing")


def _check_kinds(lab: type[Lab]) -> None:
    for place, start in starting_points(lab).items():
        with _failing_as(f"at {place}"):
            values = Result.of(start).summary.values
            for name, value in values.items():
                _check_kind(name, value)
            _require(any(value.kind for value in values.values()), "no value has a kind")


def _check_kind(name: str, value: Value) -> None:
    _require(value.kind is None or value.kind in list(Kind), f"{name!r} has an unknown kind")
    _require(value.rounding in ("nearest", "up", "down"), f"{name!r} has an unknown rounding")
    if value.kind and value.rounding == _WRONG_WAY.get(value.kind):
        raise AssertionError(f"{name!r} is a {value.kind} but rounds {value.rounding}")
    if isinstance(value.value, float) and (
        _PRIVACY_PARAMETER.fullmatch(name) or _PRIVACY_PARAMETER.match(value.label)
    ):
        _require(value.kind, f"{name!r} needs a kind: exact, a bound or an estimate")
        safe = {Kind.LOWER_BOUND: ("down",), Kind.CONFIDENCE_BOUND: ("up", "down")}
        ways = safe.get(value.kind, ("up",)) if value.kind else ()
        _require(value.rounding in ways, f"{name!r} must round {' or '.join(ways)}")


def _check_exports(lab: type[Lab]) -> None:
    # Imported here, so that the other checks load no user-interface library.
    from workbench.views.export import files, options
    from workbench.views.panels import view_of
    from workbench.views.render import live_chart

    with _failing_as("in being sent to a worker"):
        cloudpickle.dumps(lab())
    view = view_of(lab)
    exported: list[set[str]] = []
    for place, start in starting_points(lab).items():
        offered = set(filter(start.offers, lab.parts()))
        if exported and offered <= set().union(*exported):
            continue
        exported.append(offered)
        with (
            _failing_as(f"at {place}"),
            tempfile.TemporaryDirectory() as folder,
            warnings.catch_warnings(action="error", category=options.ChartOptionWarning),
        ):
            result = Result.of(start)
            tables = files.tables_to_save(result)
            files.write(result, tables, Path(folder))
            for chart in view.charts.values():
                if (drawn := chart.of(start, tables)) is not None:
                    live_chart.as_bokeh(drawn, pinned=drawn)


CHECKS: dict[str, Callable[[type[Lab]], None]] = {
    "presets": _check_presets,
    "bounds": _check_bounds,
    "links": _check_links,
    "reads": _check_reads,
    "kinds": _check_kinds,
    "exports": _check_exports,
}


def _require(condition: object, fault: str) -> None:
    if not condition:  # `assert` would vanish under python -O
        raise AssertionError(fault)


@contextmanager
def _failing_as(place: str) -> Iterator[None]:
    """Turn any failure into an AssertionError that says where it happened."""
    try:
        yield
    except AssertionError as error:
        raise AssertionError(f"{place}: {error}") from error.__cause__ or error
    except Exception as error:
        raise AssertionError(f"{place}: {type(error).__name__}: {error}") from error
