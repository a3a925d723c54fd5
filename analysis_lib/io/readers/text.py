"""The reader of delimited text. Arrow parses the file in chunks, on a thread pool."""

import gzip
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from ...utils.diagnostics import Code, Diagnostic
from ...utils.parallel import map_in_threads
from ...utils.progress import create_progress_bar
from ...utils.validation import InputError
from ..column_roles import Role
from ..column_types import classify_head
from .number_format import MISSING_TOKENS, detect_decimal_mark
from .options import SEPARATOR_NAMES, ReadOptions, check_size
from .source import NamesByIndex, Source
from .spreadsheet import convert_worksheet
from .text_dialect import HEAD_BYTES, detect_encoding, is_data_line
from .text_layout import Layout, detect_layout

type TextOpener = Callable[[], TextIO]

_HEAD_LINES = 1000
_CHUNK_CHARACTERS = 2**22
_BYTE_ORDER_MARK = "\ufeff"


def read_text(path: Path, options: ReadOptions) -> Source:
    """Return the source for a text table, which is gzipped if `path` ends in .gz."""
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with open_file(path, "rb") as file:
        encoding = options.encoding or detect_encoding(file.read(HEAD_BYTES))
    open_text = partial(open_file, path, "rt", encoding=encoding)
    layout = _read_layout(open_text, options)
    decimal_name = "point" if layout.number_format.decimal == "." else "comma"
    diagnostics = [
        Diagnostic(Code.ENCODING, {"encoding": encoding}),
        Diagnostic(Code.SEPARATOR, {"separator": SEPARATOR_NAMES[layout.separator]}),
        Diagnostic(Code.DECIMAL_MARK, {"mark": decimal_name}),
    ]
    return _make_source(open_text, layout, diagnostics)


def read_spreadsheet(path: Path, options: ReadOptions) -> Source:
    """Return the source for a worksheet, which is converted to a text table."""
    text, diagnostics = convert_worksheet(path, options.sheet)
    open_text = partial(io.StringIO, text)
    layout = _read_layout(open_text, replace(options, separator="comma"))
    return _make_source(open_text, layout, diagnostics)


def _read_layout(open_text: TextOpener, options: ReadOptions) -> Layout:
    with open_text() as file:
        lines = file.readlines(HEAD_BYTES)[:_HEAD_LINES]
    if re.search("[\0\x01\x03]", "".join(lines)):
        raise InputError(
            "The file is binary, or compressed other than as .gz. Is its extension right?"
        )
    return detect_layout([line.removeprefix(_BYTE_ORDER_MARK) for line in lines], options)


def _make_source(open_text: TextOpener, layout: Layout, diagnostics: list[Diagnostic]) -> Source:
    roles = [classify_head(fields, layout.number_format) for fields in layout.head_columns]
    if layout.names and not layout.names[0].strip() and roles[0] is Role.NUMERIC:
        roles[0] = Role.UNDETERMINED  # ImageJ ends its row numbers with Mean, SD, Min and Max
    return Source(
        header=layout.names,
        roles=roles,
        read_columns=partial(_read_columns, open_text, layout),
        number_format=layout.number_format,
        diagnostics=[*diagnostics, *layout.diagnostics],
    )


