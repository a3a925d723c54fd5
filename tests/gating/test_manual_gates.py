"""Gates that the user sets."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import analysis_lib as al
from benchmarks.simulated import simulate_stained_specimens
from tests.columns import simulate_three_modes


def test_manual_gate_has_wilson_interval():
    result = al.assess(np.arange(1000.0), gates=[749.5])
    row = result.gate_table.iloc[0]
    assert (result.gates, row.share_above) == ((749.5,), 0.25)
    interval = stats.binomtest(250, 1000).proportion_ci(method="wilson")
    assert (row.share_low, row.share_high) == pytest.approx(interval, abs=1e-5)


@pytest.mark.parametrize(
    ("gates", "expected"), [([310, 5000], 310), ([310, "5000+"], 5000), (5000, 5000), ([], None)]
)
def test_primary_gate_is_marked_or_nearest_to_automatic(gates, expected):
    assert al.assess(simulate_three_modes(), gates=gates).gate == expected


def test_primary_gate_is_outermost_without_automatic_gate():
    assert al.assess(np.arange(100.0), gates=[10, 20]).gate == 20


@pytest.mark.parametrize(("gates", "message"), [(["1+", "2+"], "Only one"), (["a"], "finite")])
def test_invalid_gates_are_refused(gates, message):
    with pytest.raises(al.InputError, match=message):
        al.assess(simulate_three_modes(), gates=gates)


def test_assessment_takes_new_gates_only():
    automatic = al.assess(simulate_three_modes())
    expected = al.assess(simulate_three_modes(), gates=[500])
    pd.testing.assert_frame_equal(al.assess(automatic, gates=[500]).table, expected.table)
    assert al.assess(automatic).gates == automatic.gates
    with pytest.raises(al.InputError, match="only `gates`"):
        al.assess(automatic, side="low")


def test_added_gate_leaves_other_gates_automatic():
    shifts = 0.5 * np.random.default_rng(1).normal(size=12)
    automatic = al.find_specimens(simulate_stained_specimens(0.3, shifts, n=500)).assess("x")
    table = al.assess(automatic, gates=[-100, automatic.gate]).table
    assert table.query("kind == 'given'")["gate"].tolist() == [-100] * 13
    primary_rows = table.query("step == 0").reset_index(drop=True)
    pd.testing.assert_frame_equal(primary_rows, automatic.table)


def test_unchanged_manual_gate_applies_to_all_specimens():
    automatic = al.find_specimens(simulate_stained_specimens(0.3, [-1, 0, 1])).assess("x")
    table = al.assess(automatic, gates=automatic.gate).table
    assert set(zip(table["kind"], table["gate"], strict=True)) == {("given", automatic.gate)}


def test_manual_gate_overrides_one_specimen():
    table = simulate_stained_specimens([0.3] * 7 + [0], [0] * 7 + [2.6])
    automatic_gates = al.shares(table).gates["gate"]
    result = al.shares(table, gates={"X": {"s7": 1e5}})
    assert result.table["rows"].iloc[-1] == 0
    assert result.gates["gate"].tolist() == [*automatic_gates[:7], 1e5]
    experiment = result.experiment
    assert "of rows in 7 of 8 specimens lie" in experiment.assess("x", gates={"s7": []}).sentence
    everywhere = experiment.assess("x", gates=dict.fromkeys(experiment.names, 250))
    assert everywhere.gate == 250
    assert everywhere.sentence.endswith("at 250.")
    assert experiment.assess("x", gates={name: [] for name in experiment.names}).gate is None
    assert (al.shares(table, gates={"x": 300}).gates["gate"] == 300).all()
    with pytest.raises(al.InputError, match="Unknown specimen 's77'. Did you mean 's7'"):
        al.shares(table, gates={"x": {"s77": 1}})


def test_added_gate_keeps_order_of_gates():
    automatic = al.find_specimens(simulate_stained_specimens(0.3, [-2, 0, 2])).assess("x")
    added_gate = 1.2 * automatic.gate  # below the brightest specimen's automatic gate
    table = al.assess(automatic, gates=[automatic.gate, added_gate]).table
    assert table.query("step == 1")["gate"].tolist() == [added_gate] * 4
