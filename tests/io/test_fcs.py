"""FCS files: binary layout, scaling, compensation, channel names, plates and public files."""

import re

import flowio
import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.utils.diagnostics import Code, Diagnostic
from tests.batches import write_events, write_fcs
from tests.io.fcs_builder import build_data_set
from tests.io.helpers import get_diagnostic_fields
from tests.io.tables import write_file

COUNTS = np.random.default_rng(0).integers(0, 1024, (60, 2))
UINT16_OPTIONS = {"dtypes": "<u2", "DATATYPE": "I"}
WELLS = ("A01", "A02", "A03", "A04", "A05", "A06")

SPILLOVER_MATRIX = np.array([[1, 0.2], [0.1, 1]])
SPILLOVER_TEXT = "2,FITC-A,PE-A,1,0.2,0.1,1"
SINGULAR_SPILLOVER_TEXT = "2,FITC-A,PE-A,1,1,1,1"
TRUE_VALUES = np.random.default_rng(0).lognormal(6, 1, (50, 2))
STORED_VALUES = (TRUE_VALUES @ SPILLOVER_MATRIX).astype(np.float32)
TWO_CHANNELS_COMPENSATED = Diagnostic(Code.COMPENSATED, {"count": 2})


def read_content(directory, content, **options):
    """Return the table of an FCS file that holds the bytes `content`."""
    return al.read_table(write_file(directory, content, name="t.fcs"), **options)


def write_stored_values(directory, *, detectors=("FITC-A", "PE-A"), name="t.fcs", **keywords):
    """Write `STORED_VALUES` with FlowIO, as the stains CD3 and CD4, and return the path."""
    return write_fcs(
        directory / name,
        STORED_VALUES,
        detectors=list(detectors),
        stains=["CD3", "CD4"],
        **keywords,
    )


# Binary layout and scaling


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(
            {"version": "3.2", "dtypes": "<f4,<u4", "P2DATATYPE": "I", "MODE": None},
            id="FCS 3.2 with mixed types",
        ),
        pytest.param({"dtypes": ">f4", "BYTEORD": "4,3,2,1 "}, id="big-endian floats"),
        pytest.param({"dtypes": "<f8", "DATATYPE": "D"}, id="doubles"),
        pytest.param(
            {"dtypes": ">u2,>u4", "DATATYPE": "I", "BYTEORD": "4, 3, 2, 1"},
            id="big-endian integers of two widths",
        ),
        pytest.param({"P1R": "NA"}, id="floats without range"),
        pytest.param(UINT16_OPTIONS | {"P1R": "NA"}, id="integers without range"),
        pytest.param(
            {
                **UINT16_OPTIONS,
                "version": "2.0",
                "P1S": "",
                "P2S": "",
                "COM": "a/b/",
                "BEGINDATA": None,
                "ENDDATA": None,
            },
            id="FCS 2.0 with empty values and escaped delimiters",
        ),
    ],
)
def test_read_table_decodes_storage_format(tmp_path, options):
    table = read_content(tmp_path, build_data_set(COUNTS, **options))
    assert list(table.markers) == ["FITC-A", "PE-A"]
    np.testing.assert_array_equal(table.markers, COUNTS)


@pytest.mark.parametrize("n_channels", [1, 3, 60])
def test_read_table_decodes_any_channel_count(tmp_path, n_channels):
    values = np.random.default_rng(0).integers(0, 1024, (60, n_channels))
    detectors = [f"FL{index + 1}-A" for index in range(n_channels)]
    table = read_content(tmp_path, build_data_set(values, detectors=detectors))
    assert list(table.markers) == detectors
    np.testing.assert_array_equal(table.markers, values)


@pytest.fixture
def amplified_markers(tmp_path):
    """A logarithmic and a linear channel, each with a gain and with a bit set above $PnR."""
    content = build_data_set(COUNTS + 2048, **UINT16_OPTIONS, P1E="4,0", P1G=2, P2G=4, P1S="NK1/1")
    return read_content(tmp_path, content).markers


