"""Which rows and columns are clustered, and on which transforms."""

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.io.column_roles import is_stain
from tests.clustering.simulated_tables import (
    BLOOD_MARKERS,
    assert_recovered,
    simulate_blood_counts,
    simulate_tissue,
    simulate_two_clusters,
)


@pytest.mark.parametrize("outlier", [-999, 1e160])
def test_outlier_is_unlabelled(outlier):
    X, _ = simulate_two_clusters()
    X[7, 2] = outlier
    grouping = al.find_groups(X)
    assert grouping.groups.n_groups == 2
    assert np.flatnonzero(grouping.labels < 0).tolist() == [7]
    assert len(grouping.model.transforms) == 5
    assert "outliers" in grouping.notes[0]


def test_cut_gives_no_cluster_to_heavy_tails():
    X = 50 + np.random.default_rng(0).standard_t(2, (4000, 6))
    assert al.find_groups(X, n_groups=15).table["rows"].min() >= 10


@pytest.mark.parametrize("blank_count", [1, 13, 100])
def test_blank_rows_are_unlabelled(blank_count, tmp_path):
    table = simulate_tissue()
    table.loc[: blank_count - 1, ["CD20", "NCAM", "SMA"]] = 0
    grouping = al.find_groups(table)
    assert grouping.table["name"].tolist() == [
        "CD3+ CD4+ CD20-",
        "CD3+ CD4- CD20-",
        "CD20+ CD3- CD4-",
    ]
    assert np.flatnonzero(grouping.labels == -1).tolist() == list(range(blank_count))
    assert f"That includes {blank_count} blank row" in repr(grouping)
    grouping.model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(
        al.Model.load(tmp_path / "model.json").predict(table), grouping.labels
    )


def test_blank_rows_are_unlabelled_in_aligned_specimens():
    table = simulate_tissue().assign(sample=np.resize(["a", "b", "c"], 3000))
    table.loc[table["sample"] == "b", ["CD20", "NCAM", "SMA"]] *= 1.3
    table.loc[:3, ["CD20", "NCAM", "SMA"]] = 0
    assert np.flatnonzero(al.find_groups(table).labels == -1).tolist() == [0, 1, 2, 3]


def test_zeros_of_counts_clipping_or_chance_are_not_blank():
    rng = np.random.default_rng(0)
    shape = (1500, 10)
    dropouts = rng.lognormal(3, 0.3, shape) * (rng.random(shape) > 0.2)
    for X in (rng.poisson(1.5, shape), rng.normal(0.8, 1, shape).clip(0), dropouts):
        assert (al.find_groups(X).labels > 0).all()


def test_standardized_table_is_not_transformed():
    table, labels = simulate_blood_counts()
    grouping = al.find_groups((table - table.mean()) / table.std())
    assert {transform.name for transform in grouping.model.transforms.values()} == {"none"}
    assert_recovered(grouping, labels)


def test_columns_in_different_units_are_rescaled():
    X, labels = simulate_two_clusters(column_count=3)
    assert_recovered(al.find_groups(X * [1e-3, 1, 1e4]), labels)


def test_centered_columns_in_different_units_are_rescaled():
    labels = np.arange(1500) % 2
    X = np.random.default_rng(0).normal(size=(1500, 3))
    X[:, 0] = 1e-4 * (X[:, 0] + 7 * labels - 3.5)
    assert_recovered(al.find_groups(X), labels)


def test_transforms_can_be_specified_by_column():
    table = pd.DataFrame(simulate_two_clusters(column_count=3)[0], columns=["a", "b", "c"])
    specs = {"A": "log", "c": al.Transform("arcsinh", 0, 9)}
    transforms = al.find_groups(table, transform=specs).model.transforms
    assert (transforms["a"].name, transforms["c"].scale) == ("log", 9)


def test_dose_column_is_excluded_but_ordinal_item_is_not():
    table, labels = simulate_blood_counts()
    rng = np.random.default_rng(0)
    table = table.assign(dose=rng.choice([0, 5, 50, 500], 3000), item=rng.integers(1, 8, 3000))
    grouping = al.find_groups(table)
    assert list(grouping.medians) == [*BLOOD_MARKERS, "item"]
    assert "'dose'" in grouping.notes[0]
    assert_recovered(grouping, labels)


def test_model_labels_array_with_constant_column():
    X, labels = simulate_two_clusters()
    X[:, 1] = 3
    grouping = al.find_groups(X)
    assert_recovered(grouping, labels)
    np.testing.assert_array_equal(grouping.model.apply(X).labels, grouping.labels)


def test_stains_are_excluded_unless_requested(tmp_path):
    table = simulate_tissue(1000)
    path = tmp_path / "cells.csv"
    table.to_csv(path, index=False)
    grouping = al.find_groups(al.load(path))
    assert "DAPI" in al.load(path)
    assert "DAPI" not in grouping.medians
    assert "'DAPI'" in grouping.notes[0]
    columns = ["dapi", "CD3", "CD4"]
    experiment = al.find_specimens(al.read_table(path, columns=columns))
    for source in (al.load(path, columns=columns), experiment, table[["DAPI", "CD3"]]):
        assert "DAPI" in al.find_groups(source).medians
    grouping = al.find_groups(table[["DAPI", "CD3", "CD4"]], transform={"DAPI": "auto"})
    assert "DAPI" in grouping.medians


def test_is_stain_matches_common_spellings():
    stains = "DNA_7, DNA1, DAPI2nd, Nucleus DAPI Mean, Hoechst33342, live_dead, L/D, 7-AAD, Ir191Di"
    assert all(map(is_stain, [*stains.split(", "), "Zombie NIR-A", "Viability", "PI-A"]))
    assert not any(map(is_stain, ["DNAM-1", "DNA-PK", "PI3K", "Nucleus CD3", "LDH", "Aquaporin"]))


def test_grid_classes_are_in_original_units():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 2
    table = pd.DataFrame(
        {"mass": rng.lognormal(8 + 2 * labels, 0.3), "bill": rng.normal(40 + 9 * labels)}
    )
    grouping = al.find_groups(table, ks=[1, 2], covariances="full")
    assert [transform.name for transform in grouping.model.transforms.values()] == ["log", "zscore"]
    classes = grouping.grid.best.classes.set_index(["class", "column"])
    expected = table.groupby(np.array(["A", "B"])[labels])
    np.testing.assert_allclose(classes["mean"], expected.mean().stack(), rtol=1e-3)
    np.testing.assert_allclose(classes["sd"], expected.std().stack(), rtol=0.01)
    assert "class A" in repr(grouping.grid.best)
    assert "class 0" not in repr(grouping.grid.best)
