"""Gates for a column without a valley: at a gap, a shoulder, a peak's base or a tail's elbow."""

from typing import Any

import numpy as np

from ..preprocessing.automatic_transform import compute_between_class_variance
from ..utils.arrays import FloatArray
from . import thresholds
from .column_summary import ColumnSummary
from .gates import Gate

_OTSU_LEVELS = (np.arange(1000) + 0.5) / 1000
_GAUSSIAN_VARIANCE = 0.637  # between Otsu's two classes: 2 / pi
_EXPONENTIAL_LOG_RATIO = 1.18  # the mean of log(median / x) below an exponential's median


def find_zero_inflated_gate(column: ColumnSummary, max_proportion: float) -> Gate | None:
    """Return Otsu's (1979) threshold on the stored values, if few are above the minimum.

    `max_proportion` is the limit on those. A blank channel, whose other values are a few counts or
    clipped noise, gets no gate. Signal is distinguished from that by a density that falls faster
    than an exponential's near the minimum, by a threshold far above the other values' median, or by
    rare values of several counts.
    """
    minimum = column.values[0]
    excesses = column.values[column.values > minimum] - minimum
    proportion = len(excesses) / len(column.values)
    if proportion > max_proportion:
        return None
    values = column.values.clip(max=column.inliers.compute_quantiles(0.99))  # Otsu is not robust
    median = np.median(excesses)
    log_ratios = np.log(median / excesses[excesses <= median])
    is_overdispersed = log_ratios.mean() > _EXPONENTIAL_LOG_RATIO + 2 / np.sqrt(len(log_ratios))
    midpoints = np.convolve(values, [0.5, 0.5], "valid")
    gate = _select_gate("otsu", midpoints, compute_between_class_variance(values))
    is_beyond_noise = gate.position - minimum > thresholds.MAX_NOISE_COUNTS * median
    is_sparse = (
        proportion < thresholds.MIN_MAJOR_PROPORTION and median > thresholds.MAX_SINGLE_COUNT
    )
    # With fewer zeros, the tail of a lognormal background also reaches beyond the noise.
    is_inflated = proportion <= thresholds.MAX_SIGNAL_PROPORTION
    return gate if is_overdispersed or is_sparse or (is_inflated and is_beyond_noise) else None


