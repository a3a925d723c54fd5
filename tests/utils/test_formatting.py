"""Numbers, lists and tables formatted for display."""

import numpy as np
import pandas as pd
import pytest

from analysis_lib.utils import formatting


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.012345, "0.0123"),
        (999.4, "999"),
        (999.5, "1,000"),
        (-12345.6, "-12,346"),
        (2e12, "2e+12"),
    ],
)
def test_format_number_keeps_three_significant_digits(value, expected):
    assert formatting.format_number(value) == expected


@pytest.mark.parametrize(
    ("proportion", "expected"),
    [
        (0, "0%"),
        (1e-6, "under 0.01%"),
        (0.0003, "0.03%"),
        (0.034, "3.4%"),
        (0.5, "50%"),
        (0.996, "99.6%"),
        (1 - 1e-6, "over 99.99%"),
        (1, "100%"),
    ],
)
def test_format_percentage_adds_decimals_near_bounds(proportion, expected):
    assert formatting.format_percentage(proportion) == expected


@pytest.mark.parametrize(
    ("half_width", "expected"),
    [
        (0.1, "54% (44% to 64%)"),
        (0.004, "54.0% (53.6% to 54.4%)"),
        (0.0004, "54.00% (53.96% to 54.04%)"),
    ],
)
def test_format_interval_adds_decimals_for_narrow_interval(half_width, expected):
    assert (
        formatting.format_interval(0.54, low=0.54 - half_width, high=0.54 + half_width) == expected
    )


@pytest.mark.parametrize(
    ("pvalue", "n_replicates", "expected"),
    [(0.0312, 0, "= 0.031"), (1e-6, 0, "< 0.0001"), (0.01, 99, "≤ 0.01"), (0.02, 99, "= 0.02")],
)
def test_format_pvalue_marks_resolution_limit(pvalue, n_replicates, expected):
    assert formatting.format_pvalue(pvalue, n_replicates=n_replicates) == expected


@pytest.mark.parametrize(("count", "expected"), [(0, "0 rows"), (1, "1 row"), (1200, "1,200 rows")])
def test_format_count_pluralizes_noun(count, expected):
    assert formatting.format_count(count, noun="row") == expected


@pytest.mark.parametrize(
    ("letters", "expected"),
    [("", ""), ("a", "a"), ("ab", "a and b"), ("abc", "a, b and c"), ("abcd", "a, b and 2 more")],
)
def test_format_list_joins_up_to_max_items(letters, expected):
    assert formatting.format_list(list(letters), max_items=3) == expected


def test_format_html_escapes_markup():
    assert formatting.format_html("CD4<5 & CD8") == "CD4&lt;5 &amp; CD8"


def test_format_html_marks_setting_as_code():
    assert formatting.format_html("Set `max_k`.") == "Set <code>max_k</code>."


def test_format_html_table_repeats_first_column_of_wide_table():
    frame = pd.DataFrame(np.ones((1, 10)), columns=list("abcdefghij"))
    html = formatting.format_html_table(frame)
    assert html.count("<table") == 2
    assert [html.count(f"<th>{name}</th>") for name in frame] == [2] + [1] * 9
