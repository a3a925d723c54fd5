"""Starts that owe nothing to the smaller fit, for the optima that no chain of splits leads to."""

from dataclasses import replace

import numpy as np

from ...utils.arrays import FloatArray
from .arrays import Fits, Gaussians, Samples, Tasks, repeat
from .e_step import expect, gaussians_of
from .matrices import diagonal, from_diagonal

_SHARPNESS = 10  # k-means is EM with covariances so narrow that posteriors are nearly 0 or 1


def random_rows(samples: Samples, tasks: Tasks, draws: FloatArray) -> FloatArray:
    """Means (d, k, f * starts) on the rows that `draws` (f, starts, k) pick. Gaps are put at 0."""
    rows = samples.rows[tasks.owners[:, None, None], (draws * samples.rows.shape[1]).astype(int)]
    return np.nan_to_num(rows.reshape(-1, *rows.shape[2:]).T.copy())


def k_means(samples: Samples, tasks: Tasks, single: Fits, draws: FloatArray, steps: int) -> Fits:
    """Starts from the rows that `draws` (f, starts, k, 1 or 2) pick, after Lloyd's algorithm.

    By turns, rows are whitened by the fit of one component, standardised, and whitened by the
    anchor. Whitening shows groups that common factors, such as a cell's brightness, would hide.
    """
    (f, each, k, _), total = draws.shape, single.covariances
    metrics = np.stack([total, from_diagonal(diagonal(total), total.shape[1]), tasks.anchors], -1)
    metrics = metrics.take(np.arange(each) % 3, -1).reshape(*total.shape[:-1], -1) / _SHARPNESS
    # Every other start takes the farther of the rows drawn, as small groups tend to lie far out.
    pairs = np.array([random_rows(samples, tasks, draws[..., side]) for side in (0, -1)])
    lengths = (pairs**2 / diagonal(total).repeat(each, axis=-1)).sum(axis=1)
    is_second = (lengths[1] > lengths[0]) & (np.arange(f * each) % each % 2 == 1)
    means, weights = np.where(is_second, pairs[1], pairs[0]), np.full((k, f * each), 1 / k)
    precisions = gaussians_of(Fits(weights, means, metrics)).precisions.repeat(k, axis=2)
    tasks, samples = repeat(tasks, each), replace(samples, log_ranges=None)
    for _ in range(steps):
        gaussians = Gaussians(Fits(weights, means, metrics), precisions, np.zeros_like(weights))
        is_far = np.zeros((f * each, k, samples.rows.shape[1]), bool)
        found = expect(samples, tasks, gaussians, each, is_far)[0]
        means = found.means
    return found
