"""Tables and surroundings that strain the engines."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import analysis_lib as al
from benchmarks.simulated import overlapping_groups
from tests.mixture.test_missing_values import scattered
from tests.mixture.test_multivariate import blobs


def two_groups_and_their_total(n=400):
    rows = np.random.default_rng(0).normal(size=(n, 3)) + 8 * (np.arange(n) % 2)[:, None]
    return np.column_stack([rows, rows.sum(axis=1)])


@pytest.mark.parametrize("decimals", [2, 3, 4, 5])
def test_a_rounded_total_is_fitted_or_named(decimals):
    rows = two_groups_and_their_total()
    rows[:, 3] = rows[:, 3].round(decimals)
    grid = al.bic_grid(rows, ks=[1, 2, 3])
    assert (grid.table["status"] == "ok").all() and grid.best.k == 2
    assert len(grid.best.columns) == 4 or "'column 3': it is collinear" in repr(grid)


def test_gaps_beside_a_near_total_against_scipy():
    rows = two_groups_and_their_total()
    rows[:, 3] += np.random.default_rng(1).normal(0, 2e-5, len(rows))
    whole = [np.cov(rows[j::2].T) for j in range(2)]
    mixture = al.Mixture([0.5, 0.5], [rows[j::2].mean(axis=0) for j in range(2)], whole)
    rows, expected = scattered(rows, 0.1), []
    for row in rows:
        seen = ~np.isnan(row)
        parts = mixture.means[:, seen], mixture.covariances[:, seen][:, :, seen]
        expected.append(al.Mixture(mixture.weights, *parts).logpdf(row[None, seen])[0])
    np.testing.assert_allclose(mixture.marginal_logpdf(rows), expected, atol=1e-3)


@pytest.mark.parametrize("distance", [1e2, 1e4, 1e7])
@pytest.mark.parametrize("covariance", ["tied", "diag", "full", "VEV"])
def test_groups_keep_their_widths_at_any_distance(distance, covariance):
    rows, labels = blobs(d=9)
    rows[:, 0] += distance * labels
    fitted = al.fit(rows, 3, covariance=covariance)
    np.testing.assert_allclose(fitted.mixture.sds, 1, rtol=0.25)
    assert fitted.loglik == pytest.approx(fitted.mixture.logpdf(rows).sum(), abs=0.01)


@pytest.mark.parametrize(("n", "d"), [(150, 3), (900, 5), (3000, 9)])
def test_a_fit_is_the_same_alone_and_in_a_grid(n, d):
    rows = overlapping_groups(n, d, k=3)[0]
    grid = al.bic_grid(rows, ks=range(1, 6), covariances="all")
    for (code, k), cell in grid.cells.items():
        if k == 3:
            assert al.fit(rows, k, covariance=code).loglik == pytest.approx(cell.loglik, abs=0.1)


def test_a_wide_table_finds_its_groups_on_any_threads(monkeypatch):
    (rows, labels), fits = overlapping_groups(16_000, 48, k=4, seed=1), []
    for threads in "12":
        monkeypatch.setenv("MIXCOUNT_THREADS", threads)
        fits.append(al.fit(rows, 4))
    assert fits[0].loglik == fits[1].loglik
    assert fits[0].loglik == pytest.approx(fits[0].mixture.logpdf(rows).sum(), abs=0.1)
    np.testing.assert_allclose(
        np.sort(fits[0].class_sizes), np.sort(np.bincount(labels)), rtol=0.02
    )


def test_intervals_of_a_pile_come_from_the_fits_own_engine():
    values = np.append(np.zeros(200), np.random.default_rng(0).normal(5, 1, 400))
    table = al.intervals(al.fit(values, 2), values, n_boot=99).table
    assert (table["low"] <= table["estimate"] + 1e-9).all()
    assert (table["estimate"] <= table["high"] + 1e-9).all()


@pytest.mark.parametrize("method", ["bootstrap", "split"])
def test_a_test_after_a_grid_keeps_its_counts(method):
    rows, counts = blobs(90)[0], 1 + np.arange(90) % 4
    grid = al.bic_grid(rows, ks=range(1, 5), counts=counts)
    test = al.compare_components(rows, grid, 1, 3, method=method, n_boot=19)
    fitted = test.alternative_fit.n + (test.null_fit.n if method == "split" else 0)
    assert fitted == counts.sum() and test.pvalue <= 0.05


def test_fits_on_many_threads_leave_blas_as_it_was():
    al.fit(blobs()[0], 2)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        list(pool.map(lambda k: al.fit(blobs()[0], k), [2, 5, 3, 6, 4, 2, 7, 3]))
        assert threadpool_info() == before


def test_bad_options_are_refused_before_any_work(monkeypatch):
    with pytest.raises(al.InputError, match="Unknown covariance 'nonsense'"):
        al.find_groups(blobs()[0], covariances="nonsense")
    for threads in ("0", "two"):
        monkeypatch.setenv("MIXCOUNT_THREADS", threads)
        with pytest.raises(al.InputError, match="MIXCOUNT_THREADS must be an integer"):
            al.fit(blobs()[0], 2)


def test_kernels_give_the_same_as_plain_python():
    rows = blobs(45, 2)[0]
    calls = (
        "al.fit(x[:, 0], 2), al.fit(x, 1, covariance='VVE'), al.fit(np.where(x > 8, np.nan, x), 1)"
    )
    code = f"import analysis_lib as al, numpy as np; x = np.array({rows.tolist()})"
    code += f"; print(*(fitted.loglik for fitted in [{calls}]))"
    printed = [
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"NUMBA_DISABLE_JIT": off}
        )
        for off in "01"
    ]
    np.testing.assert_allclose(*(np.array(line.split(), float) for line in printed), atol=1e-3)


@pytest.mark.parametrize("covariance", ["tied", "full"])
def test_noise_takes_no_group_where_half_the_values_are_missing(covariance):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(200, 4)) + 5 * (np.arange(200) % 3 == 0)[:, None]
        rows[rng.random(rows.shape) < 0.5] = np.nan
        plain, noisy = (al.fit(rows, 2, covariance=covariance, noise=on) for on in (False, True))
        assert noisy.loglik > plain.loglik - 5


def test_a_class_of_one_outlier_does_not_spoil_the_others_interval():
    rows = blobs(200)[0]
    rows[5, 0] = 1e4
    table = al.intervals(al.fit(rows, 2, covariance="tied"), rows, n_boot=99).table
    assert table["low"][0] > 0.95


def test_replicates_of_nearly_collinear_columns_are_searched_as_well_as_any():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    squeezed = rows @ [[1, 0, 0], [0, 1, 1], [0, 0, 1e-4]]
    plain, thin = (al.lrt(x, 1, 2, n_boot=99).null_distribution for x in (rows, squeezed))
    assert thin.min() > 2 and thin.mean() == pytest.approx(plain.mean(), rel=0.15)
