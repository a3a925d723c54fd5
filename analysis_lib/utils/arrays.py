"""Conversion of array-like arguments to floating-point matrices with named columns."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .formatting import format_count
from .names import deduplicate_names, select_columns
from .validation import MAX_COLUMNS, InputError

FloatArray = NDArray[np.floating]
BoolArray = NDArray[np.bool_]
type Data = ArrayLike | pd.Series | pd.DataFrame

UNNAMED_COLUMN = "the column"


@dataclass(frozen=True, eq=False)
class Sample:
    """The observations that a mixture is fitted to."""

    values: FloatArray  # (n_rows, n_columns), NaN where missing; may be a view of the user's data
    counts: FloatArray | None  # the frequency weight of each row, or None for weights of 1
    columns: tuple[str, ...]
    n_dropped: int = 0  # rows that were dropped because they have no finite value
    notes: tuple[str, ...] = ()

    @property
    def n(self) -> int:
        """The number of observations, including the frequency weights."""
        return len(self.values) if self.counts is None else int(self.counts.sum())


def is_anndata(data: object) -> bool:
    """Return whether `data` is an AnnData object, without importing that optional package."""
    return hasattr(type(data), "var_names")


def get_markers(data: Any) -> Data:
    """Return the markers of a `Table` or the `X` of AnnData, and any other `data` unchanged."""
    if is_anndata(data):
        if data.X is None or data.n_vars > MAX_COLUMNS:
            raise InputError("Select the markers first, with read_table(adata, layer=, columns=).")
        return data.to_df().reset_index(drop=True)
    if "markers" in getattr(type(data), "__dataclass_fields__", ()):
        return data.markers
    return data


def as_frame(data: Data) -> pd.DataFrame:
    """Return `data` as a float64 DataFrame with unique names, without a copy if it is float64."""
    data = get_markers(data)
    if isinstance(data, pd.DataFrame) and (data.dtypes == "float64").all():
        frame = data.copy(deep=False)
        frame.columns = pd.Index(deduplicate_names(data.columns))
        return frame
    values, names = as_matrix(data)
    index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
    return pd.DataFrame(values, index, list(names), copy=False)


def as_matrix(data: Data) -> tuple[FloatArray, tuple[str, ...]]:
    """Return the values of `data`, with shape (n_rows, n_columns), and the column names."""
    data = get_markers(data)
    if isinstance(data, pd.Series):
        data = data.to_frame(UNNAMED_COLUMN if data.name is None else data.name)
    if isinstance(data, pd.DataFrame):
        if (data.dtypes == "object").any():
            data = data.infer_objects()
        for name, dtype in data.dtypes.items():
            if dtype.kind not in "biuf":
                raise InputError(f"Column {name!r} does not hold numbers; its dtype is {dtype}.")
        return data.to_numpy(float), deduplicate_names(data.columns)
    try:
        values = np.ma.filled(np.asanyarray(data, dtype=float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The data must be an array, Series or DataFrame of numbers ({error})."
        ) from None
    if values.ndim not in (1, 2):
        raise InputError(f"The data must have 1 or 2 dimensions; got shape {values.shape}.")
    if values.ndim == 1 or values.shape[1] == 1:
        return values.reshape(-1, 1), (UNNAMED_COLUMN,)
    return values, tuple(f"column {index}" for index in range(values.shape[1]))


def as_sample(data: Data, counts: ArrayLike | None = None) -> Sample:
    """Return the rows of `data` that have a finite value and a frequency weight above 0.

    A column with under half as many finite values as the most complete one is dropped and noted.
    """
    values, columns = as_matrix(data)
    is_finite = np.isfinite(values)
    weights = None if counts is None else _validate_counts(counts, len(values))
    finite_counts = (is_finite if weights is None else is_finite[weights > 0]).sum(axis=0)
    is_sparse = finite_counts < finite_counts.max(initial=0) / 2
    notes = tuple(
        f"Left out {columns[index]!r}: most of its values are missing."
        for index in np.flatnonzero(is_sparse)
    )
    if notes:
        values = values[:, ~is_sparse]
        is_finite = is_finite[:, ~is_sparse]
        columns = tuple(columns[index] for index in np.flatnonzero(~is_sparse))
    if np.isinf(values).any():
        values = np.where(is_finite, values, np.nan)
    row_mask = is_finite.any(axis=1)
    if weights is None:
        n_dropped = int((~row_mask).sum())
    else:
        n_dropped = int(weights[~row_mask].sum())
        row_mask &= weights > 0
        weights = weights[row_mask]
    if not row_mask.any():
        raise InputError("The data hold no finite number.")
    if not row_mask.all():
        values = values[row_mask]
    return Sample(values, weights, columns, n_dropped, notes)


def _validate_counts(counts: ArrayLike, n_rows: int) -> FloatArray:
    """Return `counts` as `n_rows` frequency weights, or raise `InputError`."""
    weights = as_matrix(counts)[0].ravel()
    if len(weights) != n_rows:
        raise InputError(f"There are {len(weights):,} counts for {n_rows:,} rows.")
    is_valid = np.isfinite(weights) & (weights >= 0) & (weights == np.round(weights))
    if not is_valid.all():
        raise InputError(f"counts must be non-negative integers; got {weights[~is_valid][0]:g}.")
    return weights


def select_fitted_frame(data: Data, columns: tuple[str, ...]) -> pd.DataFrame:
    """Return the `columns` of a fit from `data`, which may have others.

    Columns are matched by name, or by position if either side has only default names.
    """
    data = get_markers(data)
    frame = data if isinstance(data, pd.DataFrame) else as_frame(data)
    names = deduplicate_names(frame.columns)
    has_names = isinstance(data, pd.DataFrame) and not (
        _are_default_names(names) or _are_default_names(columns)
    )
    if has_names or set(columns) <= set(names):
        matches = [
            name if name in names else select_columns([name], [], names)[0] for name in columns
        ]
        if matches != list(names):
            frame = pd.concat([frame.iloc[:, names.index(name)] for name in matches], axis=1)
    elif len(names) != len(columns):
        raise InputError(
            f"The data have {format_count(len(names), 'column')}; the fit has {len(columns)}."
        )
    frame = as_frame(frame)
    frame.columns = pd.Index(columns)
    return frame


def select_fitted_values(data: Data, columns: tuple[str, ...]) -> FloatArray:
    """Return `select_fitted_frame(data, columns)` as an array of shape (n_rows, n_columns)."""
    return select_fitted_frame(data, columns).to_numpy()


def _are_default_names(names: tuple[str, ...]) -> bool:
    """Return whether `names` were generated by pandas or by `as_matrix`."""
    if names == tuple(map(str, range(len(names)))):
        return True
    return all(re.fullmatch(rf"{UNNAMED_COLUMN}|column \d+", name) for name in names)


def choose_bin_count(n_rows: int) -> int:
    """Return the number of histogram bins for `n_rows` values: from 10 to 140."""
    return int(min(max(1.5 * n_rows**0.5, 10), 140))


def to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows of `table` as JSON-serializable dictionaries, with None where missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
