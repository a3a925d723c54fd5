import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import analysis_lib as al

PLANE = al.Mixture([0.3, 0.7], [[0, 1], [3, -1]], [[[1, 0.6], [0.6, 2]], [[0.5, 0], [0, 0.2]]])


def scipy_logpdf(mixture, rows):
    spreads = map(stats.Covariance.from_cholesky, np.linalg.cholesky(mixture.covariances))
    parts = [
        np.log(weight) + stats.multivariate_normal(mean, spread).logpdf(rows)
        for weight, mean, spread in zip(mixture.weights, mixture.means, spreads, strict=True)
    ]
    return special.logsumexp(parts, axis=0)


def test_densities_against_scipy_and_sklearn():
    rows = PLANE.sample(500, seed=1)
    np.testing.assert_allclose(PLANE.logpdf(rows), scipy_logpdf(PLANE, rows))
    exported = PLANE.to_sklearn()
    np.testing.assert_allclose(PLANE.logpdf(rows), exported.score_samples(rows))
    np.testing.assert_allclose(PLANE.predict_proba(rows), exported.predict_proba(rows), atol=1e-12)
    np.testing.assert_array_equal(PLANE.predict(rows), exported.predict(rows))


def test_samples_follow_the_distribution_and_differ_without_a_seed():
    mixture = al.Mixture([0.25, 0.75], [0, 5], [1, 4])

    def cdf(x):
        return 0.25 * stats.norm.cdf(x) + 0.75 * stats.norm.cdf(x, 5, 2)

    assert stats.kstest(mixture.sample(20_000, seed=0)[:, 0], cdf).pvalue > 0.01
    assert not np.array_equal(mixture.sample(5), mixture.sample(5))


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (([0.5, 0.6], [0, 1], [1, 1]), "sum to 1"),
        (([1], [0], [-1]), "positive definite"),
        (([0.5, 0.5], [0], [1]), "shapes"),
        (([1], [[0, 0]], [[[1, 0.5], [0, 1]]]), "symmetric"),
    ],
)
def test_impossible_mixtures_are_refused(parts, cause):
    with pytest.raises(al.InputError, match=cause):
        al.Mixture(*parts)


@pytest.mark.parametrize("covariance", ["spherical", "tied", "diag", "full"])
@pytest.mark.parametrize("shape", [(300, 1), (5000, 1), (300, 3), (4000, 7)])
def test_loglik_is_scipys_and_never_falls(shape, covariance):
    rows = np.random.default_rng(shape).gamma(3, size=shape)
    fits = al.bic_grid(rows, ks=range(1, 6), covariances=[covariance]).fits
    assert np.diff([fit.loglik for fit in fits]).min() >= 0
    for fit in fits:
        assert fit.loglik / len(rows) == pytest.approx(
            scipy_logpdf(fit.mixture, rows).mean(), abs=1e-6
        )
        assert (np.diff(fit.mixture.means[:, 0]) >= 0).all()
    last = fits[-1]
    entropy = special.entr(last.mixture.predict_proba(rows)).sum()
    assert last.icl - last.bic == pytest.approx(2 * entropy, rel=1e-3)


@pytest.mark.parametrize("name", ["auto", "none", "zscore", "log", "arcsinh", "study"])
def test_transforms_increase_and_invert(name):
    values = np.append(np.random.default_rng(0).lognormal(3, 1, 500), 0)
    transform, probe = al.choose_transform(values, name), np.linspace(-50, 900, 200)
    assert (np.diff(transform.apply(probe)) > 0).all()
    np.testing.assert_allclose(transform.invert(transform.apply(probe)), probe, atol=1e-8)


def test_study_scaling_against_its_description():
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(300, 5)))
    z = stats.zscore(table.to_numpy())
    np.testing.assert_allclose(
        al.transform(table, "study"), np.log10(1 + (z - z.min()) / np.ptp(z)), atol=1e-12
    )


def test_auto_transform_suits_the_column():
    rng = np.random.default_rng(0)
    columns = {
        "log": rng.lognormal(size=2000),
        "none": rng.normal(100, 10, 2000),
        "arcsinh": rng.normal(0, 80, 2000) + (rng.random(2000) < 0.2) * rng.lognormal(9, 0.5, 2000),
    }
    chosen = al.choose_transforms(pd.DataFrame(columns))
    assert [transform.name for transform in chosen.values()] == list(columns)


@pytest.mark.parametrize("seed", range(12))
def test_logliks_rise_and_equal_scipys_on_odd_tables(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([40, 300, 3000]), rng.choice([2, 3, 7])
    rows = rng.standard_t(3, (n, d)) @ rng.normal(size=(d, d)) + 6 * rng.integers(3, size=(n, 1))
    rows = (rows.round() if seed % 3 == 0 else rows) * 10.0 ** rng.integers(-3, 4, d)
    grid = al.bic_grid(rows, ks=range(1, 6), seed=seed)
    assert (grid.table.groupby("covariance")["loglik"].diff().dropna() >= 0).all()
    for fitted in grid.fits:
        assert fitted.loglik / n == pytest.approx(
            scipy_logpdf(fitted.mixture, rows).mean(), abs=1e-6
        )
