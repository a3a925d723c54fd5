"""`Experiment`: a table, its specimens, and the settings of its analysis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..clustering.aligned_rows import AlignedRows
from ..gating.assessment import Assessment
from ..gating.filter_expressions import Population, list_gated_markers
from ..gating.gate_set import GateSet
from ..gating.settings import GatingSettings
from ..gating.specimen_gates import SpecimenGates
from ..gating.stage import add_gates, assess_marker
from ..io.specimens import Specimens
from ..io.table import Table
from ..preprocessing.transform_selection import TransformSpec
from ..utils.arrays import BoolArray
from ..utils.formatting import format_count
from ..utils.random_streams import subsample_rows
from ..utils.result import Result
from .configuration import update_settings


@dataclass(frozen=True, eq=False, repr=False)
class Experiment(Result):
    """The result of `find_specimens`: the specimens' `names` and `conditions`, and the `parent`."""

    table: Table
    specimens: Specimens
    settings: GatingSettings
    stored_gates: Mapping[str, SpecimenGates] = field(default_factory=dict)  # never recomputed

    @property
    def markers(self) -> pd.DataFrame:
        return self.table.markers

    @property
    def by(self) -> tuple[str, ...]:
        return self.specimens.by

    @property
    def names(self) -> tuple[str, ...]:
        return self.specimens.names

    @property
    def codes(self) -> NDArray[np.int16]:
        """Each row's index into `names`, or -1."""
        return self.specimens.codes

    @property
    def conditions(self) -> pd.DataFrame:
        return self.specimens.conditions

    @property
    def has_specimens(self) -> bool:
        return len(self.names) > 1

    @property
    def within(self) -> tuple[str, ...]:
        return tuple(item.text for item in self.settings.within)

    @property
    def populations(self) -> Mapping[str, Population]:
        return self.settings.populations

    @property
    def scales(self) -> Mapping[str, TransformSpec]:
        """The transform that was requested for each column."""
        return self.settings.transform_specs

    @property
    def _stored_gate_set(self) -> GateSet:
        return GateSet(self.table, self.specimens, self.settings.within, self.stored_gates)

    @cached_property
    def gate_set(self) -> GateSet:
        """The stored gates, and those that select the parent."""
        return add_gates(self._stored_gate_set, self.settings, self.settings.parent_markers)

    @property
    def parent(self) -> BoolArray:
        """A mask of the rows that pass every filter in `within`."""
        return self.gate_set.parent

    @cached_property
    def aligned_rows(self) -> AlignedRows:
        """The parent's rows for clustering, without the markers that define the parent."""
        names = [name for name in self.markers if name not in self.settings.parent_markers]
        names = names or list(self.markers)
        return AlignedRows(self.table, self.specimens, self.parent, names, self.scales)

    def compute_gate_set(self, markers: Sequence[str]) -> GateSet:
        """Return the stored gates, with those of `markers` and their dependencies."""
        # A marker that defines the parent must be assessable even if a later one has no gate.
        needs_parent_gates = set(self.settings.parent_markers) <= set(markers)
        gate_set = self.gate_set if needs_parent_gates else self._stored_gate_set
        return add_gates(gate_set, self.settings, markers)

    def gate_markers(self, markers: Iterable[str]) -> Experiment:
        """Return an experiment whose `gate_set` also has the gates of `markers`."""
        gate_set = add_gates(self.gate_set, self.settings, markers)
        return replace(self, stored_gates=gate_set.by_marker)

    def restore_gates(self, gates: Mapping[str, SpecimenGates]) -> Experiment:
        """Return an experiment that reuses an earlier run's `gates`.

        Gates of other specimens, gates that contradict a manual gate, and all that depend on those
        are not reused.
        """
        stale_markers = {
            marker
            for marker, marker_gates in gates.items()
            if marker_gates.specimens != self.specimens.keys
            or not marker_gates.has_gates(self.settings.manual_gates.get(marker, {}))
        }
        valid_gates = {
            marker: marker_gates
            for marker, marker_gates in gates.items()
            if stale_markers.isdisjoint([marker, *self.settings.list_dependencies(marker)])
        }
        return replace(self, stored_gates={**self.stored_gates, **valid_gates})

    def list_variable_markers(self) -> list[str]:
        """Return the markers that can be assessed: they vary, among 3 or more parent rows."""
        names = []
        for name in self.markers:
            values = self.table.get_values(name)
            values = values[self.parent & np.isfinite(values)]
            if len(values) > 2 and values.min() < values.max():
                names.append(name)
        return names

    def select_assessed_rows(self, marker: str, filter_count: int | None = None) -> BoolArray:
        """Return a mask of the rows on which `marker` is assessed.

        `filter_count` is the number of filters in its assessment, if that is known already.
        """
        base_filters, ancestors = self.settings.get_candidate_filters(marker)
        if filter_count is None and base_filters != ancestors:
            filter_count = self.compute_gate_set([marker]).by_marker[marker].filter_count
        filters = ancestors if filter_count == len(ancestors) else base_filters
        return self.compute_gate_set(list_gated_markers(filters)).select_rows(filters)

    def pooled(self, column: str | int) -> pd.Series:
        """Return a column's values in the parent, in their original units.

        Parameters
        ----------
        column : str or int
            The marker.

        Returns
        -------
        Series
            With the index of the DataFrame or the `obs_names` that were read, or else row numbers.

        Examples
        --------
        >>> import analysis_lib as al
        >>> mice = al.find_specimens(al.simulate_experiment(3, 300))
        >>> len(mice.pooled("CD4"))
        1800
        """
        name = str(self.table.column(column).name)
        values = pd.Series(self.table.get_values(name), self.table.index, name=name, copy=False)
        mask = self.select_assessed_rows(name)
        return values if mask.all() else values[mask]

    def assess(self, column: str | int, *, gates: Any = None, **options: Any) -> Assessment:
        """Return a column's verdict in the parent, with its gates in each specimen.

        Each specimen is assessed separately. One without a valley gets its gate from the others.
        The arguments override the experiment's settings for this column only.

        Parameters
        ----------
        column : str or int
            The marker.
        gates : number, list or dict, optional
            Manual gates, as in `assess`; or a dictionary of those by specimen.
        **options
            Those of `assess`, where `control` may also be filters, and `n_rows` applies to each
            specimen.

        Returns
        -------
        Assessment
            Its `.table` has every gate of every specimen.

        Examples
        --------
        >>> import analysis_lib as al
        >>> mice = al.find_specimens(al.simulate_experiment(3, 300))
        >>> mice.assess("CD4").verdict
        'separate'
        """
        name = str(self.table.column(column).name)
        manual_gates = None if gates is None else {name: gates}
        settings = update_settings(self.settings, self.table, self.names, manual_gates, **options)
        gate_set = self.compute_gate_set(settings.list_dependencies(name))
        return assess_marker(gate_set, settings, name, options.get("side"))

    def configure(self, gates: Mapping[str, Any] | None = None, **options: Any) -> Experiment:
        """Return an experiment with these manual `gates`, and the `options` that are not None."""
        settings = update_settings(self.settings, self.table, self.names, gates, **options)
        return (
            self if settings is self.settings else Experiment(self.table, self.specimens, settings)
        )

    def glance(self, n_rows: int = 20_000) -> pd.DataFrame:
        """Return a subsample of `n_rows` parent rows, in their original units."""
        return self.markers.iloc[subsample_rows(np.flatnonzero(self.parent), n_rows)]

    @property
    def specimens_sentence(self) -> str:
        if not self.has_specimens:
            return ""
        is_by_file = self.by == (self.table.file_column,) != ("well",)
        source = "a file each" if is_by_file else f"by {' and '.join(self.by)}"
        if self.specimens.is_inferred:
            source += " (assumed; the setting `by` can name another column, or none)"
        return f"{len(self.names)} specimens, {source}."

    @property
    def sentence(self) -> str:
        sentence = self.specimens_sentence
        if self.within:
            rows = f"{self.parent.sum():,} of {format_count(len(self.codes), 'row')}"
            sentence += f" Within {', '.join(self.within)}: {rows}."
        return sentence.strip() or "All rows are taken together, as one specimen."

    def _format_table(self) -> pd.DataFrame:
        if not self.has_specimens:
            return pd.DataFrame()
        table = self.conditions.drop(columns=[*self.by, "specimen", "rows"], errors="ignore")
        return table.assign(rows=self.specimens.count_rows(self.parent)).reset_index()

    def _format_notes(self) -> tuple[str, ...]:
        row_count = np.count_nonzero(self.codes < 0)
        return (
            (f"Left out {format_count(row_count, 'row')} with no specimen.",) if row_count else ()
        )
