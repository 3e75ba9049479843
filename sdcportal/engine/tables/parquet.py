"""Reading and writing Parquet. Labels are kept in each field's metadata, under `label` and `value_labels`."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from sdcportal.engine.core import InputError
from sdcportal.engine.tables.dates import days_of_timestamps, timestamps_of
from sdcportal.engine.tables.limits import ShapeCheck, check_unpacked_bytes
from sdcportal.engine.tables.numerals import MAX_EXACT_INTEGER
from sdcportal.engine.tables.profile import FileLayout
from sdcportal.engine.tables.source import ParsedFile, TextColumn, column_names, number_column
from sdcportal.engine.tables.table import Column, Table
from sdcportal.engine.tables.write_csv import level_indexes

_VALUE_LABELS = TypeAdapter(dict[str, str])


def read_parquet(content: bytes, check_shape: ShapeCheck) -> ParsedFile:
    metadata = pq.read_metadata(pa.BufferReader(content))
    check_shape(metadata.num_rows, metadata.num_columns)
    check_unpacked_bytes(sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)))
    schema = metadata.schema.to_arrow_schema()
    for field in schema:
        if pa.types.is_nested(field.type):
            raise InputError(f'"{field.name}" holds lists or nested records. Flatten it or leave it out.')
    # Read text dictionary-encoded, so that its full size can be checked before it is expanded.
    table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=schema.names).read(use_threads=False)
    check_unpacked_bytes(sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks))
    names, notes = column_names(schema.names)
    columns = {
        name: _labelled(_column(cells), field.metadata or {})
        for name, field, cells in zip(names, schema, table.columns, strict=True)
        if not name.startswith("__index_level_")  # pandas' row numbers
    }
    return ParsedFile(FileLayout(format="parquet", notes=tuple(notes)), columns)


def _text_bytes(chunk: pa.Array) -> int:
    if not pa.types.is_dictionary(chunk.type):
        return 0
    return pc.sum(pc.binary_length(chunk.dictionary.cast(pa.large_string())).take(chunk.indices)).as_py() or 0


def _column(cells: pa.ChunkedArray) -> Column | TextColumn:
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return Column("date", days_of_timestamps(pc.local_timestamp(cells) if getattr(kind, "tz", None) else cells))
    if pa.types.is_boolean(kind):
        return TextColumn(pc.if_else(cells, "TRUE", "FALSE"), typed=True)
    if pa.types.is_decimal(kind):
        return TextColumn(cells.cast(pa.string()))
    if pa.types.is_duration(kind):
        return number_column(cells.cast(pa.duration("ms"), safe=False).cast(pa.int64()).to_numpy() / 1000)
    if pa.types.is_float32(kind):
        # Convert through text, so that the float32 22.9 does not become 22.899999618.
        cells = cells.cast(pa.string())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind):
        values = cells.cast(pa.float64(), safe=False).to_numpy()
        if pa.types.is_integer(kind) and (np.abs(values) >= MAX_EXACT_INTEGER).any():
            return TextColumn(cells.cast(pa.string()))
        return number_column(np.where(np.isinf(values), np.nan, values))
    return TextColumn(cells.cast(pa.string()), typed=True)


def _labelled(column: Column | TextColumn, metadata: dict[bytes, bytes]) -> Column | TextColumn:
    value_labels = _VALUE_LABELS.validate_json(metadata.get(b"value_labels", b"{}"))
    return replace(column, label=metadata.get(b"label", b"").decode(), value_labels=value_labels)


def parquet_bytes(table: Table) -> bytes:
    arrays = [_array(column) for column in table.values()]
    fields = [
        pa.field(name, array.type, metadata=_field_metadata(column))
        for (name, column), array in zip(table.items(), arrays, strict=True)
    ]
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(arrays, schema=pa.schema(fields)), sink)
    return sink.getvalue().to_pybytes()


def _array(column: Column) -> pa.Array:
    if column.holds_text:
        array = pa.DictionaryArray.from_arrays(level_indexes(column), pa.array(column.levels, pa.string()))
        return array if column.type == "category" else array.dictionary_decode()
    if column.type == "date":
        return timestamps_of(column.values)
    numbers = pa.array(column.values, from_pandas=True)
    exact = column.type == "integer" and not (np.abs(column.values) > MAX_EXACT_INTEGER).any()
    return numbers.cast(pa.int64()) if exact else numbers


def _field_metadata(column: Column) -> dict[str, str]:
    value_labels = json.dumps(dict(column.value_labels)) if column.value_labels else ""
    return {key: text for key, text in (("label", column.label), ("value_labels", value_labels)) if text}
