"""Model-based clustering of small tables, whose few rows rarely show a significant valley."""

from dataclasses import dataclass

import numpy as np

from ..mixture.covariances import MODELS
from ..model_selection.bic_grid import Grid, bic_grid
from ..utils.arrays import FloatArray
from . import thresholds
from .consensus import Consensus, compute_jaccard_indices, find_consensus
from .microclusters import Labels, renumber_labels
from .partition import MixturePartitioner, Partitioner, build_component_tree

MAX_UNCONSTRAINED_COLUMNS = 12  # with more, the six models from EVE to VVV are not tried
_MAX_K = 9


@dataclass(frozen=True, eq=False)
class MixtureCandidates:
    """Gaussian mixtures of a table's z-scores, for each k and covariance model."""

    z_scores: FloatArray
    grid: Grid

    @classmethod
    def from_features(cls, X: FloatArray) -> MixtureCandidates:
        z_scores = (X - X.mean(axis=0)) / X.std(axis=0).clip(1e-12)
        is_wide = X.shape[1] > MAX_UNCONSTRAINED_COLUMNS
        models = MODELS[: MODELS.index("EVE")] if is_wide else MODELS
        return cls(z_scores, bic_grid(z_scores, ks=range(1, _MAX_K + 1), covariances=models))

    def predict(self, k: int) -> Labels:
        """Return each row's component in the best mixture of `k`, or zeros if there is none."""
        fits = [fit for fit in self.grid.fits if fit.k == k]
        if not fits:
            return np.zeros(len(self.z_scores), np.intp)
        return renumber_labels(min(fits, key=lambda fit: fit.bic).mixture.predict(self.z_scores))

    def improve_clusters(
        self, partitioner: Partitioner, consensus: Consensus, overlap: float, seed: int
    ) -> tuple[Partitioner, Consensus]:
        """Return the consensus of merged mixtures if it has more clusters, or more stable ones."""
        fit = self.grid.best
        overlap *= thresholds.MIXTURE_OVERLAP_FACTOR
        tree = build_component_tree(self.z_scores, fit.mixture, overlap)
        candidates = [(partitioner, consensus)]
        if tree.n_clusters > consensus.stable_count:
            partitioner = MixturePartitioner(self.z_scores, fit.covariance, fit.k + 1, overlap)
            candidates.append((partitioner, find_consensus(partitioner, seed)))
        partitioner, consensus = max(
            candidates, key=lambda pair: (pair[1].n_clusters, pair[1].stable_count)
        )

        if np.bincount(consensus.labels).min() < thresholds.SMALL_CLUSTER_ROWS:
            k = consensus.n_clusters
            labels = self.predict(k)
            jaccard_indices = compute_jaccard_indices(consensus.labels, k, labels)
            if labels.max() + 1 == k and jaccard_indices.min() > 0.5:
                consensus = consensus._replace(labels=labels)
        return partitioner, consensus