def test_log_channel_ignores_gain(amplified_markers):
    np.testing.assert_allclose(amplified_markers["NK1/1"], 10 ** (4 * COUNTS[:, 0] / 1024))


def test_linear_channel_is_divided_by_gain(amplified_markers):
    np.testing.assert_allclose(amplified_markers["PE-A"], COUNTS[:, 1] / 4)


def test_float_channel_ignores_log_amplification(tmp_path):
    table = read_content(tmp_path, build_data_set(COUNTS + 0.5, P1E="4,1"))
    np.testing.assert_array_equal(table.markers, COUNTS + 0.5)
    expected = Diagnostic(Code.FCS_LINEAR_FLOATS, {"channel": "FITC-A", "keyword": "P1E"})
    assert table.diagnostics[0] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        pytest.param({"BYTEORD": "3,4,1,2"}, r"order 3,4,1,2 \(\$BYTEORD\)", id="mixed-endian"),
        pytest.param({"MODE": "U"}, "histograms", id="histogram mode"),
        pytest.param({"DATATYPE": "A"}, r"\$DATATYPE A", id="ASCII values"),
        pytest.param({"version": "4.0"}, "version 4.0", id="unknown version"),
        pytest.param({"P1E": "4,1"}, "may be logs", id="integer-valued floats on log scale"),
        pytest.param(
            UINT16_OPTIONS | {"P1E": "4,1", "P1R": "NA"}, "no range", id="log scale without range"
        ),
        pytest.param({"P1B": None}, r"lacks the keyword \$P1B", id="missing bit count"),
    ],
)
def test_read_table_names_unsupported_feature(tmp_path, options, message):
    with pytest.raises(al.InputError, match=message) as exc_info:
        read_content(tmp_path, build_data_set(COUNTS, **options))
    assert "damaged" not in str(exc_info.value)


def test_read_table_rejects_truncated_file(tmp_path):
    with pytest.raises(al.InputError, match="truncated or damaged"):
        read_content(tmp_path, build_data_set(COUNTS)[:-9])


@pytest.mark.parametrize(
    ("header_error", "text_error"),
    [
        pytest.param(1, 1, id="both ends exclusive"),
        pytest.param(1, 0, id="HEADER end exclusive"),
        pytest.param(0, -8, id="TEXT end one event early"),
        pytest.param(-8, 0, id="HEADER end one event early"),
    ],
)
def test_read_table_tolerates_inexact_data_end(tmp_path, header_error, text_error):
    content = bytearray(write_stored_values(tmp_path).read_bytes() + b"0" * 8)
    data_end_field = slice(34, 42)  # in the HEADER
    data_end = int(content[data_end_field])
    content[data_end_field] = b"%8d" % (data_end + header_error)
    content = re.sub(rb"(ENDDATA.)%d" % data_end, rb"\g<1>%d" % (data_end + text_error), content)
    table = read_content(tmp_path, bytes(content))
    np.testing.assert_array_equal(table.markers, STORED_VALUES)
    assert get_diagnostic_fields(table, Code.FCS_DATA_OFFSET) == [{}]


# Compensation


@pytest.mark.parametrize(
    ("options", "expected_diagnostic"),
    [
        pytest.param({"spillover": SPILLOVER_TEXT}, TWO_CHANNELS_COMPENSATED, id="SPILLOVER"),
        pytest.param(
            {"spill": SPILLOVER_TEXT, "name": "t.LMD"},
            TWO_CHANNELS_COMPENSATED,
            id="SPILL in LMD file",
        ),
        pytest.param({"comp": SPILLOVER_TEXT}, TWO_CHANNELS_COMPENSATED, id="COMP"),
        pytest.param(
            {"spill": "3,FITC-A,APC-A,PE-A,1,0,0.2,0,1,0,0.1,0,1"},
            Diagnostic(Code.ABSENT_SPILLOVER_CHANNELS, {"channels": ["APC-A"]}),
            id="matrix with absent channel",
        ),
    ],
)
def test_compensation_recovers_true_values(tmp_path, options, expected_diagnostic):
    table = al.read_table(write_stored_values(tmp_path, **options))
    np.testing.assert_allclose(table.markers[["CD3", "CD4"]], TRUE_VALUES, rtol=1e-4)
    assert expected_diagnostic in table.diagnostics


