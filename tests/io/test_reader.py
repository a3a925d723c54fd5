"""`read_table` as the one boundary: every input type and every call gets the same table."""

import io
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.utils.diagnostics import Code, InputWarning
from tests.batches import MARGINAL, mixcount, read_csv

QUICK_OPTIONS = {"n_boot": 19, "n_boot_skew": 99, "max_k": 3}


def simulate_export(seed):
    """Return a table with a random choice of metadata columns, and the names of its markers."""
    rng = np.random.default_rng(seed)
    specimen_count = rng.choice([4, 6])
    specimens = np.repeat(np.arange(specimen_count), 120)
    n_rows = len(specimens)
    staining = rng.lognormal(0, 0.5, specimen_count)[specimens]
    is_positive = rng.random(n_rows) < 0.4
    markers = {
        "CD3": staining * rng.lognormal(np.where(is_positive, 8, 4.6), 0.35),
        "HLA-DR": staining * rng.lognormal(4.6, 0.35, n_rows),
    }
    designs = [
        {"sample": [f"s{index}" for index in specimens]},
        {"donor": specimens // 2 + 1, "well": np.where(specimens % 2, "A1", "B1")},
        {"Image": [f"1.{index + 8}" for index in specimens], "dose": specimens % 2 * 2.5},
        {},
    ]
    metadata = {
        "CellID": rng.permutation(n_rows),
        "X_centroid": rng.uniform(0, 1000, n_rows),
        "Area": rng.lognormal(4, 0.3, n_rows),
        "n": np.arange(n_rows),
        "CD3 Positive": is_positive.astype(int),
        "is_edge": rng.random(n_rows) < 0.1,
        "comment": rng.choice(["", "blurred"], n_rows),
        "unused": np.full(n_rows, np.nan),
    }
    selected_metadata = {name: column for name, column in metadata.items() if rng.random() < 0.7}
    frame = pd.DataFrame(markers | designs[seed % len(designs)] | selected_metadata)
    return frame[rng.permutation(frame.columns)], sorted(markers)


def to_anndata(frame):
    """Return `frame` with its numeric columns in `X`, and its other columns in `obs`."""
    frame = frame.set_axis(frame.index.astype(str).astype(object))
    numeric = frame.select_dtypes("number").astype(float)
    return anndata.AnnData(numeric, obs=frame.drop(columns=numeric.columns))


@pytest.mark.parametrize("seed", range(4))
def test_input_types_give_same_markers_specimens_and_verdicts(tmp_path, seed):
    frame, marker_names = simulate_export(seed)
    frame.to_csv(tmp_path / "cells.csv", index=False)
    expected_experiment = al.find_specimens(tmp_path / "cells.csv")
    expected_table = al.summarise(tmp_path / "cells.csv", **QUICK_OPTIONS).table
    assert sorted(expected_table["column"]) == marker_names
    for data in (frame, to_anndata(frame), al.read_table(frame)):
        experiment = al.find_specimens(data)
        assert experiment.names == expected_experiment.names
        np.testing.assert_array_equal(experiment.codes, expected_experiment.codes)
        pd.testing.assert_frame_equal(al.summarise(data, **QUICK_OPTIONS).table, expected_table)


@pytest.mark.parametrize("seed", range(4))
def test_command_gives_same_markers_specimens_and_verdicts(tmp_path, seed, without_figures):
    frame, _ = simulate_export(seed)
    frame.to_csv(tmp_path / "cells.csv", index=False)
    options = ["--out", tmp_path / "report", *MARGINAL, *without_figures]
    mixcount("run", tmp_path / "cells.csv", *options)
    table = al.Summary.load(tmp_path / "report" / "results.json").table
    expected_table = al.summarise(frame, **QUICK_OPTIONS).table
    compared_columns = ["column", "verdict", "gate", "share_above"]
    pd.testing.assert_frame_equal(table[compared_columns], expected_table[compared_columns])
    experiment = al.find_specimens(frame)
    expected = [experiment.names[code] for code in experiment.codes if experiment.has_specimens]
    assert list(read_csv(tmp_path / "report" / "labels.csv").get("specimen", [])) == expected


@pytest.fixture(scope="module")
def imaging_frame():
    rng = np.random.default_rng(0)
    markers = al.simulate_experiment(1, 100).markers
    return markers.assign(CellID=rng.permutation(200), X_centroid=rng.random(200)).set_axis(
        np.arange(200) + 50
    )


GET_MARKER_NAMES = {
    "load": al.load,
    "find_specimens": lambda data: al.find_specimens(data).markers,
    "shares": lambda data: al.shares(data, groups=False).columns,
    "summarise": lambda data: al.summarise(data, **QUICK_OPTIONS).table["column"],
    "find_groups": lambda data: al.find_groups(data).medians,
    "describe_columns": lambda data: al.describe_columns(data)["column"],
    "fit": lambda data: al.fit(data, 1).columns,
    "bic_grid": lambda data: al.bic_grid(data, ks=[1]).best.columns,
    "lrt": lambda data: al.lrt(data, 1, 2, n_boot=1).null_fit.columns,
}


@pytest.mark.parametrize("name", GET_MARKER_NAMES)
def test_every_call_excludes_metadata_of_dataframe(imaging_frame, name):
    assert list(GET_MARKER_NAMES[name](imaging_frame)) == ["CD4", "CD69"]


@pytest.mark.parametrize("name", GET_MARKER_NAMES)
def test_every_call_keeps_requested_column_of_loaded_dataframe(imaging_frame, name):
    markers = al.load(imaging_frame, columns=["CD4", "X_centroid"])
    assert list(GET_MARKER_NAMES[name](al.transform(markers))) == ["CD4", "X_centroid"]


def test_implicit_reading_warns_of_ignored_columns(imaging_frame):
    with pytest.warns(InputWarning, match=r"CellID \(an id\), X_centroid \(a position\)"):
        al.fit(imaging_frame, 1)


def test_load_keeps_index_of_dataframe(imaging_frame):
    pd.testing.assert_frame_equal(al.load(imaging_frame), imaging_frame[["CD4", "CD69"]])


def test_table_is_independent_of_dataframe(imaging_frame):
    frame = imaging_frame.copy()
    table = al.read_table(frame)
    frame.loc[50, "CD4"] = -1
    assert table.markers["CD4"][0] == imaging_frame["CD4"][50]
    assert frame.attrs == imaging_frame.attrs


def test_read_table_rejects_file_option_for_dataframe(imaging_frame):
    with pytest.raises(al.InputError, match="`separator` applies to files"):
        al.read_table(imaging_frame, separator="tab")


def test_read_table_rejects_option_for_table(imaging_frame):
    with pytest.raises(al.InputError, match="do not apply to a Table"):
        al.read_table(al.read_table(imaging_frame), columns="CD4")


@pytest.fixture(scope="module")
def uneven_staining():
    """Six unimodal specimens, of which three are stained five times as brightly."""
    rng = np.random.default_rng(0)
    staining = np.repeat([1, 1, 1, 5, 5, 5], 300)
    frame = pd.DataFrame(rng.lognormal(4.6, 0.35, (1800, 2)), columns=["CD3", "CD4"])
    frame["CD3"] *= staining
    return frame.assign(sample=np.repeat(list("abcdef"), 300))


def test_summarise_keeps_specimens_of_table(uneven_staining):
    summary = al.summarise(al.read_table(uneven_staining), **QUICK_OPTIONS)
    assert summary.table["verdict"].tolist() == ["single", "single"]


def test_assess_keeps_specimens_of_table(uneven_staining):
    assert al.assess(al.read_table(uneven_staining, columns="CD3")).verdict == "single"


def test_find_groups_keeps_specimens_of_table(uneven_staining):
    table = al.read_table(uneven_staining)
    expected = al.find_groups(al.find_specimens(table)).sample
    pd.testing.assert_frame_equal(al.find_groups(table).sample, expected)


def test_model_keeps_specimens_of_table():
    table = al.simulate_experiment(2, 300, staining=1.5)
    grouping = al.find_groups(table)
    np.testing.assert_array_equal(grouping.model.predict(table), grouping.labels)


def test_load_warns_that_it_pools_specimens(uneven_staining):
    with pytest.warns(InputWarning) as records:
        al.load(uneven_staining)
    assert [record.message.diagnostic.code for record in records] == [Code.POOLED_SPECIMENS]


def test_load_of_one_specimen_does_not_warn(uneven_staining):
    with warnings.catch_warnings(action="error"):
        assert al.load(uneven_staining[:300]).shape == (300, 2)


def test_notebook_settings_accept_lists_as_text(uneven_staining):
    settings = {"within": '["CD3>50", "CD4>50"]', "columns": "CD3,CD4", "by": "[sample]"}
    experiment = al.find_specimens(uneven_staining, settings=settings)
    assert experiment.within == ("CD3>50", "CD4>50")
    assert experiment.by == ("sample",)


@pytest.mark.parametrize("levels", [["well"], ["donor", "well"], ["donor", "well", "CellID"]])
def test_index_levels_identify_specimens(levels):
    frame, _ = simulate_export(seed=1)
    frame = frame[["CD3", "HLA-DR", "donor", "well"]].assign(CellID=range(len(frame)))
    expected_experiment = al.find_specimens(frame)
    experiment = al.find_specimens(frame.set_index(levels))
    assert experiment.by == ("donor", "well")
    np.testing.assert_array_equal(experiment.codes, expected_experiment.codes)


def test_summary_row_in_index_is_skipped(uneven_staining):
    markers = uneven_staining[["CD3", "CD4"]].copy()
    markers.loc["Total"] = markers.sum()
    with pytest.warns(InputWarning, match="Total"):
        assert list(al.load(markers).index) == list(uneven_staining.index)


def test_saved_index_that_restarts_is_not_a_marker(uneven_staining, tmp_path):
    specimens = [rows.reset_index(drop=True) for _, rows in uneven_staining.groupby("sample")]
    pd.concat(specimens).to_csv(tmp_path / "cells.csv")
    assert list(al.read_table(tmp_path / "cells.csv").markers) == ["CD3", "CD4"]


def test_column_of_lists_is_metadata(uneven_staining):
    table = al.read_table(uneven_staining.assign(neighbors=[[1, 2]] * len(uneven_staining)))
    assert list(table.markers) == ["CD3", "CD4"]
    assert "neighbors" in table.others


def test_fit_predicts_frame_with_multiindex_columns(uneven_staining):
    frame = pd.concat({"mean": uneven_staining[["CD3", "CD4"]]}, axis=1)
    assert len(al.fit(frame, 2).mixture.predict_proba(frame)) == len(frame)


@pytest.mark.parametrize(
    ("data", "options", "expected_message"),
    [
        (io.StringIO("CD3\n1\n"), {}, "path, not an open StringIO"),
        ([pd.DataFrame({"CD3": [1.5]})] * 2, {}, "pd.concat"),
        (pd.DataFrame({"CD3": [1.5]}), {"colums": "CD3"}, "Did you mean 'columns'"),
    ],
)
def test_read_table_names_cause_of_invalid_argument(data, options, expected_message):
    with pytest.raises(al.InputError, match=expected_message):
        al.read_table(data, **options)
