"""Writing Parquet, with labels where `parquet.read_parquet` looks for them."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sdcportal.engine.tables.dates import timestamps_of
from sdcportal.engine.tables.numerals import LARGEST_EXACT
from sdcportal.engine.tables.table import Column, Table
from sdcportal.engine.tables.write_csv import level_indexes


def parquet_bytes(table: Table) -> bytes:
    arrays = [_array(column) for column in table.values()]
    fields = [
        pa.field(name, array.type, metadata=_labels(column))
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
    exact = column.type == "integer" and not (np.abs(column.values) > LARGEST_EXACT).any()
    return numbers.cast(pa.int64()) if exact else numbers


def _labels(column: Column) -> dict[str, str]:
    labels = {
        "label": column.label,
        "value_labels": json.dumps(dict(column.value_labels)) if column.value_labels else "",
    }
    return {key: text for key, text in labels.items() if text}
