"""`agreement`: how well clusters match known labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..utils.names import normalize_label, parse_literal
from ..utils.result import Result
from ..utils.validation import InputError
from .cluster_labels import UNLABELLED, Groups
from .grouping import Grouping

_MAX_DISPLAYED_LABELS = 30


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Result):
    """The result of `agreement`."""

    name: str
    table: pd.DataFrame  # the row counts by label and cluster
    adjusted_rand_index: float

    @property
    def scores(self) -> pd.DataFrame:
        """For each `label`, the `group` with the highest `f1`, its `precision` and `recall`."""
        counts = self.table.to_numpy()
        label_sizes = counts.sum(axis=1)
        cluster_sizes = counts.sum(axis=0)
        f1 = 2 * counts / (label_sizes[:, None] + cluster_sizes)
        best = f1.argmax(axis=1)
        matched_rows = counts[np.arange(len(counts)), best]
        return pd.DataFrame({"label": self.table.index, "rows": label_sizes}).assign(
            group=self.table.columns[best],
            precision=matched_rows / cluster_sizes[best],
            recall=matched_rows / label_sizes,
            f1=f1.max(axis=1),
        )

    @property
    def sentence(self) -> str:
        return (
            f"The groups agree with {self.name} at an adjusted Rand index of "
            f"{self.adjusted_rand_index:.2f} (0 is chance, 1 is perfect)."
        )

    def _format_table(self) -> pd.DataFrame:
        return self.scores.nlargest(_MAX_DISPLAYED_LABELS, "rows").round(2)

    def _format_notes(self) -> tuple[str, ...]:
        return (
            "Each label is shown with the group that matches it best. Precision is the share of "
            "that group with the label, and recall is the share of the label in that group.",
        )


def agreement(
    groups: Groups | Grouping | ArrayLike, labels: pd.Series, *, ignore: Iterable[str] = ()
) -> Agreement:
    """Compare clusters with known labels, in the rows that have both.

    Parameters
    ----------
    groups : Grouping, Groups or array
        In an array of your own, -1 means no group.
    labels : array or Series
        One for each row, in order. For a `Grouping`, a Series with the index of its table may
        have any order.
    ignore : list
        Labels whose rows are left out, such as "Unlabelled".

    Returns
    -------
    Agreement
        With the `.adjusted_rand_index`, each label's `.scores`, and the contingency `.table`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.simulate_experiment(1, 300)
    >>> groups = al.find_groups(mice.markers[["CD69"]]).groups
    >>> al.agreement(groups, mice.column("label")).adjusted_rand_index > 0.8
    True
    """
    from sklearn.metrics import adjusted_rand_score

    if isinstance(groups, Grouping) and isinstance(labels, pd.Series):
        row_index = pd.Index(groups.search.table.index)
        if labels.index.is_unique and row_index.is_unique and set(labels.index) == set(row_index):
            labels = labels.loc[row_index]
    labels = pd.Series(labels)
    clusters = np.asarray(getattr(groups, "labels", groups))
    if len(labels) != len(clusters):
        raise InputError(f"There are {len(labels):,} labels for {len(clusters):,} rows.")
    has_cluster = clusters != UNLABELLED
    if isinstance(groups, Groups | Grouping):
        has_cluster = clusters > 0
        if labels.name in groups.medians and labels.dtype.kind in "iuf":
            label_medians = labels.groupby(clusters).median().reindex(groups.medians.index)
            if np.allclose(label_medians, groups.medians[labels.name]):
                raise InputError(
                    f"The groups were found with {labels.name!r} as a marker: leave it out."
                )
    ignore = parse_literal(ignore)
    ignore = [ignore] if isinstance(ignore, str) else ignore
    keys = labels.map({name: normalize_label(name) for name in labels.unique()})
    is_scored = np.asarray(labels.notna() & ~keys.isin(map(normalize_label, ignore))) & has_cluster
    if not is_scored.any():
        raise InputError("No row has both a group and a label that is not in `ignore`.")
    known = labels[is_scored].astype(str).to_numpy()
    index = float(adjusted_rand_score(pd.factorize(known)[0], clusters[is_scored]))
    table = pd.crosstab(known, clusters[is_scored])
    return Agreement(str(labels.name or "the labels"), table, index)
