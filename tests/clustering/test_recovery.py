"""The number and the borders of clusters, in simulated tables."""

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from benchmarks import groups, simulation_studies
from benchmarks.verdicts import counts
from tests.clustering.simulated_tables import (
    assert_recovered,
    simulate_blood_counts,
    simulate_two_clusters,
)


@pytest.mark.parametrize("is_transformed", [False, True])
def test_find_groups_does_not_split_at_levels_of_counts(is_transformed):
    table, labels = simulate_blood_counts()
    assert_recovered(al.find_groups(np.arcsinh(table / 5) if is_transformed else table), labels)


def test_find_groups_does_not_split_at_levels_of_ordinal_items():
    rng = np.random.default_rng(0)
    labels = rng.random(3000) < 0.25
    answers = rng.normal(2 + 2 * labels[:, None], 0.7, (3000, 8)).round().clip(1, 5)
    for seed in range(3):
        assert_recovered(al.find_groups(answers, seed=seed), labels, 0.95)


def test_find_groups_recovers_hashtags_and_doublets():
    rng = np.random.default_rng(1)
    labels = rng.choice(3, 4000, p=[0.46, 0.46, 0.08])
    is_positive = np.array([[1, 0], [0, 1], [1, 1]], bool)[labels]
    X = counts(rng, np.where(is_positive, 400, 6), 4, (4000, 2))
    assert_recovered(al.find_groups(X), labels)


@pytest.mark.parametrize("distribution", groups.SHAPES)
def test_find_groups_keeps_unimodal_table_as_one_cluster(distribution):
    shapes = [(30, 24), (100, 2), (1000, 3)]
    simulation_studies.check_unimodal_tables_give_one_cluster(distribution, shapes, run_count=1)


def test_find_groups_keeps_uniform_table_as_one_cluster():
    assert al.find_groups(np.random.default_rng(0).random((3000, 3))).groups.n_groups == 1


def test_find_groups_does_not_split_independent_columns():
    simulation_studies.check_independent_columns_are_not_split(row_count=4000, column_count=8)


def test_find_groups_does_not_split_at_point_masses_of_unimodal_column():
    rng = np.random.default_rng(0)
    dropouts = rng.lognormal(1, 0.5, (3000, 4))
    dropouts[rng.random(3000) < 0.15, 0] = 0
    for X in (dropouts, rng.normal(5, 1, (3000, 3)).clip(4, 6)):
        assert al.assess(X[:, 0], n_boot=19).verdict == "single"
        assert al.find_groups(X).n_groups_range == (1, 1)


def test_find_groups_recovers_36_cell_types():
    X, labels = groups.cell_types(np.random.default_rng(0), 12_000, 12, 36)
    assert_recovered(al.find_groups(X), labels)


def test_find_groups_recovers_40_rows_in_20000():
    X, _ = simulate_two_clusters(20_000)
    X[1:121:3, 0] += 12
    assert al.find_groups(X).groups.table["rows"].tolist()[2:] == [40]


