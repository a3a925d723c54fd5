"""Gate transfer: a specimen without a valley gets its gate from reference specimens.

Each specimen's modality comes from its unaligned values alone, so that a difference between
specimens never creates a gate.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from statistics import mode
from typing import Any

import numpy as np

from ..preprocessing.transforms import Transform
from . import thresholds
from .gates import (
    ALL_SPECIMENS,
    Gate,
    Gates,
    GatesBySpecimen,
    ValuesBySpecimen,
    compute_positive_proportion,
    get_primary_gate,
)
from .modality import Modality

type Modalities = Mapping[str, Modality]  # by specimen


def drop_debris_gates(modalities: Modalities, sign: int) -> Modalities:
    """Drop the gates that few specimens have, below a peak that the others' gates call negative."""
    debris_candidates = []
    other_positions = []
    for specimen, modality in modalities.items():
        if gate := get_primary_gate(modality.sample_gates):
            proportion = compute_positive_proportion(modality.cleaned.values, gate, sign)
            if proportion > thresholds.MIN_DEBRIS_POSITIVES:
                debris_candidates.append(specimen)
            else:
                other_positions.append(sign * gate.position)
    if len(debris_candidates) >= thresholds.MIN_REFERENCE_PROPORTION * len(modalities):
        return modalities
    median_position = np.median(other_positions or np.inf)
    modalities = dict(modalities)
    for specimen in debris_candidates:
        modality = modalities[specimen]
        if sign * np.median(modality.cleaned.values) < median_position:
            modalities[specimen] = replace(
                modality, description="one peak", verdict="single", sample_gates=(), valleys=()
            )
    return modalities


def select_reference_specimens(modalities: Modalities, n_boot: int) -> list[str]:
    """Return the specimens with a valley if those are common, or else those with any gate.

    The list is empty if chance explains the gates. `n_boot` is that of the skew test.
    """
    min_count = thresholds.MIN_REFERENCE_PROPORTION * len(modalities)
    gated = {name: modality for name, modality in modalities.items() if modality.sample_gates}
    bimodal = [name for name, modality in gated.items() if modality.valleys]
    if len(bimodal) >= min_count:
        return bimodal
    # A few gates among many specimens must pass Simes's (1986) test of the global null.
    pvalues = np.sort([modality.pvalue for modality in gated.values()])
    critical_values = thresholds.ALPHA * np.arange(1, len(gated) + 1) / len(modalities)
    is_significant = (pvalues <= critical_values.clip(1 / (1 + n_boot))).any()
    return list(gated) if is_significant or len(gated) > max(1, min_count) else []


def transfer_gates(
    modalities: Modalities,
    references: list[str],
    specimens: Iterable[str],
    transform: Transform,
    sign: int,
) -> tuple[str, GatesBySpecimen]:
    """Return the representative one of `references`, and the gates of all `specimens`.

    A specimen keeps its valleys. Its other gates lie as far from its negative peak, on the scale
    of `transform`, as the references' gates lie from theirs.
    """
    valley_gates = _match_valleys(modalities, transform)
    gates = {name: valley_gates.get(name, m.sample_gates) for name, m in modalities.items()}
    peaks = {
        name: float(transform.apply(_find_negative_peak(modality, gates[name], sign)))
        for name, modality in modalities.items()
    }
    # A reference without negatives has no primary gate after matching, and drops out.
    coordinates = {
        name: transform.apply(gate.coordinates)
        for name in references
        if (gate := get_primary_gate(gates[name]))
    }
    offsets = {name: coordinates[name] - peaks[name] for name in coordinates}
    patterns = {name: tuple((gate.step, gate.kind) for gate in gates[name]) for name in offsets}
    modal_pattern = mode(patterns.values())
    level = 0.5
    if (0, "tail") in modal_pattern:  # with few positives, a tail's elbow lies in the background
        level += sign * (thresholds.TAIL_OFFSET_QUANTILE - 0.5)
    offset = np.quantile(list(offsets.values()), level, axis=0)
    distance = abs(offset[0])
    representative = min(
        offsets,
        key=lambda name: (patterns[name] != modal_pattern, abs(offsets[name][0] - offset[0])),
    )
    template = gates[representative]
    template_primary = coordinates[representative]
    is_bimodal = representative in valley_gates
    median_peak = np.median([peaks[name] for name in offsets])
    shifts = {name: sign * (peak - median_peak) for name, peak in peaks.items()}
    shifts = _limit_peak_shifts(shifts, list(offsets), distance, is_bimodal)

    def transfer_template(specimen: str) -> Gates:
        gates_by_step = {gate.step: gate for gate in valley_gates.get(specimen, ())}
        matched_gates = [gate for gate in template if gate.step in gates_by_step]
        primary = median_peak + offset + sign * shifts.get(specimen, 0)
        if matched_gates:  # a valley measures the staining better than the peak does
            anchor = min(matched_gates, key=lambda gate: abs(gate.step))
            valley_position = transform.apply(gates_by_step[anchor.step].position)
            primary = template_primary + valley_position - transform.apply(anchor.position)
        for gate in template:
            scaled = primary
            if gate.step:
                scaled = transform.apply(gate.coordinates) + (primary - template_primary)[0]
            position, low, high = transform.invert(scaled).tolist()
            kind = gate.kind if specimen == ALL_SPECIMENS else "borrowed"
            gates_by_step.setdefault(gate.step, Gate(kind, position, low, high, gate.step))
        return tuple(gates_by_step[gate.step] for gate in template)

    return representative, {name: transfer_template(name) for name in (ALL_SPECIMENS, *specimens)}


