"""CSV output that a spreadsheet opens as written, with no text run as a formula."""

import codecs
import io
import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

_FORMULA_START = r"^('*[=+\-@\t\r])"


def serialize_csv(frame: pd.DataFrame) -> bytes:
    """Return `frame` as a CSV file, with a byte-order mark if Excel needs one to read it."""
    content = serialize_csv_chunk(frame, with_header=True)
    return content if content.isascii() else codecs.BOM_UTF8 + content


def serialize_csv_chunk(frame: pd.DataFrame, *, with_header: bool) -> bytes:
    """Return the rows of `frame` as UTF-8. Text that starts like a formula gets an apostrophe."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    columns = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            column = pc.replace_substring_regex(column, _FORMULA_START, r"'\1")
        columns.append(column)
    names = [re.sub(_FORMULA_START, r"'\1", name) for name in table.column_names]
    buffer = io.BytesIO()
    csv.write_csv(pa.table(columns, names), buffer, csv.WriteOptions(include_header=with_header))
    return buffer.getvalue()


def strip_formula_escape(text: str) -> str:
    """Return `text` without the apostrophe that `serialize_csv` adds."""
    return text.removeprefix("'") if re.match(_FORMULA_START, text) else text
