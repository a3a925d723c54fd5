"""The simulator of a two-arm cytometry experiment."""

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al


@pytest.fixture(scope="module")
def table():
    """Enough mice to average out their differences, with no variation in staining."""
    return al.simulate_experiment(specimens=200, n_rows=100, control=0.1, treated=0.4, staining=0)


def test_simulate_experiment_is_determined_by_seed():
    markers = al.simulate_experiment(specimens=2, n_rows=20, seed=1).markers
    repeated = al.simulate_experiment(specimens=2, n_rows=20, seed=1).markers
    pd.testing.assert_frame_equal(repeated, markers, check_exact=True)
    assert not al.simulate_experiment(specimens=2, n_rows=20, seed=2).markers.equals(markers)


def test_simulate_experiment_has_balanced_design(table):
    row_counts = table.others.value_counts(["condition", "sample"])
    assert (row_counts == 100).all()
    assert row_counts.groupby("condition").size().to_dict() == {"control": 200, "treated": 200}


@pytest.mark.parametrize(("condition", "expected"), [("control", 0.1), ("treated", 0.4)])
def test_simulate_experiment_matches_activated_proportion(table, condition, expected):
    labels = table.column("label")[table.column("condition") == condition]
    assert (labels == "activated").mean() == pytest.approx(expected, abs=0.02)


def test_simulate_experiment_matches_cd4_proportion(table):
    threshold = 100 * np.exp(1.5)  # midway between the two peaks on the log scale
    assert (table.column("CD4") > threshold).mean() == pytest.approx(0.6, abs=0.02)


def test_simulate_experiment_labels_agree_with_cd69(table):
    threshold = 100 * np.exp(1.125)  # 2.25 sds from each peak, which misclassifies 1.2%
    is_positive = table.column("CD69") > threshold
    is_activated = table.column("label") == "activated"
    assert (is_positive != is_activated).mean() == pytest.approx(0.012, abs=0.003)


@pytest.mark.parametrize(
    ("name", "value"),
    [("specimens", 0), ("n_rows", 2.5), ("control", 0), ("treated", 1), ("seed", -1)],
)
def test_simulate_experiment_rejects_invalid_argument(name, value):
    with pytest.raises(al.InputError, match=f"{name} must .*; got {value}"):
        al.simulate_experiment(**{name: value})
