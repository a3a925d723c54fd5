import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import analysis_lib as al
from analysis_lib.mixture.multivariate import fitter
from benchmarks import simulation_studies
from benchmarks.simulated import overlapping_groups


def blobs(n=600, d=3, seed=0):
    labels = np.arange(n) % 3
    return np.random.default_rng(seed).normal(size=(n, d)) + 7 * np.eye(3, d)[labels], labels


@pytest.mark.parametrize(
    ("name", "k", "covariance", "best_known"),
    [
        ("faithful", 2, "full", -1130.26),
        ("faithful", 3, "full", -1114.44),
        ("faithful", 3, "tied", -1126.33),
        ("diabetes", 2, "full", -2343.01),
        ("diabetes", 3, "full", -2295.09),
    ],
)
def test_fit_against_published_values(real_data, name, k, covariance, best_known):
    table = al.load(real_data / f"{name}.csv")
    for seed in range(10):
        assert al.fit(table, k, covariance=covariance, seed=seed).loglik == pytest.approx(
            best_known, abs=0.1
        )


def test_the_wreath_has_14_components_and_keeps_them_as_groups(real_data):
    wreath = al.load(real_data / "wreath.csv")
    best = al.bic_grid(wreath).best
    assert best.k == al.merge_components(best, wreath).n_groups == 14


def test_flow_groups_agree_with_the_labs_gates(real_data):
    table = al.read_table(real_data / "flow_labelled.csv")
    groups = al.find_groups(table.markers).groups
    assert (
        al.agreement(groups, table.column("population"), ignore=["unlabeled"]).adjusted_rand_index
        > 0.95
    )


@pytest.mark.parametrize("covariance", ["spherical", "tied", "diag", "full"])
def test_fit_and_bic_against_sklearn(covariance):
    rows = blobs(d=5)[0]
    tight = GaussianMixture(3, covariance_type=covariance, tol=1e-9, random_state=0).fit(rows)
    assert al.fit(rows, 3, covariance=covariance).bic == pytest.approx(tight.bic(rows), abs=0.05)


def test_bic_finds_overlapping_groups():
    rows, labels = overlapping_groups(8000, 12, k=5, seed=2)
    best = al.bic_grid(rows, ks=range(1, 9)).best
    assert (best.k, best.covariance) == (5, "full")
    assert adjusted_rand_score(labels, best.mixture.predict(rows)) > 0.85


@pytest.mark.parametrize("d", [2, 5, 12])
def test_one_skewed_correlated_population_is_one_group(d):
    rng = np.random.default_rng(d)
    rows = np.exp(0.5 * (0.7 * rng.normal(size=(8000, 1)) + 0.7 * rng.normal(size=(8000, d))))
    best = al.bic_grid(rows, ks=range(1, 11)).best
    assert best.k > 1
    assert al.merge_components(best, rows).n_groups == 1


def test_tied_fits_find_groups_that_common_factors_hide():
    rows, labels = overlapping_groups(6000, 40, k=6, seed=4)
    means = np.array([rows[labels == group].mean(axis=0) for group in range(6)])
    from_truth = GaussianMixture(
        6,
        covariance_type="tied",
        means_init=means,
        weights_init=np.bincount(labels) / len(rows),
        precisions_init=np.linalg.inv(np.cov((rows - means[labels]).T)),
    ).fit(rows)
    assert al.fit(rows, 6, covariance="tied").loglik / len(rows) > from_truth.score(rows) - 0.01


def test_a_row_of_groups_with_deep_valleys_does_not_chain():
    labels = np.arange(6000) % 4
    rows = np.random.default_rng(0).normal(size=(6000, 3)) + np.outer(labels, [4.1, 0, 0])
    assert al.find_groups(rows, ks=range(1, 6)).groups.n_groups == 4
    assert al.find_groups(rows, ks=range(1, 6), overlap=0.02).groups.n_groups == 1


def test_labels_of_another_length_are_refused():
    rows, labels = blobs()
    groups = al.merge_components(al.fit(rows, 3), rows)
    assert al.agreement(groups, labels, ignore="2").adjusted_rand_index > 0.99
    with pytest.raises(al.InputError, match="599 labels for 600 rows"):
        al.agreement(groups, labels[1:])


def test_units_change_no_statistic():
    rows = blobs()[0]
    statistics = [
        al.lrt(x, 1, 3, n_boot=1).statistic for x in (rows, rows * [1e-6, 1, 1e6], rows + 1e6)
    ]
    np.testing.assert_allclose(statistics, statistics[0], atol=0.01)


def test_distant_groups_and_an_outlier_leave_widths_alone():
    rows, labels = blobs()
    rows = np.vstack([rows + 1000 * labels[:, None], [1e7, -1e7, 1e7]])
    np.testing.assert_allclose(al.fit(rows, 4).mixture.sds[:3], 1, rtol=0.15)


@pytest.mark.parametrize("n", [90, 4000])
@pytest.mark.parametrize("wild", [1e15, 1e30])
def test_a_fill_value_costs_no_column_and_no_group(n, wild):
    rows = np.vstack([blobs(n)[0], [wild, -wild, 0]])
    fitted = al.fit(rows, 4, covariance="diag")
    np.testing.assert_allclose(fitted.mixture.sds[:3], np.ones((3, 3)), rtol=0.4)
    tied = al.fit(rows, 4, covariance="EEI")
    assert tied.loglik == pytest.approx(tied.mixture.logpdf(rows).sum(), abs=0.05)
    with pytest.raises(al.InputError, match="'column 0' runs from"):
        al.fit(rows * [1e200, 1, 1], 2)


