"""Transposed tables, undeclared missing-value codes and duplicate rows."""

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.io.duplicate_rows import find_duplicate_rows
from analysis_lib.utils.diagnostics import Code
from tests.io.helpers import get_diagnostic_fields


def simulate_transposed_counts(row_names, column_template):
    rng = np.random.default_rng(0)
    barcodes = ["".join(rng.choice(list("ACGT"), 16)) for _ in range(600)]
    names = [column_template.format(barcode=code, index=i) for i, code in enumerate(barcodes)]
    return pd.DataFrame(rng.poisson(20, (len(row_names), len(names))), row_names, names)


@pytest.mark.parametrize("is_file", [True, False], ids=["file", "DataFrame"])
@pytest.mark.parametrize(
    ("row_template", "column_template"),
    [("ab{}", "{barcode}-1"), ("CD{}", "c{index}")],
    ids=["barcodes in columns", "antibodies in rows"],
)
def test_read_table_rejects_transposed_table(tmp_path, is_file, row_template, column_template):
    frame = simulate_transposed_counts(list(map(row_template.format, range(60))), column_template)
    frame.to_csv(tmp_path / "t.csv")
    data = tmp_path / "t.csv" if is_file else frame
    with pytest.raises(al.InputError, match="transposed"):
        al.read_table(data)
    assert al.load(data, columns="*").shape == (60, 600)


def test_read_table_accepts_wide_table_of_genes():
    frame = simulate_transposed_counts([f"patient {index}" for index in range(60)], "gene{index}")
    assert al.load(frame).shape == (60, 600)


def simulate_missing_code(code):
    """Return one population, in which 6% of the values are `code`."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(2, 0.3, (500, 3)), columns=["a", "b", "c"])
    return frame.mask(rng.random(frame.shape) < 0.06, code)


@pytest.mark.parametrize("code", [-999, -99, 9999, -999.9])
def test_read_table_rejects_undeclared_missing_code(code):
    with pytest.raises(al.InputError, match=f"Set `missing` to {code} or, to keep .* none"):
        al.read_table(simulate_missing_code(code))


@pytest.mark.parametrize("function", [al.find_groups, al.summarise, al.bic_grid])
def test_analysis_rejects_undeclared_missing_code(function):
    with pytest.raises(al.InputError, match="-999"):
        function(simulate_missing_code(-999))


def test_declared_missing_code_leaves_one_cluster():
    table = al.read_table(simulate_missing_code(-999), missing=-999)
    assert al.find_groups(table).groups.n_groups == 1


def test_missing_none_keeps_code_in_later_calls():
    frame = simulate_missing_code(-999)
    markers = al.load(frame, missing="none")
    pd.testing.assert_frame_equal(al.read_table(markers).markers, frame)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.random.default_rng(0).lognormal(8, 1, 2000).clip(max=9999), id="saturated"),
        pytest.param(np.random.default_rng(0).normal(-99, 9, 2000).round(), id="integer noise"),
    ],
)
def test_read_table_accepts_measured_nines(values):
    np.testing.assert_array_equal(al.load(values).iloc[:, 0], values)


def simulate_stacked_imputations(seed, *, missing_proportion=0.0, decimals=12):
    """Return five copies of 200 normal rows, with the missing values drawn anew in each copy."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(200, 12))
    is_missing = rng.random(values.shape) < missing_proportion
    copies = [np.where(is_missing, rng.normal(size=values.shape), values) for _ in range(5)]
    return pd.DataFrame(np.vstack(copies).round(decimals), columns=list("abcdefghijkl"))


@pytest.mark.parametrize("decimals", [2, 12])
@pytest.mark.parametrize("missing_proportion", [0, 0.1])
def test_find_duplicate_rows_marks_later_copies(missing_proportion, decimals):
    frame = simulate_stacked_imputations(
        0, missing_proportion=missing_proportion, decimals=decimals
    )
    is_duplicate = find_duplicate_rows(frame)
    assert not is_duplicate[:200].any()
    assert is_duplicate[200:].mean() > 0.98


def test_duplicate_rows_are_reported():
    table = al.read_table(simulate_stacked_imputations(0))
    assert get_diagnostic_fields(table, Code.DUPLICATE_ROWS) == [{"count": 800, "total": 1000}]


def test_duplicate_rows_are_not_evidence_for_verdict():
    summary = al.summarise(simulate_stacked_imputations(0), n_boot=19, max_k=2, n_boot_skew=199)
    assert set(summary.table["verdict"]) == {"single"}
    assert set(summary.table["n"]) == {200}


def test_duplicate_rows_are_labeled_but_not_fitted():
    grouping = al.find_groups(simulate_stacked_imputations(0))
    assert len(grouping.sample) == 200
    assert grouping.labels.tolist() == [1] * 1000


@pytest.mark.parametrize("seed", range(24))
def test_find_duplicate_rows_ignores_chance_ties(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.choice([100, 3000, 30_000]), rng.choice([2, 3, 8]))
    correlation = rng.choice([0, 0.9, 0.999, 1])
    scores = np.sqrt(correlation) * rng.normal(size=(shape[0], 1))
    scores = scores + np.sqrt(1 - correlation) * rng.normal(size=shape)
    values = np.round(rng.choice([1, 10, 300]) * np.exp(scores))
    values[rng.random(shape[0]) < rng.choice([0, 0.3])] = 0  # blank rows
    assert not find_duplicate_rows(pd.DataFrame(values)).any()
