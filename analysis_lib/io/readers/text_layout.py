"""The layout of a text table, from its first lines: separator, number format and header."""

import re
from dataclasses import dataclass, replace

from ...utils.diagnostics import Code, Diagnostic
from ...utils.validation import InputError
from ..errors import NoNumericRowsError
from .number_format import NumberFormat, detect_decimal_mark
from .options import SEPARATORS, ReadOptions, check_size
from .text_dialect import (
    BLANK_CHARACTERS,
    detect_table_separator,
    find_field_count,
    is_comment,
    split_line,
)
from .text_header import Header, RowsByLine, align_names, detect_header

_N_INSPECTED_FIELDS = 20_000
_HAS_MARK = re.compile(r"\d[.,]\d")


@dataclass(frozen=True)
class Layout:
    separator: str
    number_format: NumberFormat
    first_data_line: int  # from 0
    names: list[str] | None
    head_columns: list[tuple[str, ...]]  # the first fields of each column
    diagnostics: list[Diagnostic]  # about the header


def detect_layout(lines: list[str], options: ReadOptions) -> Layout:
    """Return the layout of a table whose file starts with `lines`."""
    lines = _join_multiline_fields(lines)
    non_empty = {index: line for index, line in enumerate(lines) if line.strip(BLANK_CHARACTERS)}
    if not non_empty:
        raise InputError("The file is empty.")
    separator = SEPARATORS.get(options.separator) or detect_table_separator(
        non_empty, options.decimal
    )
    rows = {index: split_line(line, separator) for index, line in non_empty.items()}
    field_count = find_field_count(rows.values())
    check_size(0, field_count)
    full_rows = {
        index: row
        for index, row in rows.items()
        if len(row) == field_count and not is_comment(lines[index])
    }

    n_inspected_rows = max(20, _N_INSPECTED_FIELDS // field_count)
    columns = list(zip(*list(full_rows.values())[-n_inspected_rows:], strict=True))
    decimal = options.decimal or detect_decimal_mark(columns, separator)
    number_format = NumberFormat(decimal, options.missing)
    is_decimal_known = bool(options.decimal) or any(
        number_format.parse_field(field) is not None
        for fields in columns
        for field in filter(_HAS_MARK.search, fields)
    )
    number_format = replace(number_format, is_decimal_known=is_decimal_known)
    first_data_line, names = _choose_header(rows, full_rows, columns, number_format, options.header)

    data_rows = [row for index, row in full_rows.items() if index >= first_data_line]
    if not data_rows:
        raise NoNumericRowsError("The file has a header but no rows of numbers.")
    head_columns = list(zip(*data_rows[:n_inspected_rows], strict=True))
    leading_lines = [index for index in rows if index < first_data_line]
    diagnostics = [Diagnostic(Code.NO_HEADER)]
    if names:
        names = align_names(names, head_columns)
        diagnostics = [Diagnostic(Code.HEADER_LINE, {"line": leading_lines.pop() + 1})]
    if leading_lines:
        diagnostics.append(Diagnostic(Code.TITLE_LINES, {"count": len(leading_lines)}))
    return Layout(separator, number_format, first_data_line, names, head_columns, diagnostics)


def _choose_header(
    rows: RowsByLine,
    full_rows: RowsByLine,
    columns: list[tuple[str, ...]],
    number_format: NumberFormat,
    header_option: int | None,
) -> Header:
    """Return the header at line number `header_option`, or detect it if that is None."""
    text_counts = {}
    for index, fields in enumerate(columns):
        parsed = number_format.parse_fields(fields[1:] or fields)
        if parsed.is_numeric:
            is_first_text = number_format.parse_field(fields[0]) is None
            text_counts[index] = parsed.is_text.sum() + is_first_text
    if not text_counts:
        raise NoNumericRowsError("The file has no rows of numbers.")
    if header_option is None:
        # A column that mixes text and numbers would make data rows look like titles.
        max_text_count = min(text_counts.values()) + 2
        numeric_columns = [index for index, count in text_counts.items() if count <= max_text_count]
        return detect_header(rows, full_rows, numeric_columns, number_format)
    if header_option == 0:
        return Header(min(full_rows), None)
    if header_option - 1 not in rows:
        raise InputError(f"The setting `header` names line {header_option}, which is empty.")
    return Header(header_option, rows[header_option - 1])


def _join_multiline_fields(lines: list[str]) -> list[str]:
    """Return `lines` with each row that has a quoted line break on one line, and indices kept."""
    joined_lines = list(lines)
    unbalanced = [index for index, line in enumerate(lines) if line.count('"') % 2]
    for start, end in zip(unbalanced[::2], unbalanced[1::2], strict=False):
        if re.search(r'(^|[,;|\s])"[^"]*$', lines[start]):  # an opening quote, not an inch mark
            row = " ".join(line.rstrip("\n") for line in lines[start : end + 1])
            joined_lines[start : end + 1] = [row, *[""] * (end - start)]
    return joined_lines
