"""The synapse simulator, against the study's summary statistics and its ground truth."""

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.datasets.synapses import SYNAPSE_TYPES


@pytest.fixture(scope="module")
def simulation():
    return al.simulate_synapses(50_000)


def compute_correlation(simulation, first_column, second_column):
    return simulation.table[first_column].corr(simulation.table[second_column])


def test_simulate_synapses_matches_study_median(simulation):
    assert simulation.table["Synap_1_Int_Bright"].median() == pytest.approx(81_000, rel=0.03)


def test_simulate_synapses_matches_study_skewness(simulation):
    assert simulation.table["Synap_1_Int_Bright"].skew() == pytest.approx(3, abs=0.7)


@pytest.mark.parametrize(("stain", "r_squared"), [("VGlut1", 0.74), ("Synap", 0.59)])
def test_simulate_synapses_matches_study_replicate_correlation(simulation, stain, r_squared):
    correlation = compute_correlation(simulation, f"{stain}_1_Int_Bright", f"{stain}_2_Int_Bright")
    assert correlation**2 == pytest.approx(r_squared, abs=0.04)


def test_simulate_synapses_matches_study_feature_correlation(simulation):
    correlation = compute_correlation(simulation, "PSD_Int_Bright", "PSD_Local_Bright")
    assert correlation == pytest.approx(0.9, abs=0.04)


def test_simulate_synapses_anticorrelates_inhibitory_and_excitatory_markers(simulation):
    assert compute_correlation(simulation, "GAD_Int_Bright", "VGlut1_1_Int_Bright") < -0.05


@pytest.mark.parametrize("type_name", SYNAPSE_TYPES)
def test_simulate_synapses_matches_type_proportion(simulation, type_name):
    is_type = simulation.truth.kinds == type_name
    expected = SYNAPSE_TYPES[type_name].proportion
    standard_error = np.sqrt(expected * (1 - expected) / len(is_type))
    assert is_type.mean() == pytest.approx(expected, abs=4 * standard_error)


@pytest.mark.parametrize("column", ["GAD_Int_Bright", "VGlut2_Int_Bright"])
def test_truth_matches_proportion_above_log_midpoint(simulation, column):
    log_values = np.log(simulation.table[column])
    medians = log_values.groupby(simulation.truth.kinds).median()
    threshold = (medians.min() + medians.max()) / 2
    expected = simulation.truth.columns.loc[column, "share"]
    assert (log_values > threshold).mean() == pytest.approx(expected, abs=0.015)


def test_simulate_synapses_is_determined_by_seed():
    table = al.simulate_synapses(50, seed=1).table
    pd.testing.assert_frame_equal(al.simulate_synapses(50, seed=1).table, table, check_exact=True)
    assert not al.simulate_synapses(50, seed=2).table.equals(table)


def test_write_synapses_does_not_overwrite(tmp_path):
    path = tmp_path / "synapses.txt"
    path.write_text("original")
    with pytest.raises(FileExistsError):
        al.write_synapses(path, n_rows=10)
    assert path.read_text() == "original"
