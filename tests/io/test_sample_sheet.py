"""Sample sheets: detection, the choice of the join key, and errors."""

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.utils.diagnostics import Code
from tests.io.helpers import get_diagnostic_fields
from tests.io.tables import simulate_cells, write_file, write_specimen_files, write_unequal_panels


def read_conditions(path, **options):
    return al.find_specimens(al.read_table(path, **options)).conditions


def write_sheet(directory, content):
    return write_file(directory, content, name="sheet.csv")


# Sheets that list m0 and m2, but not m1

PARTIAL_SHEETS = {
    "file names": "file,arm,dose\nm0.csv,a,0\nm2.csv,b,0.5\n",
    "semicolons and Windows path": "dose;arm;Name\n0,5;b;M2\n\n0;a;C:\\data\\m0.csv\n7;c;other\n",
    "file stems": "file,arm\nm0,a\nm2,b\n",
}


@pytest.fixture(params=["explicit", "detected"])
def read_with_sheet(request, tmp_path):
    """A function that reads three files and a sheet, which is passed explicitly or detected."""

    def read_directory(sheet_id):
        write_unequal_panels(tmp_path)
        sheet_path = write_sheet(tmp_path, PARTIAL_SHEETS[sheet_id])
        return al.read_table(tmp_path, conditions=sheet_path if request.param == "explicit" else "")

    return read_directory


@pytest.mark.parametrize("sheet_id", PARTIAL_SHEETS)
def test_sheet_is_joined_by_file_name(read_with_sheet, sheet_id):
    conditions = al.find_specimens(read_with_sheet(sheet_id)).conditions
    assert conditions["arm"].fillna("").tolist() == ["a", "", "b"]


@pytest.mark.parametrize("sheet_id", ["file names", "semicolons and Windows path"])
def test_sheet_parses_numeric_condition(read_with_sheet, sheet_id):
    conditions = al.find_specimens(read_with_sheet(sheet_id)).conditions
    assert conditions["dose"]["m2"] == 0.5


@pytest.mark.parametrize("sheet_id", PARTIAL_SHEETS)
def test_sheet_reports_unlisted_specimen(read_with_sheet, sheet_id):
    fields = get_diagnostic_fields(read_with_sheet(sheet_id), Code.UNLISTED_SPECIMENS)
    assert fields == [{"specimens": ["m1"]}]


@pytest.mark.parametrize("sheet_id", PARTIAL_SHEETS)
def test_sheet_is_not_reported_as_unreadable(read_with_sheet, sheet_id):
    assert get_diagnostic_fields(read_with_sheet(sheet_id), Code.UNREADABLE_FILE) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("f,n\nx,1\ny,2\n", "No column holds", id="no join key"),
        pytest.param("f,n\nm0,1\nm0,2\n", "two rows", id="conflicting rows"),
    ],
)
def test_conditions_option_rejects_invalid_sheet(tmp_path, tmp_path_factory, content, message):
    write_unequal_panels(tmp_path)
    sheet_path = write_sheet(tmp_path_factory.mktemp("sheet"), content)
    with pytest.raises(al.InputError, match=message):
        al.read_table(tmp_path, conditions=sheet_path)


# The choice of the join key

# The first two columns both match the numbered files, in different orders.
PERMUTED_ROWS = (
    "1,4.csv,ctrl\n2,5.csv,ctrl\n3,6.csv,ctrl\n4,1.csv,drug\n5,2.csv,drug\n6,3.csv,drug\n"
)


@pytest.fixture
def numbered_directory(tmp_path):
    write_specimen_files(tmp_path, [f"{number}.csv" for number in range(1, 7)])
    return tmp_path


def test_join_key_prefers_column_with_extensions(numbered_directory):
    write_sheet(numbered_directory, f"mouse,file,cond\n{PERMUTED_ROWS}")
    assert read_conditions(numbered_directory)["cond"].tolist() == ["drug"] * 3 + ["ctrl"] * 3


def test_join_key_is_reported(numbered_directory):
    write_sheet(numbered_directory, f"mouse,file,cond\n{PERMUTED_ROWS}")
    [fields] = get_diagnostic_fields(al.read_table(numbered_directory), Code.SAMPLE_SHEET)
    assert fields["key"] == "file"


def test_join_key_ambiguity_is_rejected(numbered_directory):
    write_sheet(numbered_directory, "specimen,tube,cond\n" + PERMUTED_ROWS.replace(".csv", ""))
    with pytest.raises(al.InputError, match="'specimen'.*'tube'.*disagree"):
        al.read_table(numbered_directory)


def test_join_key_ignores_column_with_duplicates(numbered_directory):
    write_sheet(numbered_directory, "dose,tube\n2,1\n3,2\n4,3\n1,4\n2,5\n3,6\n")
    assert read_conditions(numbered_directory)["dose"].tolist() == [2, 3, 4, 1, 2, 3]


