"""The feature space of clustering: scaled columns without ties, missing values or large factors."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..mixture.model import Mixture
from ..mixture.multivariate.missing_values import fill_gaps
from ..model_selection.bic_grid import bic_grid
from ..utils.arrays import FloatArray
from ..utils.random_streams import subsample_rows
from ..utils.validation import InputError
from . import thresholds
from .preparation import PreparedRows

MAX_PILOT_COMPONENTS = 10  # in a fit that estimates the covariance within clusters


class Features(NamedTuple):
    """Both matrices have shape (n_rows, n_columns), and no missing value."""

    standardized: FloatArray  # (transformed - center) / units
    continuous: FloatArray  # the same without ties, which would make spurious valleys
    center: FloatArray
    units: FloatArray
    whitening_matrix: FloatArray
    names: tuple[str, ...]


def compute_features(prepared: PreparedRows, rng: np.random.Generator) -> Features:
    values = prepared.transformed.to_numpy()
    center = np.nanmean(values, axis=0)
    units = compute_units(values, prepared.has_common_unit)
    incomplete = (values - center) / units
    noise = np.column_stack([_draw_tie_noise(column, rng) for column in incomplete.T])
    pilot = _fit_pilot_mixture(incomplete + noise, rng)
    standardized = impute_missing(incomplete, pilot, rng)
    continuous = standardized + noise
    for column, (name, profile) in zip(continuous.T, prepared.profiles.items(), strict=True):
        if profile.has_minor_point_masses:
            is_negative = ~(prepared.raw[name].to_numpy() > profile.gate)
            column[is_negative] = _convert_to_normal_scores(column[is_negative])
    whitening_matrix = compute_whitening_matrix(pilot.pooled_covariance, continuous)
    return Features(standardized, continuous, center, units, whitening_matrix, tuple(prepared.raw))


def compute_units(X: FloatArray, has_common_unit: bool) -> FloatArray:
    """Return the divisor of each column: its sd, or the largest sd if the unit is common.

    Separate sds would scale the noise of a blank channel to the size of a marker's signal.
    """
    sds = np.nanstd(X, axis=0)
    if not sds.any():
        raise InputError("No column varies, so there is nothing to group.")
    # A far narrower column is in another unit, unless most of its values are tied.
    quartiles = np.nanquantile(subsample_rows(X, 2000), [0.25, 0.75], axis=0)
    has_other_unit = (sds < sds.max() / 100) & (quartiles[0] < quartiles[1])
    return np.where((sds == 0) | has_common_unit & ~has_other_unit, sds.max(), sds)


def _draw_tie_noise(values: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return noise that dithers tied `values` over their spacing, and widens any point mass."""
    distinct, indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    spacings = np.diff(distinct, prepend=np.nan, append=np.nan)
    widths = np.nan_to_num(np.fmin(spacings[:-1], spacings[1:])) * (counts > 1)
    is_point_mass = counts > max(2, thresholds.MIN_POINT_MASS_PROPORTION * len(values))
    sds = thresholds.POINT_MASS_JITTER * (is_point_mass & np.isfinite(distinct))
    dither = widths[indices] * rng.uniform(-0.5, 0.5, len(values))
    return dither + sds[indices] * rng.normal(size=len(values))


def _convert_to_normal_scores(values: FloatArray) -> FloatArray:
    """Return Gaussian quantiles with the ranks, the mean and the sd of `values`."""
    ranks = values.argsort().argsort()
    return values.mean() + values.std() * ndtri((ranks + 0.5) / len(values))


def _fit_pilot_mixture(X: FloatArray, rng: np.random.Generator) -> Mixture:
    """Return a mixture for the covariance within clusters, and for imputation, chosen by BIC."""
    n_rows, n_columns = X.shape
    if n_rows < 3 * n_columns:
        return Mixture([1], np.zeros((1, n_columns)), np.eye(n_columns)[None])
    sample = subsample_rows(X, max(2000, 100 * n_columns), int(rng.integers(2**31)))
    sample = sample + rng.normal(0, 1e-3, sample.shape)  # duplicate columns would be singular
    ks = range(1, MAX_PILOT_COMPONENTS + 1)
    # A tied mixture fits a wide cluster with narrow components, at which imputed values cluster.
    covariances = ["tied", "diag"] if np.isnan(X).any() else ["tied"]
    return bic_grid(sample, ks=ks, covariances=covariances).best.mixture


def compute_whitening_matrix(within_covariance: FloatArray, X: FloatArray) -> FloatArray:
    """Return a symmetric matrix that caps the variance within clusters along every axis.

    The long axes are common factors, such as a cell's brightness, or noise columns. They shrink to
    the mean variance, or further if the axes that separate the clusters of `X` are much shorter.
    """
    variances, axes = np.linalg.eigh(within_covariance)
    variances = variances.clip(1e-12)
    between_ratios = ((X @ axes).var(axis=0) / variances - 1).clip(1e-9)
    separating_variance = np.exp(np.average(np.log(variances), weights=between_ratios**2))
    max_variance = min(variances.mean(), thresholds.MAX_FACTOR_VARIANCE * separating_variance)
    return axes * np.sqrt(max_variance / variances.clip(max_variance)) @ axes.T


def impute_missing(X: FloatArray, mixture: Mixture, rng: np.random.Generator) -> FloatArray:
    """Return `X` with each missing value drawn from `mixture`, given the rest of its row.

    Conditional means would form spurious clusters.
    """
    X = X.copy()
    incomplete_rows = np.flatnonzero(np.isnan(X).any(axis=1))
    cdf = mixture.marginal_proba(X[incomplete_rows]).cumsum(axis=1)
    components = (cdf < rng.random((len(cdf), 1))).sum(axis=1).clip(max=mixture.k - 1)
    for component in np.unique(components):
        # Matheron's rule: an unconditional draw, plus the regression on its observed residuals
        rows = incomplete_rows[components == component]
        mean = mixture.means[component]
        covariance = mixture.covariances[component]
        draws = rng.multivariate_normal(mean, covariance, len(rows), method="cholesky")
        residuals = (X[rows] - draws)[None]
        fill_gaps(residuals, np.linalg.inv(covariance)[None], np.zeros((1, len(rows))))
        X[rows] = np.where(np.isnan(X[rows]), draws + residuals[0], X[rows])
    return X
