"""Delimited text: dialects, headers, missing values, options and errors."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.io.readers import text
from analysis_lib.utils.diagnostics import Code
from tests.io.helpers import get_diagnostic_fields
from tests.io.tables import REFERENCE_CSV, REFERENCE_TABLE, write_file

HEADER, *ROWS = REFERENCE_CSV.splitlines()


def join_lines(*lines):
    return "\n".join(lines) + "\n"


def format_csv(frame=REFERENCE_TABLE, **options):
    return frame.to_csv(index=False, **options)


CONTENT_BY_DIALECT = {
    "semicolons and decimal commas": format_csv(sep=";", decimal=","),
    "tabs and decimal commas": format_csv(sep="\t", decimal=","),
    "quoted decimal commas": format_csv(decimal=","),
    "aligned with spaces": REFERENCE_TABLE.to_string(index=False),
    "space after comma": REFERENCE_CSV.replace(",", ", "),
    "all quoted": format_csv(quoting=csv.QUOTE_ALL),
    "thousands separators": format_csv(float_format="{:,.2f}".format),
    "Unicode minus": join_lines(HEADER, *(row.replace("-", "−") for row in ROWS)),
    "CRLF": REFERENCE_CSV.replace("\n", "\r\n"),
    "CR": REFERENCE_CSV.replace("\n", "\r"),
    "title": join_lines("Plate 7, day 2", "", "Exported,2024,", HEADER, *ROWS),
    "padded title": join_lines("Plate 7,,", ",,", HEADER, *ROWS),
    "comments": join_lines("# made by hand, in a hurry", HEADER, *ROWS[:9], "# a pause", *ROWS[9:]),
    "commented header": join_lines(f"# {HEADER}", *ROWS),
    "units row": join_lines(HEADER, "(a.u.),(a.u.),(µm)", *ROWS),
    "empty rows": join_lines("", HEADER, "", *ROWS[:9], ",,", " ", *ROWS[9:], ",,", ""),
    "trailing separators": join_lines(HEADER, *(row + "," for row in ROWS)),
    "summary row": join_lines(
        f"id,{HEADER}", *(f"c{index},{row}" for index, row in enumerate(ROWS)), "Total,1,2,3"
    ),
    "newline in first row": format_csv(REFERENCE_TABLE.assign(note=["two\nlines", *"x" * 39])),
    "newline in column name": format_csv(REFERENCE_TABLE.assign(**{"my\nnote": "x"})),
    "pandas index": REFERENCE_TABLE.to_csv(),
    "R row names": join_lines(
        HEADER, *(f'"{number}",{row}' for number, row in enumerate(ROWS, start=1))
    ),
    "padded column names": join_lines(" CD3 ,Ki-67 , Größe", *ROWS),
    "utf-8-sig": REFERENCE_CSV.encode("utf-8-sig"),
    "utf-16": REFERENCE_CSV.encode("utf-16"),
    "cp1252": REFERENCE_CSV.encode("cp1252"),
}


@pytest.mark.parametrize("dialect", CONTENT_BY_DIALECT)
def test_load_detects_dialect(tmp_path, dialect):
    path = write_file(tmp_path, CONTENT_BY_DIALECT[dialect])
    pd.testing.assert_frame_equal(al.load(path), REFERENCE_TABLE)


def test_load_decompresses_gzip(tmp_path):
    path = write_file(tmp_path, gzip.compress(REFERENCE_CSV.encode()), name="t.csv.gz")
    pd.testing.assert_frame_equal(al.load(path), REFERENCE_TABLE)


def test_load_reads_savetxt_output(tmp_path):
    np.savetxt(tmp_path / "t.txt", REFERENCE_TABLE)
    np.testing.assert_array_equal(al.load(tmp_path / "t.txt"), REFERENCE_TABLE)


@pytest.mark.parametrize("seed", range(80))
def test_load_round_trips_random_table(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(text, "_CHUNK_CHARACTERS", 300)
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(12, 60)
    n_columns = rng.integers(1, 6)
    values = rng.normal(size=(n_rows, n_columns)) * 10.0 ** rng.integers(-6, 7, size=n_columns)
    candidate_names = ["CD4", "α-syn", "NO", "a b", "p, q", "细胞", "Ly6G"]
    names = rng.choice(candidate_names, size=n_columns, replace=False).tolist()
    expected = pd.DataFrame(values, columns=names).mask(rng.random(values.shape) < 0.1)
    frame = expected
    if seed % 3 == 0:
        frame = expected.assign(note=rng.choice(["x", "two\nlines", "a;b,c"], size=n_rows))
    separator, decimal = [(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ",")][seed % 5]
    frame.to_csv(
        tmp_path / "t.txt",
        index=False,
        sep=separator,
        decimal=decimal,
        na_rep=str(rng.choice(["NA", "nan", "#N/A", "n/a"])),
        lineterminator=str(rng.choice(["\n", "\r\n"])),
        encoding=str(rng.choice(["utf-8", "utf-8-sig", "utf-16"])),
    )
    pd.testing.assert_frame_equal(al.load(tmp_path / "t.txt"), expected, check_exact=True)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        pytest.param("a;b\n1,5;2,5\n", {"a": [1.5], "b": [2.5]}, id="one row of decimal commas"),
        pytest.param("a,b\n1,5\n2,3\n", {"a": [1, 2], "b": [5, 3]}, id="two integer columns"),
        pytest.param("a\n1,5\n2,25\n3\n", {"a": [1.5, 2.25, 3]}, id="one column of decimal commas"),
        pytest.param(
            "a,a,A\n1.5,2,3\n", {"a": [1.5], "a (2)": [2], "A": [3]}, id="duplicate names"
        ),
        pytest.param(
            "488,CD3\n1.5,2\n2.5,4\n", {"488": [1.5, 2.5], "CD3": [2, 4]}, id="one numeric name"
        ),
        pytest.param(
            "488,561\n" + "1.5,2.5\n" * 6, {"488": [1.5] * 6, "561": [2.5] * 6}, id="numeric header"
        ),
        pytest.param(
            "Cells,Cells\nCD3,CD4\n1.5,2\n",
            {"Cells_CD3": [1.5], "Cells_CD4": [2]},
            id="two header rows",
        ),
        pytest.param("x,y\n1.5,2\n", {"x": [1.5], "y": [2]}, id="only coordinates"),
    ],
)
def test_load_resolves_ambiguous_small_table(tmp_path, content, expected):
    assert al.load(write_file(tmp_path, content)).to_dict("list") == expected


def test_load_detects_tabs_despite_spaces_in_text_fields(tmp_path):
    values = np.random.default_rng(0).lognormal(5, 1, (20, 2)).round(1)
    expected = pd.DataFrame(values, columns=["CD3", "CD4"])
    text_columns = {f"Area {index} (percent)": "12.345 %" for index in range(5)}
    expected.assign(**text_columns).to_csv(tmp_path / "t.txt", sep="\t", index=False)
    pd.testing.assert_frame_equal(al.load(tmp_path / "t.txt"), expected)


def test_load_skips_suffix_in_use_for_duplicate_name(tmp_path):
    path = write_file(tmp_path, "a,a,a (2)\n1.5,2.5,3.5\n2.5,1.5,0.5\n")
    assert list(al.load(path)) == ["a", "a (3)", "a (2)"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("", "empty", id="empty file"),
        pytest.param("a,b\n", "no rows", id="only a header"),
        pytest.param("a;b\n" + "1;2\n" * 1200 + "1,234;2\n", "Row 1201", id="late comma"),
        pytest.param("a\nabout 2.5\n1.5\n3.5\n4.5\n", "Row 1", id="text in only column"),
        pytest.param(bytes(range(256)) * 9, "binary", id="binary file"),
        pytest.param(REFERENCE_CSV[:-14], "truncated", id="truncated last row"),
        pytest.param("1,5\n2,3\n4,7\n", "two numbers or one", id="separator or decimal mark"),
        pytest.param(
            "a\tb\n1,234\t2,345\n3,456\t7\n", "group thousands", id="thousands or decimal mark"
        ),
        *[
            pytest.param(
                join_lines(HEADER, *ROWS[:index], "1.5,oops,2.5", *ROWS[index:]),
                f"Row {index + 1} of column 'Ki-67'",
                id=f"text in row {index + 1}",
            )
            for index in (0, 1, 2, 30)
        ],
        pytest.param(join_lines(*[",".join(["1.5"] * 5001)] * 3), "limit", id="too many columns"),
    ],
)
def test_load_rejects_invalid_text_with_one_line_message(tmp_path, content, message):
    with pytest.raises(al.InputError, match=message) as exc_info:
        al.load(write_file(tmp_path, content))
    assert "\n" not in str(exc_info.value)


def test_decimal_option_overrides_detection(tmp_path):
    path = write_file(tmp_path, "1,5\n2,3\n")
    assert al.load(path, decimal=",").iloc[:, 0].tolist() == [1.5, 2.3]


def test_header_option_overrides_detection(tmp_path):
    path = write_file(tmp_path, "1,5\n2,3\n")
    assert list(al.load(path, decimal=".", header=1)) == ["1", "5"]


def test_encoding_option_overrides_detection(tmp_path):
    path = write_file(tmp_path, "Жир\n1.5\n".encode("cp1251"))
    assert list(al.load(path, encoding="cp1251")) == ["Жир"]


def test_missing_option_accepts_text_and_numbers(tmp_path):
    path = write_file(tmp_path, "a\n1\n2\nlow\n-9\n")
    assert al.load(path, missing=["low", -9])["a"].isna().sum() == 2


@pytest.fixture
def missing_code_path(tmp_path):
    """A column with "-" as its units row and -999.0 as its missing-value code."""
    return write_file(tmp_path, "a\n-\n1.5\n-999.0\n2.5\n")


def test_missing_option_matches_integer_code_to_float(missing_code_path):
    markers = al.load(missing_code_path, missing=-999)
    np.testing.assert_array_equal(markers["a"], [1.5, np.nan, 2.5])


def test_cofactor_option_applies_arcsinh(missing_code_path):
    assert al.load(missing_code_path, cofactor=5)["a"][0] == np.arcsinh(1.5 / 5)


@pytest.fixture
def synapse_path(tmp_path):
    """300 rows in the synapse study's layout: 144 columns and no header."""
    path = tmp_path / "synapses.txt"
    al.write_synapses(path, n_rows=300, seed=5)
    return path


