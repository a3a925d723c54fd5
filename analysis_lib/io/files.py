"""Reading of one or several files, each with the reader for its format."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..utils.diagnostics import Code, Diagnostic
from ..utils.formatting import format_list
from ..utils.names import select_columns
from ..utils.validation import InputError
from .column_selection import ColumnRequest, build_table
from .concatenation import concatenate_tables, find_incompatible_files, remove_duplicate_tables
from .errors import NoNumericRowsError, report_file_errors
from .paths import (
    Files,
    format_source_name,
    is_single_file,
    list_data_subdirectories,
    list_files,
    require_file,
)
from .readers.anndata import read_anndata
from .readers.arrays import read_npy, read_parquet
from .readers.fcs import is_fcs, read_fcs
from .readers.options import ReadOptions, check_size
from .readers.spreadsheet import SPREADSHEET_SUFFIXES
from .readers.text import read_spreadsheet, read_text
from .sample_sheet import SampleSheet, read_sample_sheet
from .table import Table

# By file suffix. FCS is recognized by its content, and any other file is read as text.
_READERS = {
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".npy": read_npy,
    ".h5ad": read_anndata,
    ".zarr": read_anndata,
    **dict.fromkeys(SPREADSHEET_SUFFIXES, read_spreadsheet),
}


def read_files(
    files: Files, request: ColumnRequest, options: ReadOptions, excluded_path: Path | None
) -> tuple[Table, dict[Path, InputError]]:
    """Return the table of `files` other than `excluded_path`, and the error for each one skipped.

    If `files` is a single file, its error is raised.
    """
    if not isinstance(files, str | Path):
        files = list(files)
        if not all(isinstance(item, str | Path) for item in files):
            raise InputError("A list of files must hold only paths.")
    name = format_source_name(files)
    if is_single_file(files):
        wells = _read_file(Path(str(files)), request, options)
        if len(wells) > 1:
            return concatenate_tables(wells, name, "well"), {}
        return wells.popitem()[1], {}

    failures = {}
    diagnostics = []
    subdirectories = list_data_subdirectories(files)
    if subdirectories:
        diagnostics.append(Diagnostic(Code.SKIPPED_SUBDIRECTORIES, {"directories": subdirectories}))
    tables: dict[Path, Table] = {}
    matched_patterns: set[str] = set()
    request = replace(request, matched_patterns=matched_patterns)
    for path in list_files(files):
        if path.resolve() == excluded_path:
            continue
        try:
            tables |= _read_file(path, request, options)
        except InputError as error:
            # The message goes into the report, which must not show this machine's paths.
            failures[path] = type(error)(str(error).replace(str(path.absolute()), path.name))
        check_size(sum(table.markers.size for table in tables.values()), 1)
    if not tables:
        location = name if isinstance(files, list) else Path(str(files)).expanduser().absolute()
        causes = [diagnostic.format_message() for diagnostic in diagnostics]
        causes += list(map(str, failures.values()))[:2]
        raise InputError(" ".join([f"No table in {location} can be read.", *causes]))

    # This raises for a pattern that matched in no file.
    known_names = [
        marker
        for table in tables.values()
        for marker in [*table.markers, *table.unselected_markers]
    ]
    unmatched = [pattern for pattern in request.patterns if pattern not in matched_patterns]
    select_columns(unmatched, [], known_names)
    for path in find_incompatible_files(tables):
        failures[path] = InputError(f"{tables.pop(path).name} has other columns than the rest.")
    diagnostics += remove_duplicate_tables(tables)
    return concatenate_tables(tables, name).add_diagnostics(*diagnostics), failures


def _read_file(path: Path, request: ColumnRequest, options: ReadOptions) -> dict[Path, Table]:
    """Return the table of one file under `path`, or that of each well under `path / well`."""
    path = require_file(path)
    suffix = path.suffix.lower()
    with report_file_errors(path), ExitStack() as stack:
        if options.layer and _READERS.get(suffix) is not read_anndata:
            raise InputError("Only AnnData has a `layer`.")
        if path.is_file() and is_fcs(path):
            sources = read_fcs(path, options)
        elif suffix == ".fcs":
            raise InputError("It does not start with an FCS header; is it truncated or damaged?")
        else:
            sources = {"": _READERS.get(suffix, read_text)(path, options)}
        for source in sources.values():
            stack.callback(source.close)
        return {
            path / well: build_table(source, path.name, request) for well, source in sources.items()
        }


def find_sample_sheet(table: Table, failures: dict[Path, InputError]) -> SampleSheet | None:
    """Return the sample sheet of `table` among the skipped files, and remove it from `failures`."""
    sheets = []
    for path, error in list(failures.items()):
        try:
            sheets.append(read_sample_sheet(path, table, is_requested=False))
            del failures[path]
        except InputError:
            if isinstance(error, NoNumericRowsError):
                addition = "Nor is it a sheet with a column of the specimens' names."
                failures[path] = InputError(f"{error} {addition}")
    if len(sheets) > 1:
        names = format_list(sheet.path.name for sheet in sheets)
        raise InputError(f"{names} are each a sample sheet: name one in `conditions`.")
    return sheets[0] if sheets else None