def _limit_peak_shifts(
    shifts: dict[str, float], references: list[str], gate_distance: float, is_bimodal: bool
) -> dict[str, float]:
    """Return the part of each peak's shift toward the positives that is attributed to staining.

    A larger shift may be a response, so the gate must not follow it; that specimen is omitted,
    and its gate is not shifted.
    `gate_distance` is that from the references' negative peaks to their gates.
    """
    # A peak is certainly negative if it has positives beyond it, or is dimmer than the median.
    negative_shifts = {
        name: shift for name, shift in shifts.items() if name in references or shift < 0
    }
    rms_shift = np.sqrt(np.mean(np.square(list(negative_shifts.values()))))
    max_shift = thresholds.MAX_STAINING_SHIFT * rms_shift
    staining_shifts = {}
    for name, shift in shifts.items():
        if shift <= max_shift:
            staining_shifts[name] = shift
        elif not is_bimodal and gate_distance < shift < 2 * gate_distance:
            # The gate would cut this peak's flank, so it moves back to half of the shift.
            staining_shifts[name] = shift / 2 - gate_distance
    return staining_shifts | negative_shifts


def is_confounded_with_specimens(gate: Gate, samples: ValuesBySpecimen) -> bool:
    """Return whether the specimen explains much of the variance in a row's side of `gate`."""
    calls = [values > gate.position for values in samples.values() if len(values)]
    pooled_calls = np.concatenate(calls)
    # The adjusted R squared of a one-way analysis of variance
    within_variance = sum(len(item) * item.var() for item in calls) / (
        len(pooled_calls) - len(calls) or 1
    )
    explained_variance: Any = 1 - within_variance / pooled_calls.var()
    if gate.kind == "valley":
        return explained_variance > thresholds.MAX_VALLEY_SPECIMEN_VARIANCE
    return explained_variance > thresholds.MAX_FALLBACK_SPECIMEN_VARIANCE


def _match_valleys(modalities: Modalities, transform: Transform) -> dict[str, Gates]:
    """Return the gates of the specimens with valleys, with steps that correspond between them.

    A specimen with the modal number of gates gets the modal steps. In any other, the gate that is
    nearest to the median position of a step gets that step.
    """
    gates = {
        name: modality.sample_gates for name, modality in modalities.items() if modality.valleys
    }
    if not gates:
        return gates
    modal_steps = mode(tuple(gate.step for gate in item) for item in gates.values())
    positions = {name: transform.apply([gate.position for gate in gates[name]]) for name in gates}
    landmarks = np.median([x for x in positions.values() if len(x) == len(modal_steps)], axis=0)
    for name, specimen_positions in positions.items():
        first_step = modal_steps[0]
        if len(specimen_positions) != len(modal_steps):
            distances = np.abs(specimen_positions[:, None] - landmarks)
            gate_index, step_index = divmod(int(distances.argmin()), len(landmarks))
            first_step += step_index - gate_index
        numbered_gates = enumerate(gates[name], first_step)
        gates[name] = tuple(gate._replace(step=step) for step, gate in numbered_gates)
    return gates


def _find_negative_peak(modality: Modality, gates: Gates, sign: int) -> float:
    """Return the median of the shortest half of the rows that `gates` call negative."""
    values = modality.cleaned.values
    if gate := get_primary_gate(gates):
        values = values[sign * values <= sign * gate.position]
    scaled = modality.cleaned.transform.apply(values)
    half_count = len(values) // 2
    widths = scaled[half_count:] - scaled[: len(values) - half_count]
    return float(values[widths.argmin() + half_count // 2])
