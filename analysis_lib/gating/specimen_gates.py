"""`SpecimenGates`: one marker's gates and histogram in each specimen, without its values."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..model_selection.bootstrap import wilson_interval
from ..preprocessing.transforms import Transform
from ..utils.arrays import to_records
from ..utils.formatting import (
    format_count,
    format_interval,
    format_list,
    format_number,
    format_percentage,
)
from ..utils.result import Result
from . import thresholds
from .assessment import Assessment
from .gates import ALL_SPECIMENS
from .manual_gates import GateSpecs, are_specs_equal, format_gate_spec

_BIN_COUNT = 50
_SOURCES = {"valley": "its valley", "given": "you", "control": "the control"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SpecimenGates(Result):
    """The result of `gate_specimens`, and one marker's entry in a gate set."""

    column: str
    side: str
    records: list[dict[str, Any]]  # the specimens' rows of `Assessment.table`
    specimens: list[str]
    row_counts: list[int]  # this and the next two have one item for each specimen
    flags: list[str]  # empty unless the gate was transferred
    histograms: list[list[int]]
    axis_limits: list[float]  # of the histograms, on the scale of `transform`
    transform: Transform
    filter_count: int  # how many of the marker's ancestors selected the assessed rows

    @classmethod
    def from_assessment(cls, assessment: Assessment) -> SpecimenGates:
        edges = np.histogram_bin_edges(assessment.axis_limits, _BIN_COUNT)
        histograms = {
            specimen: assessment.pooled.compute_histogram(values, edges)
            for specimen, values in assessment.samples.items()
        }
        table = assessment.specimen_table
        flags = dict.fromkeys(histograms, "")
        for row in table.query("step == 0 and kind == 'borrowed' and n > 0").itertuples():
            counts = histograms[row.specimen]
            bin_index = np.searchsorted(edges[1:-1], assessment.transform.apply(row.gate))
            is_on_peak = counts[bin_index] > thresholds.MIN_ON_PEAK_DENSITY * counts.max()
            flags[row.specimen] = "borrowed, and on its peak" if is_on_peak else "borrowed"
        return cls(
            column=assessment.column,
            side=assessment.side,
            records=to_records(table),
            specimens=list(histograms),
            row_counts=list(map(len, assessment.samples.values())),
            flags=list(flags.values()),
            histograms=[counts.tolist() for counts in histograms.values()],
            axis_limits=assessment.axis_limits.tolist(),
            transform=assessment.transform,
            filter_count=len(assessment.filters),
        )

    @property
    def operators(self) -> list[str]:
        """The operators of the populations that these gates define, the positives first."""
        if not self.records:
            return []
        if self.side == "low":
            return ["-"]
        return ["+", "dim", "bright"] if 1 in self.positions else ["+"]

    @property
    def has_only_fallback_gates(self) -> bool:
        """Whether no specimen's primary gate comes from a valley, a control or the user."""
        return _SOURCES.keys().isdisjoint(self._get_field("kind"))

    @property
    def population(self) -> str:
        return self.column + ("+" if self.side == "high" else "-")

    @property
    def positions(self) -> pd.DataFrame:
        """The gates, with one row for each specimen and one column for each step."""
        steps = sorted({record["step"] for record in self.records})
        return pd.DataFrame({step: self._get_field("gate", step) for step in steps})

    def _get_field(self, field: str, step: int = 0) -> pd.Series:
        """Return `field` of each specimen's gate at `step`, or NaN if it has no such gate."""
        values = {item["specimen"]: item[field] for item in self.records if item["step"] == step}
        return pd.Series([values.get(specimen, np.nan) for specimen in self.specimens])

    def has_gates(self, specs: GateSpecs) -> bool:
        """Return whether each specimen has the gates that `specs` gives it."""
        gates: dict[str, list] = {specimen: [] for specimen in self.specimens}
        for record in self.records:
            gates[record["specimen"]].append((record["gate"], record["step"] == 0))
        for specimen, pairs in gates.items():
            spec = specs.get(specimen, specs.get(ALL_SPECIMENS))
            if spec is not None and not are_specs_equal(spec, format_gate_spec(pairs)):
                return False
        return True

    @property
    def table(self) -> pd.DataFrame:
        """One row for each specimen: its `gate`, and the `share` beyond it with its interval."""
        counts = self._get_field("rows_above")
        if self.side == "low":
            counts = self.row_counts - counts
        table = build_share_table(self.specimens, self.population, counts, self.row_counts)
        return table.assign(marker=self.column, gate=self._get_field("gate"), flag=self.flags)

    @property
    def notes(self) -> list[str]:
        flagged = list(compress(self.specimens, self.flags))
        specimens = "every specimen" if all(self.flags) else format_list(flagged)
        return [f"Check {self.column}'s borrowed gate in {specimens}."] if flagged else []

    @property
    def sentence(self) -> str:
        table = self.table.dropna(subset="share")
        if table.empty:
            return f"{self.column} has no gate in any specimen."
        low, high = map(format_percentage, table["share"].agg(["min", "max"]))
        overall = format_percentage(table["rows"].sum() / table["parent_rows"].sum())
        shares = overall if low == high else f"{low} to {high}: {overall} in all"
        return f"In {format_count(len(table), 'specimen')}, {self.population} is {shares}."

    def _format_table(self) -> pd.DataFrame:
        table = self.table
        intervals = table[["share", "low", "high"]].apply(lambda row: format_interval(*row), axis=1)
        columns = {
            "specimen": table["specimen"],
            "rows": table["parent_rows"].map("{:,}".format),
            "gate": table["gate"].map(format_number, na_action="ignore"),
            "share (95% interval)": intervals[table["share"].notna()],
            "set by": self._get_field("kind").map(_SOURCES).fillna(table["flag"]),
        }
        return pd.DataFrame(columns)


def build_share_table(
    specimens: Any, population: Any, counts: Any, parent_counts: Any
) -> pd.DataFrame:
    """Return each specimen's `counts` as a share of `parent_counts`, with Wilson's interval."""
    counts = np.array(counts, float)
    denominators: Any = np.where(np.greater(parent_counts, 0), parent_counts, np.nan)
    shares = counts / denominators
    low, high = wilson_interval(shares, denominators)
    columns = {"specimen": specimens, "population": population, "rows": pd.array(counts, "Int64")}
    return pd.DataFrame(columns).assign(share=shares, low=low, high=high, parent_rows=parent_counts)
