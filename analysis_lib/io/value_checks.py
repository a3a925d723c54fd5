"""Checks of a table's values for layouts and codes that would give a wrong answer unnoticed."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..utils.arrays import FloatArray
from ..utils.random_streams import subsample_frame
from ..utils.validation import InputError

_OBSERVATION_NAME = re.compile(r".*[ACGT]{8}.*|(?i:(cell|event|spot|object|synapse)[ ._-]?\d+)")
_MARKER_NAME = re.compile(r"(?i)(?<![a-z])CD\d")

_MISSING_CODES = np.array([99, 999, 9999, 99_999, 999_999, 99.9, 999.9, 9999.9])  # of either sign
_MIN_CODE_COUNT = 3
_MIN_CODE_PROPORTION = 0.005
_N_INSPECTED_ROWS = 2000


def check_orientation(markers: pd.DataFrame, metadata: pd.DataFrame) -> None:
    """Raise `InputError` if `markers` has a column for each cell and a row for each marker.

    The evidence is in the column names of `markers`, or in the values of a column of `metadata`.
    """
    n_rows, n_columns = markers.shape
    if n_columns <= n_rows:
        return
    has_cell_columns = np.mean([bool(_OBSERVATION_NAME.fullmatch(n)) for n in markers]) > 0.5
    has_marker_rows = any(
        len({label for label in map(str, labels) if _MARKER_NAME.search(label)})
        > max(2, n_rows / 4)
        for _, labels in metadata.items()
    )
    if has_cell_columns or has_marker_rows:
        raise InputError(
            f"The table appears to be transposed: it has {n_rows:,} rows and {n_columns:,} columns "
            f"such as {markers.columns[0]!r}. Give it a row for each cell or, if its columns are "
            "markers, select them with `columns` (* for all)."
        )


def check_missing_codes(markers: pd.DataFrame, names: Collection[str]) -> None:
    """Raise `InputError` if a marker in `names` has what looks like a code for a missing value."""
    sample = subsample_frame(markers, _N_INSPECTED_ROWS).to_numpy()
    min_count = max(_MIN_CODE_COUNT, _MIN_CODE_PROPORTION * len(sample))
    is_candidate = np.isin(np.abs(sample), _MISSING_CODES)
    for index in np.flatnonzero(is_candidate.sum(axis=0) >= min_count):
        name = markers.columns[index]
        if name not in names:
            continue
        values = markers[name].to_numpy()
        codes, counts = np.unique(sample[is_candidate[:, index], index], return_counts=True)
        for code in codes[counts >= min_count]:
            if _is_missing_code(values, code):
                raise InputError(
                    f"{name} is exactly {code:g} in {(values == code).sum():,} rows, which looks "
                    f"like a code for a missing value. Set `missing` to {code:g} or, to keep it as "
                    "a measurement, to none."
                )


def _is_missing_code(values: FloatArray, code: float) -> bool:
    """Return whether `code` is a point mass in `values` that the other values do not explain."""
    is_code = values == code
    measurements = values[~is_code & np.isfinite(values)]
    if code < 0:
        return is_code.sum() > 3 * (np.abs(measurements - code) <= 5).sum()
    # A detector can saturate at 9999, but then other values approach that limit.
    return len(measurements) > 0 and measurements.min() < measurements.max() < code / 2
