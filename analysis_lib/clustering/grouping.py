"""`Grouping`: one cut of the cluster tree, with the clusters' names and stability."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ..gating.gate_set import GateSet
from ..mixture.covariances import COVARIANCES, MODELS
from ..mixture.interface import Fit
from ..model_selection.bic_grid import Grid, bic_grid
from ..utils.arrays import FloatArray
from ..utils.formatting import format_count, format_list, format_percentage
from ..utils.random_streams import subsample_rows
from ..utils.result import Result
from . import thresholds
from .agglomeration import Tree
from .annotation import name_clusters
from .cluster_labels import MAX_SUMMARY_ROWS, Groups, Membership
from .cluster_search import ClusterSearch
from .consensus import compute_jaccard_indices, count_clusters
from .microclusters import Labels
from .model import Model
from .small_tables import MAX_UNCONSTRAINED_COLUMNS
from .splits import tabulate_splits

COUNT_RANGE_QUANTILES = (0.1, 0.9)
_MAX_ALL_MODELS_ROWS = 2000  # up to this size, constrained covariance models often win


@dataclass(frozen=True, eq=False)
class GroupingSource:
    """What every cut of one tree shares: the search, the gates for names, and the BIC grid."""

    search: ClusterSearch
    gate_set: GateSet | None  # without one, names use the gates of the fitted rows
    ks: Sequence[int]
    covariances: Sequence[str]  # empty to choose them by the table's size

    @cached_property
    def grid(self) -> Grid:
        prepared = self.search.prepared
        n_rows, n_columns = prepared.transformed.shape
        is_small = n_rows <= _MAX_ALL_MODELS_ROWS and n_columns <= MAX_UNCONSTRAINED_COLUMNS
        covariances = self.covariances or (MODELS if is_small else COVARIANCES)
        entries = bic_grid(
            prepared.transformed, ks=self.ks, covariances=covariances, seed=self.search.seed
        ).cells
        rows = (prepared.transformed, prepared.raw)
        fits = {
            key: replace(fit, rows=rows) for key, fit in entries.items() if isinstance(fit, Fit)
        }
        return Grid(entries | fits)

    def cut_tree(self, n_clusters: int, *, is_cut_by_user: bool) -> Grouping:
        """Return the tree cut into `n_clusters` named clusters, with every row labelled."""
        search = self.search
        prepared = search.prepared
        sample = prepared.transformed
        posteriors = search.mixture.marginal_proba(subsample_rows(sample.values, MAX_SUMMARY_ROWS))
        membership = Membership.from_nodes(search.tree.cut(n_clusters), posteriors)
        model = Model(
            prepared.transforms, search.mixture, membership, prepared.limits, prepared.blank_rule
        )
        groups = model.apply(search.aligned_rows or search.table)
        labels = groups.labels[sample.index]
        compute_signs = partial(self._compute_gate_signs, groups)
        names = name_clusters(sample[labels > 0], labels[labels > 0], groups.medians, compute_signs)
        groups = groups.assign_names(*names)
        return Grouping(replace(model, membership=groups.membership), groups, is_cut_by_user, self)

    def _compute_gate_signs(self, groups: Groups, marker: str) -> FloatArray:
        """Return 1 for each cluster that is mostly above the gate of `marker`, -1 below, or 0."""
        rows = self.search.prepared.raw.index
        gates = self.search.prepared.profiles[marker].gate
        if self.gate_set:
            gates = self.gate_set.get_row_thresholds(marker)[rows]
        values = self.search.table.get_values(marker)[rows]
        labels = groups.labels[rows].clip(0)
        count_rows = partial(np.bincount, labels, minlength=groups.n_groups + 1)
        min_rows = thresholds.MIN_SIGN_AGREEMENT * count_rows(np.isfinite(values))
        signs = 1.0 * (count_rows(values > gates) >= min_rows)
        signs -= count_rows(values <= gates) >= min_rows
        return signs[1:]


@dataclass(frozen=True, eq=False, repr=False)
class Grouping(Result):
    """The result of `find_groups`: the `groups` of all rows, and the `model` that labelled them."""

    model: Model
    groups: Groups
    is_cut_by_user: bool
    _source: GroupingSource

    @property
    def search(self) -> ClusterSearch:
        return self._source.search

    @property
    def sample(self) -> pd.DataFrame:
        """The rows that were fitted, transformed."""
        return self.search.prepared.transformed

    def is_fitted_to(self, markers: pd.DataFrame) -> bool:
        """Return whether `markers` has the rows that were labelled, in the same order."""
        fitted_markers = self.search.table.markers
        names = [name for name in self.model.transforms if name in markers]
        return bool(names) and all(
            np.array_equal(markers[name], fitted_markers[name], equal_nan=True) for name in names
        )

    @property
    def grid(self) -> Grid:
        """BIC over components and covariance types, on `sample`. It is computed on first use."""
        return self._source.grid

    @property
    def tree(self) -> Tree:
        return self.search.tree

    @property
    def overlap(self) -> float:
        return self.search.overlap

    @property
    def labels(self) -> Labels:
        return self.groups.labels

    @property
    def sample_labels(self) -> Labels:
        return self.labels[self.sample.index]

    @property
    def medians(self) -> pd.DataFrame:
        return self.groups.medians

    @property
    def table(self) -> pd.DataFrame:
        """`groups.table`, with each cluster's `stability`, which is `sound` from 0.75."""
        is_stable = self.stability >= thresholds.MIN_STABILITY
        return self.groups.table.assign(stability=self.stability, sound=is_stable)

    def cut(self, n_groups: int) -> Grouping:
        """Return the same tree cut into `n_groups` clusters, without fitting again.

        Parameters
        ----------
        n_groups : int
            At least 1.

        Returns
        -------
        Grouping

        Examples
        --------
        >>> import analysis_lib as al
        >>> grouping = al.find_groups(al.simulate_experiment(1, 300).markers, ks=[1, 2, 3])
        >>> len(grouping.cut(2).table)
        2
        """
        return self._source.cut_tree(n_groups, is_cut_by_user=True)

    @cached_property
    def splits(self) -> pd.DataFrame:
        """One row for each split of the tree from the root, and for three beyond the cut.

        The tree has `groups` clusters after that split, and it is `applied` if it is above the cut.
        `left` and `right` list the clusters on its larger and its smaller side, which have
        `left_rows` and `right_rows` of the fitted rows. `markers` says how the right side differs.
        On the axis that best separates the sides, `separation` is their distance in sds, and
        `valley_depth` is 0 without a valley and 1 for an empty one. `support` is the proportion of
        resamples whose clusters separate the two sides.
        """
        return tabulate_splits(self.search, self.model.membership, self.sample_labels)

    @cached_property
    def n_groups_range(self) -> tuple[int, int]:
        """The 10th and 90th percentiles of the resamples' counts, extended to the estimate."""
        counts = list(map(count_clusters, self.search.consensus.resamples))
        low, high = np.quantile(counts, COUNT_RANGE_QUANTILES, method="nearest")
        return min(int(low), self.tree.n_clusters), max(int(high), self.tree.n_clusters)

    @cached_property
    def stability(self) -> FloatArray:
        """Each cluster's mean Jaccard index with its best match in a resample (Hennig 2007)."""
        resamples = self.search.consensus.resamples
        return np.mean([self.match_clusters(resample) for resample in resamples], axis=0)

    def match_clusters(self, partition: Labels, rows: Labels | slice = slice(None)) -> FloatArray:
        """Return each cluster's Jaccard index in a `partition` of these `rows` of `sample`."""
        labels = self.sample_labels[rows].clip(min=0)
        indices = compute_jaccard_indices(labels, self.groups.n_groups + 1, partition)[1:]
        # A partition with one cluster has not recovered a cluster, however large that is.
        return indices * (self.groups.n_groups == 1 or count_clusters(partition) > 1)

    @property
    def sentence(self) -> str:
        n_columns = len(self.model.transforms)
        subjects = {1: "One column", 2: "Both columns together"}
        subject = subjects.get(n_columns, f"All {n_columns} columns together")
        count = format_count(self.groups.n_groups, "group")
        if self.is_cut_by_user:
            count += f", as asked; the evidence supports {self.tree.n_clusters}"
        low, high = self.n_groups_range
        if low < high:
            count += f" ({low} to {high} in resamples)"
        return f"{subject}: {count}. {self._describe_stability()}".strip()

    def _describe_stability(self) -> str:
        if self.groups.n_groups == 1:
            return "That does not prove one population." if self.tree.n_clusters == 1 else ""
        shares = self.table.query("sound")["share"]
        if len(shares) == self.groups.n_groups:
            return "Each is sound."
        if shares.empty:
            return "None is sound."
        verb = "is" if len(shares) == 1 else "are"
        return f"{len(shares)} {verb} sound, with {format_percentage(shares.sum())} of the rows."

    @property
    def notes(self) -> tuple[str, ...]:
        prepared = self.search.prepared
        markers = self.search.table.markers[list(self.model.transforms)]
        is_labelled = self.labels > 0
        notes = [f"Left out {name!r}: {why}." for name, why in prepared.exclusion_reasons.items()]
        if len(self.sample) < is_labelled.sum():
            notes.append(f"Fitted to {len(self.sample):,} of the {is_labelled.sum():,} rows.")
        if incomplete_count := (markers.isna().any(axis=1) & is_labelled).sum():
            rows = format_count(incomplete_count, "row")
            notes.append(f"{rows} with missing values got a group from the other columns.")
        notes += self.groups._format_notes()
        blank_rule = prepared.blank_rule
        if blank_count := (blank_rule.match_rows(markers) & (self.labels != 0)).sum():
            rows = format_count(blank_count, "blank row")
            zeros = f"{blank_rule.min_zeros} or more of {format_list(blank_rule.columns)}"
            notes.append(f"That includes {rows}, with exactly zero in {zeros}.")
        return (*notes, *self._describe_next_split())

    def _describe_next_split(self) -> list[str]:
        """Return a note on the first split beyond the cut, for one cluster or if it has support."""
        unapplied = self.splits[~self.splits["applied"]]
        if self.groups.n_groups > 1:
            unapplied = unapplied[unapplied["support"] > 0.5]
        return [
            f"The best next split, in group {split.left.removeprefix('part of ')}, separates "
            f"{format_count(split.right_rows, 'row')} with {split.markers}. Its valley depth is "
            f"{split.valley_depth:.0%}, and {split.support:.0%} of resamples support it."
            for split in unapplied.head(1).itertuples()
        ]

    def _format_table(self) -> pd.DataFrame:
        # Rounded down, so that no unstable cluster shows 75%.
        texts = [
            f"{int(100 * row.stability)}%, {'sound' if row.sound else 'in doubt'}"
            for row in self.table.itertuples()
        ]
        table = self.groups._format_table()
        return table.assign(stability=texts) if self.groups.n_groups > 1 else table
