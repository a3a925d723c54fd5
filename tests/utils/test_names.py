"""Matching of column names and of labels."""

import pandas as pd
import pytest

from analysis_lib.utils import names
from analysis_lib.utils.validation import InputError

MARKERS = ["CD3", "CD4", "NK1.1", "GAD_Int_Bright"]


def test_parse_list_drops_empty_items():
    assert names.parse_list(" CD3, ,CD4 ,") == ["CD3", "CD4"]


def test_deduplicate_names_skips_suffix_in_use():
    assert names.deduplicate_names(["a", "a", "a (2)"]) == ("a", "a (3)", "a (2)")


def test_clean_column_names_normalizes_whitespace():
    assert names.clean_column_names([" CD3\n mean ", " "]) == ["CD3 mean", "column 1"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        pytest.param(None, MARKERS, id="default"),
        pytest.param("cd4", ["CD4"], id="case"),
        pytest.param("nk1/1", ["NK1.1"], id="punctuation"),
        pytest.param("CD*", ["CD3", "CD4"], id="glob excludes metadata"),
        pytest.param("Int_Bright", ["GAD_Int_Bright"], id="suffix"),
        pytest.param("CD4 Positive", ["CD4 Positive"], id="metadata"),
        pytest.param(["CD4", "CD*"], ["CD4", "CD3"], id="requested order without duplicates"),
    ],
)
def test_select_columns_resolves_pattern(columns, expected):
    assert names.select_columns(columns, markers=MARKERS, metadata=["CD4 Positive"]) == expected


def test_select_columns_prefers_exact_match():
    assert names.select_columns("cd4", markers=["CD4", "cd4"]) == ["cd4"]


def test_select_columns_rejects_ambiguous_name():
    with pytest.raises(InputError, match="'Cd4' could be 'CD4' or 'cd4'"):
        names.select_columns("Cd4", markers=["CD4", "cd4"])


@pytest.mark.parametrize(
    ("label", "variant"),
    [("D1", "d 1"), ("traité", "Traite"), ("Control", "control."), ("3", 3.0), ("3", "3.0")],
)
def test_normalize_label_equates_spelling_variants(label, variant):
    assert names.normalize_label(label) == names.normalize_label(variant)


@pytest.mark.parametrize(
    ("label", "other_label"),
    [("Aa", "aa"), ("1 11", "11 1"), ("Å", "A"), ("1.1", "1.10"), ("-1", "1")],
)
def test_normalize_label_preserves_significant_difference(label, other_label):
    assert names.normalize_label(label) != names.normalize_label(other_label)


@pytest.mark.parametrize(
    ("labels", "known_labels", "expected"),
    [
        pytest.param(["M 2", "m1", "m3"], ["m1", "m2"], [1, 0, -1], id="spelling"),
        pytest.param([2, "1"], ["001", "002"], [1, 0], id="leading zeros"),
        pytest.param(["1"], ["01", "001"], [-1], id="ambiguous number"),
        pytest.param(["1.1", "1.10"], ["1.1"], [0, -1], id="number matched as text already"),
    ],
)
def test_match_labels_returns_index_of_unique_match(labels, known_labels, expected):
    assert names.match_labels(labels, known_labels) == expected


def test_find_spelling_variants_maps_to_modal_spelling():
    column = pd.Series(["Control"] * 2 + ["control"] * 5 + ["drug"] * 3)
    assert names.find_spelling_variants(column, max_labels=10) == {"Control": "control"}
