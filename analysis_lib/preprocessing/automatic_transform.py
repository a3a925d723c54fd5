"""The heuristics behind `transform="auto"`.

The data type (counts, intensities with noise about zero, positive values) proposes a transform, and
the likelihood can only reject it. The type depends on the instrument and not on the proportion of
positive rows, so the specimens of one experiment get similar transforms.
"""

import numpy as np

from ..utils.arrays import FloatArray
from ..utils.random_streams import subsample_rows
from .quantization import estimate_lattice_step
from .transforms import Transform

COUNT_COFACTOR = 5.0  # conventional for ion and sequence counts, whose noise is 1 or 2 counts
_MAX_LOG_VALUE = 12  # a column from 0 to at most this is taken to be log-transformed already,
_MAX_LOG_RATIO = 100  # unless its 95th percentile exceeds its 25th by this factor
_MIN_LOGLIK_GAIN = 0.01  # per row, to accept or reject a proposed transform
_MAX_ROWS = 50_000
_QUANTILE_LEVELS = (np.arange(400) + 0.5) / 400


def infer_transform(values: FloatArray) -> Transform:
    """Return a log, arcsinh or identity transform for finite, non-constant `values`."""
    values = np.sort(subsample_rows(values, _MAX_ROWS))
    quantiles = np.quantile(values, _QUANTILE_LEVELS)
    # Counts that were multiplied by a constant get the transform of the counts.
    unit = max(estimate_lattice_step(np.unique(values)), 1) if values[0] == 0 else 1
    proposal, min_gain = _propose_transform(values / unit, quantiles / unit)
    if proposal is None:
        return Transform()
    proposal = Transform(proposal.name, unit * proposal.shift, unit * proposal.scale)
    gain = _score_transform(quantiles, proposal) - _score_transform(quantiles, Transform())
    return proposal if gain > min_gain else Transform()


def _propose_transform(values: FloatArray, quantiles: FloatArray) -> tuple[Transform | None, float]:
    """Return the transform for the type of sorted `values`, and the score gain that it requires."""
    first_percentile = quantiles[4]
    median = quantiles[200]
    upper_bound = np.quantile(values, 0.999)
    if quantiles[-1] - quantiles[0] <= 1e-3 * abs(median):  # any transform is linear on this range
        return None, 0
    negatives = values[values < 0]
    positives = values[values > 0]
    noise_cofactor = estimate_noise_cofactor(values)

    # Noise about zero is densest near zero. If even the top decile of the negatives is far
    # below zero, relative to their median, the column was shifted instead.
    is_shifted = noise_cofactor and np.quantile(negatives, 0.9) < 0.4 * np.median(negatives)
    is_centered = abs(values.sum()) < 1e-3 * np.abs(values).sum()
    if is_shifted or is_centered:
        return make_shifted_log(values), _MIN_LOGLIK_GAIN

    has_zeros = values[0] == 0 and median > COUNT_COFACTOR
    starts_near_zero = 0 <= first_percentile < 5 * COUNT_COFACTOR
    is_low_count = starts_near_zero and (has_zeros or (values % 1 == 0).all())
    if not (is_low_count or first_percentile <= 0 or noise_cofactor):
        return Transform("log", scale=float(positives[0])), _MIN_LOGLIK_GAIN
    if is_low_count or upper_bound > _MAX_LOG_VALUE:
        cofactor = max(noise_cofactor, COUNT_COFACTOR)
        # On a short range arcsinh is harmless, and the positives of another specimen need it.
        sign = 1 if upper_bound > 30 * cofactor else -1
        return Transform("arcsinh", scale=cofactor), sign * 5 * _MIN_LOGLIK_GAIN
    if len(positives):
        lower_quartile, upper_tail = np.quantile(positives, [0.25, 0.95])
        if upper_tail > _MAX_LOG_RATIO * lower_quartile:
            return Transform("arcsinh", scale=float(np.median(positives))), _MIN_LOGLIK_GAIN
    return None, 0


