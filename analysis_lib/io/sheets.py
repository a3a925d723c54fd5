"""Small tables that users type, as text or workbooks: sample sheets, gates and populations."""

import csv
import io
from pathlib import Path
from typing import Any

from ..utils.names import parse_list
from ..utils.validation import InputError
from .errors import report_file_errors
from .paths import require_file
from .readers.spreadsheet import SPREADSHEET_SUFFIXES, convert_worksheet
from .readers.text_dialect import detect_encoding, detect_separator, is_comment

MAX_SHEET_BYTES = 50_000_000


def read_sheet_rows(path: Path) -> tuple[list[list[str]], str]:
    """Return the non-empty rows at `path` as lists of stripped fields, and their separator."""
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise InputError(f"It exceeds {MAX_SHEET_BYTES:,} bytes, the limit for a sheet.")
    is_workbook = path.suffix.lower() in SPREADSHEET_SUFFIXES
    if is_workbook:
        text, _ = convert_worksheet(path, requires_numbers=False)
    else:
        content = path.read_bytes()
        text = io.TextIOWrapper(io.BytesIO(content), detect_encoding(content)).read()
    lines = io.StringIO(text.strip("\ufeff\x1a")).readlines()
    # Leading comments are kept without their prefix, because the header may be one of them.
    body_start = next((index for index, line in enumerate(lines) if not is_comment(line)), 0)
    leading_lines = [line[2:] for line in lines[:body_start]]
    lines = leading_lines + [line for line in lines[body_start:] if not is_comment(line)]
    separator = "," if is_workbook else detect_separator(lines, is_numeric=False)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [[" ".join(field.split()) for field in row] for row in reader]
    return list(filter(any, rows)), separator


def split_at_header(
    rows: list[list[str]], *required_names: str
) -> tuple[list[str], list[list[str]]]:
    """Return the first row that has `required_names`, in lowercase, and the padded rows below."""
    for index, row in enumerate(rows):
        names = [field.casefold() for field in row]
        if set(required_names) <= set(names):
            return names, [later + [""] * (len(row) - len(later)) for later in rows[index + 1 :]]
    listing = " and ".join(f"`{name}`" for name in required_names)
    raise InputError(f"It needs the headings {listing}.")


def is_sheet_path(value: Any) -> bool:
    """Return whether the setting `value` is the path of a sheet, and not a column name."""
    suffixes = (".csv", ".tsv", ".txt", *SPREADSHEET_SUFFIXES)
    return isinstance(value, Path) or (isinstance(value, str) and value.lower().endswith(suffixes))


def read_populations(populations: Any) -> Any:
    """Return each population's filters if `populations` is a path, and otherwise it unchanged.

    The sheet has the columns `name`, `conditions` and optionally `parent`. Filters are separated by
    commas or semicolons, or continue in unnamed columns after `conditions`.
    """
    if not is_sheet_path(populations):
        return populations
    path = require_file(populations)
    with report_file_errors(path):
        names, rows = split_at_header(read_sheet_rows(path)[0], "name", "conditions")
        start = names.index("conditions")
        stop = next((index for index in range(start + 1, len(names)) if names[index]), None)
        parent_indices = [index for index, name in enumerate(names) if name == "parent"]
        filters = {}
        for row in rows:
            fields = [*(row[index] for index in parent_indices), *row[start:stop]]
            filters[row[names.index("name")]] = parse_list(",".join(fields).replace(";", ","))
        if not rows or len(filters) < len(rows):
            raise InputError("It needs a row for each population, and each name once.")
    return filters