@pytest.mark.parametrize(
    ("options", "code"),
    [
        pytest.param(
            {"spill": SPILLOVER_TEXT, "transformation": "custom"},
            Code.TRANSFORMED_BY_FLOWCORE,
            id="written by flowCore",
        ),
        pytest.param(
            {"spill": SPILLOVER_TEXT, "detectors": ["FJComp-FITC-A", "FJComp-PE-A"]},
            Code.ALREADY_COMPENSATED_BY_NAME,
            id="compensated by FlowJo",
        ),
        pytest.param(
            {"spillover": "2,FITC-A,PE-A"}, Code.NO_SPILLOVER_MATRIX, id="no coefficients"
        ),
        pytest.param(
            {"comp": "2,0,-20,-10,0"}, Code.UNLABELED_SPILLOVER_MATRIX, id="no channel names"
        ),
    ],
)
def test_compensation_is_skipped_based_on_keywords(tmp_path, options, code):
    table = al.read_table(write_stored_values(tmp_path, **options))
    np.testing.assert_allclose(table.markers[["CD3", "CD4"]], STORED_VALUES, rtol=1e-4)
    assert get_diagnostic_fields(table, code) == [{}]


def test_singular_matrix_error_names_compensate_option(tmp_path):
    path = write_stored_values(tmp_path, spill=SINGULAR_SPILLOVER_TEXT)
    with pytest.raises(al.InputError, match="singular.*`compensate`"):
        al.load(path)


def test_compensate_false_ignores_singular_matrix(tmp_path):
    path = write_stored_values(tmp_path, spill=SINGULAR_SPILLOVER_TEXT)
    np.testing.assert_array_equal(al.load(path, compensate=False), STORED_VALUES)


def simulate_staining(seed, *, positive_proportion=0.3):
    """Return 2,000 uncompensated events. If `positive_proportion` is 0, they are only noise."""
    rng = np.random.default_rng(seed)
    shape = (2000, 2)
    is_positive = rng.random(shape) < positive_proportion
    signal = is_positive * rng.lognormal(9, 0.5, shape)
    background = rng.lognormal(4, 0.5, shape)
    if positive_proportion > 0:
        signal += background
    return signal @ SPILLOVER_MATRIX + rng.normal(0, 60, shape)


def apply_inverse_spillover(values):
    return values @ np.linalg.inv(SPILLOVER_MATRIX)


@pytest.mark.parametrize("seed", range(5))
def test_compensation_uses_matrix_in_supplemental_text(tmp_path, seed):
    uncompensated = simulate_staining(seed)
    content = build_data_set(uncompensated, supplemental={"SPILLOVER": SPILLOVER_TEXT})
    expected = apply_inverse_spillover(uncompensated)
    np.testing.assert_allclose(
        read_content(tmp_path, content).markers, expected, rtol=1e-5, atol=0.01
    )


@pytest.mark.parametrize("seed", range(5))
def test_compensation_is_skipped_for_compensated_values(tmp_path, seed):
    compensated = apply_inverse_spillover(simulate_staining(seed))
    table = read_content(tmp_path, build_data_set(compensated, SPILL=SPILLOVER_TEXT))
    np.testing.assert_allclose(table.markers, compensated, rtol=1e-5, atol=0.01)
    assert table.diagnostics[0].code is Code.ALREADY_COMPENSATED_BY_VALUE


