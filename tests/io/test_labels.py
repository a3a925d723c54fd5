"""The labels of specimens, subjects and levels: numeric labels and spelling variants."""

import unicodedata

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.utils.diagnostics import Code
from tests.io.helpers import get_diagnostic_fields
from tests.io.tables import simulate_cells


@pytest.mark.parametrize("column", ["sample", "mouse", "tube"])
@pytest.mark.parametrize(
    "labels",
    [
        pytest.param(["1.1", "1.2", "1.10"], id="equal as numbers"),
        pytest.param(["001", "002"], id="leading zeros"),
        pytest.param(["# 5", "# 6"], id="comment character"),
    ],
)
@pytest.mark.parametrize("n_rows", [30, 1200])
def test_specimen_labels_are_read_as_text(tmp_path, column, labels, n_rows):
    simulate_cells(n_rows, **{column: labels}).to_csv(tmp_path / "t.csv", index=False)
    experiment = al.find_specimens(al.read_table(tmp_path / "t.csv"), by=column)
    assert experiment.names == tuple(labels)
    assert len(experiment.codes) == n_rows * len(labels)
    assert list(experiment.markers) == ["CD3", "CD4"]


def test_marker_with_few_levels_is_read_as_numbers(tmp_path):
    scores = np.tile(["1.5", "2.25", "3.10"], 20)
    simulate_cells(n_rows=60).assign(score=scores).to_csv(tmp_path / "t.csv", index=False)
    assert al.load(tmp_path / "t.csv")["score"][:3].tolist() == [1.5, 2.25, 3.1]


def test_similar_labels_stay_distinct():
    labels = ["AA", "Aa", "aa", "+/+", "+/-", "1 11", "11 1", "Å", "A", "-1", "1"]
    assert len(al.find_specimens(simulate_cells(sample=labels)).names) == len(labels)


def simulate_paired_experiment(*, donors, arms):
    """Return 8 specimens, of which the last 4 have about twice the CD3 intensity."""
    specimens = [f"s{index}" for index in range(8)]
    cells = simulate_cells(n_rows=200, sample=specimens, donor=donors, arm=arms)
    scale_factors = np.repeat([1, 1.2, 0.9, 1.1, 2, 2.6, 1.7, 2.1], 200)
    return cells.assign(CD3=cells["CD3"] * scale_factors)


def simulate_spelling_variants(unicode_form):
    """Return the paired experiment with inconsistent labels, the last in `unicode_form`."""
    last_donor = unicodedata.normalize(unicode_form, "Zoé")
    return simulate_paired_experiment(
        donors=["D1", "D2", "D3", "Zoé", "D 1", "D2 ", "d3", last_donor],
        arms=["Control", "Control", "Control.", "control", "traité", "traité", "traite", "Traité"],
    )


def compare_arms(data):
    proportions = al.shares(data, populations={"high": "CD3>300"})
    return proportions.compare("arm", paired="donor").table


@pytest.fixture(scope="module")
def expected_comparison():
    """The comparison when every label is spelled consistently."""
    cells = simulate_paired_experiment(
        donors=["D1", "D2", "D3", "Zoé"] * 2, arms=["Control"] * 4 + ["traité"] * 4
    )
    return compare_arms(cells)


@pytest.fixture(
    params=[
        pytest.param(("NFD", {}), id="utf-8"),
        # cp1252 cannot encode a combining accent.
        pytest.param(("NFC", {"sep": ";", "decimal": ",", "encoding": "cp1252"}), id="cp1252"),
        pytest.param(("NFD", {"sep": "\t", "encoding": "utf-16"}), id="utf-16"),
    ]
)
def variant_table(request, tmp_path):
    unicode_form, csv_options = request.param
    simulate_spelling_variants(unicode_form).to_csv(tmp_path / "t.csv", index=False, **csv_options)
    return al.read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("unicode_form", ["NFC", "NFD"])
def test_spelling_variants_are_merged_in_dataframe(expected_comparison, unicode_form):
    comparison = compare_arms(simulate_spelling_variants(unicode_form))
    pd.testing.assert_frame_equal(comparison, expected_comparison)


def test_spelling_variants_are_merged_in_file(expected_comparison, variant_table):
    pd.testing.assert_frame_equal(compare_arms(variant_table), expected_comparison)


def test_spelling_variants_are_reported(variant_table):
    all_fields = get_diagnostic_fields(variant_table, Code.SPELLING_VARIANTS)
    variants_by_column = {fields["column"]: fields["variants"] for fields in all_fields}
    assert "'Control' = 'Control.'" in variants_by_column["arm"]
