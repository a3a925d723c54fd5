"""mclust's 14 covariance models, and the noise component."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import analysis_lib as al
from analysis_lib.mixture.covariances import MODELS
from tests.mixture.test_mixture import scipy_logpdf

# mclust 6.1.3 on the diabetes data with 3 components: the log-likelihood and the parameters.
MCLUST_DIABETES = {
    "EII": (-2668.62, 12),
    "VII": (-2559.14, 14),
    "EEI": (-2458.09, 14),
    "VEI": (-2401.96, 16),
    "EVI": (-2408.25, 18),
    "VVI": (-2353.48, 20),
    "EEE": (-2409.08, 17),
    "VEE": (-2372.18, 19),
    "EVE": (-2352.96, 21),
    "VVE": (-2359.34, 23),
    "EEV": (-2361.16, 23),
    "VEV": (-2328.14, 25),
    "EVV": (-2334.64, 27),
    "VVV": (-2295.12, 29),
}


def tilted_groups(n=450, d=3, seed=0):
    """Three groups that differ in volume, shape and orientation."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(3, d, d)) * np.array([0.4, 0.7, 1])[:, None, None] + np.eye(d)
    labels = np.arange(n) % 3
    rows = np.einsum("nij,nj->ni", factors[labels], rng.normal(size=(n, d)))
    return rows + 40 * np.eye(3, d)[labels], labels


def assert_obeys(covariances, model):
    variances = np.linalg.eigvalsh(covariances)
    volumes = stats.gmean(variances, axis=1)
    shapes, scaled = variances / volumes[:, None], covariances / volumes[:, None, None]
    if model[0] == "E":
        np.testing.assert_allclose(volumes, volumes[0], rtol=1e-6)
    if model[1] != "V":
        assert np.allclose(shapes, 1 if model[1] == "I" else shapes[0], rtol=1e-6)
    if model[2] == "I":
        np.testing.assert_array_equal(covariances, covariances * np.eye(len(scaled[0])))
    if model[2] != "V":  # matrices commute if they share their axes
        np.testing.assert_allclose(scaled @ scaled[0], scaled[0] @ scaled, atol=1e-6)
    if model[1:] in ("EI", "EE"):
        assert np.allclose(scaled, scaled[0], atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("d", "variant"), [(2, "rounded"), (3, "gaps"), (4, "noise"), (9, "")])
def test_fits_obey_their_model_and_have_its_loglik(model, d, variant):
    rows = tilted_groups(300, d, seed=d)[0]
    if variant == "rounded":
        rows = rows.round()
    if variant == "gaps":
        rows[np.arange(100), np.arange(100) % d] = np.nan
    grid = al.bic_grid(rows, ks=[1, 2, 3, 4, 10], covariances=model, noise=variant == "noise")
    assert len(grid.fits) == 5 and np.diff(grid.table["loglik"]).min() >= 0
    for fitted in grid.fits:
        assert_obeys(fitted.mixture.covariances, model)
        assert fitted.loglik == pytest.approx(fitted.mixture.marginal_logpdf(rows).sum(), abs=0.005)


@pytest.mark.parametrize("model", MODELS)
def test_each_model_reaches_the_maximum_that_scipy_finds(model):
    """The groups are far apart, so SciPy need only fit volumes, shapes and angles to them."""
    rows, labels = tilted_groups(d=2, seed=1)
    scatters = np.array([np.cov(rows[labels == j].T, ddof=0) for j in range(3)])

    def cost(free):
        volume, shape, angle = (
            {"I": np.zeros(3), "E": part[[0, 0, 0]], "V": part}[letter]
            for letter, part in zip(model, free.reshape(3, 3), strict=True)
        )
        axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        along = np.einsum("paj,jab,pbj->pj", axes, scatters, axes)
        logs = np.array([volume + shape, volume - shape])
        return 75 * (logs + along / np.exp(logs)).sum() + 450 * np.log(6 * np.pi)

    starts = np.random.default_rng(0).normal(size=(3, 9))
    least = min(optimize.minimize(cost, start).fun for start in starts)
    assert al.fit(rows, 3, covariance=model).loglik == pytest.approx(-least, abs=0.02)


def test_logliks_and_parameters_against_mclust(real_data):
    grid = al.bic_grid(al.load(real_data / "diabetes.csv"), ks=[3], covariances="all")
    assert [fitted.covariance for fitted in grid.fits] == list(MCLUST_DIABETES)
    for fitted in grid.fits:
        loglik, parameters = MCLUST_DIABETES[fitted.covariance]
        assert fitted.loglik > loglik - 1 and fitted.n_parameters == parameters