@pytest.mark.parametrize("seed", range(5))
def test_compensate_always_overrides_detection(tmp_path, seed):
    compensated = apply_inverse_spillover(simulate_staining(seed))
    content = build_data_set(compensated, SPILL=SPILLOVER_TEXT)
    table = read_content(tmp_path, content, compensate="always")
    assert table.diagnostics[0] == TWO_CHANNELS_COMPENSATED


@pytest.mark.parametrize("seed", range(5))
def test_compensation_applies_to_unstained_events(tmp_path, seed):
    unstained = simulate_staining(seed, positive_proportion=0)
    table = read_content(tmp_path, build_data_set(unstained, SPILL=SPILLOVER_TEXT))
    assert table.diagnostics[0] == TWO_CHANNELS_COMPENSATED


# Channel names and units


@pytest.fixture
def duplicate_stain_path(tmp_path):
    return write_fcs(
        tmp_path / "t.fcs",
        np.arange(70.0) ** 2,
        detectors=["FITC-A", "FITC-H", "FITC-W", "PE-A", "APC-A", "FS INT LIN", "HDR-T"],
        stains=["CD4", "CD4", "CD4", "CD3", "CD3", "", ""],
    )


def test_load_appends_detector_to_ambiguous_stain(duplicate_stain_path):
    assert list(al.load(duplicate_stain_path)) == ["CD4", "CD3 (PE-A)", "CD3 (APC-A)"]


def test_columns_option_selects_by_detector(duplicate_stain_path):
    markers = al.load(duplicate_stain_path, columns=["apc-a", "FITC-A"])
    assert list(markers) == ["CD3 (APC-A)", "CD4"]


def test_cluster_model_transfers_to_all_positive_file(tmp_path):
    training_events = al.load(write_events(tmp_path / "a.fcs", n=3000))
    positive_events = al.load(write_events(tmp_path / "b.fcs", share=1, seed=1))
    grouping = al.find_groups(training_events)
    positive_label = grouping.labels[0]
    assert np.mean(grouping.model.predict(positive_events) == positive_label) > 0.95


# Plates: one data set for each well


@pytest.fixture(params=[True, False], ids=["chained", "concatenated"])
def is_chained(request):
    return request.param


def build_plate(*, is_chained, wells=WELLS, last_detector="PE-A", counts=COUNTS):
    """Return one data set for each of `wells`, which holds `counts` plus the well's index."""
    data_sets = []
    for index, well in enumerate(wells):
        is_last = index == len(wells) - 1
        data_set = build_data_set(
            counts + index,
            is_chained=is_chained and not is_last,
            detectors=("FITC-A", last_detector if is_last else "PE-A"),
            WELLID=well,
        )
        data_sets.append(data_set)
    return b"".join(data_sets)


def test_plate_has_one_specimen_per_well(tmp_path, is_chained):
    experiment = al.find_specimens(read_content(tmp_path, build_plate(is_chained=is_chained)))
    assert experiment.names == WELLS
    np.testing.assert_array_equal(experiment.markers[experiment.codes == 5], COUNTS + 5)


def test_plate_wells_are_named_by_vendor_keyword(tmp_path):
    content = b"".join(
        build_data_set(COUNTS + index, vendor_keywords={"WELL ID": well})
        for index, well in enumerate(WELLS)
    )
    assert b"/WELL ID/A01/" in content
    assert al.find_specimens(read_content(tmp_path, content)).names == WELLS


def test_plate_wells_are_prefixed_with_file_name(tmp_path, is_chained):
    for name, counts in (("t.fcs", COUNTS), ("u.fcs", COUNTS[::-1])):
        write_file(tmp_path, build_plate(is_chained=is_chained, counts=counts), name=name)
    assert al.find_specimens(al.read_table(tmp_path)).names[5:7] == ("t/A06", "u/A01")


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"wells": ["A01"] * 6}, id="duplicate wells"),
        pytest.param({"last_detector": "APC-A"}, id="different channels"),
    ],
)
def test_read_table_keeps_first_of_unrelated_data_sets(tmp_path, is_chained, options):
    table = read_content(tmp_path, build_plate(is_chained=is_chained, **options))
    assert len(table.markers) == 60
    assert table.diagnostics[0].code is Code.FCS_UNRELATED_DATA_SETS


