"""Single runs of clustering, each on a subsample of the rows. `consensus` combines many."""

from dataclasses import dataclass, replace

import numpy as np

from ..mixture.model import Mixture
from ..model_selection.bic_grid import bic_grid
from ..utils.arrays import BoolArray, FloatArray
from . import thresholds
from .agglomeration import Tree, build_tree
from .features import MAX_PILOT_COMPONENTS, compute_whitening_matrix
from .microclusters import (
    MAX_MICROCLUSTERS,
    Labels,
    choose_microcluster_count,
    compute_moments,
    compute_statistics,
    fit_regularized_gaussians,
    predict_microclusters,
    renumber_labels,
    run_kmeans,
)
from .split_evidence import SplitCriterion, find_column_valleys


@dataclass(frozen=True, eq=False)
class MicroclusterPartitioner:
    """Clusters rows by merging k-means microclusters, and then splitting at markers' valleys."""

    X: FloatArray
    is_above_valley: BoolArray  # (n_rows, n_gates)
    whitening_matrix: FloatArray  # an initial estimate
    criterion: SplitCriterion
    microcluster_count: int

    def select_rows(self, rows: Labels) -> MicroclusterPartitioner:
        X = self.X[rows]
        return replace(self, X=X - X.mean(axis=0), is_above_valley=self.is_above_valley[rows])

    def partition(self, rng: np.random.Generator) -> Labels:
        """Return the cluster of every row, as learned from a random subsample."""
        training_rows = _draw_training_rows(len(self.X), rng)
        X = self.X[training_rows]
        whitening_matrix = self._estimate_whitening_matrix(X, rng)
        whitened = self.X @ whitening_matrix
        training = whitened[training_rows]
        k = choose_microcluster_count(len(X), self.microcluster_count)
        max_k = min(2 * choose_microcluster_count(len(X), MAX_MICROCLUSTERS // 2), len(X) // 3)
        while True:
            mixture = fit_regularized_gaussians(training, run_kmeans(training, k, rng))
            microclusters = predict_microclusters(mixture, whitened)
            # A microcluster without a training row gives its other rows to the preceding one.
            is_used = np.bincount(microclusters[training_rows], minlength=k) > 0
            microclusters = (np.cumsum(is_used) - 1).clip(0)[microclusters]
            tree = build_tree(
                X,
                whitening_matrix,
                microclusters[training_rows],
                criterion=self.criterion,
                is_above_valley=self.is_above_valley[training_rows],
            )
            if 2 * tree.n_clusters <= k or 2 * k > max_k:
                labels = renumber_labels(tree.cut(tree.n_clusters)[microclusters])
                return split_at_valleys(self.X, labels, training_rows, self.criterion)
            k *= 2

    def _estimate_whitening_matrix(self, X: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return a new estimate from k-means, so that no one fit's error affects every run."""
        n_rows, n_columns = X.shape
        if n_rows < 3 * n_columns:
            return self.whitening_matrix
        X = X[: max(2000, 50 * n_columns)]
        k = min(max(len(X) // (2 * thresholds.ROWS_PER_MICROCLUSTER), 3), MAX_PILOT_COMPONENTS)
        labels = run_kmeans(X @ self.whitening_matrix, k, rng)
        sizes, _, covariances = compute_moments(compute_statistics(X, labels, labels.max() + 1))
        return compute_whitening_matrix(np.average(covariances, axis=0, weights=sizes), X)


@dataclass(frozen=True, eq=False)
class MixturePartitioner:
    """Clusters rows by merging the components of the Gaussian mixture that BIC selects."""

    X: FloatArray
    covariance: str
    max_k: int
    overlap: float

    def select_rows(self, rows: Labels) -> MixturePartitioner:
        return replace(self, X=self.X[rows])

    def partition(self, rng: np.random.Generator) -> Labels:
        """Return the cluster of every row, as learned from a random subsample."""
        X = self.X[_draw_training_rows(len(self.X), rng)]
        ks = range(1, self.max_k + 1)
        covariances = [self.covariance, "spherical"]  # the second for samples with too few rows
        mixture = bic_grid(X, ks=ks, covariances=covariances).best.mixture
        tree = build_component_tree(X, mixture, self.overlap)
        return renumber_labels(tree.cut(tree.n_clusters)[mixture.predict(self.X)])


type Partitioner = MicroclusterPartitioner | MixturePartitioner


def _draw_training_rows(n_rows: int, rng: np.random.Generator) -> Labels:
    return rng.permutation(n_rows)[: round(thresholds.SUBSAMPLE_PROPORTION * n_rows)]


def build_component_tree(X: FloatArray, mixture: Mixture, overlap: float) -> Tree:
    """Return the tree of the components of `mixture`. The columns of `X` have a common unit."""
    # Each mean counts as a row, because a component may be the most probable one for no row.
    labels = np.append(mixture.predict(X), np.arange(mixture.k))
    centered = np.vstack([X, mixture.means]) - X.mean(axis=0)
    whitening_matrix = compute_whitening_matrix(mixture.pooled_covariance, centered)
    criterion = SplitCriterion.from_table(X, overlap)
    return build_tree(centered, whitening_matrix, labels, criterion=criterion)


def split_at_valleys(
    X: FloatArray, labels: Labels, training_rows: Labels, criterion: SplitCriterion
) -> Labels:
    """Return `labels`, split recursively until no cluster has a clear valley in any column.

    This corrects microclusters that span a narrow valley, and merges that follow from them.
    """
    labels = labels.copy()
    pending = list(range(labels.max() + 1))
    while pending:
        label = pending.pop()
        members = X[training_rows[labels[training_rows] == label]]
        if len(members) < 2 * thresholds.ROWS_PER_MICROCLUSTER:
            continue
        # One more standard error allows for the search over all columns and positions.
        ratios, positions = find_column_valleys(members.T.copy(), thresholds.MIN_VALLEY_Z + 1.0)
        column = ratios.argmin()
        if ratios[column] < criterion.max_valley_ratio:
            new_label = int(labels.max()) + 1
            labels[(labels == label) & (X[:, column] > positions[column])] = new_label
            pending += [label, new_label]
    return labels
