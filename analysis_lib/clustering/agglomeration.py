"""Agglomerative clustering of microclusters, by reciprocal nearest neighbors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..utils.arrays import BoolArray, FloatArray
from ..utils.validation import check_integer
from . import thresholds
from .microclusters import (
    Labels,
    compute_moments,
    compute_prior_covariance,
    compute_statistics,
    sort_by_label,
)
from .split_evidence import SplitCriterion, SplitEvidence, measure_projections

_NEIGHBOR_COUNT = 3  # of each set, with which its evidence is measured
_VALLEY_COST = 2  # added to the log cost of a merge across an empty valley
_GUIDE_COST = 100  # added to it between sets with different `guide_labels`
_SEPARATED_COST = 1000  # added to it, so that separated sets merge after all others


class Split(NamedTuple):
    """A merge of two nodes, numbered as in SciPy's linkage: the microclusters, then the merges."""

    left: int
    right: int
    separation: float
    valley_ratio: float
    is_separated: bool


@dataclass(frozen=True, eq=False)
class Tree:
    splits: tuple[Split, ...]  # in ascending order of cost, so the root is last

    @property
    def n_clusters(self) -> int:
        """The cut above which the separated splits most outnumber the others.

        In many dimensions, two microclusters of one population can be separated, because the rows
        between them belong to others. The merges that follow theirs then have no valley.
        """
        votes = [1 if split.is_separated else -1 for split in reversed(self.splits)]
        return 1 + int(np.cumsum([0, *votes]).argmax())

    def cut(self, n_clusters: int) -> Labels:
        """Return the node that contains each microcluster, when there are `n_clusters`."""
        leaf_count = len(self.splits) + 1
        check_integer("n_groups", n_clusters, 1, leaf_count)
        nodes = np.arange(2 * leaf_count - 1)
        for node in reversed(range(leaf_count, 2 * leaf_count - n_clusters)):
            split = self.splits[node - leaf_count]
            nodes[[split.left, split.right]] = nodes[node]
        return nodes[:leaf_count]


class _ActiveSets:
    """The sets of microclusters that remain to be merged."""

    def __init__(
        self, X: FloatArray, whitening_matrix: FloatArray, labels: Labels, is_above: BoolArray
    ) -> None:
        k = labels.max() + 1
        blocks = 2 * labels  # two folds in each microcluster
        blocks[sort_by_label(labels)[::2]] += 1
        order = sort_by_label(blocks)
        blocks = blocks[order]
        whitened = X[order] @ whitening_matrix
        by_fold = compute_statistics(whitened, blocks, 2 * k).reshape(k, 2, -1, X.shape[1] + 1)
        totals = by_fold.sum(axis=1)
        self.columns = np.ascontiguousarray(whitened.T, np.float32)
        self.fold_starts = np.append(0, np.cumsum(np.bincount(blocks, minlength=2 * k)))
        self.prior_covariance = compute_prior_covariance(totals)
        self.unwhitening_matrix = np.linalg.inv(whitening_matrix)
        self.set_ids = np.arange(k)  # of each microcluster
        # These have one entry for each set.
        self.nodes = np.arange(k)
        self.statistics = totals
        self.fold_statistics = by_fold + 1e-6 * totals[:, None]  # a fold may be empty
        self.rows_above = np.array([np.bincount(labels, mask) for mask in is_above.T]).T
        self.rows_above = self.rows_above.reshape(k, -1)

    def compute_costs(self) -> FloatArray:
        """Return the log of each pair's squared separation times the root of its harmonic size.

        The size prevents chaining, as in Ward's linkage, and the root preserves rare clusters.
        """
        sizes, means, covariances = compute_moments(self.statistics)
        differences = means - means[:, None]
        variances = np.vecdot(differences @ (covariances + self.prior_covariance), differences)
        squared_separations = np.vecdot(differences, differences) ** 2
        squared_separations /= variances + variances.T + 1e-300
        costs = np.log(squared_separations / np.sqrt(1 / sizes + 1 / sizes[:, None]) + 1e-20)
        np.fill_diagonal(costs, np.inf)
        return costs

    def measure_pairs(self, a: Labels, b: Labels) -> SplitEvidence:
        """Return the evidence for the sets at the indices `a` against those at `b`."""
        # Each fold estimates Fisher's discriminant axis for the rows of the other fold.
        _, means_a, covariances_a = compute_moments(self.fold_statistics[a])
        _, means_b, covariances_b = compute_moments(self.fold_statistics[b])
        differences = means_b - means_a
        within = (covariances_a + covariances_b) / 2 + thresholds.RIDGE * self.prior_covariance
        axes = np.linalg.solve(within, differences[..., None])[..., 0]
        axes /= np.vecdot(axes, differences)[..., None] + 1e-18
        pairs = self.nodes[np.column_stack([a, b])]
        separation, valley_ratio, valley_z, border_ratio = measure_projections(
            self.columns, self.fold_starts, self.set_ids, pairs, axes, np.vecdot(axes, means_a)
        )

        sizes = self.statistics[:, 0, 0]
        proportions_above = self.rows_above / sizes[:, None]
        gate_sides = np.sign(proportions_above - 0.5)
        gate_sides *= np.abs(proportions_above - 0.5) >= thresholds.MIN_GATE_AGREEMENT - 0.5
        return SplitEvidence(
            separation=separation,
            valley_ratio=valley_ratio,
            valley_z=valley_z,
            border_ratio=border_ratio,
            smaller_size=np.minimum(sizes[a], sizes[b]),
            distance=np.linalg.norm(differences.mean(axis=1) @ self.unwhitening_matrix, axis=1),
            is_across_gate=(gate_sides[a] * gate_sides[b] < 0).any(axis=1),
        )

    def merge(self, a: Labels, b: Labels, new_nodes: Labels) -> None:
        parents = np.arange(new_nodes.max())
        parents[self.nodes[a]] = new_nodes
        parents[self.nodes[b]] = new_nodes
        self.set_ids = parents[self.set_ids]
        self.nodes[a] = new_nodes
        self.statistics[a] += self.statistics[b]
        self.fold_statistics[a] += self.fold_statistics[b]
        self.rows_above[a] += self.rows_above[b]
        remaining = np.delete(np.arange(len(self.nodes)), b)
        self.nodes = self.nodes[remaining]
        self.statistics = self.statistics[remaining]
        self.fold_statistics = self.fold_statistics[remaining]
        self.rows_above = self.rows_above[remaining]


