"""The E and M steps of the many-column engine, against one row and one component at a time."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn.mixture import GaussianMixture

from analysis_lib.mixture.covariances import MODELS
from analysis_lib.mixture.multivariate import e_step
from analysis_lib.mixture.multivariate.arrays import Fits, Samples, repeat, take
from analysis_lib.mixture.multivariate.constraints import constrain, first_frame, models_of
from analysis_lib.mixture.multivariate.em import race
from analysis_lib.mixture.multivariate.matrices import stacked, with_width
from analysis_lib.mixture.multivariate.search import Search
from tests.mixture.test_models import assert_obeys


def random_fits(rng, d, k, f):
    factors = rng.normal(size=(f, k, d, d)) / np.sqrt(d) + np.eye(d)
    covariances = (factors @ factors.mT + 0.2 * np.eye(d)).T.copy()
    return Fits(rng.dirichlet(np.full(k, 5), f).T.copy(), rng.normal(size=(d, k, f)), covariances)


def naive_e_step(rows, counts, weights, means, covariances, log_ranges):
    (n, d), k = rows.shape, len(weights)
    joint, filled = np.full((n, k + 1), -np.inf), np.empty((k, n, d))
    unseen = np.zeros((k, n, d, d))
    for i, row in enumerate(rows):
        gaps, seen = np.flatnonzero(np.isnan(row)), np.flatnonzero(~np.isnan(row))
        if log_ranges is not None:
            joint[i, k] = np.log(1 - weights.sum()) - log_ranges[seen].sum()
        for j, (mean, whole) in enumerate(zip(means, covariances, strict=True)):
            own, across = whole[np.ix_(seen, seen)], whole[np.ix_(seen, gaps)]
            density = stats.multivariate_normal.logpdf(row[seen], mean[seen], own)
            joint[i, j], slopes = np.log(weights[j]) + density, np.linalg.solve(own, across)
            filled[j, i] = row
            filled[j, i, gaps] = mean[gaps] + (row - mean)[seen] @ slopes
            unseen[j, i][np.ix_(gaps, gaps)] = whole[np.ix_(gaps, gaps)] - across.T @ slopes
    shares = special.softmax(joint, axis=1).T[:k] * counts
    centres = [np.average(filled[j], 0, shares[j]) for j in range(k)]
    scatters = [
        np.cov(filled[j].T, aweights=shares[j], ddof=0) + np.average(unseen[j], 0, shares[j])
        for j in range(k)
    ]
    loglik = counts @ special.logsumexp(joint, axis=1)
    return shares.sum(axis=1) / counts.sum(), np.array(centres), np.array(scatters), loglik


@pytest.mark.parametrize("way", ["single", "double", "centred", "gaps"])
@pytest.mark.parametrize("noise", [False, True])
@pytest.mark.parametrize(("code", "d"), [("VVV", 3), ("VVI", 4), ("EEE", 9)])
def test_e_step_against_a_naive_one(monkeypatch, way, noise, code, d):
    rng = np.random.default_rng(d)
    rows, counts = rng.normal(0, 1.5, (2, 50, d)), rng.integers(1, 4, (2, 50)).astype(float)
    if way == "gaps":
        rows[..., 1:][rng.random((2, 50, d - 1)) < 0.3] = np.nan
    if way == "centred":
        monkeypatch.setattr(e_step, "_SAFE_IN_DOUBLE", 0)
    log_ranges = np.log(rng.uniform(3, 5, (2, d))) if noise else None
    samples = Samples(
        rows, counts, np.zeros(d), 0.5 if way == "gaps" else 1, way != "double", log_ranges
    )
    search, (weights, means, covariances) = (
        Search(samples, [code] * 2, rng),
        random_fits(rng, d, 3, 4),
    )
    if code == "EEE":
        covariances[:] = covariances[:, :, :1]
    fits = Fits(weights * (0.8 if noise else 1), means, with_width(covariances, search.width))
    tasks, is_far = repeat(search.tasks, 2), np.zeros((4, 3, 50), bool)
    found, logliks = e_step.expect(samples, tasks, e_step.gaussians_of(fits), 2, is_far)
    for f, owner in enumerate(tasks.owners):
        given = fits.weights[:, f], means.T[f], stacked(fits.covariances)[f]
        box = log_ranges[owner] if noise else None
        shares, centres, scatters, loglik = naive_e_step(rows[owner], counts[owner], *given, box)
        ours = stacked(found.covariances)[f]
        if code == "EEE":  # only their mean matters
            ours, scatters = np.average(ours, 0, shares), np.average(scatters, 0, shares)
        assert logliks[f] == pytest.approx(loglik, abs=2e-3)
        np.testing.assert_allclose(found.weights[:, f], shares, atol=1e-4)
        np.testing.assert_allclose(found.means.T[f], centres, atol=2e-3)
        np.testing.assert_allclose(ours, scatters * (np.eye(d) if code == "VVI" else 1), atol=1e-2)


def settled(estimate, codes):
    models = models_of(codes)
    frame = first_frame(estimate, models)
    for _ in range(60):
        gaussians, frame = constrain(estimate, models, np.full(len(estimate.means), 1e-12), frame)
    return gaussians


def test_closed_forms_against_celeux_and_govaert_alone_and_together():
    estimate = random_fits(np.random.default_rng(0), 4, 3, 1)
    weights, scatters = estimate.weights[:, 0], stacked(estimate.covariances)[0]
    mean, eye = np.average(scatters, 0, weights), np.eye(4)
    values, vectors = np.linalg.eigh(scatters)

    def of_one_volume(matrices):
        volumes = np.linalg.det(matrices) ** (1 / 4)
        return matrices * (weights @ volumes / volumes)[:, None, None]

    expected = {
        "EII": eye * np.trace(mean) / 4,
        "VII": eye * values.mean(axis=1)[:, None, None],
        "EEI": eye * mean,
        "EVI": of_one_volume(eye * scatters),
        "VVI": eye * scatters,
        "EEE": mean,
        "EEV": vectors * (weights @ values) @ vectors.mT,
        "EVV": of_one_volume(scatters),
        "VVV": scatters,
    }
    together = settled(repeat(estimate, 14), list(MODELS))
    for f, code in enumerate(MODELS):
        fits, precisions, log_determinants = take(together, np.array([f]))
        found = stacked(fits.covariances)[0]
        assert_obeys(found, code)
        np.testing.assert_allclose(fits.covariances, settled(estimate, [code]).fits.covariances)
        assert np.allclose(found, expected.get(code, found)), code
        assert np.allclose(stacked(precisions)[0] @ found, eye)
        assert np.allclose(log_determinants[:, 0], np.linalg.slogdet(found)[1])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_plain_steps_against_sklearns():
    rng = np.random.default_rng(0)
    rows, start = rng.normal(0, 2, (500, 3)), random_fits(rng, 3, 3, 1)
    samples = Samples(rows[None], np.ones((1, 500)), np.zeros(3), 1, True, None)
    fits, logliks = race(samples, Search(samples, ["VVV"], rng).tasks, start, ((4, 1),))
    theirs = GaussianMixture(
        3,
        max_iter=3,
        reg_covar=0,
        weights_init=start.weights[:, 0],
        means_init=start.means.T[0],
        precisions_init=np.linalg.inv(stacked(start.covariances)[0]),
    ).fit(rows)
    np.testing.assert_allclose(stacked(fits.covariances)[0], theirs.covariances_, atol=1e-4)
    assert logliks[0] == pytest.approx(500 * theirs.score(rows), abs=1e-3)
