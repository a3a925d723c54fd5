"""Gates from a negative control."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import analysis_lib as al
from benchmarks.simulated import simulate_stained_specimens
from benchmarks.verdicts import quick_assess
from tests.columns import simulate_staining


@pytest.mark.parametrize("container", [np.array, list, tuple, pd.Series])
def test_control_sets_gate_of_shifted_peak(container):
    rng = np.random.default_rng(0)
    control = rng.normal(size=5000)
    result = quick_assess(rng.normal(2, 1, 5000), control=container(control))
    assert result.gates == (approx(np.quantile(control, 0.995)),)
    assert "the control's gate" in result.sentence


@pytest.mark.parametrize(("share", "shift"), [(0.5, 0), (0.01, 1)])
def test_control_leaves_valley_of_major_mode_or_brighter_negatives(share, shift):
    rng = np.random.default_rng(0)
    values = rng.normal(shift + 8 * (rng.random(5000) < share))
    assert quick_assess(values, control=rng.normal(size=5000)).gates == quick_assess(values).gates


@pytest.mark.parametrize("side", ["high", "low"])
def test_control_gates_rare_response_beyond_control_rows(side):
    rng = np.random.default_rng(0)
    sign = 1 if side == "high" else -1
    responders = np.append(rng.uniform(4, 10, 40), rng.normal(20, 1.5, 120))
    values = sign * np.append(rng.normal(size=20_000), responders)
    result = al.assess(values, control=rng.normal(size=20_000), side=side, transform="none")
    assert "the control's gate" in result.sentence
    assert np.sum(sign * values > sign * result.gate) == approx(160, abs=8)


def test_control_requires_40_values():
    with pytest.raises(al.InputError, match="at least 40 values; got 3"):
        quick_assess(np.arange(100.0), control=[1, 2, 3])


def test_pick_control_applies_filters():
    rng = np.random.default_rng(0)
    is_cd4 = np.arange(800) % 2 == 0
    dose = np.repeat([0.0, 5.0], 400)
    markers = pd.DataFrame({"CD4": rng.normal(9 * is_cd4), "CD69": rng.normal(dose)})
    table = al.Table(markers, pd.DataFrame({"dose": dose, "kind": "T cell"}), "cells")
    control = al.pick_control(table, "CD69", ["dose = 0", "cd4-", "kind=t cell"])
    assert control.index.tolist() == list(range(1, 400, 2))
    errors = {"dose=1": "No row has", "dose>x": "must be like", "kind+": "numbers"}
    for text, message in errors.items():
        with pytest.raises(al.InputError, match=message):
            al.pick_control(table, "CD69", [text])


@pytest.mark.parametrize(("response", "min_share"), [(2, 0.15), (5, 0.95)])
def test_response_of_all_rows_requires_control(response, min_share):
    staining = 0.2 * np.random.default_rng(1).normal(size=8)
    table = simulate_stained_specimens(0, staining, responses=np.repeat([0, response], 4))
    assert al.shares(table).table.empty
    shares = al.shares(table, control="label=False").table["share"]
    assert shares[:4].max() < 0.02
    assert shares[4:].min() > min_share


def test_fmo_control_sets_only_omitted_marker():
    rng = np.random.default_rng(0)
    n = 3000
    tubes = []
    for name in ("fmo", "a", "b", "c"):
        markers = {marker: rng.lognormal(5, 0.35, n) for marker in ("CD25", "CD69", "CD45")}
        markers["CD25"] *= 1 + (name != "fmo") * rng.exponential(1, n)
        markers["CD69"] *= np.where(rng.random(n) < 0.04, 3.3, 1)
        staining = 0.85 if name == "fmo" else rng.lognormal(0, 0.15)
        markers["CD4"] = simulate_staining(rng, 0.5, n)
        tubes.append((staining * pd.DataFrame(markers)).assign(sample=name))
    table = pd.concat(tubes)
    uncontrolled = al.shares(table, groups=False)
    controlled = al.shares(table, control="sample=fmo", groups=False)
    pd.testing.assert_frame_equal(
        uncontrolled.gates.query("marker != 'CD25'"), controlled.gates.query("marker != 'CD25'")
    )
    cd25 = controlled.columns["CD25"].table
    assert (cd25["gate"] == tubes[0]["CD25"].quantile(0.995)).all()
    assert "The control set the gate of CD25." in repr(controlled)
    assert "control was not used for CD4" in repr(controlled.experiment.assess("CD4"))
    parent = al.find_specimens(table, within="CD25+", control="sample=fmo").parent
    assert parent.sum() == cd25["rows"].sum()


@pytest.mark.parametrize("shifts", [[0, 0.2], [-0.8, 0.8, -0.6, 0.9, 0.3]])
def test_control_within_staining_variation_is_not_used(shifts):
    table = simulate_stained_specimens(0, shifts)
    assessment = al.find_specimens(table, control="sample=s0").assess("x")
    assert assessment.gate is None
    assert "it is like the other rows" in repr(assessment)
