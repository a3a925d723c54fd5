"""Concatenation of the tables of several files, with one specimen for each file."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from ..utils.diagnostics import Code, Diagnostic
from ..utils.formatting import format_list
from ..utils.names import clean_column_names, format_label, remove_separators
from ..utils.validation import InputError
from .column_roles import Role
from .paths import make_specimen_names
from .table import Table


def find_incompatible_files(tables: dict[Path, Table]) -> list[Path]:
    """Return the files that have under half of their markers in common with any other file.

    A table short enough to be a sample sheet is not counted as evidence for another file.
    """
    reference_paths = {
        path for path, table in tables.items() if len(table.markers) > 2 * len(tables)
    }
    reference_paths = reference_paths or set(tables)
    keys = {path: list(map(remove_separators, table.markers)) for path, table in tables.items()}
    file_counts = Counter(key for path in reference_paths for key in keys[path])
    incompatible_paths = []
    for path in tables:
        self_count = 1 if path in reference_paths else 0
        is_shared = [file_counts[key] > self_count for key in keys[path]]
        if np.mean(is_shared) < 0.5 and reference_paths != {path}:
            incompatible_paths.append(path)
    if reference_paths <= set(incompatible_paths):
        names = format_list(path.name for path in incompatible_paths)
        raise InputError(f"The files have too few markers in common: {names}.")
    return incompatible_paths


def remove_duplicate_tables(tables: dict[Path, Table]) -> list[Diagnostic]:
    """Remove from `tables` those whose markers equal another's. The shortest path stays."""
    values = {path: table.markers.to_numpy() for path, table in tables.items()}
    originals: dict[tuple, list[Path]] = {}
    copies: dict[Path, list[Path]] = {}
    for path in sorted(tables, key=lambda path: (len(path.parts), len(path.name))):
        key = (values[path].shape, values[path][0].astype(np.float32).tobytes())
        for original in originals.setdefault(key, []):
            # A workbook rounds to 15 digits, and an FCS file to single precision.
            if np.allclose(values[original], values[path], rtol=1e-6, atol=0, equal_nan=True):
                copies.setdefault(original, []).append(path)
                del tables[path]
                break
        else:
            originals[key].append(path)
    return [
        Diagnostic(
            Code.DUPLICATE_FILES,
            {
                "original": _format_path(original, paths[0]),
                "copies": [_format_path(path, original) for path in paths],
            },
        )
        for original, paths in copies.items()
    ]


def _format_path(path: Path, other: Path) -> str:
    """Return the name of `path`, with its directory if that differs from the `other` path's."""
    directory = "" if path.parent == other.parent else path.parent.name
    return Path(directory, path.name).as_posix()


def concatenate_tables(tables: dict[Path, Table], name: str, unit: str = "file") -> Table:
    """Return `tables` as one, with columns matched by name. `unit` is "file" or "well".

    `tables` is emptied as its values are copied, to limit the peak memory.
    """
    specimens = make_specimen_names(list(tables))
    by_specimen = dict(zip(specimens, tables.values(), strict=True))
    marker_names = _rename_equivalent_markers(list(tables.values()))
    diagnostics = [Diagnostic(Code.CONCATENATED, {"count": len(tables), "unit": unit})]
    for marker in marker_names:
        lacking = [label for label, table in by_specimen.items() if marker not in table.markers]
        if lacking:
            fields = {"marker": marker, "specimens": lacking}
            diagnostics.append(Diagnostic(Code.MISSING_MARKER, fields))
    diagnostics += _merge_diagnostics(by_specimen)
    uncompensated = [
        label
        for label, table in by_specimen.items()
        if not any(diagnostic.code is Code.COMPENSATED for diagnostic in table.read_diagnostics)
    ]
    if 0 < len(uncompensated) < len(specimens):
        diagnostics.append(Diagnostic(Code.MIXED_COMPENSATION, {"files": uncompensated}))
    by_specimen.clear()

    roles = {
        column: role
        for table in tables.values()
        for column, role in table.left_out.items()
        if column not in marker_names
    }
    metadata = pd.concat([table.others for table in tables.values()], ignore_index=True)
    metadata = metadata.reindex(columns=list(roles))
    for column in metadata.columns[metadata.dtypes == "object"]:  # it may be numeric in some files
        metadata[column] = metadata[column].map(format_label, na_action="ignore")
    requested = [marker for table in tables.values() for marker in table.requested_markers]
    unselected = [marker for table in tables.values() for marker in table.unselected_markers]

    row_counts = [len(table.markers) for table in tables.values()]
    values = np.empty((len(marker_names), sum(row_counts)))
    for stop in np.cumsum(row_counts)[::-1]:
        markers = tables.popitem()[1].markers.reindex(columns=marker_names)
        values[:, stop - len(markers) : stop] = markers.to_numpy().T

    column_name = "specimen" if unit == "file" and "specimen" not in metadata else unit
    file_column = clean_column_names([*marker_names, *metadata, column_name])[-1]
    codes = np.repeat(np.arange(len(specimens)), row_counts)
    metadata[file_column] = pd.Categorical.from_codes(codes, specimens)
    return Table(
        markers=pd.DataFrame(values.T, columns=marker_names, copy=False),
        others=metadata,
        name=name,
        left_out=roles | {file_column: Role.LABEL},
        read_diagnostics=diagnostics,
        requested_markers=list(dict.fromkeys(requested)),
        unselected_markers=list(dict.fromkeys(unselected)),
        file_column=file_column,
    )


def _rename_equivalent_markers(tables: list[Table]) -> list[str]:
    """Rename markers in place to their first spelling in `tables`, and return all the names."""
    name_by_key: dict[str, str] = {}
    for table in tables:
        keys = list(map(remove_separators, table.markers))
        if len(set(keys)) < len(keys):  # the table distinguishes names such as cd4 and CD4
            keys = list(table.markers)
        pairs = zip(keys, table.markers, strict=True)
        table.markers.columns = pd.Index([name_by_key.setdefault(*pair) for pair in pairs])
    return list(dict.fromkeys(name_by_key.values()))


def _merge_diagnostics(tables: dict[str, Table]) -> list[Diagnostic]:
    """Return each distinct diagnostic once, with its specimens unless it applies to all."""
    groups: dict[tuple, tuple[Diagnostic, list[str]]] = {}
    for specimen, table in tables.items():
        for diagnostic in table.read_diagnostics:
            key = (diagnostic.code, json.dumps(diagnostic.fields))
            groups.setdefault(key, (diagnostic, []))[1].append(specimen)
    return [
        Diagnostic(first.code, first.fields, tuple(labels) if len(labels) < len(tables) else ())
        for first, labels in groups.values()
    ]
