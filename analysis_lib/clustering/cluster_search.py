"""The procedure behind `find_groups`: from a table to clusters, their tree and their model."""

from dataclasses import dataclass

import numpy as np

from ..io.table import Table
from ..mixture.model import Mixture
from ..preprocessing.transform_selection import TransformSpecs
from ..utils.parallel import limit_blas_threads
from ..utils.random_streams import spawn_rng, subsample_rows
from ..utils.validation import InputError
from . import thresholds
from .agglomeration import Tree, build_tree
from .aligned_rows import AlignedRows
from .consensus import Consensus, find_consensus, refine_clusters
from .features import Features, compute_features
from .microclusters import (
    Labels,
    choose_microcluster_count,
    fit_regularized_gaussians,
    partition_clusters,
    predict_microclusters,
    renumber_labels,
)
from .partition import (
    MicroclusterPartitioner,
    Partitioner,
)
from .preparation import PreparedRows, prepare_rows
from .small_tables import MixtureCandidates
from .split_evidence import SplitCriterion


@dataclass(frozen=True, eq=False)
class ClusterSearch:
    """The part of a `Grouping` that does not depend on where the tree is cut."""

    table: Table
    aligned_rows: AlignedRows | None
    prepared: PreparedRows
    overlap: float
    seed: int
    partitioner: Partitioner
    consensus: Consensus
    mixture: Mixture  # of the microclusters, on the transformed scale
    tree: Tree


def search_clusters(
    table: Table,
    aligned_rows: AlignedRows | None,
    *,
    min_clusters: int,
    overlap: float,
    transform: TransformSpecs,
    cofactor: float | None,
    n_rows: int,
    seed: int,
) -> ClusterSearch:
    """Return the clusters of `table`, or of its `aligned_rows`. See `find_groups`.

    The tree can be cut into at least `min_clusters` clusters.
    """
    if aligned_rows:
        sample = aligned_rows.sample_balanced(n_rows, seed)
    else:
        row_indices = np.flatnonzero(~table.is_duplicate_row)
        sample = table.markers.iloc[subsample_rows(row_indices, n_rows or len(row_indices), seed)]
    prepared = prepare_rows(sample, table.markers, transform, cofactor)
    min_rows = max(6, 3 * min_clusters)
    if len(prepared.raw) < min_rows:
        raise InputError(
            f"Too few rows: clustering requires at least {min_rows}; got {len(prepared.raw)}."
        )

    rng = spawn_rng(seed, 2)
    with limit_blas_threads():
        features = compute_features(prepared, rng)
        partitioner, consensus = _cluster_microclusters(prepared, features, overlap, seed)
        guide_labels = np.zeros_like(consensus.labels)
        n_fitted, n_columns = prepared.raw.shape
        if n_fitted < thresholds.SMALL_TABLE_ROWS and n_columns > 1:
            mixtures = MixtureCandidates.from_features(features.continuous)
            partitioner, consensus = mixtures.improve_clusters(
                partitioner, consensus, overlap, seed
            )
            guide_labels = mixtures.predict(consensus.n_clusters + 1)
        mixture, tree = _fit_model(features, consensus, guide_labels, min_clusters, rng)
    return ClusterSearch(
        table=table,
        aligned_rows=aligned_rows,
        prepared=prepared,
        overlap=overlap,
        seed=seed,
        partitioner=partitioner,
        consensus=consensus,
        mixture=mixture,
        tree=tree,
    )


def _cluster_microclusters(
    prepared: PreparedRows, features: Features, overlap: float, seed: int
) -> tuple[Partitioner, Consensus]:
    X = features.continuous
    partitioner = MicroclusterPartitioner(
        X=X,
        is_above_valley=prepared.is_above_valley,
        whitening_matrix=features.whitening_matrix,
        criterion=SplitCriterion.from_table(X, overlap),
        microcluster_count=thresholds.MICROCLUSTER_COUNT,
    )
    consensus = refine_clusters(find_consensus(partitioner, seed), partitioner, seed)
    if X.shape[1] == 1:  # the clusters agree with the column's verdict
        (profile,) = prepared.profiles.values()
        positions = [valley.position for valley in profile.valleys]
        labels = renumber_labels(np.searchsorted(positions, prepared.raw.to_numpy().ravel()))
        consensus = consensus._replace(labels=labels)
    return partitioner, consensus


def _fit_model(
    features: Features,
    consensus: Consensus,
    guide_labels: Labels,
    min_clusters: int,
    rng: np.random.Generator,
) -> tuple[Mixture, Tree]:
    """Return the mixture of microclusters within the clusters, and their tree."""
    X = features.standardized
    k = choose_microcluster_count(len(X), thresholds.MICROCLUSTER_COUNT)
    k = max(k, 2 * min_clusters, 2 * consensus.n_clusters)
    whitened = X @ features.whitening_matrix
    strata = renumber_labels(consensus.labels * (guide_labels.max() + 1) + guide_labels)
    labels = partition_clusters(whitened, strata, k, rng)
    mixture = fit_regularized_gaussians(whitened, labels)
    # A microcluster that is most probable for no row would be an empty cluster in a fine cut.
    is_used = np.isin(labels, predict_microclusters(mixture, whitened))
    labels = renumber_labels(labels[is_used])
    mixture = fit_regularized_gaussians(whitened[is_used], labels)
    tree = build_tree(
        X[is_used],
        features.whitening_matrix,
        labels,
        clusters=consensus.labels[is_used],
        guide_labels=guide_labels[is_used],
    )
    to_transformed = np.linalg.inv(features.whitening_matrix) * features.units
    means = mixture.means @ to_transformed + features.center
    covariances = to_transformed.T @ mixture.covariances @ to_transformed
    return Mixture(mixture.weights, means, covariances, features.names), tree
