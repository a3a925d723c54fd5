"""The modality of one sample of a column: its verdict, its valleys and its automatic gates."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..preprocessing.automatic_transform import make_shifted_log
from ..utils.formatting import format_count
from ..utils.random_streams import subsample_rows
from . import thresholds
from .column_summary import ColumnSummary, summarize_column
from .fallback_gates import (
    find_base_gate,
    find_gap_gate,
    find_shoulder_gate,
    find_tail_gate,
    find_zero_inflated_gate,
)
from .gates import Gate, Gates
from .scale_artifacts import find_expansion
from .skew_test import SkewTest, run_skew_test
from .valleys import Valley, find_valleys

SIGNS = {"high": 1, "low": -1}  # by `side`, the direction of the positives
_MAX_TRIAL_ROWS = 50_000  # to try another transform
_FALLBACK_DESCRIPTIONS = {
    "otsu": "no clear valley, but signal above the many rows at the minimum",
    "gap": "no clear valley, but a few rows lie far beyond the rest",
    "dip": "probably two groups, but the evidence falls short of a clear valley",
    "shoulder": "no clear valley, but a broad shoulder on the {side} side of the main peak",
    "foot": "one bright peak, with a minority that trails down to zero",
    "tail": "one peak, with a tail on the {side} side",
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Modality:
    """The verdict on one sample of a column, with its evidence."""

    cleaned: ColumnSummary  # with the transform on which the valleys were found
    description: str
    verdict: str = "undetermined"
    sample_gates: Gates = ()  # from this sample alone, before transfer, controls and manual gates
    valleys: tuple[Valley, ...] = ()
    dip: Valley | None = None  # the deepest rejected valley
    skew_test: SkewTest | None = None
    pvalue: float = np.nan  # of the test that decided the verdict, if any did


def has_sufficient_data(column: ColumnSummary) -> bool:
    """Return whether `column` has the rows and the distinct values that a verdict requires."""
    return (
        column.row_count >= thresholds.MIN_ROWS
        and len(column.dithered) >= thresholds.MIN_ROWS / 2
        and len(column.inliers.values) >= thresholds.MIN_DISTINCT_VALUES
    )


def assess_modality(column: ColumnSummary, side: str, n_boot: int, seed: int) -> Modality:
    """Return the valleys of `column` or, if it has none, a fallback gate on `side`.

    `n_boot` and `seed` are those of the skew test.
    """
    if not has_sufficient_data(column):
        return Modality(cleaned=column, description=_describe_insufficient_data(column))
    expansion = find_expansion(column)
    if not expansion:
        return _classify(column, side, n_boot, seed)
    modality = _classify(summarize_column(expansion.apply(column.values)), side, n_boot, seed)

    def invert_coordinates(item: Any) -> Any:  # a `Gate` or a `Valley`
        position, low, high = expansion.invert([item.position, item.low, item.high]).tolist()
        return copy.replace(item, position=position, low=low, high=high)

    return replace(
        modality,
        cleaned=column,
        description=f"{modality.description} (the dip at zero is made by the scale)",
        sample_gates=tuple(map(invert_coordinates, modality.sample_gates)),
        valleys=tuple(map(invert_coordinates, modality.valleys)),
        dip=None,
    )


def _classify(column: ColumnSummary, side: str, n_boot: int, seed: int) -> Modality:
    test = run_skew_test(column, n_boot, seed)
    column, valleys, rejected = _search_transforms(column, SIGNS[side], test.is_rejected)
    min_rows = thresholds.MIN_MAJOR_PROPORTION * column.row_count
    dips = [valley for valley in rejected if valley.smaller_side >= min_rows]
    dip = min(dips, key=lambda valley: valley.depth, default=None)

    gates: Gates = ()
    pvalue = np.nan
    if valleys:
        verdict = "separate"
        description = f"{len(valleys) + 1} separate groups"
        primary_index = column.score_splits([valley.position for valley in valleys]).argmax()
        gates = tuple(
            Gate("valley", valley.position, valley.low, valley.high, step)
            for step, valley in enumerate(valleys, -primary_index.item())
        )
        pvalues = (min(valley.pvalue for valley in valleys), test.pvalue)
        pvalue = next((p for p in pvalues if p <= thresholds.ALPHA), np.nan)
    elif gate := _find_fallback_gate(column, dip, test, side):
        verdict = "tail"
        gates = (gate,)
        gate_side = "high" if gate.position > column.peak else "low"
        description = _FALLBACK_DESCRIPTIONS[gate.kind].format(side=gate_side)
        if test.is_rejected and gate.kind in ("dip", "shoulder", "tail"):
            pvalue = test.pvalue
    else:
        verdict = "single"
        description, pvalue = _describe_single_peak(test, side)
    return Modality(
        cleaned=column,
        description=description,
        verdict=verdict,
        sample_gates=gates,
        valleys=tuple(valleys),
        dip=dip,
        skew_test=test,
        pvalue=pvalue,
    )


def _describe_insufficient_data(column: ColumnSummary) -> str:
    rows = format_count(len(column.dithered), "row")
    values = format_count(len(column.inliers.values), "value")
    return f"too few to judge: {rows} of {values}, without any point masses"


def _describe_single_peak(test: SkewTest, side: str) -> tuple[str, float]:
    """Return the description and the p-value of a column that has no gate on `side`."""
    if not test.is_rejected:
        return "one population, skewed or not, explains the values", test.pvalue
    other_side = "low" if side == "high" else "high"
    description = "no clear valley, shoulder or tail"
    if test.is_significant(f"{other_side} flank"):
        description = (
            f'one peak, with a tail only on the {other_side} side (side="{other_side}" gates it)'
        )
    return description, test.compute_pvalue(f"{side} flank")


def _search_transforms(
    column: ColumnSummary, sign: int, is_skew_rejected: bool
) -> tuple[ColumnSummary, list[Valley], list[Valley]]:
    """Return `column` with its valleys and rejected valleys, on a transform that shows any gap.

    An offset can hide a gap from the column's transform. So if there is no gap, or a deep valley
    was rejected, a log from the minimum is also tried.
    """
    valleys, rejected = find_valleys(column, sign, is_skew_rejected)
    gap_count = sum(valley.is_gap for valley in valleys)
    if gap_count and all(valley.depth > thresholds.MAX_GAP_RATIO for valley in rejected):
        return column, valleys, rejected
    transform = make_shifted_log(column.dithered)
    subsample = summarize_column(subsample_rows(column.dithered, _MAX_TRIAL_ROWS), transform)
    trial_valleys, _ = find_valleys(subsample, sign, is_skew_rejected)
    if len(trial_valleys) > gap_count and all(valley.is_gap for valley in trial_valleys):
        column = replace(column, transform=transform)
        valleys, rejected = find_valleys(column, sign, is_skew_rejected)
    return column, valleys, rejected


def _find_fallback_gate(
    column: ColumnSummary, dip: Valley | None, test: SkewTest, side: str
) -> Gate | None:
    """Return the first gate that applies. With few zeros, Otsu's threshold is the last resort."""
    sign = SIGNS[side]
    gate = find_zero_inflated_gate(column, thresholds.MAX_SIGNAL_PROPORTION)
    if gate := gate or find_gap_gate(column, sign):
        return gate
    has_dip = (
        dip is not None
        and dip.depth <= thresholds.MAX_DIP_RATIO
        and dip.pvalue <= thresholds.DIP_ALPHA
    )
    if has_dip or test.is_rejected or column.is_censored:
        gate = find_shoulder_gate(column, has_dip)
        if gate and (column.is_censored or not column.is_truncated):
            return gate
    if gate := find_base_gate(column):
        return gate
    if test.is_significant(f"{side} flank"):
        return find_tail_gate(column, sign)
    return find_zero_inflated_gate(column, 1 - thresholds.MIN_MAJOR_PROPORTION)
