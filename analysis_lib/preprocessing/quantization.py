"""Detection of rounding in a column, and of point masses that rounding does not explain."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ..utils.arrays import BoolArray, FloatArray

_MIN_ROUNDED_VALUES = 8  # fewer distinct values, all tied and on no lattice, are point masses
_MIN_POINT_MASS_COUNT = 5
_MAX_SPACINGS = 4096  # that are used to estimate a lattice step
_GOLDEN_RATIO_CONJUGATE = (np.sqrt(5) - 1) / 2


def count_distinct(
    values: FloatArray, weights: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return the sorted distinct `values` and their counts, with optional frequency `weights`."""
    if weights is None:
        distinct_values, counts = np.unique(values, return_counts=True)
        return distinct_values, counts.astype(float)
    distinct_values, inverse = np.unique(values, return_inverse=True)
    return distinct_values, np.bincount(inverse, weights).astype(float)


def make_dither(n: int) -> FloatArray:
    """Return `n` offsets in [-1/2, 1/2) from a deterministic low-discrepancy sequence."""
    return np.arange(n) * _GOLDEN_RATIO_CONJUGATE % 1 - 0.5


def estimate_lattice_step(distinct_values: FloatArray) -> float:
    """Return the step that divides the spacings of sorted `distinct_values`, or 0 if none does."""
    spacings = np.diff(distinct_values)
    if len(spacings) < 2:
        return 0.0
    start = max(0, len(spacings) // 2 - _MAX_SPACINGS // 2)
    spacings = spacings[start : start + _MAX_SPACINGS]
    # The first decile, unlike the minimum, ignores values off the lattice, such as imputed means.
    decile_index = len(spacings) // 10
    candidate_step = np.partition(spacings, decile_index)[decile_index]
    multiples = np.round(spacings / candidate_step)
    is_on_lattice = (np.abs(spacings / candidate_step - multiples) < 0.05) & (multiples >= 1)
    min_proportion = 0.85 if len(spacings) >= 14 else 1
    if is_on_lattice.mean() < min_proportion:
        return 0.0
    is_precise = is_on_lattice & (multiples < 20)
    return float(spacings[is_precise].sum() / multiples[is_precise].sum())


@dataclass(frozen=True, eq=False)
class Quantization:
    """The distinct values of a column, each with its count and the interval that it represents."""

    values: FloatArray
    counts: FloatArray
    lower: FloatArray
    upper: FloatArray
    step: float  # of the lattice, or 0 if there is none
    is_discrete: bool = False  # a few tied values on no lattice, with very narrow intervals

    @property
    def is_exact(self) -> bool:
        """Whether the values are not rounded, so that their intervals have no width."""
        return self.lower is self.upper

    def transform(
        self, function: Callable[[FloatArray], FloatArray], unit: float = np.inf
    ) -> Quantization:
        """Return the intervals mapped by an increasing `function`.

        If `function` is (x - origin) / `unit`, the step is scaled. The default makes the step 0,
        because a nonlinear function destroys the lattice.
        """
        values = function(self.values)
        lower = values if self.is_exact else function(self.lower)
        upper = values if self.is_exact else function(self.upper)
        return replace(self, values=values, lower=lower, upper=upper, step=self.step / unit)

    def select(self, mask: BoolArray) -> Quantization:
        """Return the distinct values where `mask` is true."""
        if mask.all():
            return self
        values = self.values[mask]
        lower = values if self.is_exact else self.lower[mask]
        upper = values if self.is_exact else self.upper[mask]
        return replace(self, values=values, counts=self.counts[mask], lower=lower, upper=upper)

    def compute_quantiles(self, levels: ArrayLike) -> FloatArray:
        """Return the weighted quantiles at `levels`, which lie from 0 to 1."""
        cumulative_counts = np.cumsum(self.counts)
        ranks = np.asarray(levels) * cumulative_counts[-1]
        return self.values[np.searchsorted(cumulative_counts, ranks)]

    def clip_counts(self) -> FloatArray:
        """Return the counts, each limited to what the counts of the adjacent intervals explain."""
        if self.is_exact:
            return np.ones(len(self.values))
        if self.is_discrete:
            return self.counts
        widths = self.upper - self.lower
        is_adjacent = self.lower[1:] - self.upper[:-1] < 0.1 * widths[1:]
        neighbor_counts = np.zeros(len(self.values))
        neighbor_counts[1:] += is_adjacent * self.counts[:-1]
        neighbor_counts[:-1] += is_adjacent * self.counts[1:]
        return np.minimum(self.counts, 2 + 3 * neighbor_counts)

    def find_point_masses(self) -> BoolArray:
        """Return a mask of the values that are 3 times as frequent as their neighbors explain."""
        is_point_mass = self.counts >= _MIN_POINT_MASS_COUNT
        if is_point_mass.any():
            is_point_mass &= self.counts >= 3 * self.clip_counts()
            padded_counts = np.pad(self.counts, 1, constant_values=1)
            is_point_mass &= self.counts >= 3 * np.minimum(padded_counts[:-2], padded_counts[2:])
        return is_point_mass

    def estimate_comb_width(self) -> float:
        """Return the interval width that smooths a comb of frequent and rare values, or 0 if none.

        Values that were rounded twice, or are ratios of small integers, form such a comb.
        """
        counts = self.counts[1:-1]
        previous_counts = self.counts[:-2]
        next_counts = self.counts[2:]
        is_tooth = counts > np.maximum(previous_counts, next_counts)
        is_tooth &= counts >= 3 * (np.minimum(previous_counts, next_counts) + 3)
        # By chance a large sample has a few teeth, but those have few of its rows.
        if is_tooth.sum() < _MIN_ROUNDED_VALUES or counts[is_tooth].sum() < 0.05 * counts.sum():
            return 0.0
        return 3 * float(np.median(np.diff(self.values[1:-1][is_tooth])))

    def align_edges(self, edges: FloatArray) -> FloatArray:
        """Return the bin `edges` moved to interval boundaries, so that no bin splits a value."""
        if self.step:
            origin = self.lower[self.counts.argmax()]
            return origin + self.step * np.unique(np.round((edges - origin) / self.step))
        if self.is_exact:
            return edges
        indices = np.searchsorted(self.upper, edges).clip(max=len(self.upper) - 1)
        lower = self.lower[indices]
        upper = self.upper[indices]
        is_inside = (edges >= lower) & (edges <= upper)
        nearest_boundaries = np.where(edges < self.values[indices], lower, upper)
        return np.unique(np.where(is_inside, nearest_boundaries, edges))


def detect_quantization(values: FloatArray, counts: FloatArray) -> Quantization:
    """Return the quantization of sorted distinct `values`. Without ties, they are exact."""
    exact = Quantization(values, counts, lower=values, upper=values, step=0.0)
    if counts.max() == 1 or len(values) == 1:
        return exact
    step = estimate_lattice_step(values)
    spacings = np.diff(values)
    # Frequent values that skip lattice points have a coarser step, as with significant digits.
    is_frequent = np.minimum(counts[1:], counts[:-1]) >= _MIN_POINT_MASS_COUNT
    has_coarser_step = np.sum(is_frequent & (spacings > 1.5 * step)) >= _MIN_ROUNDED_VALUES
    if step and not has_coarser_step:
        return replace(exact, lower=values - step / 2, upper=values + step / 2, step=step)
    if len(values) < _MIN_ROUNDED_VALUES and counts.min() > 1:
        half_width = spacings.min() / 2000
        return replace(
            exact, lower=values - half_width, upper=values + half_width, is_discrete=True
        )
    # The two largest counts are excluded: clipping at both ends is no evidence of rounding.
    n_tied = np.sort(counts[counts > 1])[:-2].sum()
    if n_tied < (counts == 1).sum():
        return exact

    # The values were rounded and then transformed, as logs of counts are. Each interval extends
    # halfway to its neighbor, unless that spacing is over 3 times the local median.
    local_spacings = np.median(sliding_window_view(np.pad(spacings, 2, "reflect"), 5), axis=1)
    is_wide = spacings > 3 * local_spacings
    half_widths = np.where(is_wide, local_spacings, spacings) / 2
    upper = values + np.append(half_widths, half_widths[-1])
    inner_lower = np.where(is_wide, values[1:] - half_widths, upper[:-1])
    return replace(exact, lower=np.append(values[0] - half_widths[0], inner_lower), upper=upper)
