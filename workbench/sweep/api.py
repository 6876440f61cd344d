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
    """Compute a lab's summary at every combination of some of its settings.

    Parameters
    ----------
    lab
        One of `workbench.labs.available()`, or any `Lab` class, which is sent to the workers.
    grid
        Each swept setting's values: a list, or a range such as
        `{"start": 0.1, "stop": 10, "points": 20, "scale": "log"}`. At most 1,000,000 points in all.
    fixed
        The settings that are the same at every point.
    out
        A folder in which rows are stored as they arrive. Points already there are not computed
        again.
    preset
        The key of the lab's preset to start from.
    repeats
        How many times to compute each point, each on another seed.
    seed
        The number from which each point's seed is derived.
    workers
        The number of local processes. By default, one for each core.
    scheduler
        The address of a Dask scheduler, or a client, to use in place of local processes.
    wait
        How many seconds to wait whenever the scheduler has no workers.
    retry_failed
        Whether to compute again the points in `out` that failed.
    progress
        Whether to show progress. By default, only in a terminal or a notebook.

    Returns
    -------
    DataFrame
        A row for each point, with its settings, its values and their kinds. A failed point has its
        reason in the `error` column.

    Raises
    ------
    ClusterError
        If the cluster is lost. `out` keeps the finished points.

    Examples
    --------
    >>> table = run("spr", {"epsilon": [1, 2, 4]}, out="results")  # doctest: +SKIP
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
