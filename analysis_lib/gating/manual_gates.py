"""Manual gates, specified as in `[300, 5000]` or `{"mouse 3": ["300+", 5000]}`.

A plus marks the primary gate, which defines the positives.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from ..utils.names import match_labels
from ..utils.validation import InputError, format_suggestion
from .gates import ALL_SPECIMENS, Gate, Gates, GatesBySpecimen, rank_gates

_RTOL = 1e-5  # a spreadsheet keeps at least this precision

type GateSpec = Any  # a number, a string, or a list of those
type GateSpecs = Mapping[str, GateSpec]  # by specimen or `ALL_SPECIMENS`


def parse_gate_spec(spec: GateSpec) -> tuple[list[float], list[float]]:
    """Return the sorted positions in `spec`, and a list of the one marked as primary, if any."""
    texts = [str(item).strip() for item in np.ravel(np.array(spec, object))]
    try:
        positions = [float(text.removesuffix("+")) for text in texts]
    except ValueError:
        positions = [np.nan]
    if not np.isfinite(positions).all():
        raise InputError(f"`gates` must be finite numbers; got {spec!r}.")
    marked = {x for x, text in zip(positions, texts, strict=True) if text.endswith("+")}
    if len(marked) > 1:
        raise InputError(f"Only one of `gates` can be marked with a plus; got {sorted(marked)}.")
    return sorted(set(positions)), list(marked)


def format_gate_spec(gates: Sequence[tuple[float, bool]]) -> list[float | str]:
    """Return the specification of (position, is_primary) pairs. A single gate needs no mark."""
    return [f"{x}+" if is_primary and len(gates) > 1 else x for x, is_primary in gates]


def are_specs_equal(spec: GateSpec, other_spec: GateSpec) -> bool:
    """Return whether two specifications agree to the precision that a spreadsheet keeps."""
    pairs = zip(parse_gate_spec(spec), parse_gate_spec(other_spec), strict=True)
    return all(len(a) == len(b) and np.allclose(a, b, rtol=_RTOL, atol=0) for a, b in pairs)


def match_specimens(gates: GateSpec | GateSpecs, specimens: Collection[str]) -> GateSpecs:
    """Return one marker's validated `gates`, keyed by `ALL_SPECIMENS` or by one of `specimens`."""
    if gates is None:
        return {}
    if not isinstance(gates, Mapping):
        gates = {ALL_SPECIMENS: gates}
    keys = list(dict.fromkeys([ALL_SPECIMENS, *specimens]))
    specs = {}
    for (name, spec), index in zip(gates.items(), match_labels(gates, keys), strict=True):
        if index < 0:
            suggestion = format_suggestion(str(name), specimens)
            raise InputError(f"Unknown specimen {name!r}. {suggestion}")
        parse_gate_spec(spec)
        specs[keys[index]] = spec
    return specs


def apply_manual_gates(
    automatic_gates: GatesBySpecimen, specs: GateSpecs, sign: int
) -> GatesBySpecimen:
    """Return `automatic_gates` with those of `specs` substituted.

    A specification for `ALL_SPECIMENS` applies to each specimen that has none.
    """
    gates = dict(automatic_gates)
    for specimen in gates:
        key = specimen if specimen in specs else ALL_SPECIMENS
        if key in specs:
            gates[specimen] = _build_gates(specs[key], automatic_gates[key], gates[specimen], sign)
    if len(gates) == 1:
        return gates

    # The common gates summarize those of the specimens.
    gated = [gates[name] for name in gates if name != ALL_SPECIMENS and gates[name]]
    is_all_manual = all(any(gate.kind == "given" for gate in item) for item in gated)
    if gated and is_all_manual and ALL_SPECIMENS not in specs:
        gated.sort(key=lambda item: item[0].position)
        gates[ALL_SPECIMENS] = gated[len(gated) // 2]
    else:
        steps = {gate.step for item in gated for gate in item}
        gates[ALL_SPECIMENS] = tuple(gate for gate in gates[ALL_SPECIMENS] if gate.step in steps)
    return gates


def _build_gates(spec: GateSpec, proposals: Gates, specimen_gates: Gates, sign: int) -> Gates:
    """Return the gates of `spec`, which is an edit of the automatic gates `proposals`.

    The primary gate is the marked one, or else the one nearest to the proposed primary gate, or
    else the outermost in the direction of `sign`. If `spec` adds or moves only some gates, the
    others stay automatic: they are those of `specimen_gates` with the same steps, unless that would
    change their order.
    """
    positions, marked_positions = parse_gate_spec(spec)
    if not positions:
        return ()
    proposed_positions = [gate.position for gate in proposals if gate.step == 0]
    target, *_ = marked_positions or proposed_positions or positions[::-sign]
    primary_position = min(positions, key=lambda position: abs(position - target))

    gates = {x: Gate("given", x, x, x) for x in positions}
    unedited_gates = {
        position: gate
        for position, proposal, gate in product(positions, proposals, specimen_gates)
        if gate.step == proposal.step and math.isclose(position, proposal.position, rel_tol=_RTOL)
    }
    merged_positions = [gate.position for gate in (gates | unedited_gates).values()]
    is_partial_edit = len(unedited_gates) < len(gates)
    if is_partial_edit and merged_positions == sorted(merged_positions):
        gates |= unedited_gates
    return rank_gates(gates.values(), gates[primary_position])
