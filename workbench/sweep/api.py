"""Sweeping from Python."""

import logging
from collections.abc import Mapping
from contextlib import closing
from os import PathLike
from typing import Any

import pandas as pd

from workbench.labs import Lab
from workbench.sweep import engine, folder, table
from workbench.sweep.points import Points
from workbench.sweep.spec import Spec
from workbench.sweep.status import Status, progress_bar

_log = logging.getLogger("workbench.sweep")


def run(
    lab: str | type[Lab],
    grid: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    preset: str | None = None,
    repeats: int = 1,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    wait: float = 60.0,
    retry_failed: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Compute a lab's summary at every combination in `grid`, and return a row for each.

    `grid` maps settings to lists, or to ranges such as
    `{"start": 0.1, "stop": 10, "points": 20, "scale": "log"}`. With `out`, rows are stored as
    they arrive, and points already in that folder are not computed again, unless they failed
    and `retry_failed` is on. A failed point has its reason in the `error` column.

    The work runs on `workers` local processes, by default one for each core, or on `scheduler`,
    an address or a Dask client, waiting at most `wait` seconds whenever that has no workers.
    """
    spec = Spec.of(lab, grid, fixed, preset=preset, repeats=repeats, seed=seed)
    points, status = Points(spec), Status(spec.size)
    place = engine.Place(scheduler, workers, wait)
    place.check(points)
    if out is None:
        tables = []
        with (
            progress_bar(spec.lab.key, progress) as show,
            closing(engine.compute(points, place, status)) as batches,
        ):
            for batch in batches:
                if batch is not None:
                    tables.append(batch.rows)
                show(status)
        rows = table.join(tables)
    else:
        with folder.writing(out, points) as writer:
            with progress_bar(spec.lab.key, progress) as show:
                engine.complete(writer, points, place, status, show, retry_failed=retry_failed)
            writer.save()
            rows = writer.rows([points[index].key for index in range(spec.size)])
    result = table.frame(rows, spec.written()["grid"])
    if status.failed:
        first = result["error"].dropna().iloc[0]
        _log.warning("%s; see the 'error' column. The first says: %s", status, first)
    return result