def find_gap_gate(column: ColumnSummary, sign: int) -> Gate | None:
    """Return the gate before a few extreme rows, which are too few to form a valley.

    In an exponential tail, the k-th spacing from the end times k has a constant mean (Rényi 1953).
    A gap's weighted spacing must far exceed the inner ones. A repeated outlier counts once, because
    it may be a code for missing values.
    """
    outliers = column.transform.apply(np.unique(column.outliers))
    descending = np.sort(sign * np.append(column.scaled, outliers))[::-1]
    spacings = -np.diff(descending[: 2 * thresholds.MAX_EXTREME_ROWS + 1])
    weighted_spacings = spacings * np.arange(1, len(spacings) + 1)
    for k in range(len(spacings) // 2, thresholds.MIN_EXTREME_ROWS - 1, -1):
        inner_spacing = weighted_spacings[k:].mean()
        if weighted_spacings[k - 1] > thresholds.MIN_EXTREME_SPACING_RATIO * inner_spacing:
            low, high = np.sort(sign * descending[k - 1 : k + 1])
            return Gate("gap", *column.transform.invert([(low + high) / 2, low, high]).tolist())
    return None


def find_shoulder_gate(column: ColumnSummary, has_dip: bool) -> Gate | None:
    """Return Otsu's (1979) threshold, if it separates two large classes better than in a Gaussian.

    The top of the peak is excluded. On a flat shoulder, the gate is at the peak's base instead.
    """
    _, tie_count = column.censored_counts
    values = column.dithered[tie_count:]
    quantiles = values[(_OTSU_LEVELS.clip(0.005, 0.995) * len(values)).astype(int)]
    variances = compute_between_class_variance(column.transform.apply(quantiles))
    is_on_peak = column.compute_relative_density(quantiles[:-1]) > thresholds.MAX_GATE_DENSITY
    scores = np.where(is_on_peak, 0, variances)
    best_index = scores.argmax()

    gaussian_limit = _GAUSSIAN_VARIANCE + len(values) ** -0.5  # plus 3 standard errors
    min_variance = max(thresholds.MIN_SHOULDER_VARIANCE, gaussian_limit)
    if column.is_censored:
        min_variance += thresholds.CENSORED_VARIANCE_MARGIN
    level = _OTSU_LEVELS[best_index]
    is_minor = min(level, 1 - level) < thresholds.MIN_MAJOR_PROPORTION
    max_variance = (variances if has_dip else scores).max()  # a dip is never far below the peak
    if max_variance < min_variance or is_minor:
        return None

    sign = 1 if quantiles[best_index] > column.peak else -1
    shoulder = column.transform.apply(quantiles[best_index::sign])
    quintile_widths = np.abs(np.diff(shoulder[:: len(shoulder) // 5][:5]))
    is_flat = quintile_widths.max() < thresholds.MAX_FLAT_SHOULDER_RATIO * quintile_widths.min()
    density = column.compute_relative_density(quantiles[best_index])
    if is_flat and density < thresholds.MAX_FLAT_SHOULDER_DENSITY:
        return _find_elbow("shoulder", column, sign)
    return _select_gate("dip" if has_dip else "shoulder", quantiles[:-1], scores)


def find_base_gate(column: ColumnSummary) -> Gate | None:
    """Return the lower base of a peak that lies far above a minority in the noise about zero."""
    if 0 < thresholds.MIN_BRIGHT_RATIO * column.noise_width < np.median(column.dithered):
        return _find_elbow("foot", column, -1)
    return None


def find_tail_gate(column: ColumnSummary, sign: int) -> Gate:
    """Return the elbow of the high tail if `sign` is 1, or of the low tail if it is -1."""
    is_noisy = column.noise_width and not column.is_censored
    exponent = thresholds.NOISY_TAIL_EXPONENT if is_noisy else thresholds.TAIL_EXPONENT
    # A log compresses the high tail, and the original units compress the low one.
    return _find_elbow(
        "tail",
        column,
        sign,
        exponent,
        thresholds.TAIL_END_QUANTILE,
        in_original_units=sign > 0,
    )


def _find_elbow(
    kind: str,
    column: ColumnSummary,
    sign: int,
    exponent: float = 1,
    end_quantile: float = thresholds.BASE_END_QUANTILE,
    in_original_units: bool = False,
) -> Gate:
    """Return the gate of the triangle method (Zack et al. 1977), on the side given by `sign`.

    It is where density ** `exponent` lies farthest below the line from the peak to `end_quantile`.
    An exponent below 1 keeps a tall peak from moving the gate up its flank.
    """
    _, tie_count = column.censored_counts
    values = column.dithered[tie_count:][::sign]
    n = len(values)
    start, end = column.transform.apply(values[[n // 20, min(int(end_quantile * n), n - 2)]])
    axis = np.linspace(start, end, 800)
    positions = column.transform.invert(axis)
    density = column.compute_relative_density(positions)
    if in_original_units:
        axis = positions
        density = density * column.transform.compute_derivative(positions)
    peak_index = density.argmax()
    density = density[peak_index:] / density[peak_index]
    line = axis[-1] - axis[peak_index:]
    scores = line / (line[0] or 1) - density**exponent
    scores[density > thresholds.MAX_GATE_DENSITY] = -1
    return _select_gate(kind, positions[peak_index:], scores)


def _select_gate(kind: str, positions: FloatArray, scores: FloatArray) -> Gate:
    """Return the position with the best score, and the interval of those that score almost as well.

    `scores` are at most 1.
    """
    best_score = scores.max()
    min_score = thresholds.MIN_RELATIVE_SCORE * best_score - thresholds.SCORE_MARGIN
    interval: Any = positions[scores >= min(min_score, best_score)]
    return Gate(kind, positions.item(scores.argmax()), interval.min(), interval.max())
