"""Numbers, lists and tables formatted for display."""

import math
import re
from collections.abc import Iterable
from html import escape

import numpy as np
import pandas as pd

MIN_DISPLAYED_PVALUE = 0.0001
_MAX_TABLE_COLUMNS = 8  # in addition to the first; more do not fit on a printed page
_ZERO_TOLERANCE = 1e-12


def format_number(value: float) -> str:
    """Return `value` with three significant digits, or with all its integer digits if more."""
    if 999.5 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def format_percentage(proportion: float, decimals: int | None = None) -> str:
    """Return `proportion` as a percentage. Only exactly 0 and 1 are shown as 0% and 100%."""
    if _ZERO_TOLERANCE < min(proportion, 1 - proportion) < 0.00005:
        return "under 0.01%" if proportion < 0.5 else "over 99.99%"
    if decimals is None:
        decimals = _choose_decimals(proportion)
    return f"{proportion:.{decimals}%}"


def _choose_decimals(proportion: float) -> int:
    """Return the number of decimals that distinguishes a percentage from 0% and 100%."""
    margin = min(proportion, 1 - proportion)
    if margin >= 0.095 or margin <= _ZERO_TOLERANCE:
        return 0
    return 1 if margin >= 0.0005 else 2


def format_interval(proportion: float, low: float, high: float) -> str:
    """Return text such as "54.0% (53.6% to 54.4%)", with one precision for all three values."""
    values = (proportion, low, high)
    decimals = max(map(_choose_decimals, values))
    if high - low < 0.002:
        decimals = 2
    elif high - low < 0.04:
        decimals = max(decimals, 1)
    return "{} ({} to {})".format(*(format_percentage(value, decimals) for value in values))


def is_minimum_pvalue(pvalue: float, n_replicates: int) -> bool:
    """Return whether `pvalue` is the smallest that `n_replicates` bootstrap replicates can give."""
    return n_replicates > 0 and pvalue <= 1 / (1 + n_replicates)


def format_pvalue(pvalue: float, n_replicates: int = 0) -> str:
    """Return "= 0.03", "< 0.0001", or "≤ 0.01" at the resolution limit of `n_replicates`."""
    if is_minimum_pvalue(pvalue, n_replicates):
        return f"≤ {pvalue:.2g}"
    if pvalue < MIN_DISPLAYED_PVALUE:
        return f"< {MIN_DISPLAYED_PVALUE}"
    return f"= {pvalue:.2g}"


def format_count(count: float | np.number, noun: str) -> str:
    """Return text such as "1 row" or "1,200 rows"."""
    suffix = "" if count == 1 else "s"
    return f"{count:,.0f} {noun}{suffix}"


def format_list(items: Iterable[object], max_items: int = 6) -> str:
    """Return text such as "a, b and c", or "a, b and 7 more" for more than `max_items`."""
    words = list(map(str, items))
    if len(words) > max_items:
        words = [*words[: max_items - 1], f"{len(words) - max_items + 1} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def format_html(text: str) -> str:
    """Return `text` escaped for HTML, with each setting name in backticks marked up as code."""
    return re.sub(r"`([a-z_0-9]+)`", r"<code>\1</code>", escape(text))


def format_html_table(table: pd.DataFrame) -> str:
    """Return `table` as HTML. A wide table is split into parts that repeat its first column."""
    if len(table) == 0:
        return ""
    data_columns = range(1, table.shape[1])
    part_count = max(math.ceil(len(data_columns) / _MAX_TABLE_COLUMNS), 1)
    parts = (table.iloc[:, [0, *indices]] for indices in np.array_split(data_columns, part_count))
    return "".join(
        part.to_html(index=False, float_format=format_number, na_rep="", border=0) for part in parts
    )
