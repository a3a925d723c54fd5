"""The peaks of one specimen's histogram of one column."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..utils.arrays import FloatArray
from . import thresholds


class Peaks(NamedTuple):
    """Each array has one entry for each peak, in ascending order, on the transformed scale."""

    positions: FloatArray
    standard_errors: FloatArray  # of the positions
    widths: FloatArray  # approximate standard deviations
    row_counts: FloatArray
    has_upper_tail: FloatArray  # 1 if far more rows lie well above the peak than below it, else 0

    def select_largest(self) -> Peaks:
        return Peaks(*np.array(self)[:, np.argsort(self.row_counts)[-1:]])


def find_peaks(counts: np.ndarray, bin_centers: FloatArray) -> Peaks:
    """Return the peaks that significant valleys separate; none if there are too few rows."""
    row_count = counts.sum()
    if row_count < thresholds.MIN_SPECIMEN_ROWS:
        return Peaks(*np.empty((5, 0)))
    density = _smooth_histogram(counts, _select_bandwidth(counts))
    modes, antimodes = _find_significant_modes(density)
    bin_width = bin_centers[1] - bin_centers[0]
    peaks = []
    for mode, (start, stop) in zip(modes, pairwise([0, *antimodes, len(density)]), strict=True):
        # The centroid of the top of a peak varies less than its maximum, and ignores any tail.
        excess = np.maximum(density[start:stop] - 0.6 * density[mode], 0)
        position = excess @ bin_centers[start:stop] / excess.sum()
        width = bin_width * np.count_nonzero(excess) / 2
        peak_rows = counts[start:stop].sum() + 1
        rows_below = counts[position - bin_centers > 3 * width].sum()
        rows_above = counts[bin_centers - position > 3 * width].sum()
        has_tail = rows_above > max(3 * rows_below + 5, thresholds.MIN_TAIL_PROPORTION * row_count)
        if peak_rows >= thresholds.MIN_PEAK_PROPORTION * row_count:
            peaks.append((position, 2 * width / peak_rows**0.5, width, peak_rows, has_tail))
    return Peaks(*np.transpose(peaks))


def _find_significant_modes(density: FloatArray) -> tuple[list[int], list[int]]:
    """Return the bin indices of the modes and antimodes, after merging across weak valleys."""
    padded = np.pad(density, 1)
    modes = np.flatnonzero((density > padded[:-2]) & (density >= padded[2:])).tolist()
    while True:
        antimodes = [left + int(density[left:right].argmin()) for left, right in pairwise(modes)]
        lower_peaks = np.minimum(density[modes[:-1]], density[modes[1:]])
        valleys = density[antimodes]
        z_scores = (lower_peaks - valleys) / np.sqrt(lower_peaks + valleys + 1)
        # Shallow valleys are merged first, whatever their z-scores.
        is_shallow = valleys > thresholds.MAX_LANDMARK_VALLEY_RATIO * lower_peaks
        z_scores[is_shallow] -= z_scores.max(initial=0) + 1
        if not antimodes or z_scores.min() >= thresholds.MIN_VALLEY_Z:
            return modes, antimodes
        weakest = int(z_scores.argmin())
        modes.remove(min(modes[weakest : weakest + 2], key=density.__getitem__))


def _smooth_histogram(counts: FloatArray, bandwidth: float) -> FloatArray:
    """Return Gaussian kernel sums, scaled so that the variance of each equals its mean."""
    half_width = int(4 * bandwidth) + 1
    offsets = np.arange(-half_width, half_width + 1)
    kernel = np.sqrt(2) * np.exp(-((offsets / bandwidth) ** 2) / 2)
    return np.convolve(np.pad(counts, half_width), kernel, "valid")


def _select_bandwidth(counts: FloatArray) -> float:
    """Return a bandwidth in bins, by Silverman's rule on the shortest half of the rows."""
    cdf = np.cumsum(counts) / counts.sum()
    levels = np.linspace(0.001, 0.499, 50)
    shortest_half = (np.searchsorted(cdf, levels + 0.5) - np.searchsorted(cdf, levels)).min()
    value_range = np.ptp(np.searchsorted(cdf, [0.005, 0.995]))
    scale = min(shortest_half / 1.35, value_range / 7)
    return max(1.5, value_range / 40, scale * max(0.3, 1.4 * float(counts.sum()) ** -0.2))
