"""The steps from one column's values to its gates, in one specimen or in many."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..mixture.univariate.fitter import check_column
from ..preprocessing.transform_selection import TransformSpec
from ..utils.arrays import FloatArray, as_sample
from ..utils.parallel import map_in_threads
from ..utils.random_streams import subsample_rows
from . import thresholds
from .assessment import Assessment
from .column_summary import ColumnSummary, summarize_column
from .controls import Control, apply_control, is_beyond_control
from .gate_transfer import (
    Modalities,
    drop_debris_gates,
    is_confounded_with_specimens,
    select_reference_specimens,
    transfer_gates,
)
from .gates import ALL_SPECIMENS, ValuesBySpecimen, get_primary_gate
from .modality import SIGNS, Modality, assess_modality
from .settings import AssessmentOptions


def assess_specimens(
    name: str,
    samples: ValuesBySpecimen,
    spec: TransformSpec,
    options: AssessmentOptions,
    *,
    control: Control | None,
    unique_samples: ValuesBySpecimen | None,
) -> Assessment:
    """Return the automatic gates of the column `name`: by modality, transfer, and then `control`.

    The arrays of `samples` are sorted in place. If the table has duplicate rows, the evidence is
    `unique_samples`, and only the shares count `samples`.
    """
    sign = SIGNS[options.side]
    has_specimens = ALL_SPECIMENS not in samples
    input_count = sum(map(len, samples.values()))
    max_rows = options.n_rows
    if has_specimens and not max_rows:
        max_rows = max(thresholds.MAX_POOLED_ROWS // len(samples), thresholds.MIN_SUBSAMPLE_ROWS)
    evidence = {
        specimen: _sort_finite(subsample_rows(values, max_rows or len(values), options.seed))
        for specimen, values in (unique_samples or samples).items()
    }
    samples = {specimen: _sort_finite(values) for specimen, values in samples.items()}
    finite_count = sum(map(len, samples.values()))
    if has_specimens:
        pooled_values = np.sort(np.concatenate([*evidence.values()]))
    else:
        pooled_values = evidence[ALL_SPECIMENS]
    check_column(as_sample(pd.Series(pooled_values, name=name)))
    pooled = summarize_column(pooled_values, spec, name)

    def assess_column(column: ColumnSummary) -> Modality:
        modality = assess_modality(column, options.side, options.n_boot_skew, options.seed)
        # The valleys may have been found on another transform than the requested one.
        return modality if spec == "auto" else replace(modality, cleaned=column)

    def assess_specimen(specimen: str) -> tuple[str, Modality]:
        return specimen, assess_column(summarize_column(evidence[specimen], spec, name))

    specimens = [s for s in evidence if has_specimens and len(evidence[s]) >= thresholds.MIN_ROWS]
    results = map_in_threads(assess_specimen, specimens)
    modalities = drop_debris_gates({s: result for s, result in results if result.skew_test}, sign)
    references = select_reference_specimens(modalities, options.n_boot_skew)
    notes = []
    if references:
        representative, gates = transfer_gates(
            modalities, references, samples, pooled.transform, sign
        )
        modality = modalities[representative]
    else:
        # Specimens that are too small to show a gate may show one together.
        representative = ALL_SPECIMENS
        modality = assess_column(pooled)
        gate = get_primary_gate(modality.sample_gates)
        if has_specimens and gate and is_confounded_with_specimens(gate, evidence):
            ungated = [s for s in modalities if not modalities[s].sample_gates]
            if ungated:
                representative = max(ungated, key=lambda specimen: len(evidence[specimen]))
                modality = modalities[representative]
                notes.append("The specimens differ, but that alone makes no gate.")
            else:
                description = "too few rows in each specimen"
                modality = Modality(cleaned=modality.cleaned, description=description)
        transferred = tuple(gate._replace(kind="borrowed") for gate in modality.sample_gates)
        gates = dict.fromkeys([ALL_SPECIMENS, *samples], transferred)
        gates[ALL_SPECIMENS] = modality.sample_gates

    consistency = ""
    if representative:
        consistency = _describe_consistency(modality, modalities, len(samples))
    if len(pooled_values) < finite_count:
        amount = "{:,} distinct" if unique_samples else "a sample of {:,}"
        notes.append(f"The verdict rests on {amount.format(len(pooled_values))} rows.")

    control_values = None
    if control:
        gates, control_values = apply_control(gates, control, sign)
        if control_values is None:
            reason = "it is like the other rows"
            if modality.valleys:
                reason = "a valley sets the gate"
            notes.append(f"The control was not used for {name}: {reason}.")
        elif modality.verdict == "single" and is_beyond_control(
            pooled_values, control_values, sign
        ):
            description = "no clear valley, but more rows pass the control than chance would give"
            modality = replace(modality, verdict="tail", description=description, pvalue=np.nan)
            consistency = ""
    return Assessment(
        **vars(modality),
        options=options,
        samples=samples,
        pooled=pooled if has_specimens else modality.cleaned,
        representative=representative,
        consistency=consistency,
        automatic_gates=gates,
        manual_gates={},
        n_dropped=input_count - finite_count,
        control=control_values,
        notes=tuple(notes),
    )


def _describe_consistency(modality: Modality, modalities: Modalities, specimen_count: int) -> str:
    """Return a phrase that counts the specimens with the verdict and the valleys of `modality`."""
    match_count = sum(
        other.verdict == modality.verdict and len(other.valleys) >= len(modality.valleys)
        for other in modalities.values()
    )
    suffix = "" if len(modalities) == specimen_count else " with enough rows"
    return f", in {match_count} of {len(modalities)} specimens{suffix}"


def _sort_finite(values: FloatArray) -> FloatArray:
    """Return a view of the finite `values`, which are sorted in place to save memory."""
    values.sort()
    return values[np.searchsorted(values, -np.inf, "right") : np.searchsorted(values, np.inf)]