def test_read_table_keeps_first_data_set_of_truncated_plate(tmp_path, is_chained):
    table = read_content(tmp_path, build_plate(is_chained=is_chained)[:-9])
    assert len(table.markers) == 60
    assert table.diagnostics[0].code is Code.FCS_UNREADABLE_DATA_SET


@pytest.mark.parametrize("empty_index", [0, 2, 5])
def test_read_table_skips_empty_well(tmp_path, empty_index):
    content = b"".join(
        build_data_set(COUNTS[: 0 if index == empty_index else None] + index, WELLID=well)
        for index, well in enumerate(WELLS)
    )
    table = read_content(tmp_path, content)
    empty_well = WELLS[empty_index]
    assert al.find_specimens(table).names == tuple(well for well in WELLS if well != empty_well)
    assert table.diagnostics[0] == Diagnostic(Code.FCS_EMPTY_WELLS, {"wells": [empty_well]})


def test_read_table_rejects_file_without_events(tmp_path):
    with pytest.raises(al.InputError, match="no events"):
        read_content(tmp_path, build_data_set(COUNTS[:0]))


# Vendors' deviations from the standard


@pytest.fixture
def guava_table(tmp_path):
    """Two detectors, each stored as linear values with a gain and as decimal logarithms."""
    content = build_data_set(
        np.column_stack([TRUE_VALUES, np.log10(TRUE_VALUES)]),
        detectors=["GRN-HLin", "RED-HLin", "GRN-HLog", "RED-HLog"],
        P1G=2.5,
        P3E="4,1",
        P4E="4,1",
    )
    return read_content(tmp_path, content)


def test_log_floats_are_converted_to_linear(guava_table):
    np.testing.assert_allclose(guava_table.column("GRN-HLog"), TRUE_VALUES[:, 0], rtol=1e-5)


def test_log_copy_of_linear_channel_is_metadata(guava_table):
    assert list(guava_table.markers) == ["GRN-HLin", "RED-HLin"]


def test_gain_is_reported(guava_table):
    assert get_diagnostic_fields(guava_table, Code.FCS_GAINS) == [{"channels": {"GRN-HLin": 2.5}}]


def test_standard_keyword_overrides_vendor_keyword(tmp_path):
    content = build_data_set(COUNTS, P1G=1, vendor_keywords={"P1G": 50})
    np.testing.assert_array_equal(read_content(tmp_path, content).markers, COUNTS)


def test_gain_applied_by_flowcore_is_not_applied_again(tmp_path):
    marker = {"flowCore_fcsPnGtransform": "linearize-with-PnG-scaling"}
    content = build_data_set(COUNTS / 4, P1G=4, P2G=4, vendor_keywords=marker)
    np.testing.assert_array_equal(read_content(tmp_path, content).markers, COUNTS / 4)


def test_fcs_2_event_count_is_optional(tmp_path):
    content = build_data_set(COUNTS, version="2.0", TOT=None, BEGINDATA=None, ENDDATA=None)
    np.testing.assert_array_equal(read_content(tmp_path, content).markers, COUNTS)


def test_fcs_2_compensation_keywords_are_reported_as_not_applied(tmp_path):
    table = read_content(tmp_path, build_data_set(COUNTS, version="2.0", DFC1TO2=20, DFC2TO1=1))
    np.testing.assert_array_equal(table.markers, COUNTS)
    assert table.diagnostics[0].code is Code.DFC_NOT_APPLIED


