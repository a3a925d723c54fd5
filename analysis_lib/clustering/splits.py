"""The table of a tree's splits, with the evidence for each."""

import numpy as np
import pandas as pd

from ..utils.arrays import BoolArray
from ..utils.formatting import format_list
from . import thresholds
from .annotation import standardize_medians
from .cluster_labels import Membership
from .cluster_search import ClusterSearch
from .consensus import compute_contingency_table
from .microclusters import Labels

_SPLITS_BEYOND_CUT = 3
_MAX_MARKERS = 3
_COLUMNS = {
    "groups": int,
    "applied": bool,
    "left": str,
    "right": str,
    "left_rows": int,
    "right_rows": int,
    "markers": str,
    "separation": float,
    "valley_depth": float,
    "support": float,
}


def tabulate_splits(search: ClusterSearch, membership: Membership, labels: Labels) -> pd.DataFrame:
    """Return `Grouping.splits`. `labels` are the clusters of the fitted rows, from 1."""
    tree = search.tree
    sample = search.prepared.transformed
    n_clusters = len(membership.names)
    split_count = min(n_clusters - 1 + _SPLITS_BEYOND_CUT, len(tree.splits))
    # A row's microcluster is the most probable one within its cluster, so that the sides nest.
    is_in_cluster = membership.component_groups == labels[:, None]
    microclusters = np.where(is_in_cluster, search.mixture.marginal_proba(sample), -1).argmax(
        axis=1
    )
    contingency_tables = [
        compute_contingency_table(microclusters, search.mixture.k, resample)
        for resample in search.consensus.resamples
    ]

    records = []
    for count, split in enumerate(tree.splits[::-1][:split_count], 2):
        sides = tree.cut(count) == np.array([[split.left], [split.right]])  # (2, n_microclusters)
        sides = sides[np.argsort(-sides[:, microclusters].sum(axis=1), kind="stable")]
        row_masks = sides[:, microclusters]
        is_applied = count <= n_clusters
        prefix = "" if is_applied else "part of "
        names = [
            prefix + format_list(np.unique(membership.component_groups[side]), n_clusters)
            for side in sides
        ]
        markers = _describe_differences(sample, row_masks)
        support = np.mean([_is_recovered(sides @ table) for table in contingency_tables])
        evidence = split.separation, 1 - split.valley_ratio, support
        records.append((count, is_applied, *names, *row_masks.sum(axis=1), markers, *evidence))
    return pd.DataFrame(records, columns=list(_COLUMNS)).astype(_COLUMNS)


def _is_recovered(counts: np.ndarray) -> bool:
    """Return whether a resample's clusters separate two sides. `counts` is (2, n_clusters)."""
    proportions = counts / counts.sum(axis=1, keepdims=True).clip(1)
    is_matched = proportions > proportions[::-1]  # each cluster goes to one side
    return bool((proportions * is_matched).sum(axis=1).min() >= thresholds.MIN_RECOVERY)


def _describe_differences(sample: pd.DataFrame, row_masks: BoolArray) -> str:
    """Return the markers in which the right side differs most, as in "CD4 higher, CD8 lower"."""
    is_included = row_masks.any(axis=0)
    side_labels = row_masks[1, is_included].astype(np.intp)
    left, right = standardize_medians(sample[is_included], side_labels, pd.RangeIndex(2))
    effects = pd.Series(right - left, sample.columns)
    largest = effects.abs().nlargest(_MAX_MARKERS)
    names = largest.index[largest >= largest.max() / 2]
    return ", ".join(f"{name} {'higher' if effects[name] > 0 else 'lower'}" for name in names)
