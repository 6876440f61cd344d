"""Each numeric setting at its least and greatest value: the time and memory that a page takes.

Name labs as arguments to try only those.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks import harness
from workbench import InputError, labs
from workbench.labs.corners import extremes, using
from workbench.labs.setting_types import Number
from workbench.views.panels import view_of
from workbench.views.render import live_chart

ANSWER_SECONDS, PAGE_SECONDS, GIGABYTES = 30, 120, 2


class Cost(NamedTuple):
    answer: float
    page: float
    gigabytes: float


def cost(key: str, name: str, value: float | None) -> Cost:
    """Compute and draw what a page would. Any error but `InputError` ends the benchmark."""
    lab, start = using(labs.find(key), name).replace(**{name: value}), time.perf_counter()
    results: list[labs.Result] = []
    or_refusal(lambda: results.append(labs.Result.of(lab)))
    answered = time.perf_counter() - start
    for result in results:
        tables = {}
        for part in result.tables:
            if not lab.parts()[part].on_request:
                tables[part] = or_refusal(result.table, part)
        found = {part: table for part, table in tables.items() if table is not None}
        for chart in view_of(type(lab)).charts.values():
            if (drawn := chart.of(lab, found)) is not None:
                live_chart.as_bokeh(drawn)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return Cost(answered, time.perf_counter() - start, peak)


def or_refusal(work: Callable[..., object], *arguments: object) -> object:
    try:
        return work(*arguments)
    except InputError:
        return None


def main(keys: list[str]) -> None:
    harness.heading("Extreme settings: slowest answer; slowest whole page; most memory")
    for key in keys:
        lab = labs.find(key)
        lab.warm()
        corners = [
            (key, name, value)
            for name, setting in lab.settings().items()
            if isinstance(setting, Number)
            for value in extremes(setting)
        ]
        # A fresh fork for each, so that its peak memory is its own.
        with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
            costs = pool.starmap(cost, corners, chunksize=1)
        worst = [
            max(zip(each, corners, strict=True), key=lambda pair: pair[0])
            for each in zip(*costs, strict=True)
        ]
        limits = ANSWER_SECONDS, PAGE_SECONDS, GIGABYTES
        harness.row(
            f"`{key}`, {len(corners)} values",
            "; ".join(
                f"{size:.1f} {unit} (`{name}` = {value})"
                for (size, (_, name, value)), unit in zip(worst, ("s", "s", "GB"), strict=True)
            ),
            "{} s; {} s; {} GB".format(*limits),
            all(size <= limit for (size, _), limit in zip(worst, limits, strict=True)),
        )


if __name__ == "__main__":
    main(sys.argv[1:] or labs.available())
