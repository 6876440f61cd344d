"""The contract that every lab keeps, ours or anyone's."""

import io
import re
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from workbench.core import InputError, Kind
from workbench.labs import declaration, links, pickling
from workbench.labs.corners import corners, starting_points
from workbench.labs.lab import Lab
from workbench.labs.result import Result
from workbench.labs.summary import Summary, Value

__all__ = ["check_lab"]

# A label that names ε or δ, but not as in "Error at this ε", "An ε-DP test" or "Nominal ε: mean".
_PRIVACY_LABEL = re.compile(
    r"(?<!\bat )(?<!\bper )(?<!\bthis )\b(ε|δ|[Ee]psilon|[Dd]elta)\b(?!-| ?=|.*: )"
)
_OUTWARD = {Kind.UPPER_BOUND: "up", Kind.LOWER_BOUND: "down"}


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
        Each table can be computed, and reads only the settings that it declares.
    kinds
        Some value has a kind, and ε and δ always do. Upper bounds round up and lower bounds
        down; an exact or estimated ε or δ rounds up.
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
    for place, corner in corners(lab).items():
        with _failing_as(f"at {place}"), suppress(InputError):
            for summary in corner.summaries():
                _check_summary(summary)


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
    for name in filter(lab().offers, lab.parts()):
        if not lab.parts()[name].slow:
            with _failing_as(f"in the table {name!r}"), suppress(InputError):
                first, second = (deque(lab().stream(name), maxlen=1)[0] for _ in range(2))
                _require(first.equals(second), "it differs each time; use a `seed` setting")


def _run_python(lab: Lab) -> Result:
    # The script's own way to the class may need another folder, or a notebook's cells.
    setup, named = links.lab_in_python(type(lab))
    names: dict[str, Any] = {named: type(lab)}
    with redirect_stdout(io.StringIO()):
        exec(links.to_python(lab).replace(setup, "", 1), names)
    result: Result = names["result"]
    return result


def _check_reads(lab: type[Lab]) -> None:
    tried = set()
    # At a bound or another option, a table may take a branch that reads another setting.
    for place, corner in (starting_points(lab) | corners(lab)).items():
        try:
            next(corner.summaries())
        except InputError:
            continue
        for name in filter(corner.offers, lab.parts()):
            part = lab.parts()[name]
            case = name if part.slow else (name, corner.values_of(part.reads))
            if case not in tried:
                tried.add(case)
                with _failing_as(f"in the table {name!r} at {place}"), suppress(InputError):
                    _require(deque(corner.stream(name), maxlen=1), "it yields nothing")


def _check_kinds(lab: type[Lab]) -> None:
    for place, start in starting_points(lab).items():
        with _failing_as(f"at {place}"):
            _check_values(values := Result.of(start).summary.values)
            _require(any(value.kind for value in values.values()), "no value has a kind")
    for place, corner in corners(lab, numbers=False).items():
        with _failing_as(f"at {place}"), suppress(InputError):
            _check_values(Result.of(corner).summary.values)


def _check_values(values: Mapping[str, Value]) -> None:
    for name, value in values.items():
        kind, rounding = value.kind, value.rounding
        _require(kind is None or kind in list(Kind), f"{name!r} has an unknown kind")
        _require(rounding in ("nearest", "up", "down"), f"{name!r} has an unknown rounding")
        if not isinstance(value.value, float | int) or isinstance(value.value, bool):
            continue
        is_privacy = name in ("epsilon", "delta") or _PRIVACY_LABEL.search(value.label)
        _require(kind or not is_privacy, f"{name!r} needs a kind: exact, a bound or an estimate")
        if kind is None or isinstance(value.value, int):  # whole numbers are written in full
            continue
        if kind in _OUTWARD:
            _require(rounding == _OUTWARD[kind], f"{name!r} must round {_OUTWARD[kind]}: {kind}")
        elif is_privacy:
            # A confidence bound may lie on either side.
            ways = ("up", "down") if kind == Kind.CONFIDENCE_BOUND else ("up",)
            _require(rounding in ways, f"{name!r} must round {' or '.join(ways)}")


def _check_exports(lab: type[Lab]) -> None:
    # Imported here, so that the other checks load no user-interface library.
    from workbench.views.export import files, options
    from workbench.views.panels import view_of
    from workbench.views.render import live_chart

    with _failing_as("in being sent to a worker"):
        pickling.check_loads_elsewhere(pickling.dumps(lab()))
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