def test_parameter_counts_against_mclust():
    fits = al.bic_grid(tilted_groups()[0], ks=[3], covariances="all").fits
    assert [fit.n_parameters for fit in fits] == [count for _, count in MCLUST_DIABETES.values()]


def test_codes_in_any_case_are_the_named_models():
    rows = tilted_groups()[0]
    for name, code in {"spherical": "vii", "tied": "Eee", "diag": "VVI", "full": "vvv"}.items():
        coded = al.fit(rows, 2, covariance=code)
        assert (coded.covariance, coded.bic) == (code.upper(), al.fit(rows, 2, covariance=name).bic)
    column = al.bic_grid(rows[:, 0], ks=[2], covariances="all").table.set_index("covariance")["bic"]
    assert column["EVE"] == al.fit(rows[:, 0], 2, covariance="tied").bic
    assert column["VEI"] == al.fit(rows[:, 0], 2).bic != column["EVE"]
    with pytest.raises(al.InputError, match="Unknown covariance 'VVX'"):
        al.bic_grid(rows, covariances=["VEE", "VVX"])


@pytest.mark.parametrize("model", ["EEI", "VEI", "EVI", "VEE", "EVV"])
def test_units_change_no_statistic_where_the_model_assumes_none(model):
    rows = tilted_groups()[0]
    plain, scaled = (
        al.lrt(x, 1, 3, n_boot=1, covariance=model) for x in (rows, rows * [1e-5, 1, 1e5] + 100)
    )
    assert plain.statistic == pytest.approx(scaled.statistic, abs=0.02)


def test_tests_and_power_take_a_code():
    rows = tilted_groups()[0]
    assert al.select_k(rows, max_k=3, n_boot=19, covariance="vev").best.covariance == "VEV"
    assert al.split_lrt(rows, 3, covariance="eve").log_pvalue < -100
    one, three = (al.fit(rows, k, covariance="VEE") for k in (1, 3))
    assert al.power(one, three, [60], n_sim=10, n_boot=19, covariance="vee").table["power"][0] > 0.9


@pytest.mark.parametrize("d", [1, 2, 9])
def test_outliers_buy_no_class_beside_noise(d):
    means, box = np.outer([0, 8], np.ones(d)), np.outer([-40, 40], np.ones(d))
    truth = al.Mixture([0.5, 0.4], means, [np.eye(d)] * 2, noise_weight=0.1, noise_box=box)
    rows, options = truth.sample(1000, d), {"ks": range(1, 5), "covariances": ["tied", "full"]}
    assert al.bic_grid(rows, **options).best.k > 2
    best = al.bic_grid(rows, noise=True, **options).best
    assert best.k == 2 and "noise" in repr(best)
    assert best.mixture.noise_weight == pytest.approx(0.1, abs=0.03)
    assert np.mean(best.mixture.predict(rows) == truth.predict(rows)) > 0.99
    assert best.class_sizes["noise"] == np.sum(best.mixture.predict(rows) == 2)
    assert al.lrt(rows, 1, 2, noise=True, n_boot=19).pvalue == 0.05
    assert al.split_lrt(rows, 2, noise=True).log_pvalue < -50


def test_noise_densities_against_scipy():
    plain = al.Mixture([0.25, 0.75], [[0, 0], [3, 1]], [np.eye(2)] * 2)
    box = [[-5, -4], [5, 4]]
    noisy = al.Mixture(
        0.8 * plain.weights, plain.means, plain.covariances, noise_weight=0.2, noise_box=box
    )
    rows = np.array([[0, 0], [4.9, -3.9], [9, 0]])
    uniform = stats.uniform([-5, -4], [10, 8]).logpdf(rows).sum(axis=1)
    parts = [np.log(0.8) + scipy_logpdf(plain, rows), np.log(0.2) + uniform]
    np.testing.assert_allclose(noisy.logpdf(rows), special.logsumexp(parts, axis=0))
    assert noisy.predict(rows).tolist() == [0, 2, 2]

    def cdf(x):
        gaussians = 0.2 * stats.norm.cdf(x) + 0.6 * stats.norm.cdf(x, 3)
        return gaussians + 0.2 * stats.uniform(-5, 10).cdf(x)

    assert stats.kstest(noisy.sample(20_000, 0)[:, 0], cdf).pvalue > 0.01
    with pytest.raises(al.InputError, match="no noise component"):
        noisy.to_sklearn()
    with pytest.raises(al.InputError, match="noise_box needs shape"):
        al.Mixture([0.9], [0], [1], noise_weight=0.1)
