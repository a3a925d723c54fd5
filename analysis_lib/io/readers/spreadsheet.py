"""The reader of Excel and OpenDocument workbooks."""

import csv
import io
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ...utils.diagnostics import Code, Diagnostic
from ...utils.validation import InputError, check_choice

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def convert_worksheet(
    path: Path, sheet_name: str = "", *, requires_numbers: bool = True
) -> tuple[str, list[Diagnostic]]:
    """Return a worksheet as comma-separated text, so that its layout is detected as for a CSV file.

    Without `sheet_name`, it is the first visible one that has a number or, if `requires_numbers` is
    false, that has two columns.
    """
    has_merged_ranges = path.suffix.lower() != ".ods"  # calamine does not report them for ODS
    with CalamineWorkbook.from_path(path) as workbook:
        worksheets = [
            sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
        ]
        names = [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
        if sheet_name:
            check_choice("sheet", sheet_name, [sheet.name for sheet in worksheets])
            names = [sheet_name]
        if not names:
            raise InputError("The workbook has no visible worksheet. Name one in `sheet`.")
        for name in names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merged_ranges)
            rows = sheet.to_python(skip_empty_area=False)
            has_numbers = any(isinstance(value, int | float) for row in rows for value in row)
            if has_numbers if requires_numbers else sheet.width > 1:
                break
    diagnostics = [Diagnostic(Code.WORKSHEET, {"name": name, "count": len(worksheets)})]
    if has_merged_ranges:
        diagnostics += _fill_merged_ranges(rows, sheet)
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_format_value, row) for row in rows)
    return buffer.getvalue(), diagnostics


def _fill_merged_ranges(rows: list[list], sheet: CalamineSheet) -> list[Diagnostic]:
    """Copy the value of each merged range of `sheet` to all of its `rows`, in place.

    Values are not copied across columns, because a merged title would then look like a header.
    """
    range_count = 0
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        lower_rows = rows[top + 1 : bottom + 1]
        if lower_rows and left < len(rows[top]):
            range_count += 1
            for row in lower_rows:
                row[left] = rows[top][left]
    return [Diagnostic(Code.MERGED_RANGES, {"count": range_count})] if range_count else []


def _format_value(value: object) -> str:
    """Return a worksheet's `value` as one line, with no .0 on an integer or midnight on a date."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else str(value)
    return str(value).replace("\n", " ").removesuffix(" 00:00:00")