def _read_columns(
    open_text: TextOpener, layout: Layout, marker_names: NamesByIndex, metadata_names: NamesByIndex
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the columns in `marker_names` as floats, and those in `metadata_names` as text."""
    parse_chunk = partial(_parse_chunk, layout, marker_names, metadata_names)
    marker_blocks = []
    metadata_tables = []
    row_count = 0
    with open_text() as file:
        for table in map_in_threads(parse_chunk, _iter_chunks(file, layout)):
            block = np.empty((len(marker_names), len(table)))
            for values, (index, name) in zip(block, marker_names.items(), strict=True):
                column = table[str(index)]
                if column.type == pa.string():
                    fields = column.to_pylist()
                    values[:] = layout.number_format.parse_column(fields, name, row_count)
                else:
                    values[:] = column.to_numpy()
            marker_blocks.append(block)
            metadata_tables.append(table.select(list(map(str, metadata_names))))
            row_count += len(table)
            check_size(row_count, len(marker_names))
    values = np.hstack(marker_blocks).T
    markers = pd.DataFrame(values, columns=list(marker_names.values()), copy=False)
    if not layout.number_format.is_decimal_known and layout.separator != ",":
        _check_late_decimal_marks(open_text, layout, marker_names, markers)
    if not metadata_names:
        return markers, pd.DataFrame(index=markers.index)
    metadata = pa.concat_tables(metadata_tables).rename_columns(list(metadata_names.values()))
    return markers, metadata.to_pandas()


def _check_late_decimal_marks(
    open_text: TextOpener, layout: Layout, marker_names: NamesByIndex, markers: pd.DataFrame
) -> None:
    """Raise `InputError` if the file starts with integers, and a later mark is ambiguous."""
    for index, name in marker_names.items():
        values = markers[name].to_numpy()
        is_fractional = np.abs(values) > np.abs(np.trunc(values))
        if is_fractional.any():
            fields = _read_columns(open_text, layout, {}, {index: name})[1][name]
            sample = [*layout.head_columns[index], *fields[is_fractional][:_HEAD_LINES]]
            detect_decimal_mark([sample], layout.separator)
            return


def _iter_chunks(file: TextIO, layout: Layout) -> Iterator[bytes]:
    """Yield complete data rows of `file` as UTF-8, without comments and empty rows."""
    separator = layout.separator
    field_count = len(layout.head_columns)
    quoted_field = re.compile(f'(?:(?<={re.escape(separator)}) +)?("[^"]*")')
    for _ in range(layout.first_data_line):
        file.readline()
    with create_progress_bar("reading", 0, "MB") as progress_bar:
        while lines := file.readlines(_CHUNK_CHARACTERS):
            lines[0] = lines[0].removeprefix(_BYTE_ORDER_MARK)
            lines = [line for line in lines if is_data_line(line, separator, field_count)]
            if separator == " ":
                lines = [" ".join(line.split()) + "\n" for line in lines]
            text = "".join(lines)
            is_in_quotes = '"' in text and text.count('"') % 2
            while is_in_quotes and (line := file.readline()):  # the last field has a line break
                text += line
                is_in_quotes = not line.count('"') % 2 and len(text) < 2 * _CHUNK_CHARACTERS
            if '"' in text and ' "' in text:  # Arrow allows no space before an opening quote
                text = quoted_field.sub(r"\1", text)
            if text:
                yield text.encode()
            progress_bar.update(len(text) // 2**20)


def _parse_chunk(
    layout: Layout, marker_names: NamesByIndex, metadata_names: NamesByIndex, chunk: bytes
) -> pa.Table:
    """Return the selected columns of `chunk`, named by index.

    If Arrow cannot convert every marker to floats, they are returned as text for `NumberFormat`.
    """
    read_options = csv.ReadOptions(
        column_names=list(map(str, range(len(layout.head_columns)))),
        use_threads=False,
        block_size=len(chunk) + 1,
    )
    parse_options = csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True)
    for marker_type in (pa.float64(), pa.string()):
        column_types = dict.fromkeys(map(str, marker_names), marker_type)
        column_types |= dict.fromkeys(map(str, metadata_names), pa.string())
        convert_options = csv.ConvertOptions(
            column_types=column_types,
            include_columns=list(column_types),
            null_values=[*MISSING_TOKENS, *layout.number_format.missing],
            decimal_point=layout.number_format.decimal,
        )
        try:
            return csv.read_csv(
                pa.BufferReader(chunk), read_options, parse_options, convert_options
            )
        except pa.ArrowInvalid as error:
            # Arrow's row number counts from the start of the chunk, so it is removed.
            cause = " ".join(re.sub(r"CSV parse error: (Row #\d+: )?", "", str(error)).split())
    raise InputError(f"Is the file truncated, or a quotation mark left open? {cause[:120]}")
