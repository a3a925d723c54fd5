import re

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture

import analysis_lib as al
from analysis_lib.mixture.univariate import likelihood
from benchmarks import one_column_validity as validity
from benchmarks import simulation_studies


def two_groups(n=400, gap=6, seed=0):
    return al.Mixture([0.3, 0.7], [0, gap], [1, 1]).sample(n, seed)[:, 0]


@numba.njit
def loglik_and_derivatives(cells, components):
    work = np.empty((9, len(components), cells.shape[1]))
    size = 3 * len(components)
    gradient, curvature = np.empty(size), np.empty((size, size))
    loglik = likelihood.log_likelihood(cells, components, work)
    likelihood.derivatives(cells, cells[2].sum(), components, work, gradient, curvature)
    return loglik, gradient, curvature


def test_kernel_against_scipy_and_finite_differences():
    rng = np.random.default_rng(0)
    cells = np.stack([rng.normal(0, 2, 64), rng.uniform(0, 0.1, 64), *rng.integers(1, 9, (3, 64))])
    components = np.zeros((2, 6))
    components[:, :3] = [[np.log(0.4), -1, 0.2], [np.log(0.6), 1, -0.3]]

    def reference(step):
        sds = np.exp(components[:, 2])
        log_weight, mean, log_sd = (
            components[:, :3] + step.reshape(2, 3) * np.c_[[1, 1], sds, [1, 1]]
        ).T
        densities = stats.norm.pdf(
            cells[0, :, None], mean, np.sqrt(np.exp(2 * log_sd) + cells[1, :, None])
        )
        return cells[2] @ (np.log(densities @ np.exp(log_weight)) - np.exp(log_weight).sum() + 1)

    loglik, gradient, curvature = loglik_and_derivatives(cells, components)
    steps = 1e-4 * np.eye(6)
    assert loglik == pytest.approx(reference(np.zeros(6)), abs=1e-8)
    np.testing.assert_allclose(
        gradient, [(reference(a) - reference(-a)) / 2e-4 for a in steps], atol=1e-4
    )
    hessian = [
        [reference(a + b) - reference(a - b) - reference(b - a) + reference(-a - b) for b in steps]
        for a in steps
    ]
    np.testing.assert_allclose(np.tril(curvature), -np.tril(hessian) / 4e-8, atol=1e-2)
    code = loglik_and_derivatives.inspect_llvm(loglik_and_derivatives.signatures[0])
    assert re.search(r"llvm\.sqrt\.(nx)?v\d+f64", code), "the hot loop is not vectorised"


@pytest.mark.parametrize(
    ("name", "column", "unit", "k", "best_known"),
    [
        ("acidity", "acidity", 1, 1, -225.79),
        ("acidity", "acidity", 1, 2, -184.64),
        ("acidity", "acidity", 1, 3, -178.75),
        ("galaxies", "velocity", 1000, 2, -220.06),
        ("galaxies", "velocity", 1000, 3, -203.18),
        ("faithful", "waiting", 1, 2, -1034.00),
    ],
)
def test_fit_against_published_values(real_data, name, column, unit, k, best_known):
    values = pd.read_csv(real_data / f"{name}.csv")[column] / unit
    for order in range(3):
        assert al.fit(values.sample(frac=1, random_state=order), k).loglik == pytest.approx(
            best_known, abs=0.1
        )


def test_no_component_of_the_stamps_is_narrower_than_the_rounding(real_data):
    stamps = pd.read_csv(real_data / "stamps.csv")["thickness"]
    assert al.fit(stamps, 3).loglik >= 1516.63
    assert min(al.fit(stamps, k).mixture.sds.min() for k in range(1, 8)) >= 0.001


@pytest.mark.parametrize("covariance", ["full", "tied"])
def test_overlapping_groups_reach_sklearns_maximum(covariance):
    rng = np.random.default_rng(3)
    values = np.append(rng.normal(size=300), rng.normal(2, 1, 100))[:, None]
    tight = GaussianMixture(
        2, covariance_type=covariance, tol=1e-10, max_iter=20_000, random_state=0
    )
    fitted = al.fit(values, 2, covariance=covariance)
    assert fitted.loglik == pytest.approx(400 * tight.fit(values).score(values), abs=0.01)
    assert fitted.bic == pytest.approx(tight.bic(values), abs=0.02)


@pytest.mark.parametrize(
    ("n", "weights", "means", "sds"),
    [
        *[(n, [0.5, 0.5], [0, 1000], [1, 1]) for n in (600, 1_000_000)],
        *[(n, [0.5, 0.5], [0, 1], [1, 0.02]) for n in (600, 1_000_000)],
        (1_000_000, [0.995, 0.005], [0, 4], [1, 1]),
        (1_000_000, [0.995, 0.005], [0, 1], [1, 0.02]),
    ],
)
def test_distant_narrow_and_rare_components_keep_their_widths(n, weights, means, sds):
    values = al.Mixture(weights, means, np.square(sds)).sample(n, 1)
    np.testing.assert_allclose(al.fit(values, 2).mixture.sds[:, 0], sds, rtol=0.1)


