"""`rows_needed`: the sample size for a column's verdict, or for recovering each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..gating.assessment import Assessment
from ..gating.sample_size import (
    TARGET_POWER,
    RowsNeeded,
    estimate_column_sample_size,
    round_sample_size,
)
from ..model_selection.power import rows_for_rate
from ..utils.arrays import FloatArray
from ..utils.formatting import format_count, format_percentage
from ..utils.parallel import map_in_threads
from ..utils.random_streams import spawn_rng
from ..utils.result import Result
from ..utils.validation import InputError, check_integer, check_seed
from . import thresholds
from .consensus import count_clusters
from .grouping import COUNT_RANGE_QUANTILES, Grouping
from .partition import MicroclusterPartitioner

_MAX_DEFAULT_SIZE = 30_000


@dataclass(frozen=True, eq=False, repr=False)
class GroupRows(Result):
    """The result of `rows_needed` for a grouping."""

    table: pd.DataFrame  # the grouping's, with `rows_needed`, which is missing if no size sufficed
    counts: pd.DataFrame  # by a subsample's `rows`: the median `groups`, and `fewest` to `most`

    @property
    def sentence(self) -> str:
        if len(self.table) == 1:
            return "With one group, there is no split to plan for."
        required_sizes = self.table.query("sound")["rows_needed"]
        sizes = self.counts["rows"]
        target = "every sound group" if 0 < len(required_sizes) < len(self.table) else "every group"
        rows = f"more than the {sizes.max():,} rows tried"
        if required_sizes.count() == len(required_sizes) > 0:
            qualifier = "about" if required_sizes.max() > sizes.min() else "at most"
            rows = f"{qualifier} {required_sizes.max():,} rows"
        first, *others = self.counts.drop_duplicates("groups").itertuples()
        phrases = [f"{first.rows:,} rows usually show {format_count(first.groups, 'group')}"]
        phrases += [f"{step.rows:,} show {step.groups}" for step in others]
        return (
            f"To find {target} whole, in four samples out of five, takes {rows}. "
            f"Samples of {'; '.join(phrases)}."
        )

    def _format_table(self) -> pd.DataFrame:
        rows = ["more than tried" if pd.isna(n) else f"{n:,}" for n in self.table["rows_needed"]]
        smallest_size = f"{self.counts['rows'].min():,}"
        rows = [f"at most {text}" if text == smallest_size else text for text in rows]
        shares = self.table["share"].map(format_percentage)
        table = self.table[["group", "name"]].assign(share=shares, **{"rows needed": rows})
        return table if len(table) > 1 else pd.DataFrame()


def rows_needed(
    assessment: Assessment | Grouping,
    *,
    every_step: bool = False,
    sizes: Sequence[int] = (),
    n_sim: int | None = None,
    n_boot: int | None = None,
    seed: int = 0,
) -> RowsNeeded | GroupRows:
    """Return the sample size that gives a column's verdict, or each cluster, with 80% power.

    Parameters
    ----------
    assessment : Assessment or Grouping
        The result of `assess` or `find_groups`.
    every_step : bool
        For a column: power curves of every sequential test, and not only of 1 against 2.
    sizes : list of int, optional
        The samples' sizes. A column's span the rise of its first curve. A grouping's double from
        30, until every group is found or they reach 30,000 or the rows that were fitted.
    n_sim : int, optional
        The samples of each size: 100 for a column, and 20 for a grouping.
    n_boot : int, optional
        For a column: the replicates of each test, 999.
    seed : int
        Of every random draw.

    Returns
    -------
    For a column, `.for_verdict` and `.curves`. For a grouping, a `.table` with each group's
    `rows_needed`, and the `.counts` of groups in samples of each size.

    Examples
    --------
    >>> import analysis_lib as al
    >>> result = al.assess(al.simulate_experiment(1, 300).markers["CD4"], n_boot=19)
    >>> al.rows_needed(result, n_sim=10).for_verdict < 150
    True
    """
    if isinstance(assessment, Assessment):
        n_sim = 100 if n_sim is None else n_sim
        n_boot = 999 if n_boot is None else n_boot
        return estimate_column_sample_size(assessment, every_step, sizes, n_sim, n_boot, seed)
    if not isinstance(assessment, Grouping) or every_step or n_boot is not None:
        raise InputError("This takes an assessment, or a grouping with no every_step or n_boot.")
    return _estimate_cluster_sample_sizes(assessment, sizes, 20 if n_sim is None else n_sim, seed)


def _estimate_cluster_sample_sizes(
    grouping: Grouping, sizes: Sequence[int], n_sim: int, seed: int
) -> GroupRows:
    n_rows = len(grouping.sample)
    check_seed(seed)
    check_integer("n_sim", n_sim, 2, 10_000)
    for size in sizes:
        check_integer("Each size", size, 6, n_rows)
    max_size = min(n_rows, _MAX_DEFAULT_SIZE)
    default_sizes = [30 * 2**step for step in range(11) if 40 * 2**step < max_size] + [max_size]

    records = []
    recovery_rates = []
    for size in sorted(set(sizes)) or default_sizes:
        if size == n_rows:  # the search has been run on these rows
            counts = [grouping.tree.n_clusters, *grouping.n_groups_range]
            jaccard = list(map(grouping.match_clusters, grouping.search.consensus.resamples))
        else:
            run_trial = partial(_cluster_subsample, grouping, size, seed)
            trials = list(map_in_threads(run_trial, range(n_sim)))
            trial_counts = [count for count, _ in trials]
            jaccard = [indices for _, indices in trials]
            counts = np.quantile(
                trial_counts, [0.5, *COUNT_RANGE_QUANTILES], method="nearest"
            ).tolist()
        records.append([size, *counts])
        recovery_rates.append(np.mean(np.array(jaccard) >= thresholds.MIN_RECOVERY, axis=0))
        if not len(sizes) and recovery_rates[-1].min() > (1 + TARGET_POWER) / 2:
            break
    table = pd.DataFrame(records, columns=["rows", "groups", "fewest", "most"]).astype(int)
    estimates = (
        rows_for_rate(table["rows"], r, TARGET_POWER) for r in np.transpose(recovery_rates)
    )
    required_sizes = pd.Series([n and round_sample_size(n) for n in estimates], dtype="Int64")
    required_sizes = required_sizes.clip(*table["rows"].agg(["min", "max"]))
    return GroupRows(grouping.table.assign(rows_needed=required_sizes), table)


def _cluster_subsample(
    grouping: Grouping, size: int, seed: int, index: int
) -> tuple[int, FloatArray]:
    """Return the number of clusters in a subsample, and each original cluster's Jaccard index."""
    search = grouping.search
    rng = spawn_rng(seed, size, index)
    rows = rng.choice(len(grouping.sample), size, replace=False)
    partitioner = search.partitioner.select_rows(rows)
    if isinstance(partitioner, MicroclusterPartitioner):
        # A subsample may use a column's valley only if that would be significant at its size.
        valleys = (profile.valleys for profile in search.prepared.profiles.values())
        z_scores = -ndtri([item[-1].pvalue if item else 1 for item in valleys])
        is_significant = z_scores * np.sqrt(size / len(grouping.sample)) > thresholds.MIN_VALLEY_Z
        is_above_valley = partitioner.is_above_valley & is_significant
        partitioner = replace(partitioner, is_above_valley=is_above_valley)
    partition = partitioner.partition(rng)
    return count_clusters(partition), grouping.match_clusters(partition, rows)