def test_load_names_144_column_synapse_layout(synapse_path):
    expected = al.simulate_synapses(300, seed=5).table
    pd.testing.assert_frame_equal(al.load(synapse_path), expected)


def test_load_names_96_column_synapse_layout(tmp_path):
    expected = al.simulate_synapses(300, seed=5).table
    expected.to_csv(tmp_path / "t.txt", header=False, index=False)
    pd.testing.assert_frame_equal(al.load(tmp_path / "t.txt"), expected)


def test_columns_option_selects_by_suffix(synapse_path):
    values = np.loadtxt(synapse_path, delimiter=",")
    np.testing.assert_array_equal(al.load(synapse_path, columns="Int_Bright"), values[:, ::6])


def test_load_subsamples_without_replacement(synapse_path):
    index = al.load(synapse_path, n_rows=50, seed=1).index
    assert len(index) == 50
    assert index.is_unique


def test_load_subsample_is_determined_by_seed(synapse_path):
    index = al.load(synapse_path, n_rows=50, seed=1).index
    assert index.equals(al.load(synapse_path, n_rows=50, seed=1).index)
    assert not index.equals(al.load(synapse_path, n_rows=50, seed=2).index)


def test_load_matches_pandas_on_public_csv_files(real_data):
    for path in real_data.glob("*.csv"):
        markers = al.load(path)
        pd.testing.assert_frame_equal(markers, pd.read_csv(path)[list(markers)], check_dtype=False)


