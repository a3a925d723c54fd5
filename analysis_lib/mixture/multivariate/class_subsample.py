"""A few rows of each class of a fit, to try starts on cheaply."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ...utils.arrays import FloatArray
from .arrays import Fits, Samples, Tasks
from .e_step import Classes, gaussians_of
from .matrices import stacked
from .missing_values import fill_gaps


def class_rows(
    samples: Samples, tasks: Tasks, fits: Fits, classes: Classes, draws: FloatArray
) -> Samples:
    """A sample for each fit: m rows of each class in turn, counted as the rows they stand for.

    `draws` (f, classes, m, d or 1) are uniform. A class's first place is kept for the least likely
    row of all, so that no outlier is missed. Light gaps are filled at random.
    """
    (f, _, m, _), owners = draws.shape, tasks.owners
    # With every fit's rows in one line, sorted by class, each class is sampled at even steps.
    order, every = classes.labels.argsort(axis=1, kind="stable"), np.arange(f)
    ends = samples.counts[owners[:, None], order].cumsum()
    sizes = classes.sums.sum(axis=2, keepdims=True).round()
    lasts = sizes.cumsum(axis=1) + samples.sizes[0] * every[:, None, None]
    marks = lasts - sizes * (np.arange(m) + draws[..., 0]) / m
    picks, worst = order.take(ends.searchsorted(marks), mode="clip"), classes.densities.argmin(1)
    picks[every, classes.labels[every, worst], 0] = worst
    rows, counts = samples.rows[owners[:, None, None], picks], np.fmax(sizes, 1).repeat(m, 2) / m
    counts[..., 0] = np.minimum(counts[..., 0], 1)
    if samples.is_fillable:
        rows, samples = _filled(rows, fits, ndtri(draws)), replace(samples, complete_share=1)
    rows, counts = rows.reshape(f, -1, rows.shape[3]), counts.reshape(f, -1)
    log_ranges = None if samples.log_ranges is None else samples.log_ranges[owners]
    return replace(samples, rows=rows, counts=counts, log_ranges=log_ranges)


def _filled(rows: FloatArray, fits: Fits, normals: FloatArray) -> FloatArray:
    """Rows (f, k, m, d) with each gap drawn from its component, given the rest of the row.

    That is the gap's expected value under a component whose mean is itself such a draw.
    """
    variances, axes = np.linalg.eigh(np.nan_to_num(stacked(fits.covariances)))
    centres = fits.means.T[:, :, None] + normals * np.sqrt(np.abs(variances))[:, :, None] @ axes.mT
    offsets, precisions = np.concatenate(rows - centres), stacked(gaussians_of(fits).precisions)
    fill_gaps(offsets, np.concatenate(precisions), np.zeros(offsets.shape[:2]))
    return centres + offsets.reshape(rows.shape)
