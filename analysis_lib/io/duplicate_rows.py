"""Detection of rows that repeat other rows, as in stacked imputations or a repeated export."""

import numpy as np
import pandas as pd

from ..utils.arrays import BoolArray
from ..utils.random_streams import subsample_frame

_N_SCREENED_ROWS = 1000
_N_SCREENED_COLUMNS = 16
# A match counts only if independent columns would give fewer matches than this, on average.
_MAX_EXPECTED_MATCHES = 0.01
# At least this number and proportion of distinct rows must repeat. One blank row is not enough.
_MIN_REPEATED_ROWS = 10
_MIN_REPEATED_PROPORTION = 0.02
# Among rows that tie in the most continuous column, this proportion must tie in all columns.
_MIN_TIE_PROPORTION = 0.1
_N_KEY_COLUMNS = 3  # the number of columns that must be equal in a partial copy of a row


def find_duplicate_rows(markers: pd.DataFrame) -> BoolArray:
    """Return a mask of the rows of `markers` that repeat an earlier row, other than by chance.

    The mask is all false unless many distinct rows repeat exactly. Ties among counts, among rounded
    values and among blank rows are therefore not marked. If many do, partial copies are marked too.
    """
    no_duplicates = np.zeros(len(markers), bool)
    if markers.shape[1] < 2 or not _screen_for_duplicates(markers):
        return no_duplicates
    codes = pd.DataFrame({name: pd.factorize(column)[0] + 1 for name, column in markers.items()})
    frequencies = codes.apply(lambda column: np.bincount(column)[column] / len(column))
    distinct_count = len(codes) - codes.duplicated().sum()

    def match_rows(columns: pd.Index) -> BoolArray:
        expected_matches = distinct_count * frequencies[columns].prod(axis=1)
        return (codes[columns].duplicated() & (expected_matches < _MAX_EXPECTED_MATCHES)).to_numpy()

    is_duplicate = match_rows(codes.columns)
    repeated_count = len(codes[is_duplicate].drop_duplicates())
    if repeated_count < max(_MIN_REPEATED_ROWS, _MIN_REPEATED_PROPORTION * distinct_count):
        return no_duplicates
    # If the columns are monotonic functions of one another, a tie in one is a tie in all.
    ranks = markers.iloc[:_N_SCREENED_ROWS, :_N_SCREENED_COLUMNS].rank()
    if ranks.corr().abs().min(axis=None) > 0.999:
        return no_duplicates
    # Imputed values differ between the copies of a row, so subsets of columns are matched too.
    # Only windows of adjacent columns are tried, which keeps the cost linear in the column count.
    for start in range(codes.shape[1] - _N_KEY_COLUMNS + 1):
        is_duplicate = is_duplicate | match_rows(codes.columns[start : start + _N_KEY_COLUMNS])
    return is_duplicate


def _screen_for_duplicates(markers: pd.DataFrame) -> bool:
    """Return whether rows of `markers` often repeat exactly, from a few thousand rows at most."""
    sample = subsample_frame(markers, _N_SCREENED_ROWS).to_numpy()[:, :_N_SCREENED_COLUMNS]
    distinct_values = [np.unique(column[np.isfinite(column)]) for column in sample.T]
    distinct_counts = np.maximum(list(map(len, distinct_values)), 1)
    # With few possible rows, as with small counts, repeats are expected.
    if np.log(distinct_counts).sum() < np.log(10 * len(markers)):
        return False

    # A narrow range of the most continuous column contains every copy of the rows in it.
    index = int(distinct_counts.argmax())
    levels = distinct_values[index]
    half_width = min(0.5, _N_SCREENED_ROWS / len(markers))
    margin = int((0.5 - half_width) * (len(levels) - 1))
    column = markers[markers.columns[index]].to_numpy()
    band_indices = np.flatnonzero((column >= levels[margin]) & (column <= levels[-1 - margin]))
    tie_count = len(band_indices) - len(np.unique(column[band_indices]))
    if tie_count < _MIN_REPEATED_ROWS:
        return False
    rows = np.ascontiguousarray(markers.take(band_indices).to_numpy())
    repeat_count = len(rows) - len({row.tobytes() for row in rows})
    return repeat_count >= _MIN_TIE_PROPORTION * tie_count