def format_counts(mark, separator):
    """Return a table in which a quarter of CD3 is positive, and is written as 6.294 or 6,294."""
    rows = [f"{field}{separator}{index}" for index, field in enumerate(["87", "112", "95", ""] * 9)]
    rows[3::4] = [f"6{mark}294{row}" for row in rows[3::4]]
    return join_lines(f"CD3{separator}CD4", *rows)


@pytest.mark.parametrize(
    ("mark", "separator"), [(".", "\t"), (".", ";"), (",", ";"), (",", "\t"), (".", "|")]
)
def test_load_rejects_ambiguous_decimal_separator_in_integer_column(tmp_path, mark, separator):
    path = write_file(tmp_path, format_counts(mark, separator))
    with pytest.raises(al.InputError, match=f"'6{mark}294' could be .* Set `decimal`"):
        al.load(path)
    other_mark = "," if mark == "." else "."
    assert al.load(path, decimal=other_mark)["CD3"][3] == 6294
    assert al.load(path, decimal=mark)["CD3"][3] == 6.294


def test_load_reads_point_between_commas_as_decimal(tmp_path):
    assert al.load(write_file(tmp_path, format_counts(".", ",")))["CD3"][3] == 6.294


def test_load_rejects_ambiguous_mark_after_first_rows(tmp_path):
    path = write_file(tmp_path, "CD3\tCD4\n" + "87\t5\n112\t7\n" * 600 + "6.294\t9\n")
    with pytest.raises(al.InputError, match="'6.294' could be"):
        al.load(path)


