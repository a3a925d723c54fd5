"""The fast routines of clustering, against plain references."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn.cluster import KMeans

import analysis_lib as al
from analysis_lib.clustering.agglomeration import build_tree
from analysis_lib.clustering.consensus import ConsensusMatrix, compute_jaccard_indices
from analysis_lib.clustering.features import impute_missing
from analysis_lib.clustering.microclusters import (
    fit_regularized_gaussians,
    predict_microclusters,
    run_kmeans,
)
from analysis_lib.clustering.split_evidence import find_column_valleys


def test_impute_missing_draws_from_conditional_distribution():
    mixture = al.Mixture([1], [[0.5, 10]], [[[1, 1.6], [1.6, 4]]])
    X = impute_missing(np.tile([1.5, np.nan], (4000, 1)), mixture, np.random.default_rng(0))
    assert (X[:, 0] == 1.5).all()
    assert stats.kstest(X[:, 1], stats.norm(10 + 1.6, np.sqrt(4 - 1.6**2)).cdf).pvalue > 0.01


def test_run_kmeans_inertia_is_near_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    labels = run_kmeans(X, 30, rng)
    inertia = sum(
        X[labels == label].var(axis=0).sum() * np.sum(labels == label) for label in range(30)
    )
    assert inertia < 1.08 * KMeans(30, random_state=0).fit(X).inertia_


def test_predict_microclusters_matches_mixture_predict():
    rng = np.random.default_rng(0)
    X = rng.standard_t(4, (5000, 7))
    mixture = fit_regularized_gaussians(X, run_kmeans(X, 40, rng))
    assert np.mean(predict_microclusters(mixture, X) == mixture.predict(X)) > 0.999


def test_marginal_proba_matches_scipy_with_missing_values():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(3, 4, 6))
    X = rng.normal(size=(40, 4))
    mixture = al.Mixture([0.2, 0.3, 0.5], rng.normal(size=(3, 4)), factors @ factors.mT)
    X[:, 1:][rng.random((40, 3)) < 0.4] = np.nan
    for row, posterior in zip(X, mixture.marginal_proba(X), strict=True):
        mask = ~np.isnan(row)
        joint = mixture.weights * [
            stats.multivariate_normal.pdf(row[mask], mean[mask], covariance[np.ix_(mask, mask)])
            for mean, covariance in zip(mixture.means, mixture.covariances, strict=True)
        ]
        np.testing.assert_allclose(posterior, joint / joint.sum(), atol=1e-10)


@pytest.mark.parametrize("distance", [3, 4, 5])
def test_split_evidence_matches_formula_for_two_gaussians(distance):
    rng = np.random.default_rng(0)
    labels = np.arange(40_000) % 2
    X = rng.normal(size=(40_000, 3)) + distance / np.sqrt(3) * labels[:, None]
    (split,) = build_tree(X, np.eye(3), labels).splits
    density = stats.norm(scale=np.hypot(1, 0.3)).pdf  # with the kernel's bandwidth of 0.3 sds
    expected_ratio = 2 * density(distance / 2) / (density(0) + density(distance))
    assert split.separation == pytest.approx(distance, abs=0.1)
    assert split.valley_ratio == pytest.approx(expected_ratio, abs=0.02)


def test_find_column_valleys_locates_antimode():
    columns = np.random.default_rng(0).normal(size=(2, 4000))
    columns[1, :2000] += 6
    ratios, positions = find_column_valleys(columns, 4.0)
    assert ratios[0] == 1
    assert ratios[1] < 0.06
    assert positions[1] == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize("seed", range(5))
def test_compute_jaccard_indices_matches_search_over_unions(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=60)
    other_labels = (2 * labels + rng.integers(3, size=60)) % 6
    unions = [np.isin(other_labels, ids) for n in range(1, 7) for ids in combinations(range(6), n)]
    expected = [
        max((mask & union).sum() / (mask | union).sum() for union in unions)
        for mask in labels == np.arange(3)[:, None]
    ]
    np.testing.assert_allclose(compute_jaccard_indices(labels, 3, other_labels), expected)


@pytest.mark.parametrize(("split_count", "cluster_count"), [(3, 2), (5, 2), (7, 3), (12, 3)])
def test_consensus_keeps_split_with_majority_support(split_count, cluster_count):
    labels = np.repeat([0, 1, 2], [600, 350, 50])
    matrix = ConsensusMatrix([labels] * split_count + [labels.clip(max=1)] * (12 - split_count))
    expected_sizes = np.bincount(labels.clip(max=cluster_count - 1))
    assert sorted(np.bincount(matrix.assign_rows())) == sorted(expected_sizes)


def test_saved_model_with_noise_leaves_outliers_unlabelled(tmp_path):
    rng = np.random.default_rng(0)
    inliers = rng.normal(size=(400, 2)) + np.repeat([0, 8], 200)[:, None]
    X = np.vstack([inliers, rng.uniform(-60, 60, (20, 2))])
    fit = al.fit(X, 2, covariance="VEE", noise=True)
    groups = al.merge_components(fit, X)
    assert groups.n_groups == 2
    assert (groups.labels[400:] == -1).sum() >= 18
    al.Model.from_fit(fit, groups).save(tmp_path / "model.json")
    model = al.Model.load(tmp_path / "model.json")
    np.testing.assert_array_equal(model.predict(X), groups.labels)
    assert model.logpdf(X).sum() == pytest.approx(fit.loglik, abs=0.1)
