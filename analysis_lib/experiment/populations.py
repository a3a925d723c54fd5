"""The count, proportion and marker medians of each population in each specimen."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..clustering.cluster_labels import Membership
from ..gating.filter_expressions import (
    ROOT_POPULATION,
    Filter,
    Filters,
    Population,
    list_gated_markers,
)
from ..gating.gate_set import UNKNOWN, Outcomes
from ..gating.specimen_gates import SpecimenGates, build_share_table
from ..utils.arrays import FloatArray
from ..utils.formatting import format_count, format_list, format_percentage
from ..utils.names import filter_names
from ..utils.parallel import map_in_threads
from ..utils.result import Result
from .experiment import Experiment

_MIN_PRESENT_RATIO = 0.2  # of a cluster's largest share, for a specimen to have that cluster
_MAX_ABSENT_RATIO = 0.03  # its mean share in the other specimens over that in those


@dataclass(frozen=True, eq=False, repr=False)
class PopulationCounts(Result):
    """Each specimen's population counts (`table`) and `medians`, and each row's `labels`."""

    experiment: Experiment  # its gate set has every gate that the populations use
    gated_markers: list[str]
    cluster_labels: Any = None  # of each row, from 1
    membership: Membership | None = None  # with the clusters' names

    @property
    def columns(self) -> dict[str, SpecimenGates]:
        """The gates of each of `gated_markers`."""
        return {name: self.experiment.gate_set.by_marker[name] for name in self.gated_markers}

    @cached_property
    def populations(self) -> dict[str, Population]:
        """The named populations, or else each marker's positives; and then `cluster_names`."""
        populations = dict(self.experiment.populations or self._marker_populations)
        for label, name in enumerate(self.cluster_names, 1):
            populations[name] = Population((Filter("", "", "group", str(label)),))
        return populations

    @cached_property
    def _marker_populations(self) -> dict[str, Population]:
        populations = {}
        for marker, gates in self.columns.items():
            if marker not in self.experiment.settings.parent_markers:
                for operator in gates.operators:
                    name = f"{marker} {operator}" if operator.isalpha() else marker + operator
                    populations[name] = Population((Filter("", marker, operator),))
        return populations

    @cached_property
    def cluster_names(self) -> tuple[str, ...]:
        """Distinct from other populations; none for one cluster, or if populations use them."""
        names = self.membership.names if self.membership else ()
        if len(names) < 2 or self.experiment.settings.has_cluster_filters:
            return ()
        reserved_names = {*self._marker_populations, *self.experiment.populations}
        return tuple(f"{name} (group)" if name in reserved_names else name for name in names)

    @cached_property
    def _observed_cluster_labels(self) -> Any:
        """`cluster_labels`, but 0 in a specimen that lacks a marker of the clusters' names."""
        experiment = self.experiment
        labels = self.cluster_labels
        markers = self.membership.markers if self.membership else ()
        for name in filter_names(markers, experiment.markers):
            is_observed = np.isfinite(experiment.table.get_values(name))
            if not is_observed.all():
                has_marker = experiment.specimens.count_rows(is_observed) > 0
                labels = labels * has_marker[experiment.codes]
        return labels

    def apply_filters(self, parent: Outcomes, filters: Filters) -> list[Outcomes]:
        """Return `parent`, and its cumulative intersection with each of `filters`."""
        gate_set = self.experiment.gate_set
        outcomes = (gate_set.evaluate(item, self._observed_cluster_labels) for item in filters)
        return list(accumulate(outcomes, np.minimum, initial=parent))

    @cached_property
    def outcomes(self) -> dict[str, Outcomes]:
        """Each row's membership of each population, and of `ROOT_POPULATION`."""
        outcomes = {ROOT_POPULATION: np.where(self.experiment.parent, np.int8(1), UNKNOWN)}
        for name, population in self.populations.items():
            outcomes[name] = self.apply_filters(outcomes[population.parent], population.filters)[-1]
        return outcomes

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each specimen and population: its `rows`, as a `share` of `parent_rows`.

        `low` and `high` are a 95% interval for sampling error alone. A row that lacks a value for a
        filter is in neither count.
        """
        count_rows = self.experiment.specimens.count_rows
        tables = []
        for name, population in self.populations.items():
            is_known = self.outcomes[name] != UNKNOWN
            known_counts = count_rows(is_known)
            counts = np.where(known_counts, count_rows(self.outcomes[name] > 0), np.nan)
            parent_counts = count_rows(is_known & (self.outcomes[population.parent] > 0))
            table = build_share_table(self.experiment.names, name, counts, parent_counts)
            tables.append(
                table.assign(parent=population.parent, share_of_all=counts / known_counts)
            )
        table = pd.concat(tables or [build_share_table([], "", [], [])], ignore_index=True)
        return self.join_conditions(table)

    def join_conditions(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return `table` with the conditions of each row's `specimen`."""
        conditions = self.experiment.conditions.drop(columns="specimen", errors="ignore")
        return table.join(conditions, on="specimen", suffixes=("", " (condition)"))

    @cached_property
    def medians(self) -> pd.DataFrame:
        """Each marker's `median` in each population and specimen, and the `rows` with a value."""
        experiment = self.experiment
        outcomes = self.outcomes
        columns = list(map(experiment.table.get_values, experiment.markers))

        def summarize_specimen(row_indices: NDArray) -> list[FloatArray]:
            values = np.array([column[row_indices] for column in columns])
            values[np.isinf(values)] = np.nan
            masks = (outcome[row_indices] > 0 for outcome in outcomes.values())
            return [_compute_medians(values.compress(mask, axis=1)) for mask in masks]

        row_indices = experiment.specimens.split_rows(experiment.parent)
        results = np.array(list(map_in_threads(summarize_specimen, row_indices)))
        index = pd.MultiIndex.from_product(
            [experiment.names, list(outcomes), list(experiment.markers)],
            names=["specimen", "population", "marker"],
        )
        table = pd.DataFrame(results.reshape(-1, 2), index, ["median", "rows"])
        return table.astype({"rows": int}).reset_index()

    @cached_property
    def labels(self) -> pd.Series:
        """Each row's smallest named population, or NaN; with the index of the input."""
        names = list(self.experiment.populations)
        codes = np.full(len(self.experiment.codes), -1, np.int16)
        for name in sorted(names, key=lambda name: -np.count_nonzero(self.outcomes[name] > 0)):
            codes[self.outcomes[name] > 0] = names.index(name)
        labels = pd.Categorical.from_codes(codes, names)
        return pd.Series(labels, self.experiment.table.index, name="population")

    @property
    def gates(self) -> pd.DataFrame:
        """One row for each specimen and marker. `flag` marks a transferred gate."""
        names = ["specimen", "marker", "gate", "flag"]
        tables = [gates.table[names] for gates in self.columns.values()]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=names)

    @property
    def transferred_markers(self) -> dict[str, str]:
        """For each population, a phrase that lists its markers with a transferred gate."""
        flagged = {marker for marker, gates in self.columns.items() if any(gates.flags)}
        return {
            name: format_list(m for m in list_gated_markers(inherited + filters) if m in flagged)
            for name, (filters, _, inherited) in self.populations.items()
        }

    @property
    def sentence(self) -> str:
        within = self.experiment.within
        suffix = f", within {', '.join(within)}" if within else ""
        if not self.populations:
            return f"There is no gate or group to count in the specimens{suffix}."
        populations = format_count(len(self.populations), "population")
        specimens = format_count(len(self.experiment.names), "specimen")
        return f"Shares of {populations} in {specimens}{suffix}."

    @property
    def method(self) -> str:
        """The definitions of the named populations, for a methods section."""
        definitions = []
        for name, population in self.experiment.populations.items():
            texts = [population.parent, *(item.text for item in population.filters)]
            definitions.append(f"{name} ({', '.join(t for t in texts if t != ROOT_POPULATION)})")
        return f"The populations were: {'; '.join(definitions)}." if definitions else ""

    @property
    def notes(self) -> tuple[str, ...]:
        settings = self.experiment.settings
        notes = []
        if self.columns and (settings.control_filters or settings.control_values is not None):
            markers = format_list(
                marker
                for marker, gates in self.columns.items()
                if any(record["kind"] == "control" for record in gates.records)
            )
            notes.append(f"The control set the gate of {markers or 'no marker'}.")
        notes += [note for gates in self.columns.values() for note in gates.notes]
        for name in self.cluster_names if self.experiment.has_specimens else ():
            shares = self.table["share"][self.table["population"] == name].to_numpy()
            if specimens := _describe_exclusive_specimens(shares, self.experiment.conditions):
                cause = "it may be a batch, or a response"
                notes.append(f"The group {name} is almost only in {specimens}: {cause}.")
        return tuple(notes)

    def _format_table(self) -> pd.DataFrame:
        """Return the range of each share or, for named populations, the count after each filter."""
        if not self.experiment.populations:
            shares = self.table.groupby("population", sort=False)["share"]
            ranges = shares.agg(least="min", median="median", most="max")
            return ranges.map(format_percentage, na_action="ignore").reset_index()
        rows = []
        for name, (filters, parent, _) in self.populations.items():
            parent_outcomes, *steps = self.apply_filters(self.outcomes[parent], filters)
            for item, outcomes in zip(filters, steps, strict=True):
                is_known = outcomes != UNKNOWN
                count = np.count_nonzero(outcomes > 0)
                totals = map(np.count_nonzero, (is_known & (parent_outcomes > 0), is_known))
                percentages = [
                    format_percentage(count / total) if total else "" for total in totals
                ]
                rows.append((name, parent, item.text, f"{count:,}", *percentages))
        headings = ["population", "parent", "step", "rows left", "of parent", "of all"]
        return pd.DataFrame(rows, columns=headings)