def build_tree(
    X: FloatArray,
    whitening_matrix: FloatArray,
    labels: Labels,
    *,
    criterion: SplitCriterion | None = None,
    is_above_valley: BoolArray | None = None,
    clusters: Labels | int = 0,
    guide_labels: Labels | int = 0,
) -> Tree:
    """Return the tree of the microclusters `labels`, in which separated sets merge last.

    Sets are separated if they satisfy `criterion` or, without one, if they differ in `clusters`.
    Within a cluster, sets that differ in `guide_labels` merge last. `is_above_valley` has a column
    for each valley gate that the criterion may use.
    """
    if is_above_valley is None:
        is_above_valley = np.zeros((len(X), 0), bool)
    sets = _ActiveSets(X, whitening_matrix, labels, is_above_valley)
    leaf_count = len(sets.nodes)
    node_count = 2 * leaf_count - 1
    node_labels = np.zeros((2, node_count), np.intp)  # a union of labels gets a negative one
    node_labels[0, labels] = clusters
    node_labels[1, labels] = guide_labels
    heights = np.full(node_count, -np.inf)
    # For each pair of nodes, the last three fields of `Split`; NaN until it is measured
    measurements = np.full((3, node_count, node_count), np.nan)
    splits: list[Split] = []

    while len(sets.nodes) > 1:
        nodes = sets.nodes
        indices = np.arange(len(nodes))
        is_different = node_labels[:, None, nodes] != node_labels[:, nodes, None]
        costs = sets.compute_costs()
        costs += np.where(is_different[0], _SEPARATED_COST, _GUIDE_COST * is_different[1])
        is_neighbor = np.zeros(costs.shape, bool)
        is_neighbor[indices[:, None], np.argsort(costs)[:, :_NEIGHBOR_COUNT]] = True
        is_unmeasured = np.isnan(measurements[0, nodes[:, None], nodes])
        a, b = np.nonzero(np.triu(is_neighbor | is_neighbor.T, 1) & is_unmeasured)
        if len(a):
            evidence = sets.measure_pairs(a, b)
            is_accepted = np.zeros(len(a), bool)
            if criterion:
                is_accepted = criterion.is_satisfied(evidence, len(X))
            values = [evidence.separation, evidence.valley_ratio, is_accepted]
            measurements[:, nodes[a], nodes[b]] = values
            measurements[:, nodes[b], nodes[a]] = values

        separations, ratios, is_accepted = measurements[:, nodes[:, None], nodes]
        costs += _SEPARATED_COST * is_accepted + _VALLEY_COST * (1 - ratios)
        costs[np.isnan(costs)] = np.inf
        nearest = costs.argmin(axis=1)
        min_costs = costs.min(axis=1)
        is_reciprocal = (nearest[nearest] == indices) & (nearest > indices)
        is_separated = min_costs > _SEPARATED_COST / 2
        a = np.flatnonzero(is_reciprocal & (~is_separated | is_separated.all()))
        new_nodes = leaf_count + len(splits) + np.arange(len(a))
        for node, i, j in zip(new_nodes, a, nearest[a], strict=True):
            splits.append(
                Split(nodes[i], nodes[j], separations[i, j], ratios[i, j], is_separated[i])
            )
            heights[node] = max(min_costs[i], heights[nodes[i]], heights[nodes[j]])
            node_labels[:, node] = np.where(is_different[:, i, j], -node, node_labels[:, nodes[i]])
        sets.merge(a, nearest[a], new_nodes)

    order = np.argsort(heights[leaf_count:], kind="stable")
    new_ids = np.append(np.arange(leaf_count), leaf_count + np.argsort(order)).tolist()
    ordered = (splits[index] for index in order)
    return Tree(tuple(Split(new_ids[a], new_ids[b], *fields) for a, b, *fields in ordered))