@pytest.mark.parametrize("covariance", ["full", "tied"])
@pytest.mark.parametrize(("n", "outlier"), [(400, 80), (400, 1e9), (200_000, 1e6)])
def test_an_outlier_with_its_own_component_leaves_the_rest_alone(n, outlier, covariance):
    values = two_groups(n)
    before = al.fit(values, 2, covariance=covariance).mixture
    after = al.fit(np.append(values, outlier), 3, covariance=covariance).mixture
    np.testing.assert_allclose(after.means[:2], before.means, atol=0.005)
    np.testing.assert_allclose(after.sds[:2], before.sds, atol=0.005)


@pytest.mark.parametrize(
    "values", [two_groups(), two_groups(20_000, 2), two_groups(gap=2).round(1)]
)
def test_units_change_no_statistic(values):
    tests = [
        al.lrt(x, 1, 3, n_boot=19) for x in (values, values * 1e-6, values * 1e6, values + 1e6)
    ]
    for test in tests[1:]:
        assert test.statistic == pytest.approx(tests[0].statistic, abs=1e-4)
        assert test.pvalue == tests[0].pvalue


@pytest.mark.parametrize("columns", [1, 2])
def test_threads_change_no_draw(monkeypatch, columns):
    rows, draws = two_groups().reshape(-1, columns), []
    for threads in "12":
        monkeypatch.setenv("MIXCOUNT_THREADS", threads)
        draws.append(al.lrt(rows, 2, 3, n_boot=120, seed=4).null_distribution)
    np.testing.assert_array_equal(*draws)
    assert len(set(draws[0])) > 100


def test_counts_are_repeated_rows():
    values, counts = np.unique(two_groups().round(1), return_counts=True)
    counted = al.lrt(values, 1, 2, counts=counts, n_boot=19)
    repeated = al.lrt(np.repeat(values, counts), 1, 2, n_boot=19)
    assert (counted.statistic, counted.alternative_fit.bic) == (
        repeated.statistic,
        repeated.alternative_fit.bic,
    )


def test_awkward_columns_are_explained():
    masses = al.fit(np.repeat(np.float32([0, 9999]), 50), 2)
    assert "2 point masses" in repr(masses)
    np.testing.assert_allclose(masses.mixture.means[:, 0], [0, 9999], atol=0.01)
    piled = al.fit(np.append(np.random.default_rng(0).normal(size=100), [1.5] * 10), 3)
    assert "pile of 10 ties" in repr(piled)
    assert piled.mixture.sds.min() > 0.05
    assert "Left out 1 row" in repr(al.fit(np.append(two_groups(), np.nan), 2))
    assert "the least that 100 simulations can show" in repr(al.lrt(two_groups(), 1, 2, n_boot=100))
    assert "one is empty or a copy" in repr(al.fit(np.repeat([0, 9999], 50), 3))
    assert al.bic_grid(two_groups(), ks=[1]).table["bic"].nunique() == 1
    assert al.fit([1, 2, 4, 7, 8, 20], 2).k == 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: al.fit([3.0] * 50, 1), "constant"),
        (lambda: al.fit([1, 2, 3, 4, 5], 2), "too few rows"),
        (lambda: al.fit(two_groups(), 2, covariance="ful"), "Did you mean 'full'"),
        (lambda: al.fit(two_groups(), 31), "at most 30"),
        (lambda: al.fit(["a", "b", "c"], 1), "numbers"),
        (lambda: al.fit([1, 2, 3], 1, counts=[1, -1, 5]), "counts must be non-negative"),
        (lambda: al.lrt(two_groups(), 2, 2), "k1"),
        (lambda: al.lrt(two_groups(), 1, 2, n_boot=10**9), "n_boot"),
        (lambda: al.select_k(two_groups(), n_boot=9), "at least 19"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(al.InputError, match=cause):
        call()


@pytest.mark.parametrize("n", [20, 300, 5000])
def test_binned_replicates_match_data_sets_drawn_row_by_row(n):
    rng = np.random.default_rng(n)
    null = al.lrt(rng.normal(size=n), 1, 2, n_boot=4000).null_distribution
    seen = np.array([validity.statistic(rng.normal(size=n), 2) for _ in range(600)])
    assert np.mean(null < 0.01) < 0.2 and np.mean(seen < 0.01) < 0.2  # the search did not give up
    assert stats.ks_2samp(seen, null).pvalue > 0.001
    assert 0.025 < np.mean(validity.shared_pvalues(seen, null) <= 0.05) < 0.08


def test_lrt_holds_level_on_rounded_data():
    simulation_studies.check_lrt_level_on_rounded_data(run_count=100)


def test_lrt_holds_level_on_two_components():
    simulation_studies.check_lrt_level_on_two_components(run_count=150)


def test_the_null_of_five_against_six_does_not_pile_at_zero():
    null = al.lrt(np.random.default_rng(0).lognormal(size=1000), 5, 6, n_boot=99).null_distribution
    assert np.quantile(null, 0.1) > 0.1


def test_stopping_early_changes_no_decision():
    early, whole = (
        al.select_k(two_groups(), max_k=4, n_boot=199, early_stop=s) for s in (True, False)
    )
    assert early.k == whole.k == early.k_bic == 2
    assert early.table["replicates"].iloc[-1] < 199
    for short, full in zip(early.tests, whole.tests, strict=True):
        draws = short.null_distribution
        np.testing.assert_array_equal(draws, full.null_distribution[: len(draws)])
        assert (short.pvalue <= 0.05) == (full.pvalue <= 0.05)
    assert "max_k" in al.select_k(two_groups(), max_k=2, n_boot=19).sentence
