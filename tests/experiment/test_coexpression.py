"""`find_coexpression`, on simulated markers."""

import json

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from benchmarks.simulated import simulate_synapses


def simulate_markers(rng, is_positive):
    return pd.DataFrame(rng.normal(10 + 8 * is_positive)).add_prefix("CD")


def test_shared_tail_is_one_cluster_with_coexpression_headline(tmp_path):
    table = simulate_synapses(np.random.default_rng(0))
    table.iloc[-8:] = 0
    grouping = al.find_groups(table, ks=[1])
    coexpression = al.find_coexpression(table)
    assert grouping.groups.n_groups == 1
    assert np.flatnonzero(grouping.labels == -1).tolist() == list(range(9992, 10_000))
    assert coexpression.table["markers"].tolist() == ["GAD+ VGAT+ PV+ Gephyrin+"]
    al.record_groups(str(tmp_path), grouping, None, coexpression=coexpression)
    record = json.loads((tmp_path / "record.json").read_text())
    headline = al.Summary([], {"multivariate": record}).sentence
    assert "GAD+ VGAT+ PV+ Gephyrin+ are co-expressed" in headline
    assert "Correlation alone" in headline


@pytest.mark.parametrize("seed", range(5))
def test_independent_markers_give_no_set(seed):
    rng = np.random.default_rng(seed)
    is_positive = rng.random((2000, 8)) < np.geomspace(0.02, 0.5, 8)
    result = al.find_coexpression(simulate_markers(rng, is_positive))
    assert result.table.empty
    assert result.sentence.startswith("No two of the 8 gated markers")


def test_table_matches_direct_count_with_missing_values():
    rng = np.random.default_rng(0)
    is_positive = rng.random((4000, 5)) < 0.05
    is_positive[:400, :3] = True
    is_positive[400:600, 3:] = True
    table = simulate_markers(rng, is_positive)
    table.iloc[::10, 0] = np.nan
    result = al.find_coexpression(al.find_specimens(table, gates=dict.fromkeys(table, 14))).table
    assert result["markers"].tolist() == ["CD0+ CD1+ CD2+", "CD3+ CD4+"]
    calls = table.iloc[:, :3].dropna() > 14
    first = result.iloc[0]
    assert first["rows"] == calls.all(axis=1).sum()
    assert first["share"] == pytest.approx(calls.all(axis=1).mean())
    assert first["fold"] == pytest.approx(first["share"] / calls.mean().prod())
    assert first["fold_low"] < first["fold"] < first["fold_high"]


def test_differences_between_specimens_give_no_set():
    rng = np.random.default_rng(0)
    specimens = np.repeat(list("abcd"), 1500)
    rates = np.where(specimens == "a", 0.6, 0.03)
    table = simulate_markers(rng, rng.random((6000, 2)) < rates[:, None])
    assert len(al.find_coexpression(table).table) == 1
    assert al.find_coexpression(table.assign(sample=specimens)).table.empty


def test_ungated_markers_are_named():
    result = al.find_coexpression(simulate_markers(np.random.default_rng(0), np.zeros((500, 2))))
    assert "fewer than two markers have a gate" in result.sentence
    assert "no gate: CD0 and CD1" in repr(result)
