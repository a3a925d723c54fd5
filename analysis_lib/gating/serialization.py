"""Gates as `results.json` stores them, and as a batch passes them to its later pages."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..io.serialization import deserialize_transform, serialize_transform
from .specimen_gates import SpecimenGates


def serialize_specimen_gates(gates: SpecimenGates) -> dict[str, Any]:
    return {
        "column": gates.column,
        "side": gates.side,
        "gates": gates.records,
        "specimens": gates.specimens,
        "rows": gates.row_counts,
        "flags": gates.flags,
        "counts": gates.histograms,
        "span": gates.axis_limits,
        "transform": serialize_transform(gates.transform),
        "notes": gates.notes,
        "filter_count": gates.filter_count,
    }


def deserialize_specimen_gates(record: Mapping[str, Any]) -> SpecimenGates:
    return SpecimenGates(
        column=record["column"],
        side=record["side"],
        records=record["gates"],
        specimens=record["specimens"],
        row_counts=record["rows"],
        flags=record["flags"],
        histograms=record["counts"],
        axis_limits=record["span"],
        transform=deserialize_transform(record["transform"]),
        filter_count=record.get("filter_count", 0),
    )


def get_gate_cache_path(table_cache: str | Path) -> Path:
    """Return the file of a batch's gate set: a JSON list of serialized `SpecimenGates`."""
    return Path(table_cache).with_suffix(".gates")


def read_gate_cache(table_cache: str) -> dict[str, SpecimenGates]:
    """Return, by marker, the gates that the batch of `table_cache` has computed so far."""
    path = get_gate_cache_path(table_cache)
    records = json.loads(path.read_bytes()) if path.exists() else []
    return {record["column"]: deserialize_specimen_gates(record) for record in records}
