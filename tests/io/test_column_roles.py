"""Which columns are markers and which are metadata, by name, by value and by option."""

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al

MARKERS = pd.DataFrame(np.random.default_rng(0).lognormal(5, 1, (300, 2)), columns=["CD3", "CD4"])


def make_uniform_frame(columns, *, n_rows):
    return pd.DataFrame(np.random.default_rng(0).random((n_rows, len(columns))), columns=columns)


def test_read_table_excludes_instrument_shape_and_embedding_columns(tmp_path):
    metadata_names = [
        "FITC-W",
        "FS INT LIN",
        "HDR-T",
        "Width",
        "Offset",
        "Residual",
        "Cell_length",
        "Detection probability",
        "Nucleus: Length µm",
        "Cell Area (µm²)",
        "tSNE1",
        "t-SNE 2",
        "UMAP_1",
        "bh-SNE1",
        "FlowSOM_cluster",
        "metacluster",
        "PhenoGraph",
        "tSNE_of_concat_1_X",
        "FlowSOM_pop",
        "Cells_Location_MaxIntensity_X_DNA",
    ]
    marker_names = ["CD3", "bill_length_mm", "Sepal.Width", "Clusterin", "FSP1", "T-bet", "Bcl-W"]
    frame = make_uniform_frame(metadata_names + marker_names, n_rows=20)
    frame.to_csv(tmp_path / "t.csv", index=False)
    table = al.read_table(tmp_path / "t.csv")
    assert list(table.markers) == marker_names
    assert list(table.left_out) == metadata_names


# An export of a segmented image

IMAGING_METADATA = [
    "ObjectNumber",
    "Centroid X µm",
    "Time",
    "FSC-A",
    "Nucleus: Area",
    "AreaShape_Extent",
    "X",
    "Y",
]
IMAGING_MARKERS = ["NO", "ID2", "CD3 Area", "Cell: CD8 mean", "Intensity_MeanIntensity_DNA"]


@pytest.fixture
def imaging_path(tmp_path):
    frame = make_uniform_frame(IMAGING_METADATA + IMAGING_MARKERS, n_rows=30)
    cell_ids = [f"{index:03}" for index in range(30)]
    frame = frame.assign(CellID=cell_ids, kind="T", n=range(30), blank=np.nan)
    frame.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_read_table_excludes_imaging_metadata(imaging_path):
    assert list(al.read_table(imaging_path).markers) == IMAGING_MARKERS


@pytest.mark.parametrize(
    ("column", "role"), [("n", "row numbers"), ("blank", "empty"), ("kind", "text")]
)
def test_read_table_records_metadata_role(imaging_path, column, role):
    assert al.read_table(imaging_path).left_out[column] == role


def test_read_table_preserves_leading_zeros_in_ids(imaging_path):
    assert al.read_table(imaging_path).ids["CellID"][7] == "007"


def test_columns_option_accepts_metadata_name_and_glob(imaging_path):
    markers = al.load(imaging_path, columns=[" time", "*cd*"])
    assert list(markers) == ["Time", "CD3 Area", "Cell: CD8 mean"]


def test_columns_option_suggests_closest_name(imaging_path):
    with pytest.raises(al.InputError, match="Did you mean 'ID2'"):
        al.load(imaging_path, columns="ID3")


# Integer codes


@pytest.fixture
def coded_frame():
    """`MARKERS` with two columns of integer category codes."""
    rng = np.random.default_rng(1)
    return MARKERS.assign(kind=rng.integers(1, 6, size=300), tube=rng.integers(1, 4, size=300))


@pytest.mark.parametrize(
    "columns", [None, ["*"], ["CD3", "CD4", "kind"]], ids=["default", "glob", "explicit names"]
)
def test_open_table_excludes_label_columns_named_in_keep(tmp_path, coded_frame, columns):
    coded_frame.to_csv(tmp_path / "t.csv", index=False)
    keep = ["kind", ["tube=2", "CD4>5"], {"CD3": ["CD3+"], "T": ["CD3", "CD4-"]}]
    table = al.open_table(tmp_path / "t.csv", columns=columns, keep=keep)
    assert list(table.markers) == ["CD3", "CD4"]


def test_find_specimens_excludes_filter_column(coded_frame):
    assert "tube" not in al.find_specimens(coded_frame, within="tube=2").markers


def test_agreement_rejects_labels_used_as_marker(coded_frame):
    grouping = al.find_groups(coded_frame)
    with pytest.raises(al.InputError, match="'kind' as a marker"):
        al.agreement(grouping, coded_frame["kind"])


def test_agreement_accepts_labels_derived_from_marker(coded_frame):
    grouping = al.find_groups(coded_frame)
    labels = (coded_frame["CD3"] > 150).astype(int)
    assert al.agreement(grouping, labels).adjusted_rand_index < 0.5


def test_core_column_of_counts_is_marker():
    counts = np.random.default_rng(1).poisson(3, size=3000)
    frame = MARKERS.loc[MARKERS.index.repeat(10)].assign(Core=counts)
    assert "Core" in al.find_specimens(frame).markers


