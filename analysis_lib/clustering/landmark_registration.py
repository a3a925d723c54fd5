"""Landmark registration of one column: a warp for each specimen that aligns the density peaks.

Peaks that shift together, and a peak with positives above it, have shifted by staining. A single
peak may have shifted as a response, so it is aligned only within the range of the staining shifts.
Saved models label specimens through this module, so a change here changes their labels.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import fdtrc

from ..gating.column_summary import summarize_column
from ..gating.thresholds import MAX_STAINING_SHIFT, MIN_REFERENCE_PROPORTION
from ..preprocessing.quantization import make_dither
from ..preprocessing.transform_selection import TransformSpec
from ..preprocessing.transforms import Transform
from ..utils.arrays import FloatArray
from ..utils.random_streams import subsample_rows
from . import thresholds
from .peaks import Peaks, find_peaks

_MAX_ROWS = 1_000_000  # of all specimens together, from which the peaks are estimated
_BIN_COUNT = 400


@dataclass(frozen=True, eq=False)
class Alignment:
    """For each specimen, an increasing piecewise linear map to the median specimen's values."""

    transform: Transform
    reference_knots: FloatArray  # (n_knots,), on the scale of `transform`
    specimen_knots: FloatArray  # (n_specimens, n_knots)
    point_masses: FloatArray  # in the column's units; these values do not move
    step: float  # of the column's rounding, or 0

    def apply(self, values: FloatArray, codes: NDArray) -> FloatArray:
        """Return the aligned `values`, which are sorted by their specimen `codes`."""
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        aligned = map(self._apply_warp, np.split(values, starts[1:]), codes[starts], strict=False)
        return np.concatenate([values[:0], *aligned])

    def _apply_warp(self, values: FloatArray, code: int) -> FloatArray:
        knots = self.specimen_knots[code]
        if (knots == self.reference_knots).all():
            return values
        dithered = values + self.step * make_dither(len(values))
        scaled = self.transform.apply(dithered)
        shifts = np.interp(scaled, knots, self.reference_knots - knots)
        with np.errstate(over="ignore"):
            shifted = self.transform.invert(scaled + shifts)
        warped = np.where(np.abs(shifts) < 1e-9, dithered, shifted)
        if self.step:  # round again, or each specimen's values would lie on a different lattice
            warped = values + self.step * np.round((warped - values) / self.step)
            warped = warped.round(6 - int(np.log10(self.step)))  # so that ties are exact
        return np.where(np.isin(values, self.point_masses), values, warped)


