"""Microclusters: a k-means partition into many small Gaussians, which are merged into clusters."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..mixture.model import Mixture
from ..utils.arrays import FloatArray
from ..utils.jit import compile_kernel
from . import thresholds

type Labels = NDArray[np.intp]  # from 0

MAX_MICROCLUSTERS = 240
_KMEANS_STEPS = 8
_BATCH_ROWS_PER_CENTER = 30
_BLOCK_VALUES = 2**19  # of a temporary array that fits the processor's cache


def choose_microcluster_count(n_rows: int, max_count: int) -> int:
    count = max(n_rows // thresholds.ROWS_PER_MICROCLUSTER, 8)
    return max(1, min(count, max_count, n_rows // 3))


def run_kmeans(X: FloatArray, k: int, rng: np.random.Generator, min_rows: float = 1) -> Labels:
    """Return the labels of mini-batch k-means from a k-means++ start.

    A center with fewer than `min_rows` rows is dropped. scikit-learn's implementation has several
    times the overhead per call, and its own threads.
    """
    X = np.ascontiguousarray(X, np.float32)
    batch_size = _BATCH_ROWS_PER_CENTER * k
    batches = np.tile(np.arange(len(X)), (_KMEANS_STEPS, 1))
    if len(X) > batch_size:
        batches = rng.integers(len(X), size=(_KMEANS_STEPS, batch_size))
    centers = _fit_centers(X, np.vecdot(X, X), rng.random(k), batches)
    labels = _find_nearest(X, centers)
    is_large = np.bincount(labels, minlength=k) >= min_rows
    return labels if is_large.all() else _find_nearest(X, centers[is_large])


@compile_kernel
def _fit_centers(
    X: FloatArray, squared_norms: FloatArray, uniforms: FloatArray, batches: Labels
) -> FloatArray:
    """Return a center for each of `uniforms`, after a step of Lloyd's algorithm on each batch."""
    centers = np.empty((len(uniforms), X.shape[1]), np.float32)
    squared_distances = np.ones(len(X))
    for index, uniform in enumerate(uniforms):
        cumulative = squared_distances.cumsum()
        seed = np.searchsorted(cumulative, uniform * cumulative[-1])
        centers[index] = X[seed]
        products = X @ X[seed]
        for row in range(len(X)):
            distance = abs(squared_norms[row] + squared_norms[seed] - 2 * products[row])
            squared_distances[row] = min(squared_distances[row], distance) if index else distance

    for batch in batches:
        rows = X[batch]
        sizes = np.ones(len(centers), np.float32)  # the previous center counts as a row
        for row, label in enumerate(_find_nearest(rows, centers)):
            sizes[label] += 1
            for column in range(X.shape[1]):
                centers[label, column] += (rows[row, column] - centers[label, column]) / sizes[
                    label
                ]
    return centers


@compile_kernel
def _find_nearest(X: FloatArray, centers: FloatArray) -> Labels:
    products = centers @ X.T
    labels = np.zeros(len(X), np.int32)
    best_scores = np.full(len(X), -np.inf, np.float32)
    for label in range(len(centers)):
        offset = centers[label] @ centers[label] / np.float32(2)
        for row in range(len(X)):
            score = products[label, row] - offset
            labels[row] = label if score > best_scores[row] else labels[row]
            best_scores[row] = max(score, best_scores[row])
    return labels.astype(np.intp)


def partition_clusters(X: FloatArray, labels: Labels, k: int, rng: np.random.Generator) -> Labels:
    """Return about `k` microclusters, each within one cluster of `labels`.

    They are allocated by the square root of a cluster's size, and none is only a few outliers.
    """
    microclusters = np.full(len(X), -1)
    weights = np.sqrt(np.bincount(labels))
    for label, weight in enumerate(weights / weights.sum()):
        members = X[labels == label]
        count = max(1, min(round(k * weight), len(members) // 3))
        local_labels = run_kmeans(members, count, rng, min_rows=len(members) / count / 4)
        microclusters[labels == label] = microclusters.max() + 1 + local_labels
    return microclusters


def renumber_labels(labels: Labels) -> Labels:
    """Return consecutive labels from 0, in the same order."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def sort_by_label(labels: Labels) -> Labels:
    """Return the indices that sort `labels`, by NumPy's radix sort for 16-bit integers."""
    return np.argsort(labels.astype(np.int16), kind="stable")


def compute_statistics(X: FloatArray, labels: Labels, k: int | np.integer) -> FloatArray:
    """Return each label's sufficient statistics, the sum of z z' for z = (1, x).

    The shape is (k, n_columns + 1, n_columns + 1). The statistics of a union are their sum.
    """
    Z = np.column_stack([np.ones(len(X)), X[sort_by_label(labels)]])
    bounds = [0, *np.cumsum(np.bincount(labels, minlength=k)).tolist()]
    return np.array([Z[start:stop].T @ Z[start:stop] for start, stop in pairwise(bounds)])


def compute_moments(statistics: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the row counts, the means and the covariances from sufficient `statistics`."""
    sizes = statistics[..., 0, 0]
    means = statistics[..., 0, 1:] / sizes[..., None]
    second_moments = statistics[..., 1:, 1:] / sizes[..., None, None]
    return sizes, means, second_moments - means[..., :, None] * means[..., None, :]


def compute_prior_covariance(statistics: FloatArray) -> FloatArray:
    """Return the spherical covariance with the mean variance within microclusters."""
    sizes, _, covariances = compute_moments(statistics)
    n_rows, _, total_covariance = compute_moments(statistics.sum(axis=0))
    within_variance = sizes @ np.trace(covariances, axis1=1, axis2=2) / n_rows
    variance = max(within_variance, 1e-4 * np.trace(total_covariance)) + 1e-30
    return variance / len(total_covariance) * np.eye(len(total_covariance))


def fit_regularized_gaussians(X: FloatArray, labels: Labels) -> Mixture:
    """Return a Gaussian for each label, with a covariance that cannot collapse onto ties."""
    statistics = compute_statistics(X, labels, labels.max() + 1)
    sizes, means, covariances = compute_moments(statistics)
    shrinkage = (X.shape[1] / (sizes + X.shape[1]))[:, None, None]
    prior = (shrinkage + thresholds.RIDGE) * compute_prior_covariance(statistics)
    return Mixture(sizes / len(X), means, (1 - shrinkage) * covariances + prior)


def predict_microclusters(mixture: Mixture, X: FloatArray) -> Labels:
    """Return `mixture.predict(X)` by one float32 product, for well-conditioned covariances."""
    # log(weight * density) = z'Az / 2 + constant for z = (1, x), which is linear in z z'.
    precisions = np.linalg.inv(mixture.covariances)
    linear_terms = np.matvec(precisions, mixture.means)
    constants = 2 * np.log(mixture.weights) + np.linalg.slogdet(precisions)[1]
    forms = np.pad(-precisions, [(0, 0), (1, 0), (1, 0)])
    forms[:, 0] = np.c_[constants - np.vecdot(linear_terms, mixture.means), linear_terms]
    i, j = np.triu_indices(forms.shape[1])
    coefficients = (forms[:, i, j] * np.where(i == j, 0.5, 1)).T.astype(np.float32)
    Z = np.vstack([np.ones(len(X)), X.T], dtype=np.float32)
    blocks = np.array_split(Z, len(X) * (len(i) + mixture.k) // _BLOCK_VALUES + 1, axis=1)
    scores = ((block[i] * block[j]).T @ coefficients for block in blocks)
    return np.concatenate([score.argmax(axis=1) for score in scores])
