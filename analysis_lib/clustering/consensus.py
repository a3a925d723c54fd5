"""Consensus clustering: the clusters that recur in a majority of resamples, found recursively."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..utils.arrays import FloatArray
from ..utils.parallel import map_in_threads
from ..utils.progress import create_progress_bar
from ..utils.random_streams import spawn_rng
from . import thresholds
from .microclusters import Labels, renumber_labels
from .partition import MicroclusterPartitioner, Partitioner

# Rows times (columns + 15) squared. A larger table gets only the minimum number of resamples.
_MAX_EXTENDED_WORK = 7.5e7
_SCREENING_RESAMPLES = 2  # if none of these divides a cluster, it is not searched further
_MAX_DEPTH = 3  # of the recursion


class Consensus(NamedTuple):
    labels: Labels
    resamples: Sequence[Labels]  # each resample's cluster of every row

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def stable_count(self) -> int:
        match = partial(compute_jaccard_indices, self.labels, self.n_clusters)
        stability = np.mean(list(map(match, self.resamples)), axis=0)
        return int(np.sum(stability >= thresholds.MIN_STABILITY))


def _run_resamples(partitioner: Partitioner, indices: range, *seed_key: int) -> Iterator[Labels]:
    """Yield the partitions of the resamples with these `indices`."""

    def run_resample(index: int) -> Labels:
        return partitioner.partition(spawn_rng(*seed_key, index)).astype(np.int16)

    return map_in_threads(run_resample, indices)


def find_consensus(partitioner: Partitioner, seed: int) -> Consensus:
    """Return the clusters that most resamples have. If the vote is close, resamples are added."""
    n_rows, n_columns = partitioner.X.shape
    is_large = n_rows * (n_columns + 15) ** 2 > _MAX_EXTENDED_WORK
    max_resamples = thresholds.MIN_RESAMPLES if is_large else thresholds.MAX_RESAMPLES
    resamples: list[Labels] = []
    with create_progress_bar("groups", max_resamples, "resample") as progress_bar:
        for start in range(0, max_resamples, thresholds.MIN_RESAMPLES):
            indices = range(start, start + thresholds.MIN_RESAMPLES)
            for resample in _run_resamples(partitioner, indices, seed, 3):
                resamples.append(resample)
                progress_bar.update()
            matrix = ConsensusMatrix(resamples)
            if matrix.is_decided:
                break
    return Consensus(matrix.assign_rows(), resamples)


def refine_clusters(
    consensus: Consensus,
    partitioner: MicroclusterPartitioner,
    seed: int,
    path: tuple[int, ...] = (),
) -> Consensus:
    """Return `consensus` with each cluster replaced by the consensus of its own rows.

    A rare population gets its own microclusters only when its neighbor is searched alone. `path`
    has the labels of the enclosing clusters.
    """

    def search_cluster(label: int) -> Consensus | None:
        rows = np.flatnonzero(consensus.labels == label)
        if len(rows) < 3 * thresholds.ROWS_PER_MICROCLUSTER:
            return None
        local = replace(
            partitioner.select_rows(rows),
            is_above_valley=np.zeros((len(rows), 0), bool),  # those valleys are the whole table's
            microcluster_count=thresholds.SUBCLUSTER_MICROCLUSTER_COUNT,
        )
        seed_key = (seed, 4, *path, label)
        resamples = list(_run_resamples(local, range(_SCREENING_RESAMPLES), *seed_key))
        if not np.any(resamples):
            return None
        indices = range(_SCREENING_RESAMPLES, thresholds.MIN_RESAMPLES)
        resamples += _run_resamples(local, indices, *seed_key)
        result = Consensus(ConsensusMatrix(resamples).assign_rows(), resamples)
        if result.n_clusters == 1 or len(path) + 1 == _MAX_DEPTH:
            return result
        return refine_clusters(result, local, seed, (*path, label))

    labels = consensus.labels
    resamples = consensus.resamples
    for label, result in enumerate(map_in_threads(search_cluster, range(consensus.n_clusters))):
        if result:
            rows = np.flatnonzero(consensus.labels == label)
            labels = _insert_subclusters(labels, rows, result.labels)
            pairs = zip(resamples, cycle(result.resamples))
            resamples = [_insert_subclusters(outer, rows, inner) for outer, inner in pairs]
    return Consensus(labels, resamples)


def _insert_subclusters(labels: Labels, rows: Labels, sublabels: Labels) -> Labels:
    """Return `labels` with a new label for each subcluster of `rows` but the largest."""
    is_new = sublabels != np.bincount(sublabels).argmax()
    labels = labels.copy()
    labels[rows[is_new]] = labels.max() + 1 + sublabels[is_new]
    return renumber_labels(labels).astype(labels.dtype)


def count_clusters(labels: Labels) -> int:
    """Return the number of clusters in a resample, without fragments of a few rows."""
    min_rows = min(thresholds.MIN_CLUSTER_ROWS, len(labels) / 10)
    return int(np.sum(np.bincount(labels) >= min_rows))


def compute_contingency_table(labels: Labels, n_clusters: int, other_labels: Labels) -> NDArray:
    """Return the row counts by label and other label, with shape (n_clusters, n_other)."""
    n_other = int(other_labels.max()) + 1
    cells = labels.astype(np.intp) * n_other + other_labels
    return np.bincount(cells, minlength=n_clusters * n_other).reshape(n_clusters, n_other)


def compute_jaccard_indices(labels: Labels, n_clusters: int, other_labels: Labels) -> FloatArray:
    """Return each cluster's largest Jaccard index with a union of clusters of `other_labels`.

    The index depends only on the cluster's rows, and so not on where the tree is cut.
    """
    intersections = compute_contingency_table(labels, n_clusters, other_labels)
    other_sizes = intersections.sum(axis=0)
    # The best union consists of the other clusters with the highest precision.
    order = np.argsort(-intersections / other_sizes.clip(1), axis=1)
    inside = np.take_along_axis(intersections, order, axis=1).cumsum(axis=1)
    outside = other_sizes[order].cumsum(axis=1) - inside
    return (inside / (inside[:, -1:] + outside).clip(1)).max(axis=1)


class ConsensusMatrix:
    """The overlaps between resamples' clusters. The candidates are those of the first resamples."""

    def __init__(self, resamples: Sequence[Labels]) -> None:
        self.resample_count = len(resamples)
        offsets = np.cumsum([0, *(labels.max() + 1 for labels in resamples)])
        cluster_ids = (np.transpose(resamples) + offsets[:-1]).ravel()
        row_starts = np.arange(0, len(cluster_ids) + 1, len(resamples))
        ones = np.ones(len(cluster_ids), np.float32)
        self.membership = sparse.csr_array((ones, cluster_ids, row_starts))  # rows by clusters

        candidate_count = offsets[thresholds.MIN_RESAMPLES]
        intersections = (self.membership[:, :candidate_count].T @ self.membership).toarray()
        sizes = np.bincount(cluster_ids)
        jaccard = intersections / (sizes[:candidate_count, None] + sizes - intersections).clip(1)
        by_resample = np.split(jaccard, offsets[1:-1], axis=1)
        self.best_matches = np.transpose([block.argmax(axis=1) for block in by_resample])
        self.best_matches += offsets[:-1]
        self.stability = np.take_along_axis(jaccard, self.best_matches, axis=1).mean(axis=1)
        self.proportions = intersections / intersections.sum(axis=1, keepdims=True).clip(1)

    def select_clusters(self, min_support: float) -> list[int]:
        """Return the candidates, from the most stable down, that have over `min_support`.

        A candidate's support is the proportion of its rows, over all resamples, that lie outside
        the best matches of the candidates already selected.
        """
        is_unmatched = np.ones(self.proportions.shape[1], bool)
        selected = []
        for candidate in np.argsort(-self.stability, kind="stable"):
            if self.proportions[candidate] @ is_unmatched > min_support + 1e-6:
                is_unmatched[self.best_matches[candidate]] = False
                selected.append(candidate)
        return selected

    @property
    def is_decided(self) -> bool:
        """Whether the count is the same for any majority within two standard errors of a half."""
        margin = 1 / np.sqrt(self.resample_count)
        return len(self.select_clusters(0.5 - margin)) == len(self.select_clusters(0.5 + margin))

    def assign_rows(self) -> Labels:
        """Return, for each row, the selected cluster whose matches contain it most often."""
        matches = self.best_matches[self.select_clusters(0.5)]
        weights = np.zeros((self.proportions.shape[1], len(matches)), np.float32)
        weights[matches, np.arange(len(matches))[:, None]] = 1
        votes = self.membership @ (weights / weights.sum(axis=1, keepdims=True).clip(1))
        sizes = np.bincount(votes.argmax(axis=1), minlength=len(matches))
        is_large = sizes >= min(thresholds.MIN_CLUSTER_ROWS, len(votes) / 10, int(sizes.max()))
        return votes[:, is_large].argmax(axis=1)