def _score_transform(quantiles: FloatArray, transform: Transform) -> float:
    """Return the log-likelihood per row, up to a constant, of a model on the transformed scale.

    The model is the better of one Gaussian and two Gaussians with equal variances.
    """
    transformed = transform.apply(quantiles)
    log_jacobian = np.log(transform.compute_derivative(quantiles)).mean()
    weights = np.arange(1, len(quantiles)) / len(quantiles)
    negative_entropy = weights * np.log(weights) + (1 - weights) * np.log1p(-weights)
    within_variance = np.maximum(1 - compute_between_class_variance(transformed), 1e-12)
    split_gain = (negative_entropy - np.log(within_variance) / 2).max()
    return float(log_jacobian - np.log(transformed.std()) + max(split_gain, 0))


def compute_between_class_variance(sorted_values: FloatArray) -> FloatArray:
    """Return Otsu's (1979) criterion for each threshold, as a proportion of the total variance.

    `sorted_values` has shape (..., n), and the result has shape (..., n - 1).
    """
    n = sorted_values.shape[-1]
    centered = sorted_values - sorted_values.mean(axis=-1, keepdims=True)
    n_below = np.arange(1, n)
    between_variance = np.cumsum(centered, axis=-1)[..., :-1] ** 2 / (n_below * (n - n_below))
    return between_variance / centered.var(axis=-1, keepdims=True)


def estimate_noise_cofactor(values: FloatArray) -> float:
    """Return twice the sd of the noise about zero. A smaller cofactor would make it bimodal.

    The result is 0 if `values` has too few negatives to be noise, such as one error code.
    """
    magnitudes = -values[values < 0]
    if len(magnitudes) <= max(2, len(values) / 500):
        return 0.0
    return 2 * float(np.quantile(magnitudes, 0.68))


def make_shifted_log(sorted_values: FloatArray) -> Transform:
    """Return a log with its origin just below `sorted_values`, for data with no natural zero."""
    n = len(sorted_values)
    minimum = sorted_values[0]
    margin = sorted_values[min(max(5, n // 200), n // 2)] - minimum
    if not margin:
        margin = sorted_values[np.searchsorted(sorted_values, minimum, "right")] - minimum
    return Transform("log", float(minimum - margin), float(margin))


def make_zscore(values: FloatArray) -> Transform:
    """Return the z-score of the finite `values`, or the identity if they do not vary."""
    values = values[np.isfinite(values)]
    if len(values) == 0 or values.min() == values.max():
        return Transform()
    return Transform("zscore", float(values.mean()), float(values.std()))


def has_common_unit(values: FloatArray) -> bool:
    """Return whether the columns of `values` overlap and have similar ranges, as channels do."""
    low, high = np.nanquantile(values, [0.005, 0.995], axis=0)
    # Entry [i, j] is true if the range of column i contains the upper bound of column j.
    contains = (low[:, None] <= high) & (high <= high[:, None])
    widths = high - low
    return bool(contains.mean(axis=0).max() >= 0.8 and widths.max() < 8 * np.median(widths))


def choose_common_transforms(
    values: FloatArray, transforms: list[Transform], tail_gates: list[float]
) -> list[Transform]:
    """Return one transform for each column of `values`, such that distances are comparable.

    `transforms` were chosen for each column separately. `tail_gates` has the value at which each
    column's tail begins, or 0. Channels of one instrument all get arcsinh, which is linear across
    their negative populations, or all get no transform. Columns in different units are z-scored.
    """
    names = [transform.name for transform in transforms]
    majority = max(("none", "log", "arcsinh"), key=names.count)
    identities = [Transform()] * len(transforms)
    is_shifted = any(transform.shift for transform in transforms)
    if majority != "arcsinh" and (is_shifted or not has_common_unit(values)):
        return [
            make_zscore(column) if transform.name == "none" else transform
            for column, transform in zip(values.T, transforms, strict=True)
        ]
    if majority == "none":
        return identities
    low, high = np.nanquantile(values, [0.2, 0.99], axis=0)
    has_majority_name = np.array(names) == majority
    if majority == "arcsinh":
        cofactors = np.array([transform.scale for transform in transforms])
        cofactors = np.where(has_majority_name, cofactors, np.median(cofactors[has_majority_name]))
        if (high < 2 * cofactors).all():  # no column has positives to compress
            return identities
    else:
        # Arcsinh is about linear up to 3 cofactors, which should cover the negative population.
        cofactors = np.where(has_majority_name, np.divide(tail_gates, 3), np.abs(high) / 4)
    cofactors = np.maximum(low, cofactors)
    return [Transform("arcsinh", scale=float(cofactor) or 1.0) for cofactor in cofactors]
