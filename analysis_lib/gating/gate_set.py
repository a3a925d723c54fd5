"""`GateSet`: the gates of a table's markers, and the rows that filters select with them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..io.specimens import Specimens
from ..io.table import Table
from ..utils.arrays import BoolArray, FloatArray
from ..utils.validation import InputError
from . import thresholds
from .filter_expressions import GATE_OPERATORS, Filter, Filters, match_rows
from .specimen_gates import SpecimenGates

type Outcomes = NDArray[np.int8]  # 1 where a row passes a filter, 0 where not, or `UNKNOWN`
UNKNOWN = np.int8(-1)  # the row lacks a value, or its specimen lacks a gate

_COMPARISONS = {">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal}
# For each gate operator, the comparison with the gate at each step
_STEP_COMPARISONS = {"+": {0: ">"}, "-": {0: "<="}, "dim": {0: ">", 1: "<="}, "bright": {1: ">"}}


@dataclass(frozen=True, eq=False)
class GateSet:
    """The immutable result of gating. No method computes a gate; `stage.add_gates` does."""

    table: Table
    specimens: Specimens
    within: Filters
    by_marker: Mapping[str, SpecimenGates]

    def add(self, gates: Mapping[str, SpecimenGates]) -> GateSet:
        """Return a gate set that also has the `gates` of these markers."""
        return replace(self, by_marker={**self.by_marker, **gates})

    @cached_property
    def parent(self) -> BoolArray:
        """A mask of the rows that pass every filter in `within`."""
        mask = self.specimens.codes >= 0
        for item in self.within:
            mask = self._apply_filter(item, mask)
            if not mask.any():
                raise InputError(f"No row is left after the filter {item.text!r} in `within`.")
        return mask

    def select_rows(self, filters: Filters) -> BoolArray:
        """Return a mask of the rows that have a specimen and pass every one of `filters`."""
        if filters[: len(self.within)] == self.within:
            mask = self.parent
            filters = filters[len(self.within) :]
        else:
            mask = self.specimens.codes >= 0
        for item in filters:
            mask = self._apply_filter(item, mask)
        return mask

    def _apply_filter(self, item: Filter, mask: BoolArray) -> BoolArray:
        """Return the rows of `mask` that pass `item`, unless those are only a peak's flank."""
        selected = mask & (self.evaluate(item) > 0)
        if item.operator != "+" or not self.by_marker[item.column].has_only_fallback_gates:
            return selected
        count = selected.sum()
        if 0 < count < thresholds.MIN_MAJOR_PROPORTION * mask.sum():
            limits = self.get_row_thresholds(item.column)
            distances = (self.table.get_values(item.column) - limits)[mask]
            # Reflected about the median, the gate (at distance 0) is at twice the median distance.
            # A flank has no more rows than lie beyond that mirror image, but a tail has.
            if np.sum(distances < 2 * np.nanmedian(distances)) >= count:
                raise InputError(
                    f"{item.column} has one peak, which may be all positive, and its gate only "
                    f"cuts the flank: give it a gate, or drop {item.text!r}."
                )
        return selected

    def evaluate(self, item: Filter, cluster_labels: Any = None) -> Outcomes:
        """Return each row's outcome of the filter `item`.

        `cluster_labels` count from 1, and a lower label means that the row has no cluster.
        """
        if item.operands:
            outcomes = np.array(
                [self.evaluate(operand, cluster_labels) for operand in item.operands]
            )
            minimum = outcomes.min(axis=0)
            if item.operator == "&":
                return minimum
            return np.where(minimum == UNKNOWN, UNKNOWN, outcomes.max(axis=0))
        if item.operator == "group":
            cluster_count = 0 if cluster_labels is None else cluster_labels.max()
            if item.value not in map(str, range(1, cluster_count + 1)):
                raise InputError(f"No group {item.value} was found, for {item.text!r}.")
            return np.where(cluster_labels > 0, cluster_labels == int(item.value), UNKNOWN)
        if item.operator == "=":
            column = self.table.column(item.column)
            has_labels = self.specimens.count_rows(column.notna().to_numpy()) > 0
            is_match = match_rows(column, item.value)
            return np.where(has_labels[self.specimens.codes], is_match, UNKNOWN)

        values = self.table.get_values(item.column)
        bound_outcomes = []
        for operator, positions in self.get_bounds(item).items():
            limits = positions[self.specimens.codes]
            is_inside = _COMPARISONS[operator](values, limits)
            bound_outcomes.append(np.where(np.isfinite(values + limits), is_inside, UNKNOWN))
        return np.min(bound_outcomes, axis=0)

    def get_bounds(self, item: Filter) -> dict[str, FloatArray]:
        """Return, by comparison operator, each specimen's threshold for `item`; NaN for none."""
        if item.operator not in GATE_OPERATORS:
            return {item.operator: np.full(len(self.specimens.names), float(item.value))}
        positions = self.by_marker[item.column].positions
        bounds = {}
        for step, operator in _STEP_COMPARISONS[item.operator].items():
            if step not in positions:
                gate = "bright gate" if step else "gate"
                raise InputError(
                    f"{item.column} has no {gate}: give it one, or drop {item.text!r}."
                )
            bounds[operator] = positions[step].to_numpy()
        return bounds

    def get_row_thresholds(self, marker: str) -> FloatArray:
        """Return the primary gate of `marker` in each row's specimen, or NaN if there is none."""
        return self.by_marker[marker].table["gate"].to_numpy(float)[self.specimens.codes]
