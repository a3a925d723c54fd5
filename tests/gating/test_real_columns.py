"""Gates of public data sets, against their authors' gates and labels."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import f1_score

import analysis_lib as al
from benchmarks import verdicts
from benchmarks.verdicts import quick_assess
from tests.columns import compute_positive_share, get_shares


@pytest.fixture
def labelled_data(real_data):
    return real_data.parent / "labelled"


def test_penguin_bills_have_dip(real_data):
    result = quick_assess(pd.read_csv(real_data / "penguins.csv")["bill_length_mm"])
    assert 41.5 < result.gates[0] < 44.5
    assert "probably two groups" in result.sentence


def test_faithful_columns_are_bimodal(real_data):
    table = al.load(real_data / "faithful.csv")
    assert [quick_assess(table[name]).n_groups for name in table] == [2, 2]


def test_cd69_gate_matches_expert(labelled_data):
    cells = pd.read_csv(labelled_data / "activation_tcells.csv.gz")
    resting = quick_assess(cells.query("ova == 0 and label.str.startswith('CD4')")["CD69"])
    assert resting.transform.name == "arcsinh"
    assert (resting.gate_table["share_above"] < 0.02).all()
    active = quick_assess(cells.query("sample == 'a29' and label.str.startswith('CD8')")["CD69"])
    assert get_shares(active, "tail") == [approx(0.047, abs=0.015)]


def test_interval_of_half_sample_covers_full_sample_gate(real_data):
    values = pd.read_csv(real_data / "gvhd_pos.csv")["CD8b"]
    (gate,) = quick_assess(values).gates
    halves = (values.sample(frac=0.5, random_state=seed) for seed in range(8))
    table = pd.concat(quick_assess(half).gate_table for half in halves)
    assert len(table)
    assert ((table["gate_low"] <= gate) & (gate <= table["gate_high"])).all()


def test_cycif_stains_have_gates(real_data):
    cells = al.load(real_data / "cycif.csv")
    for name in cells.columns[~cells.columns.str.startswith("DNA")]:
        result = quick_assess(cells[name])
        assert result.verdict in (("separate",) if name == "CD45" else ("separate", "tail"))
        assert result.gate_table["share_above"].max() < 0.7
    assert [al.assess(cells[name]).gate for name in ("DNA_7", "DNA_8")] == [None, None]


def test_rows_needed_for_rare_cycif_stain(real_data):
    assessment = quick_assess(al.load(real_data / "cycif.csv")["FOXP3"])
    assert al.rows_needed(assessment, n_sim=20).for_verdict >= 100


def test_flow_gates_match_labels(real_data):
    scores = verdicts.flow_scores(pd.read_csv(real_data / "flow_labelled.csv"))
    assert min(scores.values()) >= 0.9


def test_droplet_gates_match_authors(labelled_data):
    wells = pd.read_csv(labelled_data / "ddpcr_kras.csv.gz").groupby("sample")["Ch1"]
    for well in ("C04", "D04", "E04", "F04", "G04", "H04"):
        values = wells.get_group(well)
        (gate,) = al.assess(values).gates
        assert np.sum(values > gate) == approx(np.sum(values > 6789), rel=0.1)


def test_opal_gate_matches_expert(labelled_data):
    values = pd.read_csv(labelled_data / "halo_opal.csv.gz")["M1"]
    assert compute_positive_share(values) == approx(0.27, abs=0.05)


@pytest.mark.parametrize("marker", ["CD3", "CD4", "CD8", "FoxP3"])
def test_mibi_gate_matches_labels(labelled_data, marker):
    values = pd.read_csv(labelled_data / "mibi_tnbc.csv.gz", usecols=[marker])[marker]
    gates = pd.read_csv(labelled_data / "gates.csv").set_index(["file", "marker"]).sort_index()
    threshold = gates.loc[("mibi_tnbc.csv.gz", marker), "threshold"].item()
    assert f1_score(values > threshold, values > al.assess(values).gate) >= 0.85


def test_mass_cytometry_valleys_are_significant(labelled_data):
    cells = al.load(labelled_data / "bcrxl.csv.gz")
    table = al.summarise(cells[["CD4", "CD7", "pNFkB"]], n_boot=19, max_k=2).table
    assert "separate" in set(table["verdict"])
    assert not (table["p_adjusted"] > 0.05).any()


def test_tissue_cores_share_tail_gate(labelled_data):
    result = al.find_specimens(labelled_data / "halo_tma.csv.gz").assess("CD8")
    assert (result.table["gate"] > 0).all()
    assert get_shares(result, "tail") == [approx(0.017, abs=0.015)]


def test_control_recovers_dim_cytokine_responders(labelled_data):
    cells = al.read_table(labelled_data / "ics_tcells.csv.gz")
    populations = {"responders": "CD3+, CD4+, CD8-, IFNg+"}
    table = al.shares(cells, populations=populations, control="sample=E01").table
    counts = table.set_index("specimen")["rows"]
    assert counts["E03"] == approx(69, abs=7)
    assert counts["E01"] <= 1


def test_parent_of_only_t_cells_requires_manual_gate(labelled_data):
    cells = al.read_table(labelled_data / "validation" / "hipc_15samples.csv.gz")
    with pytest.raises(al.InputError, match="CD3 has one peak.*give it a gate"):
        al.shares(cells, within="CD3+")


def test_mibi_cd8_has_gate_within_t_cells(labelled_data):
    cells = al.read_table(labelled_data / "mibi_tnbc.csv.gz")
    result = al.shares(cells, within="CD3+", populations={"CD8 T": "CD8+"})
    parent = result.experiment.parent
    is_cd8_cell = cells.column("label")[parent] == "CD8_Cell"
    assert f1_score(is_cd8_cell, result.labels[parent].notna()) > 0.7