def _compute_medians(values: FloatArray) -> FloatArray:
    """Return the median and the count of non-missing values in each row, with shape (n, 2).

    Sorting, which puts NaN last, is faster than `np.nanmedian`.
    """
    sorted_values = np.sort(values, axis=1) if values.size else np.full((len(values), 1), np.nan)
    counts = np.array([np.searchsorted(row, np.nan) for row in sorted_values])
    middle = np.take_along_axis(sorted_values, np.c_[(counts - 1) // 2, counts // 2], axis=1)
    return np.c_[middle.mean(axis=1), counts]


def _describe_exclusive_specimens(shares: FloatArray, conditions: pd.DataFrame) -> str:
    """Return a phrase for the specimens that have a population, if the others almost lack it."""
    observed = pd.Series(shares, conditions.index).dropna()
    is_present = observed >= _MIN_PRESENT_RATIO * observed.max()
    max_absent_share = _MAX_ABSENT_RATIO * observed[is_present].mean()
    if not observed[~is_present].mean() <= max_absent_share:  # the mean of no specimens is NaN
        return ""
    for name, levels in conditions.loc[observed.index].items() if is_present.sum() > 1 else ():
        level = levels[is_present].iloc[0]
        if is_present.equals(levels == level):
            return f"the specimens with {name} = {level}"
    return format_list(observed.index[is_present]) if is_present.mean() <= 0.5 else ""
