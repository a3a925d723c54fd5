"""Whether a column of text fields holds numbers or labels."""

import re

import numpy as np
import pandas as pd

from .column_roles import GROUPING_KEYWORDS, Role, has_keyword, is_categorical
from .readers.number_format import Fields, NumberFormat


def to_fields(column: pd.Series) -> pd.Series:
    """Return `column` as strings, with "" where a value is missing."""
    return column.astype("string[pyarrow]").fillna("")


def classify_fields(fields: Fields, number_format: NumberFormat) -> Role:
    """Return `NUMERIC`, `TEXT` or `MIXED`; or `UNDETERMINED` if every field is missing.

    A column with up to 25% text is `NUMERIC`, so that the parser reports that text as an error.
    """
    parsed = number_format.parse_fields(fields)
    text_count = parsed.is_text.sum()
    if not parsed.is_numeric:
        return Role.TEXT if text_count else Role.UNDETERMINED
    return Role.NUMERIC if text_count <= max(2, len(fields) / 4) else Role.MIXED


def classify_head(fields: Fields, number_format: NumberFormat) -> Role:
    """Return the provisional role of a column from its first `fields`.

    It is `UNDETERMINED` if they could be labels such as 007 or 1.10, which parsing would alter.
    """
    role = classify_fields(fields, number_format)
    distinct_fields = set(fields)
    if role is Role.NUMERIC and len(distinct_fields) <= len(fields) / 2:
        label_pattern = re.compile(r"0\d+|[1-9]\d*[.,]\d*[1-9]0*")
        has_labels = any(label_pattern.fullmatch(field.strip()) for field in distinct_fields)
        if has_labels and is_categorical(pd.Series(fields)):
            return Role.UNDETERMINED
    return role


def has_numeric_labels(column: pd.Series, number_format: NumberFormat) -> bool:
    """Return whether the text `column` has categories that conversion to numbers would alter."""
    return is_categorical(column) and parse_metadata(column, number_format, None).dtype == object


def parse_metadata(column: pd.Series, number_format: NumberFormat, role: Role | None) -> pd.Series:
    """Return a metadata `column` as numbers if that loses no information, and otherwise as text."""
    if column.dtype.kind in "iuf" or getattr(column.dtype, "ordered", False):
        return column
    if column.dtype == object:  # its items may be unhashable, such as lists
        column = to_fields(column)
    codes, distinct_values = pd.factorize(column, use_na_sentinel=False)
    labels = to_fields(pd.Series(distinct_values)).str.strip()
    is_identifier = role in (Role.ID, Role.LABEL) or has_keyword(column.name, GROUPING_KEYWORDS)
    values = _parse_losslessly(labels, number_format, is_identifier)
    if values is None:
        values = np.where(labels.isin(["", "NA"]), np.nan, labels.to_numpy(object))
    return pd.Series(values[codes], column.index, values.dtype)


def _parse_losslessly(
    labels: pd.Series, number_format: NumberFormat, is_identifier: bool
) -> np.ndarray | None:
    """Return `labels` as numbers, or None if any is text or would not survive the conversion."""
    if number_format.parse_fields(labels[:100]).is_text.any():
        return None
    values, is_text = number_format.parse_fields(labels)
    # A leading zero, more digits than a float holds, or the dose "none", which is not missing
    if is_text.any() or labels.str.match(r"0\d|\d{16}|(?i:none)").any():
        return None
    # 1.10 and 1E3 stay text in an identifier, or beside another spelling of the same number.
    is_altered = labels.str.fullmatch(r"[1-9]\d*([.,]\d*[1-9]0+|[eE]\d+)").to_numpy(bool)
    if is_altered.any() and (
        is_identifier or np.isin(values[is_altered], values[~is_altered]).any()
    ):
        return None
    is_integer = (np.abs(values) < 2**53).all() and (values % 1 == 0).all()
    return values.astype(int) if is_integer else values
