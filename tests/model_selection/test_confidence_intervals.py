"""What a paper reports of a fit: its classes, their intervals, and the table of models."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import analysis_lib as al
from analysis_lib.model_selection.confidence_intervals import intervals
from analysis_lib.plotting.classes import plot_classes

TRUTH = al.Mixture([0.3, 0.7], [[0, 0], [9, 3]], [np.eye(2), [[4, 1], [1, 1]]])
TABLE = pd.DataFrame(TRUTH.sample(1000, 0), columns=["length", "depth"])


@pytest.mark.parametrize("shape", [(700, 1), (700, 3), (6000, 9)])
@pytest.mark.parametrize("covariance", ["tied", "diag", "full"])
def test_classes_and_entropy_follow_from_the_posteriors(shape, covariance):
    rows = np.random.default_rng(0).gamma(3, size=shape)
    fitted = al.fit(rows, 3, covariance=covariance)
    posteriors = pd.DataFrame(fitted.mixture.predict_proba(rows))
    by_class = posteriors.groupby(fitted.mixture.predict(rows))
    np.testing.assert_allclose(fitted.class_sizes, by_class.size(), atol=1)
    np.testing.assert_allclose(fitted.average_posteriors, by_class.mean(), atol=2e-3)
    entropy = special.entr(posteriors.to_numpy()).sum() / (len(rows) * np.log(3))
    assert fitted.relative_entropy == pytest.approx(1 - entropy, abs=1e-4)


def test_a_fit_shows_its_classes():
    fitted = al.fit(TABLE, 2)
    assert fitted.classes.set_index(["class", "column"]).loc[(1, "length"), "sd"] == pytest.approx(
        2, abs=0.15
    )
    for words in ("relative entropy", "depth: mean (sd)", "average posterior of class 1"):
        assert words in repr(fitted)


def test_select_k_gives_the_table_that_papers_print():
    selection = al.select_k(TABLE, max_k=3, n_boot=39)
    table = selection.fit_table.set_index("k")
    assert selection.k == 2 and "smallest class" in repr(selection)
    assert table["parameters"].tolist() == [5, 11, 17]
    assert table.loc[2, "bic"] == al.fit(TABLE, 2).bic
    assert table.loc[2, "smallest_class"] == pytest.approx(0.3, abs=0.04)
    assert np.isnan(table.loc[1, "pvalue"]) and table.loc[2, "pvalue"] == 1 / 40


@pytest.mark.parametrize("columns", [["length"], ["length", "depth"]])
def test_errors_of_distinct_classes_against_their_formulas(columns):
    fitted = al.fit(TABLE[columns], 2)
    table = intervals(fitted, TABLE.assign(name="x")).table
    errors, mixture = table.groupby("parameter")["se"].agg(list), fitted.mixture
    of_means = (mixture.sds / np.sqrt(1000 * mixture.weights[:, None])).ravel()
    np.testing.assert_allclose(errors["weight"], np.sqrt(0.3 * 0.7 / 1000), rtol=0.1)
    np.testing.assert_allclose(errors["mean"], of_means, rtol=0.15)
    np.testing.assert_allclose(errors["sd"], of_means / np.sqrt(2), rtol=0.3)
    np.testing.assert_allclose(table["high"] - table["low"], 2 * 1.96 * table["se"], rtol=0.1)


def test_intervals_cover_the_truth():
    truth, covered = np.column_stack([TRUTH.weights, TRUTH.means, TRUTH.sds]).ravel(), []
    for seed in range(60):
        rows = TRUTH.sample(400, seed)
        table = intervals(al.fit(rows, 2), rows, n_boot=99, seed=seed).table
        covered.append((table["low"] < truth) & (truth < table["high"]))
    assert 0.91 < np.mean(covered) < 0.98


def test_intervals_with_gaps_and_noise_are_the_same_on_any_threads(monkeypatch):
    table = TABLE.mask(np.random.default_rng(0).random(TABLE.shape) < 0.1)
    fitted, found = al.fit(table, 2, covariance="VEV", noise=True), []
    for threads in "12":
        monkeypatch.setenv("MIXCOUNT_THREADS", threads)
        found.append(intervals(fitted, table, n_boot=59).table)
    pd.testing.assert_frame_equal(*found, check_exact=True)
    assert found[0].iloc[-1]["class"] == "noise"
    assert found[0][:-1].eval("low < estimate < high").all()
    with pytest.raises(al.InputError, match="not the rows that were fitted"):
        intervals(fitted, table[:500])


def test_the_profile_plot_draws_each_class_with_its_intervals():
    fitted = al.fit(TABLE, 2)
    found = intervals(fitted, TABLE, n_boot=99)
    (axes,) = plot_classes(fitted, found).axes
    expected = (fitted.mixture.means - TABLE.mean().to_numpy()) / TABLE.std(ddof=0).to_numpy()
    np.testing.assert_allclose([line.get_ydata() for line in axes.lines[1:]], expected, atol=1e-3)
    bar = np.ptp(axes.collections[0].get_segments()[0][:, 1]) * TABLE["length"].std()
    assert bar == pytest.approx(found.table.eval("high - low")[1], rel=0.01)
    with pytest.raises(al.InputError, match="another fit"):
        plot_classes(al.fit(TABLE, 3), found)
