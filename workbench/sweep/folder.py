"""A sweep on disk: Parquet parts and a manifest, each replaced atomically.

pandas skips names that begin with "_" or ".", so it reads the folder as one table. It takes
the columns from the first part, so that part is always the first to gain a new one.
"""

import json
import os
import time
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

import filelock
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import workbench
from workbench.core import InputError
from workbench.labs import registry
from workbench.sweep import inputs, table
from workbench.sweep.points import Points

FOLDER_FORMAT = 1
MANIFEST = "_manifest.json"
_LOCK, _UNFINISHED = ".lock", ".unfinished"
_FULL_PART = 10_000  # rows; until then a part is rewritten, so slow sweeps leave few files
_SAVE_EVERY = 1.0  # seconds


def load(folder: str | PathLike[str]) -> pd.DataFrame:
    """Read a sweep's folder, finished or not.

    Parameters
    ----------
    folder
        What `run` was given as `out`.

    Returns
    -------
    DataFrame
        Every stored point, in the order of the last grid.

    Examples
    --------
    >>> load("results").plot(x="epsilon", y="respondents")  # doctest: +SKIP
    """
    path = Path(folder).expanduser()
    manifest = _read_manifest(path)
    if manifest is None:
        raise InputError(f"folder {str(path)!r} holds no sweep: it has no {MANIFEST}")
    parts = [_read_part(part) for part in _parts(path)]
    if not parts:
        return pd.DataFrame()
    if manifest["format_version"] != FOLDER_FORMAT:
        warnings.warn(
            f"folder {str(path)!r} has format {manifest['format_version']}, which this release "
            "does not know; its rows are returned as they are stored",
            stacklevel=2,
        )
        return table.join(parts).to_pandas()
    return table.frame(table.join(parts), manifest["spec"]["grid"])


class Writer:
    """Adds rows to a folder that this run has locked."""

    def __init__(self, path: Path, points: Points, manifest: dict[str, Any]) -> None:
        self._path = path
        self._manifest = manifest
        self._empty = table.Rows(points.spec.lab).table()
        self._schemas = {part: _read_part(part, rows=False).schema for part in _parts(path)}
        last = max((int(part.stem.removeprefix("part-")) for part in self._schemas), default=-1)
        # One attribute, so that Ctrl-C cannot fall between changing the number and the rows.
        self._open: tuple[int, list[pa.Table]] = (last + 1, [])
        self._unsaved = False
        self._saved_at = -_SAVE_EVERY

    def failures(self) -> dict[str, bool]:
        """Return the key of every stored point, and whether that point failed."""
        found: dict[str, bool] = {}
        for part in self._schemas:
            rows = _read_part(part, ["point", "error"])
            failed = pc.is_valid(rows["error"])
            found.update(zip(rows["point"].to_pylist(), failed.to_pylist(), strict=True))
        return found

    def rows(self, keys: Collection[str]) -> pa.Table:
        """Return the stored rows with these keys."""
        stored = table.join([self._empty, *map(_read_part, self._schemas)])
        return stored.filter(pc.is_in(stored["point"], pa.array(keys, pa.string())))

    def begin(self, forget: Collection[str] = ()) -> None:
        """Record the spec, and drop the points that are to be computed again."""
        if self._manifest != _read_manifest(self._path):
            text = json.dumps(self._manifest, indent=2) + "\n"
            self._replace(self._path / MANIFEST, lambda file: file.write(text.encode()))
        if not self._schemas:
            self._write(self._path / _part_name(0), self._empty)
        self._widen(self._empty.schema)  # a crash may have stopped the last widening halfway
        unwanted = pa.array(forget, pa.string())
        for part in self._schemas if forget else ():
            rows = _read_part(part)
            kept = rows.filter(pc.invert(pc.is_in(rows["point"], unwanted)))
            if len(kept) < len(rows):
                self._write(part, kept)

    def add(self, rows: pa.Table | None) -> None:
        """Take any new rows, and save what is waiting if a second has passed."""
        if rows is not None:
            self._unsaved = True
            self._open[1].append(rows)
        if time.monotonic() - self._saved_at >= _SAVE_EVERY:
            self.save()

    def save(self) -> None:
        """Put every row taken so far on disk."""
        number, tables = self._open
        if not (self._unsaved and tables):
            return
        rows = table.join(tables).combine_chunks()
        schema = self._widen(rows.schema)
        self._write(self._path / _part_name(number), table.conform(rows, schema))
        self._open = (number + 1, []) if len(rows) >= _FULL_PART else (number, [rows])
        self._unsaved, self._saved_at = False, time.monotonic()

    def _widen(self, needed: pa.Schema) -> pa.Schema:
        schema = table.widest([needed, *self._schemas.values()])
        for part in sorted(self._schemas):
            if not self._schemas[part].equals(schema, check_metadata=True):
                self._write(part, table.conform(_read_part(part), schema))
        return schema

    def _write(self, part: Path, rows: pa.Table) -> None:
        self._replace(part, lambda file: pq.write_table(rows, file))
        self._schemas[part] = rows.schema

    def _replace(self, target: Path, write: Callable[[IO[bytes]], object]) -> None:
        unfinished = self._path / _UNFINISHED
        try:
            with unfinished.open("wb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)


@contextmanager
def writing(folder: str | PathLike[str], points: Points) -> Iterator[Writer]:
    """Lock a folder for a sweep, or refuse it and change nothing."""
    path = Path(folder).expanduser()
    # The system frees this lock when its process dies, so a crash leaves no stale one.
    lock = filelock.FileLock(path / _LOCK, blocking=False)
    try:
        _next_manifest(path, points)  # before the lock, whose file would be a change
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"folder {str(path)!r} is in use by another run") from None
    except OSError as error:
        raise InputError(f"folder {str(path)!r} cannot be written: {error.strerror}") from None
    try:
        writer = Writer(path, points, _next_manifest(path, points))
        try:
            yield writer
        finally:
            writer.save()
    finally:
        lock.release()


