"""`Assessment`: one column's verdict, and its gates in each specimen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..model_selection.sequential_lrt import Selection, climb_tests
from ..preprocessing.transforms import Transform
from ..utils.arrays import UNNAMED_COLUMN, FloatArray
from ..utils.formatting import format_count, format_interval, format_number, format_percentage
from ..utils.result import Result
from . import thresholds
from .column_summary import ColumnSummary
from .filter_expressions import Filters
from .gates import (
    ALL_SPECIMENS,
    GATE_COLUMNS,
    GatesBySpecimen,
    ValuesBySpecimen,
    build_gate_table,
    get_primary_gate,
)
from .manual_gates import GateSpecs, apply_manual_gates
from .modality import SIGNS, Modality
from .settings import AssessmentOptions

_MAX_LISTED_GATES = 3  # in the sentence; the table has all
_GATE_NAMES = {"valley": "the gate", "given": "your gate", "control": "the control's gate"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment(Modality, Result):
    """The result of `assess`. `verdict` is "separate", "tail", "single" or "undetermined".

    With specimens, the evidence is that of one representative specimen, `gate` is their common
    gate, and a share counts each row by the gate of its specimen.
    """

    options: AssessmentOptions
    samples: ValuesBySpecimen  # every finite value, sorted
    pooled: ColumnSummary  # the assessed rows of all specimens
    representative: str  # the specimen that the evidence is from, or `ALL_SPECIMENS`
    consistency: str  # such as ", in 5 of 6 specimens"
    automatic_gates: GatesBySpecimen
    n_dropped: int  # rows with a missing value
    control: FloatArray | None  # its values, if it set the gate
    notes: tuple[str, ...]
    manual_gates: GateSpecs
    filters: Filters = ()  # those that selected the rows

    @property
    def column(self) -> str:
        return self.pooled.name

    @property
    def side(self) -> str:
        return self.options.side

    @property
    def n(self) -> int:
        return len(self.pooled.values)

    @property
    def transform(self) -> Transform:
        return self.pooled.transform

    @property
    def n_groups(self) -> int:
        """The number of modes. A tail is not counted."""
        return len(self.valleys) + 1

    @cached_property
    def gates_by_specimen(self) -> GatesBySpecimen:
        """The gates that apply: the manual ones where there are any, or else the automatic."""
        return apply_manual_gates(self.automatic_gates, self.manual_gates, SIGNS[self.side])

    @property
    def gate(self) -> float | None:
        """The gate that defines the positives, or None."""
        primary_gate = get_primary_gate(self.gates_by_specimen[ALL_SPECIMENS])
        return primary_gate.position if primary_gate else None

    @property
    def gates(self) -> tuple[float, ...]:
        return tuple(gate.position for gate in self.gates_by_specimen[ALL_SPECIMENS])

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every gate of every specimen, in the column's original units, with the rows above it."""
        return build_gate_table(self.gates_by_specimen, self.samples)

    @property
    def common_table(self) -> pd.DataFrame:
        """The rows of `table` for `gates`."""
        return self.table[: len(self.gates)]

    @property
    def specimen_table(self) -> pd.DataFrame:
        """The rows of `table` for the keys of `samples`."""
        return self.table[self.table["specimen"].isin(list(self.samples))]

    @property
    def gate_table(self) -> pd.DataFrame:
        """One row for each of `gates`, with its interval and the share above it."""
        return self.common_table[GATE_COLUMNS]

    @property
    def axis_limits(self) -> FloatArray:
        """The limits of a transformed axis that shows every inlier and gate."""
        positions = np.append(self.pooled.scaled[[0, -1]], self.transform.apply(self.table["gate"]))
        margin = 0.03 * np.ptp(positions) or 0.5
        return np.array([positions.min() - margin, positions.max() + margin])

    @cached_property
    def selection(self) -> Selection | None:
        """The sequential tests of components, run on first use; None without a verdict."""
        if not self.skew_test:
            return None
        options = self.options
        fitter = self.cleaned.fitter
        return climb_tests(fitter, options.max_k, options.alpha, options.n_boot, options.seed)

    @property
    def denominator(self) -> str:
        """The rows that the shares are of, such as "CD4+ rows in 5 of 6 specimens"."""
        words = [*(item.text for item in self.filters), "rows"]
        gated_count = self.specimen_table["specimen"].nunique()
        if 0 < gated_count < len(self.samples):
            words.append(f"in {gated_count} of {len(self.samples)} specimens")
        return " ".join(words)

    @property
    def sentence(self) -> str:
        parts = [self.description + self.consistency]
        specimen_table = self.specimen_table
        for row in self.common_table.sort_values("step", key=abs)[:_MAX_LISTED_GATES].itertuples():
            name = _GATE_NAMES.get(row.kind, "a soft gate")
            if row.step:
                name = "the bright gate" if (row.step, self.side) == (1, "high") else "another gate"
            elif row.kind == "control" and (specimen_table["kind"] == "valley").any():
                name = "a soft gate"
            positions = specimen_table["gate"][specimen_table["step"] == row.step]
            low, high = map(format_number, positions.agg(["min", "max"]))
            position = low if low == high else f"{low} to {high}, by specimen"
            share = format_percentage(self._to_positive_share(row.share_above))
            parts.append(
                f"{share} of {self.denominator} lie {self._direction} {name} at {position}"
            )
        for value, count in self.pooled.point_masses.items():
            if count >= thresholds.MIN_CENSORED_PROPORTION * self.n:
                share = format_percentage(count / self.n)
                parts.append(f"{share} are exactly {format_number(value)}")
            elif value == 0 == self.pooled.values[0]:
                parts.append(f"{count:,} rows have no signal (exactly 0)")
        subject = "The column" if self.column == UNNAMED_COLUMN else self.column
        return f"{subject}: {'; '.join(parts)}."

    @property
    def _direction(self) -> str:
        return "above" if self.side == "high" else "below"

    def _to_positive_share(self, share_above: float) -> float:
        """Return the share on the side of the positives."""
        return share_above if self.side == "high" else 1 - share_above

    def _format_table(self) -> pd.DataFrame:
        rows = [("Scale", str(self.cleaned.transform))]
        heading = "Gate" if ALL_SPECIMENS in self.samples else "Usual gate"
        for row in self.common_table.itertuples():
            interval = f"{format_number(row.gate_low)} to {format_number(row.gate_high)}"
            remarks = {"given": "set by you", "valley": f"95% interval {interval}"}
            remark = remarks.get(row.kind, f"soft: reasonable from {interval}")
            rows.append((heading, f"{format_number(row.gate)} ({remark})"))
            share, *bounds = map(
                self._to_positive_share, (row.share_above, row.share_low, row.share_high)
            )
            rows.append((f"Share {self._direction} it", format_interval(share, *sorted(bounds))))
        rows += [("Valley", valley.sentence) for valley in self.valleys]
        if self.dip and not self.valleys:
            rows.append(("Valley", f"None is clear. {self.dip.sentence}"))
        if self.skew_test and (self.verdict == "single" or self.pvalue == self.skew_test.pvalue):
            rows.append(("Test of one skewed population", self.skew_test.sentence))
        return pd.DataFrame(rows, columns=["evidence", "finding"])

    def _format_notes(self) -> tuple[str, ...]:
        notes = list(self.notes)
        if self.representative:
            notes.append(f"The evidence is that of {self.representative}, a typical specimen.")
        elif ALL_SPECIMENS not in self.samples:
            notes.append("The evidence is that of all the specimens' rows together.")
        if len(self.cleaned.dithered) < len(self.cleaned.values):
            notes.append(self.cleaned.sentence)
        if self.n_dropped:
            notes.append(f"Left out {format_count(self.n_dropped, 'row')} with missing values.")
        if self.verdict == "single":
            notes.append(
                "One peak does not mean that no rows are positive: all may be, or the positives "
                "may be too few or too dim to show."
            )
        if self.common_table["kind"].isin(["tail", "shoulder", "gap", "otsu"]).any():
            notes.append(
                "Artefacts can look like this too. A control without the marker would settle it."
            )
        return tuple(notes)