def test_load_accepts_unambiguous_mark_after_first_rows(tmp_path):
    path = write_file(tmp_path, "CD3\tCD4\n" + "87\t5\n112\t7\n" * 600 + "6.294\t9\n0.5\t9\n")
    assert al.load(path)["CD3"].iloc[-2:].tolist() == [6.294, 0.5]


def test_load_strips_comment_sign_from_header(tmp_path):
    path = write_file(tmp_path, "#DAPI1, DAPI2\n1.5, 2.5\n3.5, 0.5\n")
    assert list(al.load(path)) == ["DAPI1", "DAPI2"]


def test_read_table_parses_quoted_field_after_space(tmp_path):
    path = write_file(tmp_path, 'CD3, sample\n1, "m0, left"\n4, "m0, ""right"""\n')
    assert al.read_table(path).column("sample").tolist() == ["m0, left", 'm0, "right"']


@pytest.mark.parametrize("template", ["({})", "{}-"], ids=["parentheses", "trailing minus"])
def test_load_parses_accounting_negatives(tmp_path, template):
    values = np.random.default_rng(0).normal(0, 50, 40).round(1)
    fields = [template.format(-value) if value < 0 else str(value) for value in values]
    path = write_file(tmp_path, format_csv(REFERENCE_TABLE.assign(CD8=fields)))
    np.testing.assert_array_equal(al.load(path)["CD8"], values)


@pytest.mark.parametrize("name", ["status", "group"])
def test_read_table_keeps_label_column_that_starts_with_inf(tmp_path, name):
    labels = ["Inf"] * 1000 + ["Uninf"] * 200
    frame = pd.DataFrame({"CD3": np.random.default_rng(0).lognormal(5, 1, 1200), name: labels})
    table = al.read_table(write_file(tmp_path, format_csv(frame)))
    assert table.others[name].tolist() == labels


@pytest.mark.parametrize("n_rows", [200, 1200])
@pytest.mark.parametrize("has_label_column", [True, False])
def test_read_table_skips_imagej_summary_rows(tmp_path, n_rows, has_label_column):
    values = np.random.default_rng(0).lognormal(5, 1, (n_rows + 4, 2))
    frame = pd.DataFrame(values, np.arange(n_rows + 4) + 1, ["Mean", "IntDen"])
    summary_labels = ["Mean", "SD", "Min", "Max"]
    if has_label_column:
        frame.insert(0, "Label", [""] * n_rows + summary_labels)
    else:
        frame.index = [*range(1, n_rows + 1), *summary_labels]
    table = al.read_table(write_file(tmp_path, frame.to_csv(index_label=" ")))
    np.testing.assert_array_equal(table.markers, values[:n_rows])
    assert get_diagnostic_fields(table, Code.SUMMARY_ROWS) == [{"labels": summary_labels}]


def test_read_table_warns_of_mixed_column(tmp_path):
    fields = ["1.5", "<LOD", "2.5", "3.5", "<LOD"] * 8
    table = al.read_table(write_file(tmp_path, format_csv(REFERENCE_TABLE.assign(IL6=fields))))
    expected = {"column": "IL6", "text": "<LOD", "row": 2}
    assert get_diagnostic_fields(table, Code.MIXED_COLUMN) == [expected]


def test_encoding_option_rejects_unknown_codec(tmp_path):
    with pytest.raises(al.InputError, match="Unknown encoding 'utf9'"):
        al.load(write_file(tmp_path, REFERENCE_CSV), encoding="utf9")


def test_load_does_not_blame_file_for_reader_bug(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "detect_layout", lambda *_: 1 / 0)
    with pytest.raises(al.InputError, match="ZeroDivisionError") as exc_info:
        al.load(write_file(tmp_path, REFERENCE_CSV))
    assert "damaged" not in str(exc_info.value)
    assert isinstance(exc_info.value.__cause__, ZeroDivisionError)
