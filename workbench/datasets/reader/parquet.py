"""Reading a Parquet file, whose columns already have types."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.core import InputError, progress
from workbench.core.errors import shown
from workbench.datasets.reader import limits
from workbench.datasets.reader.cells import trimmed
from workbench.datasets.reader.header import column_names
from workbench.datasets.reader.options import Options
from workbench.datasets.reader.remarks import Remarks
from workbench.datasets.reader.type_inference import Column, TypeInference

_BATCH_CELLS = 500_000


def columns(content: bytes, options: Options, remarks: Remarks) -> dict[str, Any]:
    """Return each column's values: numbers as they are stored, and everything else as text."""
    try:
        table = _table(content, remarks)
        inference = TypeInference(np.arange(1, table.num_rows + 1), options, remarks)
        names = column_names(table.column_names, remarks)
        inference.check_names(names)
        return {
            name: _values(name, table[place], inference)
            for place, name in enumerate(progress.steps(names, "Reading the columns"))
        }
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"It is not a sound Parquet file ({shown(str(error))}).") from None


def _table(content: bytes, remarks: Remarks) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(content))
    # Only row groups are measured: asking for a damaged column's metadata ends the process.
    groups = [file.metadata.row_group(place) for place in range(file.num_row_groups)]
    rows, leaves = sum(group.num_rows for group in groups), list(file.schema)
    limits.check_shape(rows, len(leaves))
    limits.check_expanded(sum(group.total_byte_size for group in groups))
    limits.check_expanded(rows * sum(max(8, leaf.length) for leaf in leaves))
    wanted = _wanted(file.schema_arrow, remarks)
    if not wanted or not rows:
        raise InputError("It holds no data.")
    # A text that many rows repeat is stored once. Keep it so until its expanded size is checked.
    texts = {leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"}
    coded = pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts.intersection(wanted))
    try:
        return _in_batches(coded, wanted, max(1, _BATCH_CELLS // len(wanted)))
    except (OSError, pa.ArrowNotImplementedError) as error:
        if "not yet implemented" not in str(error).lower():
            raise
    return _in_batches(file, wanted, 256)  # Arrow has no dictionaries for delta-coded text


def _in_batches(file: pq.ParquetFile, wanted: list[str], rows: int) -> pa.Table:
    batches, size = [], 0
    for batch in file.iter_batches(rows, columns=wanted, use_threads=False):
        progress.report(None, "Reading the file")
        batch.validate(full=True)
        limits.check_expanded(size := size + sum(map(_expanded_bytes, batch.columns)))
        batches.append(pa.table([*map(_decoded, batch.columns)], names=batch.schema.names))
    return pa.concat_tables(batches)


def _wanted(schema: pa.Schema, remarks: Remarks) -> list[str]:
    wanted: dict[str, None] = {}
    for field in schema:
        if pa.types.is_nested(field.type) or _is_opaque(field.type):
            remarks.warn("Left out {columns}: cells there are lists, records or bytes.", field.name)
        elif field.name.startswith("__index_level_"):
            remarks.note("Left out the row labels that pandas saved.")
        else:
            wanted[field.name] = None
    return list(wanted)


def _is_opaque(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _is_opaque(kind.value_type)
    return isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind)


def _expanded_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type) or "string" not in str(cells.type.value_type):
        return int(cells.nbytes)
    lengths = pc.binary_length(cells.dictionary).take(cells.indices)
    return int(pc.sum(lengths, min_count=0).as_py())


def _decoded(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _values(name: str, cells: pa.ChunkedArray, inference: TypeInference) -> Any:
    kind, options = cells.type, inference.options
    whole = pa.types.is_integer(kind)
    numeric = whole or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    if numeric and name not in options.text_columns:
        try:
            target = pa.int64() if whole and not cells.null_count else pa.float64()
            # Arrow turns decimals into the nearest float only by way of text.
            exact = cells.cast(pa.string()) if pa.types.is_decimal(kind) else cells
            return inference.mark_missing(name, exact.cast(target).to_numpy().copy())
        except pa.ArrowInvalid:
            inference.remarks.note("Kept {columns} as text, since numbers would lose digits.", name)
    elif not numeric and "string" not in str(kind):
        inference.remarks.note("Read the dates, times or truth values of {columns} as text.", name)
    texts = cells.cast(pa.string()).fill_null("")
    if pa.types.is_timestamp(kind):
        texts = pc.replace_substring_regex(texts, r"( 00:00:00)?(\.0+)?$", "")
    column = Column(name, trimmed(texts))
    if name in options.number_columns:
        return inference.infer([column], None)[name]
    return inference.text(column)
