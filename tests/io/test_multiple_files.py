"""A directory, a glob pattern or a list of files, read as one table."""

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.utils.diagnostics import Code
from tests.io.helpers import get_diagnostic_fields
from tests.io.tables import simulate_cells, write_specimen_files, write_unequal_panels


@pytest.fixture
def directory(tmp_path):
    write_unequal_panels(tmp_path)
    return tmp_path


def test_read_table_aligns_markers_by_name(directory):
    markers = al.read_table(directory).markers
    assert list(markers) == ["CD3", "CD4", "NK1.1"]
    np.testing.assert_array_equal(markers.iloc[10], [1000.5, np.nan, 1004.5])


def test_read_table_reports_marker_missing_from_file(directory):
    fields = get_diagnostic_fields(al.read_table(directory), Code.MISSING_MARKER)
    assert fields == [{"marker": "CD4", "specimens": ["m1"]}]


def test_specimens_are_named_after_files(directory):
    assert al.find_specimens(al.read_table(directory)).names == ("m0", "m1", "m2")


def test_glob_pattern_is_equivalent_to_directory(directory):
    pd.testing.assert_frame_equal(al.load(directory / "m*.csv"), al.read_table(directory).markers)


def test_path_list_is_equivalent_to_directory(directory):
    paths = sorted(directory.iterdir())
    pd.testing.assert_frame_equal(al.load(paths), al.read_table(directory).markers)


def test_columns_option_accepts_marker_missing_from_one_file(directory):
    assert al.load(directory, columns=["cd3", "CD4"]).shape == (30, 2)


def test_columns_option_rejects_marker_missing_from_all_files(directory):
    with pytest.raises(al.InputError, match="Unknown column 'CD5'"):
        al.load(directory, columns=["CD3", "CD5"])


@pytest.fixture
def partial_table(directory):
    """The table of `directory` after two unreadable files are added to it."""
    (directory / "m3.fcs").write_bytes(b"FCS3.0 cut short")
    (directory / "m4.csv").touch()
    return al.read_table(directory)


def test_read_table_skips_unreadable_files(partial_table):
    assert len(partial_table.markers) == 30


def test_read_table_reports_unreadable_files(partial_table):
    diagnostics = partial_table.diagnostics[1:3]  # the first is the missing marker
    for diagnostic, name in zip(diagnostics, ["m3.fcs", "m4.csv"], strict=True):
        assert diagnostic.code is Code.UNREADABLE_FILE
        assert diagnostic.fields["cause"].startswith(name)


def test_table_repr_omits_absolute_path(directory, partial_table):
    assert str(directory) not in repr(partial_table)


@pytest.fixture
def nested_directory(tmp_path):
    write_specimen_files(tmp_path, ["ctrl/d1/cells.csv", "drug/d1/cells.csv"])
    return tmp_path


def test_recursive_glob_names_specimens_by_relative_path(nested_directory):
    table = al.read_table(nested_directory / "**" / "*.csv")
    assert al.find_specimens(table).names == ("ctrl/d1/cells", "drug/d1/cells")


def test_read_table_suggests_glob_for_only_subdirectories(nested_directory):
    with pytest.raises(al.InputError, match="pattern.*ctrl/d1 and drug/d1"):
        al.read_table(nested_directory)


def test_read_table_reports_skipped_subdirectories(nested_directory):
    write_specimen_files(nested_directory, ["a.csv", "b.csv"])
    diagnostic = al.read_table(nested_directory).diagnostics[0]
    assert diagnostic.code is Code.SKIPPED_SUBDIRECTORIES
    assert diagnostic.fields == {"directories": ["ctrl/d1", "drug/d1"]}


@pytest.mark.parametrize("suffix", [".xlsx", ".csv.gz", " - Copy.csv"])
def test_read_table_reads_identical_tables_once(tmp_path, suffix):
    write_specimen_files(tmp_path, ["s1.csv", "s2.csv"])
    for stem in ("s1", "s2"):
        frame = pd.read_csv(tmp_path / f"{stem}.csv")
        write_copy = frame.to_excel if suffix == ".xlsx" else frame.to_csv
        write_copy(tmp_path / f"{stem}{suffix}", index=False)
    table = al.read_table(tmp_path)
    assert al.find_specimens(table).names == ("s1", "s2")
    assert get_diagnostic_fields(table, Code.DUPLICATE_FILES) == [
        {"original": "s1.csv", "copies": [f"s1{suffix}"]},
        {"original": "s2.csv", "copies": [f"s2{suffix}"]},
    ]


@pytest.mark.parametrize("columns", [None, ["CD3", "HLA-DR"]])
def test_read_table_matches_markers_without_punctuation(tmp_path, columns):
    for seed, name in enumerate(["HLADR", "HLADR", "HLA-DR", "HLA-DR"]):
        cells = simulate_cells(seed=seed).rename(columns={"CD4": name})
        cells.to_csv(tmp_path / f"m{seed}.csv", index=False)
    assert al.load(tmp_path, columns=columns).count().to_dict() == {"CD3": 120, "HLADR": 120}


def test_read_table_distinguishes_markers_by_separator_between_digits(tmp_path):
    for seed, name in enumerate(["NK1.1", "NK11"]):
        cells = simulate_cells(seed=seed)
        cells.assign(**{name: cells["CD3"] + 1}).to_csv(tmp_path / f"m{seed}.csv", index=False)
    assert list(al.load(tmp_path)) == ["CD3", "CD4", "NK1.1", "NK11"]
