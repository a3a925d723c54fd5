"""`read_table` and `load`: the one path from a file, a DataFrame or AnnData to markers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import IOBase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..utils.arrays import Data, is_anndata
from ..utils.diagnostics import Code, Diagnostic, emit_warnings
from ..utils.names import (
    Columns,
    clean_column_names,
    parse_list,
    to_column_patterns,
)
from ..utils.validation import InputError, OptionError
from .column_roles import GROUPING_KEYWORDS, Role, has_keyword
from .column_selection import ColumnRequest, apply_value_roles, build_table, merge_spelling_variants
from .files import find_sample_sheet, read_files
from .paths import Files, require_file
from .readers.anndata import make_anndata_source
from .readers.arrays import make_memory_source
from .readers.options import ReadOptions
from .sample_sheet import SampleSheet, join_sample_sheet, read_sample_sheet
from .specimens import infer_specimen_columns
from .table import Table, get_provenance, sample_rows
from .value_checks import check_missing_codes


def read_table(
    path: Files | Data,
    *,
    columns: Columns = None,
    keep: Sequence[str] = (),
    conditions: str | Path = "",
    **options: Any,
) -> Table:
    """Return the markers and metadata of a file, a DataFrame, an array or AnnData.

    Every function that takes a table reads it this way. Problems that do not stop the reading are
    issued as warnings, and are also in `.notes`.

    Parameters
    ----------
    path : path, list, DataFrame, array or AnnData
        One file of text, a workbook, Parquet, .npy, FCS or AnnData; or a directory, a glob pattern
        or a list, with one specimen in each file; or a table in memory.
    columns : str or list, optional
        The markers: names, patterns ("CD*") or suffixes ("Int_Bright"). By default, every numeric
        column that is not recognized as metadata.
    keep : list, optional
        Further columns to read as metadata, for use in filters.
    conditions : path, optional
        A sample sheet, with a row for each file or for each specimen of one table.
    layer : str, optional
        For AnnData, a key of `layers` or `obsm`, or "raw". By default, `X`.
    missing : str or list, optional
        Further codes for a missing value. "none" states that one such as -999 is a measurement.
    separator, decimal, header, encoding, sheet, compensate
        These override what is detected from the file.
    cofactor : float, optional
        Return arcsinh(value / cofactor) instead of the file's linear values.

    Returns
    -------
    Table
        With `.markers`, the metadata in `.others`, and `.notes` on how the input was read.

    Examples
    --------
    >>> import analysis_lib as al
    >>> import tempfile
    >>> path = tempfile.mkdtemp() + "/synapses.txt"
    >>> al.write_synapses(path, 50)
    >>> al.read_table(path).sentence
    'synapses.txt: 50 rows of 96 markers.'
    """
    request = ColumnRequest(to_column_patterns(columns), extra_names=parse_list(keep))
    return read_input(path, request, conditions, **options)


def read_input(
    data: Any, request: ColumnRequest, conditions: str | Path = "", **arguments: Any
) -> Table:
    """Return the table of `read_table`, for columns that are given as a `request`."""
    if isinstance(data, Table):
        if request.patterns or conditions or arguments:
            raise OptionError("`columns` and the reading options do not apply to a Table.")
        return data
    if not isinstance(conditions, str | Path | None):
        raise OptionError(f"`conditions` must be a path; got a {type(conditions).__name__}.")
    options = ReadOptions.from_arguments(arguments)
    sheet_path = require_file(conditions).resolve() if conditions else None
    if isinstance(data, IOBase):
        raise InputError(f"Pass the file's path, not an open {type(data).__name__}.")
    if isinstance(data, Iterator):
        data = list(data)
    provenance = get_provenance(data)
    failures: dict[Path, InputError] = {}
    if _is_path_argument(data):
        table, failures = read_files(data, request, options, excluded_path=sheet_path)
    else:
        table = _read_in_memory_table(data, request, options)
        requested_markers = [*provenance.requested_markers, *table.requested_markers]
        table = replace(table, requested_markers=requested_markers)
    # `provenance.markers` came from an earlier call, whose `columns` and `missing` still apply.
    table = apply_value_roles(table, set(provenance.markers))
    if "none" not in map(str.casefold, options.missing):
        check_missing_codes(table.markers, set(table.markers).difference(provenance.markers))
    table = merge_spelling_variants(table)

    sheet: SampleSheet | None
    if sheet_path:
        sheet = read_sample_sheet(sheet_path, table, is_requested=True)
    else:
        sheet = find_sample_sheet(table, failures)
    for error in failures.values():
        table = table.add_diagnostics(Diagnostic(Code.UNREADABLE_FILE, {"cause": str(error)}))
    if sheet:
        table = merge_spelling_variants(join_sample_sheet(table, sheet, options.decimal))
    if options.cofactor:
        markers = np.arcsinh(table.markers / options.cofactor)
        table = replace(table, markers=markers, is_fcs=False)  # `is_fcs` implies linear units
        table = table.add_diagnostics(Diagnostic(Code.ARCSINH, {"cofactor": options.cofactor}))
    duplicate_count = int(table.is_duplicate_row.sum())
    if duplicate_count:
        counts = {"count": duplicate_count, "total": len(table.markers)}
        table = table.add_diagnostics(Diagnostic(Code.DUPLICATE_ROWS, counts))
    emit_warnings(table.read_diagnostics)
    return table


def _is_path_argument(data: object) -> bool:
    """Return whether `data` is a path or a collection of paths, and not values."""
    if isinstance(data, list | tuple | set):
        return any(isinstance(item, str | Path) for item in data)
    return isinstance(data, str | Path)


def _read_in_memory_table(data: Any, request: ColumnRequest, options: ReadOptions) -> Table:
    """Return the table of AnnData, a DataFrame, a Series or an array."""
    for name in ("separator", "header", "encoding", "sheet"):
        if getattr(options, name) not in ("", None):
            raise OptionError(f"`{name}` applies to files, and this table is in memory.")
    if is_anndata(data):
        return build_table(make_anndata_source(data, options), "the AnnData", request)
    if options.layer:
        raise OptionError("Only AnnData has a `layer`.")
    if isinstance(data, list | tuple) and any(isinstance(item, pd.DataFrame) for item in data):
        raise InputError("Pass one DataFrame: join several with pd.concat and a `sample` column.")
    source = make_memory_source(data, options)
    column_count = len(source.roles) - source.roles.count(Role.ANNOTATION)  # without the index
    if column_count == 1 and not request.patterns:
        # A single column is a marker even if its name, such as Area, suggests metadata.
        request = replace(request, patterns=clean_column_names(source.header or ())[:1])
    return build_table(source, "the table", request)


def load(
    path: Files | Data, *, n_rows: int | None = None, seed: int = 0, **options: Any
) -> pd.DataFrame:
    """Return only the markers of `read_table`. It warns if that pools several specimens.

    Parameters
    ----------
    path : path, list, DataFrame, array or AnnData
        As in `read_table`.
    n_rows : int, optional
        The size of a random subsample to return.
    seed : int
        The random seed of that subsample.
    **options
        Those of `read_table`.

    Returns
    -------
    DataFrame
        Floats, with NaN for a missing value.

    Examples
    --------
    >>> import analysis_lib as al
    >>> import tempfile
    >>> path = tempfile.mkdtemp() + "/synapses.txt"
    >>> al.write_synapses(path, 50)
    >>> al.load(path, columns="GAD*", n_rows=10).shape
    (10, 4)
    """
    table = read_table(path, **options)
    specimen_columns = infer_specimen_columns(table)
    if specimen_columns and table.others[specimen_columns[-1]].nunique() > 1:
        emit_warnings([Diagnostic(Code.POOLED_SPECIMENS, {"columns": specimen_columns})])
    markers = table.markers if table.index is None else table.markers.set_axis(table.index)
    return sample_rows(markers, n_rows, seed=seed)


def coerce_to_table(data: Files | Data) -> Table:
    """Return `read_table(data)`, for an analysis function that was passed `data`.

    The user gets no `Table.notes` then, so numeric columns that are classified as metadata give a
    warning, unless they identify specimens or are in the index.
    """
    if isinstance(data, Table):
        return data
    table = read_table(data)
    index_names = [] if table.index is None else table.index.names
    ignored_columns = {
        name: table.left_out[name]
        for name, column in table.others.items()
        if column.dtype.kind in "iuf"
        and table.left_out[name] is not Role.ANNOTATION
        and name not in index_names
        and not has_keyword(name, GROUPING_KEYWORDS)
    }
    if ignored_columns:
        emit_warnings([Diagnostic(Code.IGNORED_COLUMNS, {"columns": ignored_columns})])
    return table


def read_markers(data: Data) -> Data:
    """Return the markers of a table with named columns. An array or a Series is left as it is."""
    if isinstance(data, pd.DataFrame) and set(data.columns) <= set(get_provenance(data).markers):
        return data
    if isinstance(data, pd.DataFrame | Table | str | Path) or is_anndata(data):
        return coerce_to_table(data).markers
    return data
