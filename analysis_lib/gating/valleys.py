"""Valleys of a column's density: between two peaks, or between a peak and a point mass."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from ..utils.arrays import FloatArray
from ..utils.formatting import format_count, format_number, format_pvalue
from ..utils.result import Result
from . import thresholds
from .column_summary import ColumnSummary


@dataclass(frozen=True, eq=False, repr=False)
class Valley(Result):
    """A minimum of the density between two modes. Positions are in the column's original units."""

    position: float
    low: float  # the bounds of a 95% interval for the antimode
    high: float
    depth: float  # the density at the antimode over that at the lower peak
    separation: float  # Ashman's D: the distance between the modes' means, in their pooled sd
    sides: tuple[int, int]  # the row counts of the modes below and above
    pvalue: float  # of the null hypothesis that the counts here are as dense as at a peak

    @property
    def smaller_side(self) -> int:
        return min(self.sides)

    @property
    def is_gap(self) -> bool:
        """Whether the modes are so far apart that they barely overlap."""
        is_deep = self.depth <= thresholds.MAX_GAP_RATIO
        return is_deep and self.separation >= thresholds.MIN_GAP_SEPARATION

    @property
    def sentence(self) -> str:
        distance = f", and lies {self.separation:.1f} sds from the other" if self.is_gap else ""
        return (
            f"At {format_number(self.position)} the density falls to {self.depth:.0%} of the lower "
            f"peak's (p {format_pvalue(self.pvalue)} by the raw counts); the smaller side has "
            f"{format_count(self.smaller_side, 'row')}{distance}."
        )


def find_valleys(
    column: ColumnSummary, sign: int, is_skew_rejected: bool
) -> tuple[list[Valley], list[Valley]]:
    """Return the significant valleys in ascending order, and the rejected ones.

    `sign` is 1 if the positives are high and -1 if they are low. `is_skew_rejected` is whether the
    skew test rejects one population.
    """
    mixture = column.density.mixture
    scaled = column.scaled
    grid = (mixture.means + mixture.sds * np.linspace(-4, 4, 161)).ravel()
    grid = np.unique(np.append(grid, np.linspace(grid.min(), grid.max(), 500)))
    log_density = mixture.logpdf(grid)
    is_rising = np.diff(log_density) > 0
    peaks = list(np.flatnonzero(is_rising[:-1] & ~is_rising[1:]) + 1)
    min_negatives = thresholds.MIN_NEGATIVE_PROPORTION * len(scaled)
    min_sides = np.maximum([min_negatives, 0][::sign], thresholds.MIN_MODE_ROWS)

    rejected = []
    while True:
        peak_pairs = list(pairwise(peaks))
        antimodes = [left + log_density[left:right].argmin() for left, right in peak_pairs]
        modes = np.split(scaled, np.searchsorted(scaled, grid[antimodes]))
        valleys = [
            _measure_valley(
                column, sign, grid[left : right + 1], log_density[left : right + 1], *sides
            )
            for (left, right), sides in zip(peak_pairs, pairwise(modes), strict=True)
        ]
        failed_indices = [
            index
            for index, valley in enumerate(valleys)
            if any(valley.sides < min_sides)
            or not _is_significant(valley, column, is_skew_rejected)
        ]
        if not failed_indices:
            break
        # Merge the shallowest first, because the adjacent valleys may then become significant.
        shallowest = max(failed_indices, key=lambda index: valleys[index].depth)
        valley = valleys[shallowest]
        rejected.append(valley)
        # The peak of a mode with too few rows is dropped, or else the lower one.
        is_large = valley.sides >= min_sides
        lower_index, _ = np.lexsort([log_density.take(peak_pairs[shallowest]), is_large])
        del peaks[shallowest + lower_index]

    is_multimodal = bool(valleys)
    lowest = _find_point_mass_valley(column, modes[0], -1, sign, is_multimodal)
    highest = _find_point_mass_valley(column, modes[-1], 1, sign, is_multimodal)
    return [valley for valley in (lowest, *valleys, highest) if valley], rejected


def _is_significant(valley: Valley, column: ColumnSummary, is_skew_rejected: bool) -> bool:
    """Return whether `valley` is a gap that skew cannot explain, or passes the count test."""
    # The end of a long tail is also far from the other rows, but it has few rows.
    is_wide = (
        valley.separation >= thresholds.MIN_WIDE_GAP_SEPARATION
        and valley.smaller_side >= thresholds.MIN_MAJOR_PROPORTION * column.row_count
        and not column.is_censored
    )
    if valley.is_gap and (is_skew_rejected or is_wide):
        return True
    return valley.depth <= thresholds.MAX_VALLEY_RATIO and valley.pvalue <= thresholds.ALPHA


