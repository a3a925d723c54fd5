"""Detection of a text table's header and first data row, below any titles."""

import re
from typing import NamedTuple

import numpy as np

from ...utils.validation import InputError
from .number_format import NumberFormat

type RowsByLine = dict[int, list[str]]  # the fields of each row, by line index from 0

_UNIT_PATTERN = re.compile(r"(?i)\s*([(\[].*[)\]]|a\.?u\.?|)\s*")
_DECIMAL_IN_TEXT = re.compile(r"(^|[\s<>~-])\d+[.,．]\d+(?![\d\s]*[^\W\d])")


class Header(NamedTuple):
    first_data_line: int  # from 0
    names: list[str] | None


def detect_header(
    rows: RowsByLine, full_rows: RowsByLine, numeric_columns: list[int], number_format: NumberFormat
) -> Header:
    """Return the header of a table.

    `rows` has every non-empty line, and `full_rows` those with the table's number of fields.
    `numeric_columns` has the indices of the columns that distinguish data from titles.
    """
    first_line = _find_first_data_line(full_rows, numeric_columns, number_format)
    first_row = full_rows[first_line]
    field_count = len(first_row)
    leading_rows = [row for line, row in rows.items() if line < first_line]

    candidates = [_strip_comment_prefix(row, field_count) for row in leading_rows]
    candidates = [row for row in candidates if _is_header_candidate(row, field_count)]
    if candidates:
        is_unit_row = {"-"} <= {field.strip() for field in first_row} <= {"-", ""}
        return Header(first_line + is_unit_row, _merge_header_rows(candidates[-2:], number_format))

    titles = [row for row in leading_rows if not row[0].startswith("#")]
    last_title = titles[-1] if titles else []
    if len(last_title) > field_count and sum(map(bool, last_title)) > max(2, field_count / 2):
        return Header(first_line, last_title)  # `align_names` reports that it has too many names

    later_rows = [row for line, row in full_rows.items() if line > first_line][:200]
    if _is_numeric_header(first_row, later_rows, numeric_columns, number_format):
        return Header(first_line + 1, first_row)
    return Header(first_line, None)


def _find_first_data_line(
    full_rows: RowsByLine, numeric_columns: list[int], number_format: NumberFormat
) -> int:
    """Return the line index of the first row that has numbers in `numeric_columns`."""

    def parse_row(line: int) -> list[float | None]:
        return [number_format.parse_field(full_rows[line][index]) for index in numeric_columns]

    def is_data(line: int) -> bool:
        row = full_rows[line]
        if len(row) > 2 and 0 not in numeric_columns and not "".join(row[1:]).strip():
            return False  # a title that is padded with separators
        values = parse_row(line)
        fraction_count = sum(value is not None and value % 1 > 0 for value in values)
        return None not in values or fraction_count > values.count(None)

    # A title such as "Date,2024" resembles data, so two consecutive data rows are required.
    lines = list(full_rows)
    pairs = zip(lines, [*lines[1:], lines[-1]], strict=True)
    first_line = next((a for a, b in pairs if is_data(a) and is_data(b)), lines[-1])

    # Include earlier data rows that a mistyped value cut off, so that the parser reports it.
    earlier_lines = [line for line in lines if line < first_line]
    for index, line in enumerate(earlier_lines[1:], 1):
        precedes_text_row = any(set(parse_row(later)) == {None} for later in earlier_lines[index:])
        if is_data(line) and (len(numeric_columns) == 1 or not precedes_text_row):
            return line
    return first_line


def _strip_comment_prefix(row: list[str], field_count: int) -> list[str]:
    """Return `row` without a comment sign before its first name, as `numpy.savetxt` writes."""
    if row[0] == "#" and len(row) > field_count:
        return row[1:]
    return [re.sub(r"^# ?(?=\S)", "", row[0]), *row[1:]]


def _is_header_candidate(row: list[str], field_count: int) -> bool:
    """Return whether `row` has about `field_count` fields, most of them non-empty."""
    name_count = sum(bool(field.strip()) for field in row)
    is_index_and_name = len(row) == field_count == 2 and not row[0]
    return abs(len(row) - field_count) <= 1 and (name_count > field_count / 2 or is_index_and_name)


def _merge_header_rows(rows: list[list[str]], number_format: NumberFormat) -> list[str]:
    """Return the names in one or two header `rows`: categories over names, or names over units."""
    upper = rows[0]
    lower = rows[-1]
    if len(rows) == 1 or len(upper) != len(lower) or not all(upper):
        return lower
    if len(set(upper)) < len(upper):
        pairs = zip(upper, lower, strict=True)
        return [f"{category.strip()}_{name.strip()}" for category, name in pairs]
    if sum(bool(_UNIT_PATTERN.fullmatch(field)) for field in lower) > len(lower) / 2:
        return upper
    decimal_fields = list(filter(_DECIMAL_IN_TEXT.search, lower))
    if not decimal_fields:
        return lower
    # The lower row is data with a mistyped value, which is most likely a field that has digits.
    text_fields = [field for field in lower if number_format.parse_field(field) is None] or lower
    invalid_field = max(
        text_fields, key=lambda field: (field in decimal_fields, bool(re.match(r"\W*\d", field)))
    )
    raise InputError(
        f"Row 1 of column {upper[lower.index(invalid_field)]!r} holds {invalid_field!r}, which is "
        "not a number. Correct it, or set `header`."
    )


def _is_numeric_header(
    row: list[str],
    later_rows: list[list[str]],
    numeric_columns: list[int],
    number_format: NumberFormat,
) -> bool:
    """Return whether `row` has integer names, such as wavelengths, above non-integer data."""
    fields = [row[index].strip() for index in numeric_columns]
    if len(set(filter(str.isdecimal, fields))) < len(fields) or len(later_rows) < 5:
        return False
    later_columns = ([later[index] for later in later_rows] for index in numeric_columns)
    data = np.column_stack([number_format.parse_fields(column).values for column in later_columns])
    if ((data % 1 == 0).mean(axis=0) > 0.1).any():
        return False
    values = np.array(fields, dtype=float)
    low = np.fmin.reduce(data)
    high = np.fmax.reduce(data)
    is_range_index = len(values) > 1 and (values == np.arange(len(values))).all()
    is_outlier = (values < 2 * low - high) | (values > 2 * high - low)
    if is_range_index or is_outlier.all():
        return True
    if len(fields) > 1:
        raise InputError(
            f"The first row ({', '.join(fields[:3])}) could be names or data. "
            "Set `header` to its line number, or to 0 for none."
        )
    return False


def align_names(names: list[str], columns: list[tuple[str, ...]]) -> list[str]:
    """Return one name for each of `columns`, allowing for R's row names or a trailing separator."""
    if len(names) == len(columns) - 1:
        has_row_names = any(field.strip() for field in columns[-1])
        return ["", *names] if has_row_names else [*names, ""]
    if len(names) < len(columns) or any(name.strip() for name in names[len(columns) :]):
        raise InputError(f"The header has {len(names)} names, but rows have {len(columns)} fields.")
    return names[: len(columns)]
