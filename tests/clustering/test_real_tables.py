"""Clusters of public tables. These tests are skipped where the files are absent."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import analysis_lib as al
from benchmarks import groups, real_data_studies
from tests.clustering.simulated_tables import assert_recovered


@pytest.fixture
def read_labelled(real_data):
    def read_case(name, sample=None):
        table = pd.read_csv(real_data.parent / "labelled" / f"{name}.csv.gz")
        table = (table[table["sample"] == sample] if sample else table).head(10_000)
        return table.iloc[:, : table.columns.get_loc("label")], table["label"].to_numpy()

    return read_case


@pytest.mark.parametrize(
    ("name", "min_rand_index"), [("crabs", 0.7), ("thyroid", 0.7), ("entorhinal_ephys", 0.9)]
)
def test_find_groups_recovers_classes_of_small_table(read_labelled, name, min_rand_index):
    markers, labels = read_labelled(name)
    assert_recovered(al.find_groups(markers), labels, min_rand_index)


def test_find_groups_recovers_barcodes(read_labelled):
    markers, labels = read_labelled("flow_barcode")
    grouping = al.find_groups(markers)
    rand_index, f1 = groups.agreement(labels[labels >= 0], grouping.labels[labels >= 0])
    assert 19 <= grouping.groups.n_groups <= 20
    assert rand_index >= 0.93
    assert f1 >= 0.8


def test_find_groups_recovers_rare_marrow_populations(read_labelled):
    markers, labels = read_labelled("samusik01")
    _, f1 = groups.agreement(labels[labels > 0], al.find_groups(markers).labels[labels > 0])
    assert f1 >= 0.68


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_cut_of_standardized_tissue_has_no_outlier_clusters(read_labelled):
    markers, labels = read_labelled("mibi_tnbc", "p5")
    grouping = al.find_groups(markers).cut(15)
    is_scored = ~np.isin(labels, ["Unidentified", "other immune"])
    assert {transform.name for transform in grouping.model.transforms.values()} == {"none"}
    assert grouping.table["rows"].min() >= 10
    assert adjusted_rand_score(labels[is_scored], grouping.labels[is_scored]) >= 0.5
    assert "15 groups" in repr(grouping)


def test_find_groups_recovers_inhibitory_synapses(real_data):
    synapses = al.load(real_data / "synapses_collman15.csv")
    real_data_studies.check_synapse_clusters(run_count=1)
    assert "GABA" in al.find_groups(synapses).table["name"][1]
    synaptic = synapses.drop(columns=[*synapses.filter(regex="DAPI|MBP|GS5")])
    table = al.find_groups(synaptic).table
    assert table["rows"].tolist() == pytest.approx([206, 30], abs=3)
    assert "GABA" in table["name"][1]


def test_find_groups_separates_t_cells_from_nk_cells(real_data):
    blood = al.load(real_data.parent / "labelled" / "bcrxl.csv.gz")
    grouping = al.find_groups(blood)
    gate = al.assess(blood["CD3"], n_boot=19).gate
    positive_rates = (blood["CD3"] > gate).groupby(grouping.labels).mean()
    assert grouping.table["share"].max() < 0.4
    assert positive_rates[grouping.medians.query("CD3 > 15").index].min() > 0.9
    assert positive_rates[grouping.medians.query("CD7 > 30 and CD3 < 4").index].max() < 0.35


def test_find_groups_recovers_blood_lineages(real_data):
    columns = ["CD3", "CD45", "CD4", "CD20", "CD33", "CD123", "CD14", "IgM", "HLA_DR", "CD7"]
    grouping = al.find_groups(al.load(real_data.parent / "labelled/bcrxl.csv.gz", columns=columns))
    assert grouping.groups.table["share"].max() < 0.6
    for query in (
        "CD3 > 30",
        "CD20 > 30 and CD3 < 10",
        "CD7 > 30 and CD3 < 10",
        "HLA_DR > 10 and CD20 < 10 and CD7 < 10 and CD14 > 1",
    ):
        assert len(grouping.medians.query(query)), query


def test_find_groups_excludes_real_dose_column(real_data):
    cells = al.load(real_data.parent / "labelled" / "activation_tcells.csv.gz")
    grouping = al.find_groups(cells, n_rows=10_000)
    assert "ova" not in grouping.medians
    assert "'ova'" in grouping.notes[0]


def test_find_groups_recovers_penguin_species(real_data):
    penguins = pd.read_csv(real_data / "penguins.csv").dropna(subset="body_mass_g")
    assert_recovered(al.find_groups(penguins.filter(regex="_mm|_g")), penguins["species"], 0.9)
    flippers = penguins["flipper_length_mm"]
    assert al.find_groups(flippers).groups.n_groups == al.assess(flippers, n_boot=19).n_groups == 2


def test_cut_recovers_diabetes_classes(real_data):
    patients = pd.read_csv(real_data / "diabetes.csv")
    classes = patients.select_dtypes(exclude="number").iloc[:, 0]
    assert_recovered(al.find_groups(patients.select_dtypes("number"), n_groups=3), classes, 0.6)


def test_cut_has_no_empty_cluster_with_duplicate_column(real_data):
    eruptions = pd.read_csv(real_data / "faithful.csv")
    grouping = al.find_groups(eruptions.assign(copy=eruptions["waiting"]))
    assert grouping.splits["right_rows"].min() > 0
    assert grouping.cut(3).table["rows"].min() > 0
