"""The gating stage: each marker is assessed once, after the markers that select its rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter

import numpy as np

from ..utils.arrays import BoolArray, as_frame
from ..utils.parallel import map_in_threads
from ..utils.progress import create_progress_bar
from ..utils.validation import InputError
from . import thresholds
from .assessment import Assessment
from .controls import Control
from .filter_expressions import Filters
from .gate_set import GateSet
from .gates import ALL_SPECIMENS, ValuesBySpecimen
from .settings import GatingSettings
from .specimen_assessment import assess_specimens
from .specimen_gates import SpecimenGates


def iter_marker_batches(
    markers: Iterable[str], list_dependencies: Callable[[str], list[str]]
) -> Iterator[tuple[str, ...]]:
    """Yield `markers` and their dependencies, in batches that depend only on earlier batches."""
    required = dict.fromkeys(
        name for marker in markers for name in (*list_dependencies(marker), marker)
    )
    sorter = TopologicalSorter({marker: list_dependencies(marker) for marker in required})
    sorter.prepare()
    while batch := sorter.get_ready():
        yield batch
        sorter.done(*batch)


def add_gates(gate_set: GateSet, settings: GatingSettings, markers: Iterable[str]) -> GateSet:
    """Return `gate_set` with the gates of `markers` and their dependencies, if it lacks them."""
    for batch in iter_marker_batches(markers, settings.list_dependencies):
        missing_markers = [marker for marker in batch if marker not in gate_set.by_marker]
        assessments = map_in_threads(partial(assess_marker, gate_set, settings), missing_markers)
        with create_progress_bar("gates", len(missing_markers), "column") as progress_bar:
            for assessment in assessments:
                gates = SpecimenGates.from_assessment(assessment)
                gate_set = gate_set.add({assessment.column: gates})
                progress_bar.update()
    return gate_set


def assess_marker(
    gate_set: GateSet, settings: GatingSettings, marker: str, side: str | None = None
) -> Assessment:
    """Return the assessment of `marker`. `gate_set` must have the gates of its dependencies.

    More rows show a valley better, so the marker is first assessed in the whole parent, or in all
    rows if it defines the parent. Without a valley there, its ancestors' rows are tried.

    By default, `side` is that of `settings`, but "high" for a marker that defines the parent.
    """
    default_side = "high" if marker in settings.parent_markers else settings.options.side
    options = replace(settings.options, side=side or default_side)
    is_duplicate = gate_set.table.is_duplicate_row

    def assess_rows(filters: Filters) -> Assessment:
        mask = gate_set.select_rows(filters)
        unique_samples = None
        if is_duplicate.any():
            unique_samples = _split_values(gate_set, marker, mask & ~is_duplicate)
        assessment = assess_specimens(
            marker,
            _split_values(gate_set, marker, mask),
            settings.get_transform_spec(marker),
            options,
            control=_get_control(gate_set, settings, marker, mask),
            unique_samples=unique_samples,
        )
        manual_gates = settings.manual_gates.get(marker, {})
        return replace(assessment, filters=filters, manual_gates=manual_gates)

    base_filters, ancestors = settings.get_candidate_filters(marker)
    ancestor_mask = gate_set.select_rows(ancestors)
    assessment = assess_rows(base_filters)
    if ancestors == base_filters or assessment.valleys:
        return assessment
    values = gate_set.table.get_values(marker)[ancestor_mask]
    if np.isfinite(values).sum() < thresholds.MIN_ROWS:
        return assessment
    nested_assessment = assess_rows(ancestors)
    return nested_assessment if nested_assessment.verdict in ("separate", "tail") else assessment


def select_control_rows(
    gate_set: GateSet, settings: GatingSettings, marker: str, mask: BoolArray
) -> BoolArray | None:
    """Return the rows that the control's filters select: those in `mask`, if there are enough."""
    if not settings.control_filters or marker in settings.control_markers:
        return None
    control_mask = gate_set.select_rows(settings.control_filters)
    restricted_mask = control_mask & mask
    return restricted_mask if restricted_mask.sum() >= thresholds.MIN_ROWS else control_mask


def _get_control(
    gate_set: GateSet, settings: GatingSettings, marker: str, mask: BoolArray
) -> Control | None:
    """Return the control for the rows of `marker` in `mask`, if there is one."""
    control_mask = select_control_rows(gate_set, settings, marker, mask)
    if control_mask is not None:
        control_samples = _split_values(gate_set, marker, control_mask)
        return Control(control_samples, _split_values(gate_set, marker, mask & ~control_mask))
    if settings.control_values is None:
        return None
    frame = as_frame(settings.control_values)
    is_specific = frame.shape[1] == 1
    if not is_specific and marker not in frame:
        raise InputError(f"`control` must be one column, or a table with the column {marker!r}.")
    values = (frame if is_specific else frame[marker]).to_numpy().ravel()
    return Control({ALL_SPECIMENS: values}, _split_values(gate_set, marker, mask), is_specific)


def _split_values(gate_set: GateSet, marker: str, mask: BoolArray) -> ValuesBySpecimen:
    """Return a copy of each specimen's values of `marker` where `mask` is true."""
    values = gate_set.table.get_values(marker)
    row_indices = gate_set.specimens.split_rows(mask)
    keys = gate_set.specimens.keys
    return {key: values[indices] for key, indices in zip(keys, row_indices, strict=True)}
