"""Parquet, .npy and workbooks, and damaged files of every binary format."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.utils.diagnostics import Code, Diagnostic
from tests.io.fcs_builder import build_data_set
from tests.io.tables import REFERENCE_CSV, REFERENCE_TABLE, simulate_cells, write_file


def test_load_reads_parquet(tmp_path):
    REFERENCE_TABLE.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(al.load(tmp_path / "t.parquet"), REFERENCE_TABLE)


def test_read_table_skips_binary_parquet_column(tmp_path):
    values = np.random.default_rng(0).lognormal(6, 1, 50)
    pd.DataFrame({"CD3": values, "geometry": b"\x01\xff\xfe"}).to_parquet(tmp_path / "t.parquet")
    table = al.read_table(tmp_path / "t.parquet")
    assert list(table.markers) == ["CD3"]
    assert table.diagnostics[0] == Diagnostic(Code.UNSUPPORTED_COLUMNS, {"columns": ["geometry"]})


def test_load_reads_npy(tmp_path):
    np.save(tmp_path / "t.npy", REFERENCE_TABLE)
    np.testing.assert_array_equal(al.load(tmp_path / "t.npy"), REFERENCE_TABLE)


def test_load_reads_workbook_with_offset_table(tmp_path):
    path = tmp_path / "t.XLSX"  # the extension is case-insensitive
    REFERENCE_TABLE.to_excel(path, index=False, startrow=2, startcol=1, engine="openpyxl")
    pd.testing.assert_frame_equal(al.load(path), REFERENCE_TABLE)


def test_load_skips_hidden_worksheet(tmp_path):
    workbook = openpyxl.Workbook()
    hidden_sheet = workbook.active
    visible_sheet = workbook.create_sheet()
    for worksheet, column_name in ((hidden_sheet, "hidden"), (visible_sheet, "CD3")):
        for value in (column_name, 1.5, 2.5, 3.5):
            worksheet.append([value])
    workbook.active = visible_sheet
    hidden_sheet.sheet_state = "hidden"
    workbook.save(tmp_path / "t.xlsx")
    assert list(al.load(tmp_path / "t.xlsx")) == ["CD3"]


@pytest.mark.parametrize("extension", ["csv.gz", "parquet", "xlsx", "npy", "fcs", "h5ad"])
def test_load_rejects_damaged_file(tmp_path, extension):
    truncated_gzip = gzip.compress(REFERENCE_CSV.encode())[:200]
    path = write_file(tmp_path, truncated_gzip, name=f"t.{extension}")
    with pytest.raises(al.InputError, match="damaged"):
        al.load(path)


def test_read_table_fills_merged_ranges(tmp_path):
    cells = simulate_cells(20, mouse=np.repeat(["m1", "m2"], 5), image=range(10))
    cells.to_excel(tmp_path / "t.xlsx", index=False, startrow=1)
    workbook = openpyxl.load_workbook(tmp_path / "t.xlsx")
    workbook.active["A1"] = "A title across the table"
    for cell_range in ("A1:D1", "A3:A102", "A103:A202"):
        workbook.active.merge_cells(cell_range)
    workbook.save(tmp_path / "t.xlsx")
    table = al.read_table(tmp_path / "t.xlsx")
    assert list(table.markers) == ["CD3", "CD4"]
    assert table.column("mouse").tolist() == cells["mouse"].tolist()


def test_load_takes_workbook_number_as_stored(tmp_path):
    expected = pd.DataFrame({"CD3": [87, 112, 6.294]})
    expected.to_excel(tmp_path / "t.xlsx", index=False)
    pd.testing.assert_frame_equal(al.load(tmp_path / "t.xlsx"), expected)


@pytest.mark.parametrize("is_partitioned", [False, True], ids=["part files", "hive partitions"])
def test_parquet_directory_is_one_table(tmp_path, is_partitioned):
    cells = simulate_cells(sample=["a", "b"]).reset_index(drop=True)
    directory = tmp_path / "d.parquet"
    if is_partitioned:
        cells.to_parquet(directory, partition_cols=["sample"], index=False)
    else:
        directory.mkdir()
        for start in (0, 20, 40):
            cells[start : start + 20].to_parquet(
                directory / f"part-{start:02}.parquet", index=False
            )
    experiment = al.find_specimens(al.read_table(directory))
    assert experiment.names == ("a", "b")
    pd.testing.assert_frame_equal(experiment.markers, cells[["CD3", "CD4"]])


@pytest.mark.parametrize("extension", ["csv", "csv.gz", "parquet", "xlsx", "npy", "fcs"])
def test_load_diagnoses_random_truncation(tmp_path, extension):
    path = tmp_path / f"t.{extension}"
    writers = {
        "csv": lambda: REFERENCE_TABLE.to_csv(path),
        "csv.gz": lambda: REFERENCE_TABLE.to_csv(path),
        "parquet": lambda: REFERENCE_TABLE.to_parquet(path),
        "xlsx": lambda: REFERENCE_TABLE.to_excel(path),
        "npy": lambda: np.save(path, REFERENCE_TABLE),
        "fcs": lambda: path.write_bytes(build_data_set(REFERENCE_TABLE.iloc[:, :2].to_numpy())),
    }
    writers[extension]()
    content = path.read_bytes()
    rng = np.random.default_rng(0)
    messages = []
    for length in rng.integers(1, len(content), 10):
        path.write_bytes(content[:length])
        try:
            al.load(path)
        except al.InputError as error:
            messages.append(str(error))
    assert messages
    assert [message for message in messages if "\n" in message or "reader failed" in message] == []