def test_core_column_of_codes_identifies_specimens():
    frame = MARKERS.assign(Core=np.arange(300) // 100)
    assert al.find_specimens(frame).names == ("0", "1", "2")


def test_marker_that_is_binary_in_one_file_stays_marker(tmp_path):
    rng = np.random.default_rng(1)
    MARKERS.assign(CD8=rng.integers(0, 2, size=300)).to_csv(tmp_path / "a.csv", index=False)
    MARKERS.assign(CD8=rng.integers(0, 50, size=300)).to_csv(tmp_path / "b.csv", index=False)
    assert al.load(tmp_path)["CD8"].notna().all()


# Vendors' exports

VENDOR_METADATA = [
    "Area (square microns)",
    "Comp-PE-W :: CD4",
    "Comp-PE-H :: CD4",
    "FS-A",
    "VSSC-A",
    "LightLoss (Violet)-A",
    "Location_MaxIntensity_X_DNA",
    "Entire Cell Area (pixels)",
]
VENDOR_MARKERS = ["Comp-PE-A :: CD4", "Nucleus CD8 (Opal 520) Mean (Normalized Counts)", "FSCN1"]
BINARY_CALLS = {"CD4 Positive": np.arange(300) % 3 // 2, "CD8 Positive Nucleus": 0}


@pytest.fixture
def vendor_frame():
    frame = make_uniform_frame(VENDOR_METADATA + VENDOR_MARKERS, n_rows=300).assign(**BINARY_CALLS)
    frame["Image Location"] = np.repeat(["D:\\a.tif", "D:\\b.tif"], 150)
    return frame


@pytest.fixture(params=["csv", "parquet"])
def vendor_path(request, tmp_path, vendor_frame):
    path = tmp_path / f"t.{request.param}"
    if request.param == "csv":
        vendor_frame.to_csv(path, index=False)
    else:
        vendor_frame.to_parquet(path, index=False)
    return path


def assert_filters_on_vendor_metadata(data):
    experiment = al.find_specimens(data, within=["CD4 Positive=1", "FS-A>0"])
    assert list(experiment.markers) == VENDOR_MARKERS
    assert len(experiment.names) == 2
    assert experiment.parent.sum() == 100


def test_find_specimens_filters_on_vendor_metadata_in_file(vendor_path):
    assert_filters_on_vendor_metadata(al.read_table(vendor_path))


def test_find_specimens_filters_on_vendor_metadata_in_dataframe(vendor_frame):
    assert_filters_on_vendor_metadata(vendor_frame)


def test_table_repr_lists_vendor_metadata(vendor_path):
    text = repr(al.read_table(vendor_path))
    for name in [*VENDOR_METADATA, *BINARY_CALLS]:
        assert name in text


def test_columns_option_accepts_binary_call(vendor_path):
    assert list(al.load(vendor_path, columns="CD4 Positive")) == ["CD4 Positive"]


def test_read_table_finds_markers_in_public_fihc4_exports(real_data):
    experiment = al.find_specimens(al.read_table(real_data.parent / "exports" / "FIHC4*.txt"))
    assert len(experiment.names) == 4
    assert experiment.markers.shape == (619, 20)


def test_load_finds_markers_in_public_halo_export(real_data):
    names = al.load(real_data.parent / "exports" / "tiny_halo.csv.gz").columns
    assert len(names) == 24
    assert names.str.endswith("Intensity").all()


def test_load_finds_markers_in_public_cycif_table(real_data):
    assert al.load(real_data / "cycif.csv").shape == (11_201, 12)


@pytest.mark.parametrize(
    "metadata_names",
    [
        pytest.param(["schoolid", "subjid"], id="survey ids"),
        pytest.param(["Rphenograph_cor_1", "Rphenograph_clusterIDs"], id="cytofkit"),
        pytest.param(["xm1", "ym1"], id="centers of mass"),
        pytest.param(["102Pd", "105Pd", "110Pd", "Pd108Di"], id="barcode channels"),
        pytest.param(["FL1-HEIGHT", "FL1-WIDTH", "SORT", "DOUBLET"], id="sorter"),
    ],
)
def test_read_table_lists_vendor_columns_as_metadata(metadata_names):
    marker_names = ["FL1-AREA", "104Pd_CD45", "lipid", "Sortilin"]
    table = al.read_table(make_uniform_frame(metadata_names + marker_names, n_rows=30))
    assert list(table.markers) == marker_names
    assert list(table.left_out) == metadata_names


def test_ym1_without_xm1_is_marker():
    assert "Ym1" in al.load(make_uniform_frame(["Ym1", "CD3"], n_rows=30))


def test_name_ending_in_id_is_classified_by_values():
    counts = np.random.default_rng(0).poisson(3, 300)
    frame = MARKERS.assign(clinicid=np.arange(300) // 30 * 7, lipid=counts)
    assert list(al.load(frame)) == ["CD3", "CD4", "lipid"]


def test_shape_measures_are_markers_in_morphometric_table():
    names = ["area", "perimeter", "leaf_length", "leaf_width", "chlorophyll"]
    assert list(al.load(make_uniform_frame(["id", *names], n_rows=30))) == names
