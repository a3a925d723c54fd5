"""Files that a release wrote, from simulated cells. They must open in every later one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.pipeline.settings import read_settings
from analysis_lib.report.gates_file import read_gates

pytestmark = pytest.mark.parametrize(
    "folder",
    sorted((Path(__file__).parents[1] / "released").glob("format-?")),
    ids=lambda path: path.name,
)


def test_a_model_gives_the_labels_that_it_gave(folder):
    groups = al.Model.load(folder / "model.json").apply(al.load(folder / "cells.csv"))
    labels = pd.read_csv(folder / "labels.csv")
    np.testing.assert_array_equal(groups.labels, labels["group"])
    np.testing.assert_allclose(groups.probabilities, labels["probability"], atol=1e-4)


def test_results_give_the_summary_that_they_gave(folder):
    summary = al.Summary.load(folder / "results.json")
    stored = pd.read_csv(folder / "summary.csv").drop(columns="error")
    pd.testing.assert_frame_equal(summary.table[list(stored)], stored, check_dtype=False)
    assert "CD45" in al.show_columns(summary).markup
    assert "200 rows" in al.show_methods(summary).markup


def test_settings_and_gates_are_read(folder):
    settings = read_settings(None, str(folder / "params.yaml"), [])
    assert (settings.n_boot, settings.covariances) == (19, ["diag", "full"])
    stored = pd.read_csv(folder / "gates.csv")
    assert read_gates(folder / "gates.csv").gates == {
        row.column: [pytest.approx(row.gate)] for row in stored.itertuples()
    }