def test_find_groups_recovers_grid_of_narrow_clusters():
    rng = np.random.default_rng(0)
    labels = rng.integers(20, size=8000)
    levels = np.column_stack([labels % 5, labels // 5])
    X = np.column_stack([rng.normal(10 + levels, 0.17), rng.normal(12, 1.5, 8000)])
    assert_recovered(al.find_groups(X), labels, 0.97)


def test_find_groups_recovers_clusters_under_common_factors():
    simulation_studies.check_clusters_under_common_factors(row_count=3000, column_count=30)


@pytest.mark.parametrize(("row_count", "seed"), [(600, 0), (1500, 1), (3000, 2)])
def test_find_groups_recovers_clusters_with_wide_noise_columns(row_count, seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(row_count) % 3
    signal = rng.normal(20 + 3.5 * np.eye(4)[labels])
    X = np.hstack([signal, rng.normal(20, 4, (row_count, 10))])
    assert_recovered(al.find_groups(X), labels, 0.9)


@pytest.mark.parametrize(("row_count", "origin"), [(300, 0), (3000, 0), (900, 500)])
def test_find_groups_recovers_thin_parallel_lines(row_count, origin):
    rng = np.random.default_rng(row_count)
    labels = np.arange(row_count) % 3
    points = 30 * rng.normal(size=row_count) + 1j * rng.normal(labels, 0.08)
    rotated = points * np.exp(1j * np.radians(37))
    assert_recovered(al.find_groups(origin + np.c_[rotated.real, rotated.imag]), labels)


def test_find_groups_recovers_thin_lines_in_four_columns():
    rng = np.random.default_rng(0)
    labels = np.arange(600) < 300
    X = rng.normal(0, 10, (600, 1)) + rng.normal(0, 0.3, (600, 4))
    X[labels, 1] += 3
    assert_recovered(al.find_groups(X), labels)


@pytest.mark.parametrize(
    ("row_count", "rare_count", "shift"), [(300, 15, 2.5), (300, 8, 4), (24, 12, 3)]
)
def test_find_groups_recovers_small_cluster_in_few_rows(row_count, rare_count, shift):
    labels = np.arange(row_count) < rare_count
    X = np.random.default_rng(1).normal(size=(row_count, 8)) + shift * labels[:, None]
    assert_recovered(al.find_groups(X), labels)


def test_higher_overlap_gives_more_clusters():
    means = np.array([[0, 0], [3.6, 0], [20, 20]])[np.arange(6000) % 3]
    X = np.random.default_rng(0).normal(size=(6000, 2)) + means
    assert [al.find_groups(X, overlap=value).groups.n_groups for value in (0.1, 0.5)] == [2, 3]


@pytest.mark.parametrize(
    ("missing_rate", "row_count", "column_count"), [(0.1, 2000, 5), (0.3, 1000, 6)]
)
def test_find_groups_labels_rows_with_missing_values(missing_rate, row_count, column_count):
    simulation_studies.check_clusters_with_missing_values(missing_rate, row_count, column_count)


def test_find_groups_recovers_clusters_with_half_of_values_missing():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 3
    for step in (6, 6 / np.sqrt(6)):  # 6 sds apart in each column, or in all together
        X = rng.normal(size=(600, 6)) + step * labels[:, None]
        X[rng.random(X.shape) < 0.5] = np.nan
        assert_recovered(al.find_groups(X), labels, 0.8)


def test_small_specimens_do_not_limit_fitted_rows():
    rng = np.random.default_rng(0)
    specimens = np.repeat(list("abcdefg"), [3000] * 3 + [50] * 4)
    labels = rng.choice(4, len(specimens), p=[0.55, 0.38, 0.05, 0.02])
    table = pd.DataFrame(rng.normal(20 + 7 * np.eye(4)[labels])).add_prefix("CD")
    experiment = al.find_specimens(table.assign(sample=specimens))
    grouping = al.find_groups(experiment)
    assert len(grouping.sample) == len(table)
    assert_recovered(grouping, labels)
    subsample = experiment.aligned_rows.sample_balanced(1100, seed=0)
    assert (
        np.unique(specimens[subsample.index], return_counts=True)[1].tolist()
        == [300] * 3 + [50] * 4
    )


def test_cut_nests_without_refitting():
    table, _ = simulate_blood_counts()
    grouping = al.find_groups(table)
    coarse = grouping.cut(2)
    fine = grouping.cut(6)
    assert coarse.model.mixture is grouping.model.mixture
    assert (coarse.groups.n_groups, fine.groups.n_groups) == (2, 6)
    assert (pd.crosstab(grouping.labels, coarse.labels) > 0).sum(axis=1).max() == 1
    np.testing.assert_array_equal(al.find_groups(table, n_groups=6).labels, fine.labels)
    assert "as asked; the evidence supports 3" in fine.sentence
    with pytest.raises(al.InputError, match="n_groups"):
        grouping.cut(1000)


def test_find_groups_defaults_to_seed_of_experiment():
    X, _ = simulate_two_clusters(1200, 2)
    experiment = al.find_specimens(X, seed=5)
    means = [al.find_groups(experiment, seed=seed).model.mixture.means for seed in (None, 5, 0)]
    assert np.array_equal(means[0], means[1])
    assert not np.array_equal(means[0], means[2])


def test_find_groups_refuses_over_500_columns():
    with pytest.raises(al.InputError, match="at most 500 columns; got 501"):
        al.find_groups(np.random.default_rng(0).normal(size=(1200, 501)))
