"""`Gate`, and the table that counts the rows above each gate of each specimen."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..model_selection.bootstrap import wilson_interval
from ..utils.arrays import FloatArray

ALL_SPECIMENS = ""  # the key of the common gates, and of the rows of a table without specimens
GATE_COLUMNS = ["gate", "gate_low", "gate_high", "share_above", "share_low", "share_high"]
_TABLE_COLUMNS = ["specimen", "kind", *GATE_COLUMNS[:3], "step", *GATE_COLUMNS[3:]]
_TABLE_COLUMNS += ["rows_above", "n"]


class Gate(NamedTuple):
    """A threshold and its interval, in the column's original units.

    `kind` is its source, as stored files spell it: "valley"; one of the fallback gates "otsu",
    "gap", "dip", "shoulder", "foot" and "tail"; "control"; "borrowed" if it was transferred from
    other specimens; or "given" if it is manual.
    """

    kind: str
    position: float
    low: float
    high: float
    step: int = 0  # its rank from the primary gate, which defines the positives; 1 is the bright

    @property
    def coordinates(self) -> tuple[float, float, float]:
        return self.position, self.low, self.high


type Gates = tuple[Gate, ...]  # in ascending order
type GatesBySpecimen = Mapping[str, Gates]  # `ALL_SPECIMENS` first
type ValuesBySpecimen = Mapping[str, FloatArray]


def rank_gates(gates: Iterable[Gate], primary_gate: Gate) -> Gates:
    """Return `gates` sorted, with each `step` counted from `primary_gate`."""
    sorted_gates = sorted(gates, key=lambda gate: gate.position)
    first_step = -sorted_gates.index(primary_gate)
    return tuple(gate._replace(step=step) for step, gate in enumerate(sorted_gates, first_step))


def get_primary_gate(gates: Gates) -> Gate | None:
    return next((gate for gate in gates if gate.step == 0), None)


def has_primary_valley(gates: Gates) -> bool:
    return any(gate.kind == "valley" and gate.step == 0 for gate in gates)


def count_above(sorted_values: FloatArray, positions: Any) -> Any:
    """Return the number of `sorted_values` that are greater than each of `positions`."""
    return len(sorted_values) - np.searchsorted(sorted_values, positions, "right")


def compute_positive_proportion(values: FloatArray, gate: Gate, sign: int) -> float:
    """Return the proportion of `values` above `gate` if `sign` is 1, or below it if -1."""
    return float(np.mean(sign * values > sign * gate.position))


def build_gate_table(gates: GatesBySpecimen, samples: ValuesBySpecimen) -> pd.DataFrame:
    """Return one row for each gate of each specimen, with the proportion of `samples` above it.

    The rows of `ALL_SPECIMENS` sum the specimens' counts. A proportion's interval covers both its
    sampling error and the interval of the gate.
    """
    counts = {
        (specimen, gate.step): [len(values), *count_above(values, gate.coordinates)]
        for specimen, values in samples.items()
        for gate in gates[specimen]
    }
    records = []
    for specimen, specimen_gates in gates.items():
        members = samples if specimen == ALL_SPECIMENS else [specimen]
        for gate in specimen_gates:
            member_counts = [counts.get((member, gate.step), (0, 0, 0, 0)) for member in members]
            row_count, *counts_above = np.sum(member_counts, axis=0).tolist()
            proportion, max_proportion, min_proportion = np.divide(
                counts_above, row_count or np.nan
            )
            low, high = wilson_interval(proportion, row_count or 1)
            interval = min(low, min_proportion), max(high, max_proportion)
            records.append((specimen, *gate, proportion, *interval, counts_above[0], row_count))
    return pd.DataFrame(records, columns=_TABLE_COLUMNS).astype(dict.fromkeys(GATE_COLUMNS, float))
