"""The evidence that two sets of rows are separate clusters, and the criterion that accepts it."""

from typing import NamedTuple

import numpy as np

from ..utils.arrays import BoolArray, FloatArray
from ..utils.jit import compile_kernel, inline_kernel
from . import thresholds
from .microclusters import Labels

_BIN_COUNT = 256
_BINS_BETWEEN_MEANS = 50  # in the histogram of a pair of sets
_BINS_PER_SD = 24  # in the histogram of a column
_MAX_EFFECTIVE_ROWS = 2000  # on the smaller side; with more, a negligible dip is significant
_SPREAD_COLUMNS = 5


class SplitEvidence(NamedTuple):
    """Each array has one entry for each pair of sets, measured on their discriminant axis."""

    separation: FloatArray  # Ashman's D, with the distance between the medians
    valley_ratio: FloatArray  # the density at the antimode over that at the lower peak; 1 if none
    valley_z: FloatArray  # the valley's depth in standard errors
    border_ratio: FloatArray  # the lowest density between the medians over the highest anywhere
    smaller_size: FloatArray
    distance: FloatArray  # Euclidean, between the means, before whitening
    is_across_gate: BoolArray


class SplitCriterion(NamedTuple):
    """The rule for accepting a split. A higher `overlap` requires less evidence."""

    overlap: float
    spread: float  # the root of the total variance of the table's widest columns

    @classmethod
    def from_table(cls, X: FloatArray, overlap: float) -> SplitCriterion:
        return cls(overlap, np.sqrt(np.sort(X.var(axis=0))[-_SPREAD_COLUMNS:].sum()))

    @property
    def leniency(self) -> float:
        return self.overlap / thresholds.OVERLAP

    @property
    def max_valley_ratio(self) -> float:
        return thresholds.MAX_VALLEY_RATIO * self.leniency**0.5

    def is_satisfied(self, evidence: SplitEvidence, n_rows: int) -> BoolArray:
        """Return whether each pair of sets, among `n_rows` rows, is separated."""
        proportion = evidence.smaller_size / n_rows
        has_valley = evidence.valley_ratio < self.max_valley_ratio
        has_valley &= evidence.valley_z > thresholds.MIN_VALLEY_Z

        # Without a valley, the separation must exceed that of a slice of one population's tail.
        separation = evidence.separation * self.leniency**0.2
        separation -= thresholds.SMALL_SAMPLE_PENALTY / evidence.smaller_size
        rarity = np.log10(thresholds.RARE_PROPORTION * max(self.leniency, 1) / proportion).clip(
            min=0
        )
        is_beyond_tail = separation > thresholds.MIN_SEPARATION + thresholds.RARITY_SLOPE * rarity
        has_gap = separation > thresholds.MIN_GAP_SEPARATION
        has_gap &= evidence.border_ratio < self.max_valley_ratio
        is_distant = evidence.distance * self.leniency**0.5 > thresholds.MIN_DISTANCE * self.spread
        is_distant &= evidence.border_ratio < thresholds.MAX_BORDER_RATIO * self.leniency

        is_gated = evidence.is_across_gate & (proportion >= thresholds.MIN_GATED_PROPORTION)
        is_gated &= self.leniency >= 1
        has_rows = evidence.smaller_size >= min(thresholds.MIN_CLUSTER_ROWS, n_rows / 10)
        return has_rows & (has_valley | is_gated | is_beyond_tail & (has_gap | is_distant))


