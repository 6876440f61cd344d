"""Reading a Parquet file, whose columns already have types."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.core import InputError, progress
from workbench.core.errors import shown
from workbench.datasets import limits
from workbench.datasets.cells import trimmed
from workbench.datasets.columns import Column, Typist
from workbench.datasets.header import column_names
from workbench.datasets.options import Options
from workbench.datasets.remarks import Remarks

_BATCH_CELLS = 500_000


def columns(content: bytes, options: Options, remarks: Remarks) -> dict[str, Any]:
    """Return each column's values: numbers as they are stored, and everything else as text."""
    try:
        table = _table(content, remarks)
        typist = Typist(np.arange(1, table.num_rows + 1), options, remarks)
        names = column_names(table.column_names, remarks)
        typist.check_names(names)
        return {
            name: _values(name, table[place], typist)
            for place, name in enumerate(progress.steps(names, "Reading the columns"))
        }
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"It is not a sound Parquet file ({shown(str(error))}).") from None


def _table(content: bytes, remarks: Remarks) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(content))
    repeating, built_up = _survey(file)
    wanted = _wanted(file.schema_arrow, remarks)
    # A text that many rows repeat is stored once. It stays so until its total size is known.
    coded = list((repeating - built_up).intersection(wanted))
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=coded)
    rows = 256 if built_up else max(1, _BATCH_CELLS // max(1, len(wanted)))
    batches, size = [], 0
    for batch in file.iter_batches(rows, columns=wanted, use_threads=False):
        progress.report(None, "Reading the file")
        batch.validate(full=True)
        limits.check_expanded(size := size + sum(map(_expanded_bytes, batch.columns)))
        batches.append(pa.table([*map(_decoded, batch.columns)], names=batch.schema.names))
    if not wanted or not batches:
        raise InputError("It holds no data.")
    return pa.concat_tables(batches)


def _survey(file: pq.ParquetFile) -> tuple[set[str], set[str]]:
    """Check the sizes in the file's index. Return its text columns, and the delta-coded ones."""
    about = file.metadata
    limits.check_shape(about.num_rows, about.num_columns)
    texts, built_up, unpacked, decoded = set(), set(), 0, 0
    for group in map(about.row_group, range(about.num_row_groups)):
        for place in range(about.num_columns):
            chunk = group.column(place)
            unpacked += chunk.total_uncompressed_size
            decoded += chunk.num_values * max(8, file.schema.column(place).length)
            if chunk.physical_type == "BYTE_ARRAY":
                texts.add(chunk.path_in_schema)
                if any("DELTA" in encoding for encoding in chunk.encodings):
                    built_up.add(chunk.path_in_schema)
        limits.check_expanded(max(unpacked, decoded))
    return texts, built_up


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


def _values(name: str, cells: pa.ChunkedArray, typist: Typist) -> Any:
    kind, options = cells.type, typist.options
    whole = pa.types.is_integer(kind)
    numeric = whole or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    if numeric and name not in options.text_columns:
        try:
            target = pa.int64() if whole and not cells.null_count else pa.float64()
            # Arrow turns decimals into the nearest float only by way of text.
            exact = cells.cast(pa.string()) if pa.types.is_decimal(kind) else cells
            return typist.finished_numbers(name, exact.cast(target).to_numpy().copy())
        except pa.ArrowInvalid:
            typist.remarks.note("Kept {columns} as text, since numbers would lose digits.", name)
    elif not numeric and "string" not in str(kind):
        typist.remarks.note("Read the dates, times or truth values of {columns} as text.", name)
    texts = cells.cast(pa.string()).fill_null("")
    if pa.types.is_timestamp(kind):
        texts = pc.replace_substring_regex(texts, r"( 00:00:00)?(\.0+)?$", "")
    column = Column(name, trimmed(texts))
    if name in options.number_columns:
        return typist.typed([column], None)[name]
    return typist.text(column)
