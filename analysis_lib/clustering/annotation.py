"""Names of clusters. Plus and minus refer to a marker's gate; high and low, to other clusters."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from ..utils.arrays import FloatArray
from ..utils.formatting import format_number
from . import thresholds
from .microclusters import Labels

_MAX_POSITIVE_TERMS = 3
_MAX_TERMS = 4  # before any that tell equal names apart

type Terms = dict[int, str]  # the suffix of each column that occurs in a name


def name_clusters(
    sample: pd.DataFrame,
    labels: Labels,
    medians: pd.DataFrame,
    compute_gate_signs: Callable[[str], FloatArray] | None = None,
) -> tuple[list[str], tuple[str, ...]]:
    """Return a name for each cluster, such as "CD3+ CD45 high CD8-", and the markers in them.

    `sample` has transformed rows, and `medians` the clusters' medians in the original units.
    `compute_gate_signs` returns 1 for a cluster above a marker's gate, -1 below it, or else 0.
    """
    if len(medians) == 1:
        return ["all rows"], ()
    scores = standardize_medians(sample, labels, medians.index)
    ranges = np.ptp(scores, axis=0)
    is_informative = ranges >= ranges.max().clip(max=thresholds.MIN_NAMING_SDS)
    gate_signs = np.zeros_like(scores)
    for column in np.flatnonzero(is_informative) if compute_gate_signs else ():
        gate_signs[:, column] = compute_gate_signs(sample.columns[column])  # type: ignore[misc]
    is_gated = np.ptp(gate_signs, axis=0) == 2  # the gate separates some clusters from others
    relative_signs = np.sign(scores - list(map(_find_widest_gap, scores.T))) * is_informative
    signs = np.where(is_gated, gate_signs, relative_signs)
    suffixes = np.where(
        is_gated, np.where(signs > 0, "+", "-"), np.where(signs > 0, " high", " low")
    )

    all_terms = []
    for cluster, cluster_signs in enumerate(signs):
        specificity = cluster_signs * (scores[cluster] - scores.mean(axis=0))
        ranking = np.lexsort((-specificity, ~is_gated, -cluster_signs))
        columns = _select_markers(ranking[cluster_signs[ranking] != 0], cluster_signs, signs)
        columns.sort(key=lambda column: (-cluster_signs[column], not is_gated[column], column))
        all_terms.append({column: suffixes[cluster, column] for column in columns})
    _distinguish_equal_names(all_terms, scores, medians.to_numpy())
    names = [
        " ".join(f"{sample.columns[column]}{suffix}" for column, suffix in terms.items())
        for terms in all_terms
    ]
    return names, tuple(sample.columns[sorted(set().union(*all_terms))])


def standardize_medians(sample: pd.DataFrame, labels: Labels, clusters: pd.Index) -> FloatArray:
    """Return the medians of `clusters` in each column, in units of its sd within clusters."""
    medians = sample.groupby(labels).median().reindex(clusters).fillna(sample.median())
    sds = (sample - medians.loc[labels].to_numpy()).std() + 1e-9 * np.ptp(medians, axis=0)
    return (medians / sds.where(sds > 0)).fillna(0).to_numpy()


def _find_widest_gap(scores: FloatArray) -> float:
    """Return the midpoint of the widest gap in `scores`, with less weight near their extremes."""
    ordered = np.sort(scores)
    midpoints = (ordered[1:] + ordered[:-1]) / 2
    weights = np.diff(ordered) * (midpoints - ordered[0]) * (ordered[-1] - midpoints)
    return float(midpoints[weights.argmax()])


def _select_markers(ranking: Labels, cluster_signs: FloatArray, signs: FloatArray) -> list[int]:
    """Return a cluster's top positive markers, then those that exclude the most other clusters."""
    selected = ranking.tolist()
    if len(ranking) > _MAX_POSITIVE_TERMS:
        selected = [
            column for column in selected[:_MAX_POSITIVE_TERMS] if cluster_signs[column] > 0
        ]
    while len(selected) < _MAX_TERMS:
        is_match = (signs[:, selected] == cluster_signs[selected]).all(axis=1)
        excluded_counts = (signs[is_match][:, ranking] != cluster_signs[ranking]).sum(axis=0)
        if not excluded_counts.any():
            break
        selected.append(int(ranking[excluded_counts.argmax()]))
    return selected


def _distinguish_equal_names(
    all_terms: list[Terms], scores: FloatArray, medians: FloatArray
) -> None:
    """Add to equal names the median of the marker that differs most, as in "CD4+ ~1,200"."""
    for _ in range(_MAX_TERMS):
        clusters_by_name = defaultdict(list)
        for cluster, terms in enumerate(all_terms):
            clusters_by_name[tuple(terms.items())].append(cluster)
        for clusters in (np.array(item) for item in clusters_by_name.values() if len(item) > 1):
            column = int(np.ptp(scores[clusters], axis=0).argmax())
            ordered = clusters[np.argsort(scores[clusters, column])]
            # Clusters that this marker does not separate share a value, and get another marker.
            spacings = np.diff(scores[ordered, column])
            is_boundary = spacings >= spacings.max().clip(max=thresholds.MIN_NAMING_SDS)
            for level in np.split(ordered, np.flatnonzero(is_boundary) + 1):
                median = float(f"{np.median(medians[level, column]):.3g}")
                for cluster in level:
                    gate_sign = all_terms[cluster].get(column, "").partition(" ")[0]
                    all_terms[cluster][column] = f"{gate_sign} ~{format_number(median)}"
