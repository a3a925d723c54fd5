"""Readers of Parquet files, NumPy files, and DataFrames or arrays in memory."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ...utils.arrays import UNNAMED_COLUMN, Data, as_frame
from ...utils.diagnostics import Code, Diagnostic
from ...utils.validation import InputError
from ..column_roles import Role
from ..table import get_provenance
from .options import ReadOptions, check_size
from .source import Source, make_frame_source


def make_memory_source(data: Data, options: ReadOptions) -> Source:
    """Return the source for a DataFrame, a Series or an array. Index levels become metadata."""
    if isinstance(data, pd.Series):
        data = data.to_frame(UNNAMED_COLUMN if data.name is None else data.name)
    frame = data if isinstance(data, pd.DataFrame) else as_frame(data)
    provenance = get_provenance(frame)
    names = list(map(str, frame.columns))
    columns = frame.set_axis(names, axis=1).reset_index(drop=True)
    for level, name in enumerate(frame.index.names):
        labels = frame.index.get_level_values(level)
        is_row_position = name is None and labels.dtype.kind in "iu"
        if not is_row_position and name not in names:
            columns.insert(columns.shape[1], name or "index", labels, allow_duplicates=True)
    roles = dict.fromkeys(range(len(names), columns.shape[1]), Role.ANNOTATION)
    return replace(
        make_frame_source(columns.infer_objects(), options, roles=roles),
        is_fcs=provenance.is_fcs,
        verified_markers=set(provenance.markers),
        row_labels=frame.index,
    )


def read_npy(path: Path, options: ReadOptions) -> Source:
    """Return the source for a .npy file. Pickled arrays are refused."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"It is damaged, or holds Python objects ({error}).") from None
    if array.ndim not in (1, 2):
        raise InputError(f"The array must have 1 or 2 dimensions; got shape {array.shape}.")
    check_size(len(array), array.size // max(len(array), 1))
    return make_frame_source(pd.DataFrame(np.array(array, order="F"), copy=False), options)


def read_parquet(path: Path, options: ReadOptions) -> Source:
    """Return the source for a Parquet file or directory. A stored index becomes metadata."""
    schema = parquet.ParquetDataset(path).schema
    skipped_names = [field.name for field in schema if not _is_supported(field.type)]
    diagnostics = []
    if skipped_names:
        diagnostics.append(Diagnostic(Code.UNSUPPORTED_COLUMNS, {"columns": skipped_names}))
    frame = pd.read_parquet(path, columns=[n for n in schema.names if n not in skipped_names])
    has_default_index = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    index_column_count = 0 if has_default_index else frame.index.nlevels
    frame = frame.reset_index(drop=has_default_index, allow_duplicates=True)
    roles = dict.fromkeys(range(index_column_count), Role.ANNOTATION)
    return make_frame_source(frame, options, diagnostics=diagnostics, roles=roles)


def _is_supported(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is neither nested nor binary, as a geometry column is."""
    storage_type = getattr(data_type, "storage_type", data_type)
    return not (pa.types.is_nested(storage_type) or "binary" in str(storage_type))