@pytest.mark.parametrize(
    ("file_names", "sheet_labels"),
    [
        pytest.param(
            ["roi_1.csv", "roi_2.csv"], ["roi_1.tiff", "D:\\scans\\ROI 2.ome.tif"], id="image paths"
        ),
        pytest.param(["001.csv", "002.csv"], ["1", "2"], id="leading zeros"),
        pytest.param(["1.1.csv", "1.10.csv"], ["1.1", "1.10"], id="equal as numbers"),
        pytest.param(["# 5.csv", "# 6.csv"], ["# 5", "#6"], id="comment character"),
        pytest.param(["a/cells.csv", "b/cells.csv"], ["a", "b/cells.csv"], id="subdirectories"),
        pytest.param(["rate\u0301e.csv", "foie.csv"], ["Ratée", "Foie "], id="accents and case"),
    ],
)
def test_sheet_matches_variants_of_file_names(tmp_path, file_names, sheet_labels):
    write_specimen_files(tmp_path, file_names)
    sheet_path = tmp_path / "sheet.txt"
    sheet_path.write_text("name;arm\n{};x\n{};y\n".format(*sheet_labels), encoding="utf-8")
    table = al.read_table([tmp_path / name for name in file_names], conditions=sheet_path)
    assert table.column("arm")[[0, 30]].tolist() == ["x", "y"]


# Sheets that are detected in the data directory


@pytest.fixture
def two_file_directory(tmp_path):
    write_specimen_files(tmp_path, ["m1.csv", "m2.csv"])
    return tmp_path


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("Experiment:,OVA 12\ntube,arm\nm1,a\nm2,b\n", id="title"),
        pytest.param("Run,7\nfile,arm,\nm1,a,late\nm2,b,clotted\n", id="title and unnamed column"),
    ],
)
def test_sheet_header_is_found_below_title(two_file_directory, content):
    write_sheet(two_file_directory, content)
    assert read_conditions(two_file_directory)["arm"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(
            "file,arm\nm1,a\nm2,b\nM1.csv,b\n",
            "sheet.csv: 'm1' has two rows that differ",
            id="conflicting rows",
        ),
        pytest.param("m1,a\nm2,b\n", "a header row", id="no header"),
    ],
)
def test_read_table_rejects_invalid_detected_sheet(two_file_directory, content, message):
    write_sheet(two_file_directory, content)
    with pytest.raises(al.InputError, match=message):
        al.read_table(two_file_directory)


@pytest.fixture
def two_sheet_directory(two_file_directory):
    for name in ("sheet.csv", "old.csv"):
        write_file(two_file_directory, "file,dose\nm1,none\nm2,5\n", name=name)
    return two_file_directory


def test_read_table_rejects_two_detected_sheets(two_sheet_directory):
    with pytest.raises(al.InputError, match="old.csv and sheet.csv"):
        al.read_table(two_sheet_directory)


def test_conditions_option_selects_one_of_two_sheets(two_sheet_directory):
    conditions = read_conditions(two_sheet_directory, conditions=two_sheet_directory / "sheet.csv")
    assert conditions["dose"].tolist() == ["none", "5"]


# Sheets for the specimens of a single table


@pytest.mark.parametrize("key_column", ["sample", "Animal no"])
@pytest.mark.parametrize("labels", [["m1", "m2", "m3"], [1, 2, 3]], ids=["text", "integers"])
def test_sheet_is_joined_by_specimen_column(tmp_path, key_column, labels):
    cells = simulate_cells(sample=labels).assign(CellID=range(90), cluster=np.arange(90) % 3 + 1)
    cells.to_csv(tmp_path / "cells.csv", index=False)
    sheet = pd.DataFrame({"dose": [0, 0.5, 0], key_column: labels[::-1], "arm": ["c", "b", "a"]})
    sheet.to_excel(tmp_path / "sheet.xlsx", index=False, startrow=2)
    conditions = read_conditions(tmp_path / "cells.csv", conditions=tmp_path / "sheet.xlsx")
    assert conditions[["arm", "dose"]].to_numpy().tolist() == [["a", 0], ["b", 0.5], ["c", 0]]


DATES = [f"2024-03-0{day}" for day in range(1, 7)]
DATE_SHEET = pd.DataFrame({"day": pd.to_datetime(DATES), "arm": ["b", "a"] * 3})


@pytest.fixture
def dated_path(tmp_path):
    """A table whose specimens are `DATES`, and whose arms contradict `DATE_SHEET`."""
    simulate_cells(sample=DATES, arm=["a", "b"] * 3).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_sheet_joined_by_date_replaces_existing_condition(tmp_path, dated_path):
    DATE_SHEET.to_excel(tmp_path / "s.xlsx", index=False)
    table = al.read_table(dated_path, conditions=tmp_path / "s.xlsx")
    assert table.column("arm")[0] == "b"
    assert get_diagnostic_fields(table, Code.REPLACED_CONDITIONS) == [{"columns": ["arm"]}]


def test_conditions_option_rejects_dataframe(dated_path):
    with pytest.raises(al.InputError, match="must be a path"):
        al.read_table(dated_path, conditions=DATE_SHEET)