def fit_alignment(
    values: FloatArray,
    row_indices: Sequence[NDArray],
    treatments: pd.DataFrame,
    batches: pd.DataFrame,
    transform_spec: TransformSpec,
) -> Alignment | None:
    """Return the alignment of a column, or None if fewer than two specimens have a peak.

    `row_indices`, `treatments` and `batches` have one entry for each specimen. A shift that a
    treatment explains is preserved, and one that only a batch explains is removed.
    """
    if sum(map(len, row_indices)) > _MAX_ROWS:
        max_rows = _MAX_ROWS // len(row_indices)
        row_indices = [subsample_rows(indices, max_rows) for indices in row_indices]
    samples = [values[indices[np.isfinite(values[indices])]] for indices in row_indices]
    thinned = [sample[:: len(sample) * len(samples) // 10**5 + 1] for sample in samples]
    pooled = np.sort(np.concatenate(thinned))
    if len(pooled) < thresholds.MIN_SPECIMEN_ROWS or len(np.unique(pooled)) < 5:
        return None

    column = summarize_column(pooled, transform_spec)
    transform = column.transform
    step = column.inliers.step
    # A small point mass within the range of the other values is only uneven rounding.
    point_masses, mass_rows = np.reshape(list(column.point_masses.items()), (-1, 2)).T
    is_extreme = (point_masses <= column.dithered[0]) | (point_masses >= column.dithered[-1])
    point_masses = point_masses[is_extreme | (mass_rows > 0.01 * len(pooled))]
    upper_limit = point_masses[point_masses > column.dithered[-1]].min(initial=np.inf)
    lower_limit = -np.inf
    if column.is_censored:
        has_jittered_zeros = pooled[0] < 0 and (pooled == pooled[0]).mean() < 0.01
        lower_limit = 0.0 if has_jittered_zeros else pooled[0]

    edges = np.histogram_bin_edges(np.quantile(column.scaled, [0.0002, 0.9998]), _BIN_COUNT)
    bin_centers = (edges[1:] + edges[:-1]) / 2
    peaks = []
    for sample in samples:
        continuous = sample[~np.isin(sample, point_masses) & (sample > lower_limit)]
        scaled = transform.apply(continuous + step * make_dither(len(continuous)))
        peaks.append(find_peaks(np.histogram(scaled, edges)[0], bin_centers))
    if sum(len(item.positions) > 0 for item in peaks) < 2:
        return None

    landmarks, shifts = _estimate_shifts(peaks, treatments, batches)
    # The limits of the instrument are fixed knots, which no landmark may approach too closely.
    low, high = transform.apply([lower_limit, upper_limit])
    positions = (landmarks + shifts).clip((low + landmarks) / 2, (landmarks + high) / 2)
    is_compressed = (np.diff(positions) < 0.45 * np.diff(landmarks)).any(axis=1)
    positions[is_compressed] = landmarks
    knots = np.insert(np.vstack([landmarks, positions]), [0, len(landmarks)], [low, high], axis=1)
    knots = _smooth_warp(knots[:, np.isfinite(knots[0])])
    return Alignment(transform, knots[0], knots[1:], point_masses, step)


def _smooth_warp(knots: FloatArray) -> FloatArray:
    """Return `knots` with more between them, so that peaks shift rigidly and valleys stretch.

    A kink in the warp would make a step in the histogram. The first row is the reference.
    """
    indices = np.arange(knots.shape[1])
    grid = np.linspace(0, indices[-1], 16 * indices[-1] + 1)
    smooth_grid = grid - np.sin(2 * np.pi * grid) / (4 * np.pi)
    shifts = np.array([np.interp(smooth_grid, indices, row - knots[0]) for row in knots])
    return np.interp(grid, indices, knots[0]) + shifts


def _estimate_shifts(
    peaks: list[Peaks], treatments: pd.DataFrame, batches: pd.DataFrame
) -> tuple[FloatArray, FloatArray]:
    """Return the landmarks, and the staining shifts with shape (n_specimens, n_landmarks)."""
    has_peaks = np.array([len(item.positions) > 0 for item in peaks])
    peak_counts = Counter(len(item.positions) for item in peaks if len(item.positions) > 1)
    if peak_counts.total() >= max(2, MIN_REFERENCE_PROPORTION * has_peaks.sum()):
        modal_count = peak_counts.most_common(1)[0][0]
        references = [item for item in peaks if len(item.positions) == modal_count]
    else:
        peaks = [item.select_largest() for item in peaks]
        references = [item for item in peaks if item.has_upper_tail.any()]
        references = references or list(compress(peaks, has_peaks))
    landmarks, _, widths, *_ = np.median(references, axis=0)
    has_one_landmark = len(landmarks) == 1
    shifts, errors = np.transpose([_match_peaks(item, landmarks) for item in peaks], (1, 0, 2))
    is_single = np.isfinite(shifts).sum(axis=1) == 1
    # A peak with positives above it is the background, wherever it lies.
    is_staining = ~is_single | [has_one_landmark and item.has_upper_tail.any() for item in peaks]
    for shift, width, error in zip(shifts.T, widths, errors.T, strict=True):  # modifies `shifts`
        min_limit = thresholds.MAX_SHIFT_WIDTHS * width
        if _is_explained_by(treatments, np.where(is_single, shift, np.nan)):
            shift[is_single] *= 0
        elif has_one_landmark and _is_explained_by(batches, shift):
            continue
        elif np.isfinite(shift[is_staining]).any():
            staining_shifts = shift[is_staining | (shift < 0) & has_one_landmark]
            limit = max(MAX_STAINING_SHIFT * np.sqrt(np.nanmean(staining_shifts**2)), min_limit)
            spacing = np.diff(landmarks).min(initial=np.inf)
            limit = min(limit, thresholds.MAX_SHIFT_SPACING * spacing)
            shift[~is_staining & (np.abs(shift) > limit + 2 * error)] = np.nan
        elif np.nanstd(shift) > min_limit:
            shift *= 0
    return _shrink_shifts(landmarks, widths, shifts, errors)


def _match_peaks(peaks: Peaks, landmarks: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the shift from each landmark and its standard error; NaN if no peak matches it."""
    if len(peaks.positions) == len(landmarks) > 1:
        ratios = np.diff(peaks.positions) / np.diff(landmarks)
        if (np.maximum(ratios, 1 / ratios) < thresholds.MAX_SPACING_RATIO).all():
            return peaks.positions - landmarks, peaks.standard_errors
    shifts, errors = np.full((2, len(landmarks)), np.nan)
    for index in np.argsort(peaks.row_counts):  # of two peaks near one landmark, the larger wins
        nearest = np.abs(peaks.positions[index] - landmarks).argmin()
        shifts[nearest] = peaks.positions[index] - landmarks[nearest]
        errors[nearest] = peaks.standard_errors[index]
    return shifts, errors


def _is_explained_by(factors: pd.DataFrame, shifts: FloatArray) -> bool:
    """Return whether any of `factors` explains `shifts`, by one-way analysis of variance."""
    observed = pd.Series(shifts, factors.index).dropna()
    for _, levels in factors.items():
        by_level = observed.groupby(levels, observed=True)
        df_between = by_level.ngroups - 1
        df_within = len(observed) - by_level.ngroups
        if df_between > 0 and df_within > 0:
            ss_within = np.square(observed - by_level.transform("mean")).sum() + 1e-300
            ss_between = observed.var(ddof=0) * len(observed) - ss_within
            f_statistic = ss_between / df_between / (ss_within / df_within)
            if fdtrc(df_between, df_within, f_statistic) < thresholds.RESPONSE_ALPHA:
                return True
    return False


def _shrink_shifts(
    landmarks: FloatArray, widths: FloatArray, shifts: FloatArray, errors: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the recentered landmarks, and empirical Bayes estimates of the shifts from them.

    A missing shift is predicted from the specimen's other shifts, by their lowest correlation.
    """
    frame = pd.DataFrame(shifts)
    medians = frame.median().fillna(0)
    frame -= medians
    error_variance = pd.DataFrame(errors**2)
    negligible_variance = (thresholds.MIN_SHIFT_WIDTHS * widths) ** 2
    variance = (frame.var() - 2 * error_variance.median() - negligible_variance).clip(lower=0)
    shrunk = frame * (variance / (variance + error_variance))
    correlation = frame.corr(min_periods=3).clip(lower=0).min().fillna(0).min()
    predicted = correlation * shrunk.mean(axis=1).fillna(0).to_numpy()[:, None]
    return landmarks + medians.to_numpy(), np.where(shrunk.isna(), predicted, shrunk)
