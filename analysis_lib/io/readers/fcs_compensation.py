"""Compensation of FCS events by the file's spillover matrix."""

import re

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.diagnostics import Code, Diagnostic
from ...utils.validation import InputError
from ..column_roles import COMPENSATED_PREFIX
from .fcs_segments import Keywords

_MAX_TESTED_EVENTS = 20_000


def apply_compensation(
    channels: FloatArray, keywords: Keywords, compensate: bool | str
) -> list[Diagnostic]:
    """Compensate `channels` in place unless they are compensated already, and report which."""
    detectors = keywords.get_channel_values("N")
    if any(map(COMPENSATED_PREFIX.match, detectors)):
        return [Diagnostic(Code.ALREADY_COMPENSATED_BY_NAME)]
    if not compensate:
        return [Diagnostic(Code.COMPENSATION_DISABLED)]

    # The keyword's value is n, then n channel names, then n * n coefficients.
    value = next(filter(None, map(keywords.get, ("SPILLOVER", "SPILL", "COMP"))), "")
    size_field, *fields = [field.strip() for field in value.rstrip(",").split(",")]
    size = int(size_field) if size_field.isdecimal() else 0
    if not size or len(fields) == size:
        has_dfc = any(re.fullmatch(r"DFC\d+TO\d+", key) for key in keywords)
        return [Diagnostic(Code.DFC_NOT_APPLIED if has_dfc else Code.NO_SPILLOVER_MATRIX)]
    if len(fields) == size**2:
        return [Diagnostic(Code.UNLABELED_SPILLOVER_MATRIX)]

    index_by_name = {str(index + 1): index for index in range(len(detectors))}
    index_by_name |= {name: index for index, name in enumerate(detectors)}
    names = fields[:size]
    is_present = [name in index_by_name for name in names]
    indices = [index_by_name[name] for name in names if name in index_by_name]
    stored = channels[indices]
    try:
        spillover = np.array(fields[size:], float).reshape(size, size)
        spillover = spillover[np.ix_(is_present, is_present)]
        compensated = np.linalg.inv(spillover).T @ stored
    except ValueError:
        raise InputError(
            f"Its spillover matrix is singular, or not {size} by {size} numbers. "
            "To read it uncompensated, set `compensate` to false."
        ) from None
    if compensate != "always" and _is_overcompensated(stored, compensated, spillover):
        return [Diagnostic(Code.ALREADY_COMPENSATED_BY_VALUE)]
    channels[indices] = compensated
    diagnostics = [Diagnostic(Code.COMPENSATED, {"count": len(indices)})]
    absent_names = [name for name in names if name not in index_by_name]
    if absent_names:
        diagnostics.append(Diagnostic(Code.ABSENT_SPILLOVER_CHANNELS, {"channels": absent_names}))
    return diagnostics


def _is_overcompensated(stored: FloatArray, compensated: FloatArray, spillover: FloatArray) -> bool:
    """Return whether `compensated` has had its spillover subtracted twice.

    After one compensation, the brightest events of a channel are at or above zero in the other
    channels. After two, they are below zero by about their spillover.
    """
    stride = 1 + stored.shape[1] // _MAX_TESTED_EVENTS
    stored = stored[:, ::stride]
    compensated = compensated[:, ::stride]
    brightest = np.argsort(compensated)[:, -max(10, compensated.shape[1] // 100) :]
    # Entry [i, j] is the median of channel j over the brightest 1% of the events of channel i.
    medians = np.quantile(compensated[:, brightest], 0.5, axis=2).T
    signals = medians.diagonal()
    is_stained = signals > -4 * np.quantile(stored, 0.005, axis=1)  # noise has no spillover
    expected = spillover * (signals * is_stained)[:, None]
    is_informative = (spillover > 0.01) & (expected > 0.01 * medians.max())
    is_informative &= medians < 0.3 * expected
    is_negative = is_informative & (medians < -0.6 * expected)
    return bool(expected[is_negative].sum() > expected[is_informative].sum() / 2)