@compile_kernel
def measure_projections(
    columns: FloatArray,
    fold_starts: Labels,
    set_ids: Labels,
    pairs: Labels,
    axes: FloatArray,
    origins: FloatArray,
) -> FloatArray:
    """Return the first four fields of `SplitEvidence` for `pairs` of sets, with shape (4, n_pairs).

    `columns` has shape (n_columns, n_rows). Microcluster m is in the set `set_ids[m]`, and its fold
    f starts at row `fold_starts[2 * m + f]`. For each pair and fold, `x @ axis - origin` is 0 and 1
    at the two means. A row is projected on the other fold's axis, which is independent of it.
    """
    results = np.empty((4, len(pairs)))
    positions = np.empty(columns.shape[1], np.float32)
    for pair in range(len(pairs)):
        counts = np.zeros((2, _BIN_COUNT))
        for block in range(len(fold_starts) - 1):
            side = int(set_ids[block // 2] == pairs[pair, 1])
            if set_ids[block // 2] != pairs[pair, side]:
                continue
            other_fold = 1 - block % 2
            start = fold_starts[block]
            row_count = fold_starts[block + 1] - start
            positions[:row_count] = 2 - origins[pair, other_fold]  # the bins cover about -2 to 3
            for column in range(len(columns)):
                values = columns[column, start : start + row_count]
                weight = np.float32(axes[pair, other_fold, column])
                for row in range(row_count):
                    positions[row] += weight * values[row]
            for row in range(row_count):
                counts[side, _clip_to_bin(positions[row] * _BINS_BETWEEN_MEANS)] += 1
        for index, value in enumerate(_measure_histograms(counts)):
            results[index, pair] = value
    return results


@inline_kernel
def _measure_histograms(counts: FloatArray) -> tuple[float, float, float, float]:
    """Return the first four fields of `SplitEvidence`, from the histograms of the two sets."""
    size_a, median_a, variance_a = _summarize_histogram(counts[0])
    size_b, median_b, variance_b = _summarize_histogram(counts[1])
    pooled_sd = np.sqrt(max((variance_a + variance_b) / 2, 1e-9))
    smaller_size = min(size_a, size_b)
    bandwidth = max(pooled_sd * max(smaller_size**-0.2, 0.3), 0.8)
    weight = min(_MAX_EFFECTIVE_ROWS / smaller_size, 1.0)
    density = _smooth_histogram(weight * (counts[0] + counts[1]), bandwidth)
    _, valley_ratio, valley_z = _find_valley(density, median_a, median_b + 1, 0.0)
    border_density = density[median_a : max(median_a, median_b) + 1].min()
    return (median_b - median_a) / pooled_sd, valley_ratio, valley_z, border_density / density.max()


@compile_kernel
def find_column_valleys(columns: FloatArray, min_z: float) -> tuple[FloatArray, FloatArray]:
    """Return the density ratio and the position of each column's deepest significant valley.

    `columns` has shape (n_columns, n_rows). The ratio is 1 if no valley has a z-score over `min_z`.
    """
    ratios = np.empty(len(columns))
    positions = np.empty(len(columns))
    # The bandwidth is a third of Scott's, because a column may have many modes.
    bandwidth = _BINS_PER_SD * max(columns.shape[1] ** -0.2 / 3, 0.06)
    for column, values in enumerate(columns):
        bin_width = values.std() / _BINS_PER_SD + 1e-12
        origin = values.mean() - bin_width * _BIN_COUNT / 2
        counts = np.zeros(_BIN_COUNT)
        for value in values:
            counts[_clip_to_bin((value - origin) / bin_width)] += 1
        density = _smooth_histogram(counts, bandwidth)
        antimode, ratios[column], _ = _find_valley(density, 0, _BIN_COUNT, min_z)
        positions[column] = origin + bin_width * (antimode + 0.5)
    return ratios, positions


@inline_kernel
def _clip_to_bin(position: float) -> int:
    """Return the bin of `position`. The first and the last bin hold the values out of range."""
    return int(min(max(position, 0), _BIN_COUNT - 1))


@inline_kernel
def _summarize_histogram(counts: FloatArray) -> tuple[float, int, float]:
    """Return the row count, and the median and the variance in bins."""
    size = float(counts.sum())
    bins = np.arange(_BIN_COUNT)
    median = int((counts.cumsum() < size / 2).sum())
    mean = (counts * bins).sum() / size
    return size, median, (counts * (bins - mean) ** 2).sum() / size


@inline_kernel
def _smooth_histogram(counts: FloatArray, bandwidth: float) -> FloatArray:
    """Return Gaussian kernel sums plus 1, scaled so that the variance of a sum equals its mean."""
    half_width = int(4 * bandwidth) + 1
    kernel = np.sqrt(2) * np.exp(-((np.arange(-half_width, half_width + 1) / bandwidth) ** 2) / 2)
    padded = np.ones(_BIN_COUNT + 2 * half_width)
    for index in range(1, _BIN_COUNT - 1):
        if counts[index]:
            window = padded[index:]
            for offset in range(len(kernel)):
                window[offset] += counts[index] * kernel[offset]
    return padded[half_width:-half_width]


@inline_kernel
def _find_valley(
    density: FloatArray, start: int, stop: int, min_z: float
) -> tuple[int, float, float]:
    """Return the bin, density ratio and z-score of the deepest valley from `start` up to `stop`."""
    right_peaks = density.copy()
    for index in range(_BIN_COUNT - 2, -1, -1):
        right_peaks[index] = max(right_peaks[index], right_peaks[index + 1])
    deepest = (start, 1.0, 0.0)
    left_peak = 0.0
    for index in range(stop):
        left_peak = max(left_peak, density[index])
        peak = min(left_peak, right_peaks[index])
        ratio = density[index] / peak
        if index >= start and ratio < deepest[1]:
            z_score = (peak - density[index]) / np.sqrt(peak + density[index] - 1)
            if z_score > min_z:
                deepest = (index, ratio, z_score)
    return deepest