def _next_manifest(path: Path, points: Points) -> dict[str, Any]:
    spec = points.spec
    new: dict[str, Any] = {
        "format_version": FOLDER_FORMAT,
        "package_version": workbench.__version__,
        "lab": spec.lab.key,
        "seed": spec.seed,
        "inputs": inputs.hashes(points),
        "spec": spec.written(),
        "earlier_specs": [],
    }
    if spec.lab.key in registry.BUILT_IN and not registry.is_registered(spec.lab):
        new["subclass"] = spec.lab.__name__  # it inherited the key, but its rows are its own
    old = _read_manifest(path)
    if old is None:
        if path.exists() and any(not entry.name.startswith(".") for entry in path.iterdir()):
            raise InputError(f"folder {str(path)!r} is not empty and holds no sweep")
        return new
    if reason := _difference(old, new):
        raise InputError(
            f"folder {str(path)!r} {reason}. It is unchanged and still loads; write to another."
        )
    by_hash = {item["sha256"]: item for item in new["inputs"] + old["inputs"]}
    new["inputs"] = sorted(by_hash.values(), key=lambda item: item["name"])
    new["earlier_specs"] = [s for s in [*old["earlier_specs"], old["spec"]] if s != new["spec"]]
    return new


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    for field, words in (
        ("format_version", "has format version"),
        ("lab", "was made by the lab"),
        ("subclass", "was made by the subclass"),
        ("package_version", "was made by workbench version"),
        ("seed", "was made with the seed"),
    ):
        if old.get(field) != new.get(field):
            return f"{words} {old.get(field)!r}, not {new.get(field)!r}"
    before, now = ({item["sha256"] for item in each["inputs"]} for each in (old, new))
    if before <= now or now <= before:  # a grid of files may widen or narrow
        return None
    were, are = (
        ", ".join(f"{item['name']!r} (SHA-256 {item['sha256'][:8]}…)" for item in each["inputs"])
        for each in (old, new)
    )
    return f"was made from other input data: {were}, not {are}"


def _read_manifest(path: Path) -> dict[str, Any] | None:
    location = path / MANIFEST
    try:
        manifest: dict[str, Any] = json.loads(location.read_bytes())
        if manifest["format_version"] == FOLDER_FORMAT and not (
            isinstance(manifest["spec"]["grid"], dict)
            and isinstance(manifest["earlier_specs"], list)
            and all({"name", "sha256"} <= item.keys() for item in manifest["inputs"])
        ):
            raise ValueError("a field has the wrong type")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{str(location)!r} cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{str(location)!r} is damaged ({error!r}); pandas.read_parquet still reads the folder"
        ) from None
    return manifest


def _part_name(number: int) -> str:
    return f"part-{number:06}.parquet"


def _parts(path: Path) -> list[Path]:
    return sorted(path.glob(f"part-{'[0-9]' * 6}.parquet"))


def _read_part(part: Path, columns: list[str] | None = None, *, rows: bool = True) -> pa.Table:
    try:
        # Opened once, as a running sweep may replace the file at any moment.
        with pa.OSFile(str(part)) as file:
            parquet = pq.ParquetFile(file)
            return parquet.read(columns) if rows else parquet.schema_arrow.empty_table()
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{str(part)!r} cannot be read ({error}); move it away, and running the sweep again "
            "computes its points"
        ) from None
