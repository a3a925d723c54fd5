"""Which rows of a table are one specimen, and the conditions that are constant within each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..utils.arrays import BoolArray
from ..utils.names import deduplicate_names, format_label
from ..utils.validation import InputError
from .column_roles import (
    CONTAINER_KEYWORDS,
    GROUPING_KEYWORDS,
    LOCAL_KEYWORDS,
    MAX_SPECIMENS,
    UNIT_KEYWORDS,
    get_keyword,
    has_keyword,
)
from .table import Table

_MIN_MEDIAN_ROWS = 20  # for each value of a column, to infer that it identifies specimens
_N_INSPECTED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Specimens:
    """A partition of a table's rows into specimens."""

    by: tuple[str, ...]  # the columns that identify them
    is_inferred: bool  # whether `by` was inferred from the names of columns
    names: tuple[str, ...]
    codes: NDArray[np.int16]  # each row's index into `names`, or -1 if it has no specimen
    conditions: pd.DataFrame  # one row for each specimen

    @property
    def keys(self) -> list[str]:
        """The `names` as tables of gates have them: one empty string if there is one specimen."""
        return list(self.names) if len(self.names) > 1 else [""]

    @cached_property
    def row_indices(self) -> list[NDArray[np.int32]]:
        """The indices of each specimen's rows."""
        order = np.argsort(self.codes, kind="stable").astype(np.int32)
        row_counts = np.bincount(self.codes + 1)  # the first is that of code -1, no specimen
        return np.split(order, np.cumsum(row_counts)[:-1])[1:]

    def count_rows(self, mask: BoolArray) -> NDArray[np.intp]:
        """Return the number of each specimen's rows where `mask` is true."""
        return np.array([np.count_nonzero(mask[indices]) for indices in self.row_indices])

    def split_rows(self, mask: BoolArray) -> list[NDArray[np.int32]]:
        """Return the indices of each specimen's rows where `mask` is true."""
        return [indices[mask[indices]] for indices in self.row_indices]


def assign_specimens(table: Table, by: Sequence[str] = ()) -> Specimens:
    """Return the specimens of `table` by the columns `by`: inferred if empty, or ["none"]."""
    if [name.casefold() for name in by] == ["none"]:
        columns = []
    else:
        columns = [str(table.column(name).name) for name in by] or infer_specimen_columns(table)
    codes, names = factorize_columns([table.column(name) for name in columns], len(table.markers))
    return Specimens(
        by=tuple(columns),
        is_inferred=not by and not table.file_column,
        names=names,
        codes=codes,
        conditions=_find_conditions(table, codes, names),
    )


def infer_specimen_columns(table: Table) -> list[str]:
    """Return the metadata columns that together identify specimens; none if there are none.

    The column whose keyword is first in `GROUPING_KEYWORDS` is taken. If subjects or plates reuse
    its values, as they do well names, their columns are added.
    """
    if table.file_column:
        return [table.file_column]
    candidates = [name for name in table.others if has_keyword(name, GROUPING_KEYWORDS)]
    candidates.sort(key=lambda name: GROUPING_KEYWORDS.index(get_keyword(name)))
    primary = next(
        (name for name in candidates if _has_min_rows_per_level(table.others[name])), None
    )
    if primary is None:
        return []
    columns = [primary]
    keywords = UNIT_KEYWORDS
    if has_keyword(primary, LOCAL_KEYWORDS):
        keywords = UNIT_KEYWORDS + CONTAINER_KEYWORDS
    elif has_keyword(primary, UNIT_KEYWORDS):
        return columns
    for name, column in table.others.items():
        if name != primary and has_keyword(name, keywords) and _has_min_rows_per_level(column):
            level_counts = column.groupby([table.others[key] for key in columns]).nunique()
            if level_counts.max() > 1:
                columns.insert(-1, name)
    return columns


def _has_min_rows_per_level(column: pd.Series) -> bool:
    """Return whether `column` has several values, and half of those have enough rows."""
    codes, _ = pd.factorize(column)
    counts = np.bincount(codes[codes >= 0])
    return len(counts) > 1 and bool(np.median(counts) >= _MIN_MEDIAN_ROWS)


def factorize_columns(
    columns: Sequence[pd.Series], n_rows: int, noun: str = "specimens"
) -> tuple[NDArray[np.int16], tuple[str, ...]]:
    """Return a code for each row, and a name for each combination of values in `columns`.

    A row with a missing value gets -1. `noun` names the combinations in an error message.
    """
    if not columns:
        return np.zeros(n_rows, np.int16), ("all rows",)
    codes = np.zeros(n_rows, np.int16)
    names = [""]
    for column in columns:
        column_codes, levels = get_levels(column)
        _check_level_count(column.name, len(levels), noun)
        labels = list(map(format_label, levels))
        # Code -1 indexes the last row and column, which stay -1.
        combined_codes = np.full((len(names) + 1, len(labels) + 1), -1, np.int16)
        is_observed = np.zeros(combined_codes.shape, bool)
        is_observed[codes, column_codes] = True
        pairs = [(i, j) for i, j in np.argwhere(is_observed[:-1, :-1]) if labels[j]]
        _check_level_count(column.name, len(pairs), noun)
        combined_names = [f"{names[i]} {labels[j]}".strip() for i, j in pairs]
        if len(set(combined_names)) < len(pairs):  # as with ("WT", "1 2") and ("WT 1", "2")
            combined_names = [" / ".join(filter(None, [names[i], labels[j]])) for i, j in pairs]
        pair_by_name = dict(zip(deduplicate_names(combined_names), pairs, strict=True))
        names = sorted(pair_by_name, key=_make_natural_sort_key)
        for code, name in enumerate(names):
            combined_codes[pair_by_name[name]] = code
        codes = combined_codes[codes, column_codes]
    return codes, tuple(names)


def _check_level_count(column_name: object, count: int, noun: str) -> None:
    if count == 0:
        raise InputError(f"{column_name!r} has only missing values, so it identifies no {noun}.")
    if count > MAX_SPECIMENS:
        raise InputError(
            f"{column_name!r} would give {count:,} {noun}; the limit is {MAX_SPECIMENS:,}."
        )


def _make_natural_sort_key(name: str) -> list:
    """Return a sort key under which s2 precedes s10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def get_levels(column: pd.Series) -> tuple[NDArray[np.integer], pd.Index]:
    """Return each row's index into the levels of `column`, or -1 if missing; and those levels."""
    categorical = column.astype("category").cat
    return categorical.codes.to_numpy(), categorical.categories


def _find_conditions(table: Table, codes: NDArray[np.int16], names: Sequence[str]) -> pd.DataFrame:
    """Return the columns that are constant within each specimen, ignoring missing values."""
    conditions = {}
    if len(names) > 1:
        # The first specimen's first rows reject most columns without a pass over the rest.
        head_indices = np.flatnonzero(codes == 0)[:_N_INSPECTED_ROWS]
        for name, column in [*table.others.items(), *table.markers.items()]:
            if column.iloc[head_indices].nunique() > 1:
                continue
            level_codes, levels = get_levels(column)
            is_observed = (level_codes >= 0) & (codes >= 0)
            level_by_specimen = np.full(len(names), -1, level_codes.dtype)
            level_by_specimen[codes[is_observed]] = level_codes[is_observed]
            is_constant = (level_by_specimen[codes[is_observed]] == level_codes[is_observed]).all()
            if is_observed.any() and is_constant:
                conditions[name] = pd.Categorical.from_codes(level_by_specimen, levels).tolist()
    return pd.DataFrame(conditions, pd.Index(names, name="specimen"))
