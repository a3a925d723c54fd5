"""Every stored run's model gives the labels that it gave, through a table and an experiment."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al

RUN_DIRECTORIES = sorted((Path(__file__).parents[1] / "released").iterdir())


@pytest.mark.parametrize("directory", RUN_DIRECTORIES, ids=lambda path: path.name)
def test_stored_model_reproduces_stored_labels(directory):
    table = al.read_table(next(directory.glob("events.fcs"), directory / "cells.csv"))
    model = al.Model.load(directory / "model.json")
    expected = pd.read_csv(directory / "labels.csv")["group"]
    experiment = al.find_specimens(table)
    np.testing.assert_array_equal(model.predict(experiment), expected)
    # Markers alone are not aligned, so in a run with specimens one row on a border may change.
    for source in (table, table.markers):
        assert (model.predict(source) != expected).sum() <= experiment.has_specimens


def test_model_reads_fitted_column_from_metadata():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"CD3": rng.normal(size=200), "call": np.arange(200) % 2})
    fit = al.fit(table, 2)
    model = al.Model.from_fit(fit, al.merge_components(fit, table))
    np.testing.assert_array_equal(model.predict(al.find_specimens(table)), model.predict(table))