def test_counts_are_repeated_rows():
    rows, counts = blobs(90)[0], np.arange(90) % 4
    repeated = al.fit(np.repeat(rows, counts, axis=0), 3)
    assert al.fit(rows, 3, counts=counts).bic == pytest.approx(repeated.bic, abs=0.05)


def test_cells_with_too_few_rows_cannot_win():
    grid = al.bic_grid(np.random.default_rng(0).normal(size=(20, 10)), ks=range(1, 6))
    assert grid.table.set_index(["covariance", "k"]).loc[("full", 5), "status"] == "too few rows"
    assert grid.best.k == 1


def test_two_stray_points_give_the_same_fit_on_every_seed():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(18, 2)), rng.normal(20, 1, (2, 2))])
    logliks = [al.fit(rows, 2, seed=seed).loglik for seed in range(20)]
    assert np.ptp(logliks) < 0.05


def test_redundant_and_empty_columns_are_named_and_change_nothing():
    table = pd.DataFrame(blobs()[0], columns=list("abc"))
    extra = table.assign(
        flat=1.0, copy=table["a"], total=table["a"] + table["b"], rare=table["c"][:20] ** 2
    )
    fitted = al.fit(extra, 3)
    assert fitted.loglik == al.fit(table, 3).loglik
    for words in (
        "'flat': it is constant",
        "duplicates 'a'",
        "'total': it is collinear",
        "'rare': most",
    ):
        assert words in repr(fitted)
    assert al.merge_components(fitted, extra).n_groups == 3


def test_whole_numbers_do_not_become_components():
    rows = np.random.default_rng(0).normal(0, 1.2, (3000, 3)).round()
    assert al.bic_grid(rows, ks=range(1, 9)).best.k == 1


def test_the_grid_says_when_it_ran_out_of_k():
    assert "largest k tried" in al.bic_grid(blobs()[0], ks=[1, 2]).sentence


def test_lrt_holds_level_on_two_columns():
    simulation_studies.check_multivariate_lrt_level(run_count=20)


def test_split_lrt_rejects_separated_groups():
    assert al.split_lrt(blobs()[0], 3).log_pvalue < -100


@pytest.mark.parametrize("covariance", ["tied", "diag", "full"])
def test_threads_change_no_long_fit(monkeypatch, covariance):
    rows, fits = overlapping_groups(30_000, 10, k=3)[0], []
    if covariance == "diag":
        rows[::7, 2] = np.nan
    for threads in "13":
        monkeypatch.setenv("MIXCOUNT_THREADS", threads)
        fits.append(al.fit(rows, 3, covariance=covariance))
    assert (fits[0].loglik, fits[0].entropy) == (fits[1].loglik, fits[1].entropy)
    assert fits[1].loglik == pytest.approx(fits[1].mixture.marginal_logpdf(rows).sum(), abs=0.03)
    assert fits[1].class_sizes.sum() == len(rows)


def test_a_test_that_leaps_keeps_its_level_and_finds_groups(monkeypatch):
    monkeypatch.setattr(fitter, "_LEAPING_SECONDS", 0)
    simulation_studies.check_lrt_level_without_intermediate_fits(run_count=30)
    test = al.lrt(blobs()[0], 2, 5, n_boot=19)
    assert test.statistic > 3 * test.null_distribution.max() and "one start" in repr(test)
    assert test.null_fit.loglik == al.fit(blobs()[0], 2).loglik


def test_a_choice_by_bic_is_allowed_for():
    rows = blobs()[0]
    grid = al.bic_grid(rows, ks=range(1, 7))
    bootstrap = al.compare_components(rows, grid, n_boot=19)
    assert (bootstrap.k1, bootstrap.chosen_up_to) == (3, 7)
    split = al.compare_components(rows, grid, n_boot=10**6)
    alone = al.split_lrt(rows, 3, covariance=grid.best.covariance)
    assert split.log_pvalue == pytest.approx(alone.log_pvalue + np.log(4 * 5))
    tied = al.bic_grid(rows, ks=range(1, 7), covariances="tied")
    assert al.compare_components(rows, tied, method="split").alternative_fit.covariance == "tied"


def test_a_saved_model_labels_the_next_sample(tmp_path):
    rows, labels = blobs(3000)
    table = pd.DataFrame(np.exp(rows / 2), columns=["CD3", "CD4", "CD8"])
    grouping = al.find_groups(table[:1500], n_rows=900, ks=range(1, 6))
    grouping.model.save(tmp_path / "model.json")
    model = al.Model.load(tmp_path / "model.json")
    following = table[1500:][["CD8", "CD3", "CD4"]].rename(columns=str.lower).assign(name="x")
    following.iloc[0, 0] = np.nan
    found = model.apply(following)
    assert found.labels[0] > 0
    assert adjusted_rand_score(labels[1501:], found.labels[1:]) > 0.99
    np.testing.assert_array_equal(model.logpdf(table), grouping.model.logpdf(table))
    np.testing.assert_allclose(
        model.to_sklearn().score_samples(model.transform(table)), model.logpdf(table)
    )
    with pytest.raises(al.InputError, match="CD8"):
        model.apply(table[["CD3", "CD4"]])
    (tmp_path / "new.json").write_text(
        json.dumps({"format": "mixcount model", "format_version": 99})
    )
    with pytest.raises(al.InputError, match="upgrade"):
        al.Model.load(tmp_path / "new.json")
