"""Blank rows, which are exactly zero in several columns at once, as where tissue was lost."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from ..preprocessing.quantization import estimate_lattice_step
from ..utils.arrays import BoolArray, FloatArray
from . import thresholds


class BlankRule(NamedTuple):
    """A row is blank if at least `min_zeros` of `columns` are zero. By default no row is."""

    columns: tuple[str, ...] = ()
    min_zeros: int = 1

    def match_rows(self, frame: pd.DataFrame) -> BoolArray:
        return (frame[list(self.columns)].to_numpy() == 0).sum(axis=1) >= self.min_zeros


def fit_blank_rule(frame: pd.DataFrame) -> BlankRule:
    """Return the rule with the fewest zeros that are far more common than by chance."""
    columns = [name for name in frame if _has_isolated_zeros(frame[name].to_numpy())]
    zero_counts = (frame[columns].to_numpy() == 0).sum(axis=1)
    for min_zeros in range(thresholds.MIN_BLANK_ZEROS, len(columns) + 1):
        chance_proportion = pdtrc(min_zeros - 1, zero_counts.mean())  # a Poisson approximation
        if np.mean(zero_counts >= min_zeros) > thresholds.MIN_BLANK_ENRICHMENT * chance_proportion:
            return BlankRule(tuple(columns), min_zeros)
    return BlankRule()


def _has_isolated_zeros(values: FloatArray) -> bool:
    """Return whether a minority of `values` is zero, and almost no other value is near zero."""
    if not 0 < np.mean(values == 0) < thresholds.MAX_BLANK_PROPORTION:
        return False
    nonzero = values[(values != 0) & np.isfinite(values)]
    near_zero = np.quantile(nonzero, 0.1) / 4
    step = estimate_lattice_step(np.unique(nonzero))
    return bool(np.mean(nonzero < near_zero) < 0.01 and near_zero > step)
