"""Gates from a negative control."""

from typing import NamedTuple

import numpy as np

from ..model_selection.bootstrap import wilson_interval
from ..utils.arrays import FloatArray
from ..utils.validation import InputError
from . import thresholds
from .gates import (
    ALL_SPECIMENS,
    Gate,
    GatesBySpecimen,
    ValuesBySpecimen,
    compute_positive_proportion,
    count_above,
    get_primary_gate,
    has_primary_valley,
    rank_gates,
)


class Control(NamedTuple):
    """One marker's values in a negative control, and in the rows that it is a control for."""

    samples: ValuesBySpecimen
    test_samples: ValuesBySpecimen
    is_specific: bool = False  # whether it is known to be a control for this marker


def apply_control(
    gates: GatesBySpecimen, control: Control, sign: int
) -> tuple[GatesBySpecimen, FloatArray | None]:
    """Return `gates` with each primary gate that is no valley set by `control`, and its values.

    If the control does not apply to this marker, the gates are unchanged and the values are None.
    """
    control_samples = _drop_missing(control.samples)
    values = np.concatenate([[], *control_samples.values()])
    if len(values) < thresholds.MIN_ROWS:
        raise InputError(
            f"`control` requires at least {thresholds.MIN_ROWS} values; got {len(values)}."
        )
    control_gate = _compute_control_gate(values, sign)
    test_samples = _drop_missing(control.test_samples)
    if not (
        control.is_specific
        or _is_negative(control_samples, test_samples, gates, control_gate, sign)
    ):
        return gates, None

    test_values = np.concatenate([[], *test_samples.values()])
    automatic_gate = get_primary_gate(gates[ALL_SPECIMENS])
    rare_gate = None
    if automatic_gate:
        rare_gate = _gate_rare_response(values, test_values, control_gate, automatic_gate, sign)
    if not rare_gate and has_primary_valley(gates[ALL_SPECIMENS]):
        return gates, None
    controlled_gates = dict(gates)
    for specimen, specimen_gates in gates.items():
        if rare_gate or not has_primary_valley(specimen_gates):
            secondary_gates = [gate for gate in specimen_gates if gate.step]
            gate = rare_gate or control_gate
            controlled_gates[specimen] = rank_gates([gate, *secondary_gates], gate)
    return controlled_gates, values


def _gate_rare_response(
    control_values: FloatArray,
    test_values: FloatArray,
    control_gate: Gate,
    automatic_gate: Gate,
    sign: int,
) -> Gate | None:
    """Return the gate for a rare response, between `control_gate` and `automatic_gate`, or None.

    The false positives of `control_gate` would be a large part of a rare response, and a valley in
    its sparse tail would cut off dim responders. So the gate maximizes the proportion of test rows
    beyond it, less `FALSE_POSITIVE_COST` times that of control rows.
    """
    start = control_gate.position
    stop = automatic_gate.position
    positions = np.linspace(start, stop, 200)
    test_rates, control_rates = (
        count_above(np.sort(sign * values), sign * positions) / len(values)
        for values in (test_values, control_values)
    )
    scores = test_rates - thresholds.FALSE_POSITIVE_COST * control_rates
    index = scores.argmax()
    is_rare = test_rates[-1] < test_rates[0] < thresholds.MIN_MAJOR_PROPORTION
    # If it more than doubles the positives, the negatives are brighter than the control.
    if not is_rare or test_rates[-1] < thresholds.MAX_CONTROL_RATIO * test_rates[index]:
        return None
    return Gate("control", positions.item(index), min(start, stop), max(start, stop))


def is_beyond_control(values: FloatArray, control_values: FloatArray, sign: int) -> bool:
    """Return whether more of `values` lie beyond the control's gate than chance explains."""
    sample_size = min(len(values), len(control_values))
    _, max_proportion = wilson_interval(1 - thresholds.CONTROL_INTERVAL[0], sample_size)
    gate = _compute_control_gate(control_values, sign)
    return bool(compute_positive_proportion(values, gate, sign) > max_proportion)


def _compute_control_gate(values: FloatArray, sign: int) -> Gate:
    levels = [thresholds.CONTROL_QUANTILE, *thresholds.CONTROL_INTERVAL]
    position, *bounds = (sign * np.quantile(sign * values, levels)).tolist()
    return Gate("control", position, min(bounds), max(bounds))


def _is_negative(
    control_samples: ValuesBySpecimen,
    test_samples: ValuesBySpecimen,
    gates: GatesBySpecimen,
    control_gate: Gate,
    sign: int,
) -> bool:
    """Return whether the control lacks the marker's positives, or is shifted from the other rows.

    A fluorescence-minus-one tube is stained for the other markers, and is no control for those.
    """
    from scipy.stats import ttest_ind

    def compute_mean_proportion(samples: ValuesBySpecimen, gates: GatesBySpecimen) -> float:
        proportions = [
            compute_positive_proportion(
                values, get_primary_gate(gates.get(specimen, ())) or control_gate, sign
            )
            for specimen, values in samples.items()
        ]
        return float(np.mean(proportions or 0))

    if gates[ALL_SPECIMENS]:
        max_proportion = thresholds.MAX_CONTROL_RATIO * compute_mean_proportion(test_samples, gates)
        if compute_mean_proportion(control_samples, gates) < max_proportion:
            return True
    if compute_mean_proportion(test_samples, {}) <= thresholds.MIN_CONTROL_EXCEEDANCE:
        return False
    test_deciles, control_deciles = (
        [np.quantile(sign * values, 0.9) for values in samples.values()]
        for samples in (test_samples, control_samples)
    )
    if len(test_deciles) + len(control_deciles) < 3:  # a t test has no degrees of freedom
        return True
    return ttest_ind(test_deciles, control_deciles).statistic > thresholds.MIN_CONTROL_T


def _drop_missing(samples: ValuesBySpecimen) -> ValuesBySpecimen:
    """Return the finite values of each specimen that has any."""
    finite_samples = {name: values[np.isfinite(values)] for name, values in samples.items()}
    return {name: values for name, values in finite_samples.items() if values.size}
