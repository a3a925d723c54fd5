"""Files that releases wrote for simulated mice, which every later release must open."""

from pathlib import Path

import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.pipeline.settings import read_settings
from tests.batches import mixcount, read_csv

RELEASED = Path(__file__).parents[1] / "released"
pytestmark = pytest.mark.parametrize(
    "name", ["format-2-specimens", "format-2-three-peaks", "format-3-three-peaks"]
)


def test_stored_results_and_model_reproduce_outputs(name):
    directory = RELEASED / name
    settings = read_settings(None, str(directory / "params.yaml"), [])
    experiment = al.find_specimens(al.read_table(settings.data), by=settings.by)
    recorded = al.recorded_shares(experiment, str(directory / "results.json"))
    stored = pd.read_csv(directory / "shares.csv")
    pd.testing.assert_frame_equal(recorded.table[list(stored)], stored, check_dtype=False)
    assert all(al.plot_specimens(gated) and repr(gated) for gated in recorded.columns.values())
    labels = al.Model.load(directory / "model.json").predict(experiment)
    assert (labels == pd.read_csv(directory / "labels.csv")["group"]).all()
    summary = al.Summary.load(directory / "results.json")
    assert "CD69+ differs with condition" in al.show_findings(summary).markup
    assert "CD69" in al.show_columns(summary).markup and al.show_methods(summary).markup


def test_stored_gates_reproduce_shares(name, tmp_path, without_figures):
    directory = RELEASED / name
    run = [
        "--params",
        directory / "params.yaml",
        "--gates",
        directory / "gates.csv",
        "--out",
        tmp_path,
    ]
    mixcount("run", *run, "-p", "pages", "marginal,specimens", *without_figures)
    for file, pattern in (("shares.csv", r"^(specimen|population|rows)$"), ("labels.csv", "level")):
        actual, expected = (
            read_csv(path / file).filter(regex=pattern) for path in (tmp_path, directory)
        )
        pd.testing.assert_frame_equal(actual, expected[: len(actual)])
