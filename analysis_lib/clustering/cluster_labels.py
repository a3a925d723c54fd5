"""`Groups`, the cluster of each row, and `Membership`, the cluster of each mixture component."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model_selection.bootstrap import wilson_interval
from ..utils.arrays import FloatArray
from ..utils.formatting import format_count, format_interval
from ..utils.random_streams import subsample_rows
from ..utils.result import Result
from .microclusters import Labels

UNLABELLED = -1
MAX_SUMMARY_ROWS = 30_000  # for medians and overlaps


@dataclass(frozen=True, eq=False)
class Membership:
    """The cluster of each component. Clusters are numbered from 1, in descending order of size."""

    component_groups: NDArray[np.intp]
    overlaps: FloatArray  # Bhattacharyya coefficients, (n_clusters, n_clusters)
    names: tuple[str, ...]
    markers: tuple[str, ...] = ()  # those that occur in `names`

    @classmethod
    def from_nodes(cls, nodes: Labels, posteriors: FloatArray) -> Membership:
        """Return unnamed clusters, each of the components that have one value in `nodes`."""
        is_member = nodes[:, None] == np.unique(nodes)
        cluster_posteriors = posteriors @ is_member + 1e-300
        sizes = np.bincount(cluster_posteriors.argmax(axis=1), minlength=is_member.shape[1])
        order = np.argsort(-sizes, kind="stable")
        roots = np.sqrt(cluster_posteriors / cluster_posteriors.sum(axis=0))[:, order]
        return cls(is_member[:, order].argmax(axis=1) + 1, roots.T @ roots, ("",) * len(order))

    def assign_rows(self, posteriors: FloatArray) -> tuple[NDArray[np.intp], FloatArray]:
        """Return each row's most probable cluster and its probability. Noise is `UNLABELLED`."""
        components, noise = np.hsplit(posteriors, [len(self.component_groups)])
        is_member = self.component_groups[:, None] == np.arange(len(self.names)) + 1
        cluster_posteriors = components @ is_member
        probabilities = np.minimum(cluster_posteriors.max(axis=1), 1)
        is_labelled = probabilities >= noise.sum(axis=1)
        labels = np.where(is_labelled, cluster_posteriors.argmax(axis=1) + 1, UNLABELLED)
        return labels, probabilities


@dataclass(frozen=True, eq=False, repr=False)
class Groups(Result):
    """Each row's cluster in `labels`, from 1 for the largest, and its posterior `probabilities`.

    The label is -1 for a row that was set aside, and 0 for one outside an experiment's parent.
    """

    labels: NDArray[np.intp]
    probabilities: FloatArray
    membership: Membership
    medians: pd.DataFrame  # one row for each cluster, in the columns' original units

    @classmethod
    def from_labels(
        cls, labels: NDArray, probabilities: FloatArray, membership: Membership, rows: pd.DataFrame
    ) -> Groups:
        """Return the labelled `rows`, with the median of each of their columns in each cluster."""
        clusters = pd.RangeIndex(1, len(membership.names) + 1, name="group")
        indices = np.concatenate(
            [subsample_rows(np.flatnonzero(labels == item), MAX_SUMMARY_ROWS) for item in clusters]
        )
        medians = rows.iloc[indices].groupby(labels[indices]).median().reindex(clusters)
        return cls(labels, probabilities, membership, medians)

    def assign_names(self, names: Sequence[str], markers: tuple[str, ...]) -> Groups:
        """Return these clusters with `names`. An empty or repeated name gets a number."""
        unique_names = tuple(
            name if name and names.count(name) == 1 else f"{name} ({label})".strip()
            for label, name in enumerate(names, 1)
        )
        membership = replace(self.membership, names=unique_names, markers=markers)
        return replace(self, membership=membership)

    @property
    def n_groups(self) -> int:
        return len(self.membership.names)

    @property
    def table(self) -> pd.DataFrame:
        """One row for each cluster: its `rows`, and their `share` of all labelled rows.

        `low` and `high` are a 95% interval for the share, for sampling error alone. `overlap` is
        with the `nearest` cluster: 0 for none, and 1 for identical densities.
        """
        k = self.n_groups
        overlaps = self.membership.overlaps - 2 * np.eye(k)
        row_counts = np.bincount(self.labels.clip(min=0), minlength=k + 1)[1:]
        total = max(int(row_counts.sum()), 1)
        low, high = wilson_interval(row_counts / total, total)
        return pd.DataFrame({"group": np.arange(1, k + 1), "rows": row_counts}).assign(
            share=row_counts / total,
            components=np.bincount(self.membership.component_groups)[1:],
            nearest=overlaps.argmax(axis=1) + 1 if k > 1 else np.nan,
            overlap=overlaps.max(axis=1) if k > 1 else np.nan,
            name=self.membership.names,
            low=low,
            high=high,
        )

    @property
    def sentence(self) -> str:
        rows = format_count(np.sum(self.labels > 0), "row")
        return f"{format_count(self.n_groups, 'group')} in {rows}."

    def _format_table(self) -> pd.DataFrame:
        table = self.table
        shares = list(
            map(format_interval, table["share"], table["low"], table["high"], strict=True)
        )
        columns = {"rows": table["rows"].map("{:,}".format), "share (95% interval)": shares}
        if self.n_groups == 1:
            del columns["share (95% interval)"]
        return table[["group", "name"]].assign(**columns)

    def _format_notes(self) -> tuple[str, ...]:
        row_count = np.sum(self.labels == UNLABELLED)
        note = f"Set aside as outliers, blank or incomplete: {format_count(row_count, 'row')}."
        return (note,) if row_count else ()