def _measure_valley(
    column: ColumnSummary,
    sign: int,
    grid: FloatArray,
    log_density: FloatArray,
    lower_mode: FloatArray,
    upper_mode: FloatArray,
) -> Valley:
    """Return the valley on a `grid` that runs from one peak to the next, on the transformed scale.

    `lower_mode` and `upper_mode` are the transformed rows of the two modes.
    """
    scaled = column.scaled
    antimode_index = log_density.argmin()
    antimode = grid[antimode_index]
    peaks = grid[[0, -1]]
    density = np.exp(log_density)
    depth = density[antimode_index] / density[[0, -1]].min()

    # Compare a window at the antimode with an equal one at each peak.
    half_widths = np.abs(peaks - antimode) / 3
    antimode_counts = _count_in_windows(scaled, antimode, half_widths)
    peak_counts = _count_in_windows(scaled, peaks, half_widths)
    pvalues = bdtr(antimode_counts, antimode_counts + peak_counts, 0.5)
    # A Bonferroni correction for the valleys that the range could hold. One spans 6 half widths
    # from peak to peak, and as much again for its modes.
    comparison_count = max(1, np.ptp(scaled) / (12 * half_widths.min()))
    pvalue = min(1.0, pvalues.max() * comparison_count)

    # The square root stabilizes the variance of a Poisson count.
    root_counts = np.sqrt(len(scaled) * density * half_widths.mean())
    interval = grid[root_counts <= root_counts[antimode_index] + thresholds.VALLEY_INTERVAL_RISE]

    # A long, flat valley is a plateau of dim positives, so the gate is at the start of it.
    negative_peak, positive_peak = peaks[::sign]
    fractions = (grid - negative_peak) / (positive_peak - negative_peak)
    index = (log_density + thresholds.PLATEAU_TILT * fractions).argmin()
    margin = thresholds.MIN_PLATEAU_LENGTH
    is_plateau = margin < fractions[index] < fractions[antimode_index] - margin
    gate = grid[index] if is_plateau else antimode
    coordinates = [gate, min(gate, interval[0]), max(gate, interval[-1])]
    position, low, high = column.transform.invert(coordinates).tolist()

    # The mixture fits the edge of a plateau with a narrow peak, and a spurious gap before it.
    sides = len(lower_mode), len(upper_mode)
    larger_index = np.argmax(sides)
    larger_mode = (lower_mode, upper_mode)[larger_index]
    edge_count = _count_in_windows(larger_mode, antimode, half_widths[larger_index] / 2)
    separation = 0.0
    if min(sides) > 1 and edge_count < thresholds.MAX_GAP_EDGE_ROWS * min(sides) + 2:
        pooled_sd = np.sqrt((upper_mode.var() + lower_mode.var()) / 2)
        separation = (upper_mode.mean() - lower_mode.mean()) / pooled_sd
    return Valley(
        position=position,
        low=low,
        high=high,
        depth=depth,
        separation=separation,
        sides=sides,
        pvalue=pvalue,
    )


def _find_point_mass_valley(
    column: ColumnSummary, mode: FloatArray, direction: int, sign: int, is_multimodal: bool
) -> Valley | None:
    """Return the valley between the transformed rows of `mode` and the point masses beyond them.

    `direction` is -1 to search below the mode, or 1 for above. The gap is measured in the original
    units, because a log would open one next to any zeros.
    """
    edge = column.transform.invert(mode[::-direction][0]).item()
    masses = [mass for mass in column.point_masses if direction * (mass - edge) > 0]
    mass_count = sum(map(column.point_masses.__getitem__, masses))
    smaller_count = min(mass_count, len(mode))
    # A few rows at the limit on the negative side are dropouts, and no population.
    is_rare = mass_count < thresholds.MIN_MAJOR_PROPORTION * column.row_count
    if smaller_count < thresholds.MIN_MODE_ROWS or (is_rare and direction != sign):
        return None
    mass = masses[::direction][0]
    distances = np.abs(column.transform.invert(mode) - mass)
    one_sd_below, median = np.quantile(distances, [0.16, 0.5])
    separation = median / (median - one_sd_below or np.inf)
    step = column.inliers.step
    near_count = np.sum(distances < max(median / 10, 1.5 * step))
    if near_count > thresholds.MAX_NEAR_POINT_MASS * smaller_count:
        return None
    # Under a flat density, an eighth of the rows would lie within a quarter of the median distance.
    pvalue = bdtr(np.sum(distances < median / 4), len(mode), 0.125)
    # Counts divided by an area have such a gap too, between zero and the single counts.
    # The fewer the zeros, the more counts the background can have.
    max_count = (
        thresholds.MAX_SINGLE_COUNT if mass_count > len(mode) else thresholds.MAX_NOISE_COUNTS
    )
    may_be_counts = is_multimodal or median < max_count
    if separation < thresholds.MIN_GAP_SEPARATION and (may_be_counts or pvalue > thresholds.ALPHA):
        return None
    low, high = sorted([mass, edge])
    return Valley(
        position=float(column.transform.invert(column.transform.apply([low, high]).mean())),
        low=low,
        high=high,
        depth=near_count / (len(mode) / 20),  # a flat density has a twentieth of the rows there
        separation=separation,
        sides=(len(mode), mass_count) if direction > 0 else (mass_count, len(mode)),
        pvalue=pvalue,
    )


def _count_in_windows(
    sorted_values: FloatArray, centers: FloatArray, half_widths: FloatArray
) -> NDArray[np.intp]:
    """Return the number of `sorted_values` within `half_widths` of each of `centers`."""
    upper_ranks = np.searchsorted(sorted_values, centers + half_widths)
    return upper_ranks - np.searchsorted(sorted_values, centers - half_widths)