def test_fcs_3_2_type_and_feature_identify_metadata(tmp_path):
    channels = [
        ("Unmixed Fluorescence", "Area"),
        ("Unmixed Fluorescence", "Height"),
        ("Unmixed Fluorescence", "Width"),
        ("Unmixed Fluorescence", "Eccentricity"),
        ("Raw_Fluorescence", "Area"),
        ("Forward Scatter", "Area"),
        ("Classification", ""),
        ("Index", ""),
    ]
    keywords = {}
    for number, (channel_type, feature) in enumerate(channels, 1):
        keywords[f"P{number}TYPE"] = channel_type
        keywords[f"P{number}FEATURE"] = feature or None
    values = np.random.default_rng(0).lognormal(5, 1, (60, len(channels)))
    detectors = [f"Ch{number}" for number in range(1, len(channels) + 1)]
    content = build_data_set(values, version="3.2", detectors=detectors, **keywords)
    table = read_content(tmp_path, content)
    assert list(table.markers) == ["Ch1"]
    assert list(table.others) == detectors[1:]


def test_palladium_channel_is_marker_only_with_antibody(tmp_path):
    values = np.random.default_rng(0).lognormal(5, 1, (60, 4))
    detectors = ["Pd102Di", "Pd104Di", "Pd106Di", "Nd142Di"]
    content = build_data_set(values, detectors=detectors, P2S="104Pd", P3S="CD45", P4S="CD19")
    assert list(read_content(tmp_path, content).markers) == ["CD45", "CD19"]


# Public files


@pytest.fixture
def fcs_directory(real_data):
    return real_data.parent / "fcs"


def test_read_table_decodes_public_file_with_empty_keyword_values(fcs_directory):
    path = fcs_directory / "0877408774.B08"
    stored = np.frombuffer(path.read_bytes(), ">u2", count=80_000, offset=2304).reshape(-1, 8)
    table = al.read_table(path)
    assert table.markers.shape[1] + table.others.shape[1] == 8
    np.testing.assert_allclose(table.markers["FL1-H"], 10 ** (stored[:, 2] / 256))


def test_load_rejects_24_bit_public_file(fcs_directory):
    with pytest.raises(al.InputError, match="24 bits"):
        al.load(fcs_directory / "Cytek_xP5.fcs")


def compute_linear_values(flow_data):
    """Return the events of a `flowio.FlowData`, with $PnE and $PnG applied."""
    events = np.reshape(flow_data.events, (flow_data.event_count, -1))
    frame = pd.DataFrame(events, columns=flow_data.pnn_labels, dtype=float)
    for channel in flow_data.channels.values():
        decades, minimum = channel["pne"]
        values = frame[channel["pnn"]]
        if decades:
            values = minimum * 10 ** (decades * values / channel["pnr"])
        frame[channel["pnn"]] = values / channel["png"]
    return frame


@pytest.mark.filterwarnings("ignore:FCS file .* reported incorrect data offset")
@pytest.mark.parametrize(
    "name", ["ff.fcs", "test_comp_example.fcs", "macsquant_3_1.fcs", "coulter.lmd"]
)
def test_load_matches_flowio_on_public_file(fcs_directory, name):
    path = fcs_directory / name
    flow_data = flowio.FlowData(str(path), ignore_offset_error=True, nextdata_offset=0)
    expected = compute_linear_values(flow_data)
    if name == "test_comp_example.fcs":
        fields = flow_data.text["spill"].split(",")
        detectors = fields[1:15]
        spillover = np.array(fields[15:], dtype=float).reshape(14, 14)
        expected[detectors] = np.linalg.solve(spillover.T, expected[detectors].T).T
    channels = [label for label in flow_data.pnn_labels if label != "Time"]
    markers = al.load(path, columns=channels)
    np.testing.assert_allclose(markers, expected[channels], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("marker", "expected"), [("CD19", 0.14), ("NK1.1", 0.05)])
def test_compensation_gives_known_positive_proportion(real_data, marker, expected):
    table = al.read_table(real_data / "flow_raw.fcs", columns=["CD19", "NK1.1"])
    gate_table = al.assess(table.column(marker), n_boot=19).gate_table
    np.testing.assert_allclose(gate_table["share_above"].iloc[-1], expected, atol=0.02)
