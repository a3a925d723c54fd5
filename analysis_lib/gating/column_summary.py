"""A column's transform, point masses and outliers, and the density of its other rows."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..mixture.interface import Fit
from ..mixture.univariate.fitter import OneColumnFitter
from ..preprocessing.automatic_transform import (
    compute_between_class_variance,
    estimate_noise_cofactor,
)
from ..preprocessing.quantization import (
    Quantization,
    count_distinct,
    detect_quantization,
    make_dither,
)
from ..preprocessing.transform_selection import TransformSpec, choose_transform
from ..preprocessing.transforms import Transform
from ..utils.arrays import BoolArray, FloatArray, Sample
from ..utils.formatting import format_count, format_list, format_number
from ..utils.result import Result
from . import thresholds


@dataclass(frozen=True, eq=False, repr=False)
class ColumnSummary(Result):
    """A column split into inliers, which a density can fit, and point masses and outliers.

    All fields are in the column's original units.
    """

    name: str
    transform: Transform
    inliers: Quantization
    point_masses: Counter[float]  # the row count of each
    values: FloatArray  # every row, sorted
    comb_width: float  # the minimum width of a rounding interval

    @property
    def outliers(self) -> FloatArray:
        low, high = self.inliers.values[[0, -1]]
        is_outside = (self.values < low) | (self.values > high)
        outside_values = self.values[is_outside]
        return outside_values[~np.isin(outside_values, list(self.point_masses))]

    @property
    def _is_exact(self) -> bool:
        return self.inliers.is_exact and not self.comb_width

    @cached_property
    def dithered(self) -> FloatArray:
        """The inliers, sorted, with ties spread evenly over their rounding intervals.

        A nonlinear transform would otherwise turn rounded values into spurious peaks.
        """
        inliers = self.inliers
        counts = inliers.counts.astype(int)
        if self._is_exact:
            return np.repeat(inliers.values, counts)
        end_ranks = np.cumsum(counts)
        ranks = np.c_[end_ranks - counts, end_ranks].ravel()
        margins = (self.comb_width - (inliers.upper - inliers.lower)).clip(0) / 2
        bounds = np.c_[inliers.lower - margins, inliers.upper + margins].ravel()
        return np.sort(np.interp(np.arange(0.5, end_ranks[-1]), ranks, bounds))

    @cached_property
    def scaled(self) -> FloatArray:
        """`dithered` on the transformed scale."""
        return self.transform.apply(self.dithered)

    @property
    def row_count(self) -> int:
        """The number of rows that are not outliers."""
        return len(self.dithered) + self.point_masses.total()

    @cached_property
    def censored_counts(self) -> tuple[int, int]:
        """The number of rows in point masses below the inliers, and of inliers that mean zero.

        The latter are ties at the minimum, or zeros that a mass cytometer has jittered downward.
        """
        values = self.dithered
        mass_count = sum(count for value, count in self.point_masses.items() if value < values[0])
        negative_count = int(np.searchsorted(values, 0))
        negative_median = values[negative_count // 2]
        ranks = np.searchsorted(values, [negative_median, 0, -negative_median])
        count_below, count_above = np.diff(ranks)
        max_count = thresholds.MIN_JITTER_RATIO * count_above + 4 * np.sqrt(abs(count_below))
        has_positives = negative_count < len(values) - thresholds.MIN_ROWS
        if count_below > max_count and self.transform.shift == 0 and has_positives:
            return mass_count, negative_count
        return mass_count, int(self.inliers.counts[0]) - 1

    @property
    def is_censored(self) -> bool:
        """Whether many rows lie at the detection limit."""
        mass_count, tie_count = self.censored_counts
        row_count = len(self.dithered) + mass_count
        return mass_count + tie_count > thresholds.MIN_CENSORED_PROPORTION * row_count

    @property
    def is_truncated(self) -> bool:
        """Whether the density is cut off at both ends, as that of a uniform distribution is."""
        counts, _ = np.histogram(self.scaled, 20)
        return np.sqrt(counts[0] * counts[-1]) > thresholds.MIN_TRUNCATION_DENSITY * counts.max()

    @cached_property
    def noise_width(self) -> float:
        """Twice the sd of the noise about zero, or 0 if there is none."""
        return estimate_noise_cofactor(self.values)

    @cached_property
    def fitter(self) -> OneColumnFitter:
        """The fitter of the inliers as rounded values, on the transformed scale."""
        is_linear = self.transform.name in ("none", "zscore")
        unit = self.transform.scale if is_linear else np.inf
        inliers = self.inliers.transform(self.transform.apply, unit)
        values = np.repeat(inliers.values, inliers.counts.astype(int))
        return OneColumnFitter(Sample(values[:, None], None, (self.name,)), "full", inliers)

    @cached_property
    def density(self) -> Fit:
        """The Gaussian mixture with the lowest BIC on `scaled`."""
        if self._is_exact:
            fitter = self.fitter
        else:
            fitter = OneColumnFitter(Sample(self.scaled[:, None], None, (self.name,)), "full")
        min_gain = thresholds.MIN_LOGLIK_GAIN * self.row_count
        return fitter.fit_by_bic(thresholds.MAX_STALLED_COMPONENTS, min_gain)

    @cached_property
    def peak(self) -> float:
        """The value at which `density` is highest."""
        values = self.dithered[:: len(self.dithered) // 500 + 1]
        return values[self.density.mixture.logpdf(self.transform.apply(values)).argmax()]

    def compute_relative_density(self, positions: ArrayLike) -> FloatArray:
        """Return `density` at `positions`, as a proportion of its value at `peak`."""
        scaled_positions = self.transform.apply(np.append(positions, self.peak))
        log_densities = self.density.mixture.logpdf(scaled_positions)
        return np.exp(log_densities[:-1] - log_densities[-1]).reshape(np.shape(positions))

    def score_splits(self, positions: ArrayLike) -> FloatArray:
        """Return Otsu's criterion at `positions`, with all rows clipped to the inliers' range."""
        clipped = self.transform.apply(self.values.clip(self.dithered[0], self.dithered[-1]))
        counts_below = np.searchsorted(self.values, positions, "right")
        return compute_between_class_variance(clipped).take(counts_below - 1, mode="clip")

    def compute_histogram(self, values: FloatArray, edges: FloatArray) -> NDArray[np.intp]:
        """Return the counts of `values`, dithered and clipped to the transformed `edges`."""
        is_rounded = ~np.isin(values, list(self.point_masses))
        dithered = values + self.inliers.step * make_dither(len(values)) * is_rounded
        return np.histogram(self.transform.apply(dithered).clip(edges[0], edges[-1]), edges)[0]

    @property
    def sentence(self) -> str:
        parts = [
            f"{format_count(count, 'row')} of exactly {format_number(value)}"
            for value, count in self.point_masses.most_common()
        ]
        if outlier_count := len(self.outliers):
            parts.insert(0, format_count(outlier_count, "outlier"))
        excluded = format_list(parts, 4) or "no rows"
        return f"Counted in every share, but left out of the fitted curves: {excluded}."


def summarize_column(
    values: FloatArray, spec: TransformSpec = "auto", name: str = ""
) -> ColumnSummary:
    """Return the summary of sorted, finite `values`, with the transform that `spec` selects."""
    quantization = detect_quantization(*count_distinct(values))
    is_point_mass = quantization.find_point_masses() | _find_clipped_ends(quantization)
    comb_width = quantization.estimate_comb_width()
    if comb_width:
        is_point_mass[1:-1] = False
    if is_point_mass.mean() > 0.5:  # a discrete column has no continuous part
        is_point_mass[:] = False
    masses = quantization.select(is_point_mass)
    point_masses = Counter(dict(zip(masses.values.tolist(), map(int, masses.counts), strict=True)))
    inliers = quantization.select(~is_point_mass)
    is_in_range = (values >= inliers.values[0]) & (values <= inliers.values[-1])
    transform = choose_transform(values[is_in_range | (values == 0)], spec, column=name)
    inliers = _drop_outliers(inliers, transform)
    return ColumnSummary(name, transform, inliers, point_masses, values, comb_width)


def _find_clipped_ends(quantization: Quantization) -> BoolArray:
    """Return a mask of the extreme values whose counts far exceed their neighbors' trend."""
    is_clipped = np.zeros(len(quantization.values), bool)
    if len(is_clipped) < thresholds.MIN_DISTINCT_VALUES:
        return is_clipped
    for indices in ([0, 1, 2], [-1, -2, -3]):
        first, second, third = quantization.counts[indices]
        # The neighbors' counts are extrapolated geometrically, with a 60% margin for curvature.
        expected = 1.6 * second * np.clip(second / third, 1, 10)
        is_clipped[indices[0]] = first > expected + 4 * np.sqrt(expected)
    return is_clipped


def _drop_outliers(quantization: Quantization, transform: Transform) -> Quantization:
    """Drop a few values whose transformed distance from the others exceeds the others' range."""
    row_count = quantization.counts.sum()
    max_outliers = np.clip(row_count // 50, 1, thresholds.MAX_OUTLIERS)
    level = np.minimum((max_outliers + 0.5) / row_count, 0.5)
    low, high = transform.apply(quantization.compute_quantiles([level, 1 - level]))
    distances = np.abs(transform.apply(quantization.values) - (low + high) / 2)
    return quantization.select(distances <= (1.5 * (high - low) or np.inf))
