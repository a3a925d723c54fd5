"""Missing values, by full-information likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import analysis_lib as al
from benchmarks import simulation_studies
from benchmarks.simulated import missing_at_random
from tests.mixture.test_models import tilted_groups


def scattered(rows, share=0.2):
    return np.where(np.random.default_rng(0).random(rows.shape) < share, np.nan, rows)


def scipy_marginal_loglik(mixture, rows):
    loglik, seen = 0.0, ~np.isnan(rows)
    for kept in np.unique(seen[seen.any(axis=1)], axis=0):
        alike = rows[(seen == kept).all(axis=1)][:, kept]
        parts = [
            np.log(weight)
            + stats.multivariate_normal(mean[kept], spread[kept][:, kept]).logpdf(alike)
            for weight, mean, spread in zip(
                mixture.weights, mixture.means, mixture.covariances, strict=True
            )
        ]
        if mixture.noise_weight:
            volume = np.ptp(mixture.noise_box, axis=0)[kept].prod()
            parts.append(np.log(mixture.noise_weight / volume) + 0 * parts[0])
        loglik += special.logsumexp(parts, axis=0).sum()
    return loglik


@pytest.mark.parametrize("covariance", ["spherical", "tied", "diag", "full"])
@pytest.mark.parametrize(("k", "noise"), [(3, False), (2, True), (9, False)])
def test_loglik_is_that_of_the_observed_values(covariance, k, noise):
    rows = scattered(tilted_groups(900, 4)[0]) * 1000
    fitted = al.fit(rows, k, covariance=covariance, noise=noise)
    expected = scipy_marginal_loglik(fitted.mixture, rows)
    assert fitted.loglik == pytest.approx(expected, abs=0.005)
    assert np.nansum(fitted.mixture.marginal_logpdf(rows)) == pytest.approx(expected)
    assert fitted.n + fitted.n_dropped == 900 and fitted.n == np.isfinite(rows).any(axis=1).sum()
    assert "rows with gaps" in repr(fitted)


def test_one_gaussian_against_andersons_closed_form():
    """With gaps in one column, the maximum is the other's moments and a regression on it."""
    rows = np.random.default_rng(0).multivariate_normal([1, 2], [[2, 1], [1, 3]], 500)
    rows[rows[:, 0] > 1.5, 1] = np.nan
    x, y = rows[~np.isnan(rows[:, 1])].T
    slope, intercept = np.polyfit(x, y, 1)
    mean, variance = rows[:, 0].mean(), rows[:, 0].var()
    spread = [[variance, slope * variance], [slope * variance, np.var(y - slope * x)]]
    spread[1][1] += slope**2 * variance
    mixture = al.fit(rows, 1).mixture
    np.testing.assert_allclose(mixture.means[0], [mean, intercept + slope * mean], atol=0.01)
    np.testing.assert_allclose(mixture.covariances[0], spread, atol=0.02)
    np.testing.assert_allclose(
        al.fit(rows, 1, covariance="diag").mixture.sds[0], np.nanstd(rows, axis=0), rtol=1e-3
    )


def test_means_are_unbiased_where_dropping_rows_is_not():
    truth = al.Mixture([0.5, 0.5], [[0, 0, 0], [4, 4, 4]], [0.4 * np.eye(3) + 0.6] * 2)
    rng = np.random.default_rng(0)
    rows = missing_at_random(truth.sample(20_000, rng), rng)
    assert np.isnan(rows).mean() == pytest.approx(0.2, abs=0.01)
    complete = rows[~np.isnan(rows).any(axis=1)]
    assert np.abs(al.fit(rows, 2).mixture.means - truth.means).max() < 0.05
    assert np.abs(al.fit(complete, 2).mixture.means - truth.means).max() > 0.15


def test_lrt_holds_level_with_missing_values():
    simulation_studies.check_lrt_level_with_missing_values(run_count=10)


def test_split_lrt_rejects_separated_groups_with_missing_values():
    assert al.split_lrt(scattered(tilted_groups()[0]), 3).log_pvalue < -100


def test_odd_gaps_are_handled_or_named():
    table = pd.DataFrame(scattered(tilted_groups(d=12)[0], 0.3)).add_prefix("m")
    copied = table.assign(copy=table["m0"].mask(np.arange(450) % 7 == 0))
    assert "'copy': it duplicates 'm0'" in repr(al.fit(copied, 3))
    assert al.fit(table.fillna(np.inf), 3).loglik == al.fit(table, 3).loglik
    lone = al.fit(table[["m0"]].assign(flat=1.0), 2)
    assert (lone.n, lone.n_dropped) == (table["m0"].count(), table["m0"].isna().sum())
    table, counts = table.iloc[:, :4], np.arange(450) % 4
    repeated = al.fit(table.loc[table.index.repeat(counts)], 3)
    assert al.fit(table, 3, counts=counts).bic == pytest.approx(repeated.bic, abs=0.1)
