"""The quick way to score rows. A Gaussian's log density is linear in 1, x and the products of x.

So one matrix product scores every component of every start, and another sums their moments.
Expanding the square loses digits, so `e_step.py` takes this way only where it is safe.
"""

from functools import cache, partial, reduce

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.jit import compile_kernel, inline_kernel
from ...utils.parallel import map_in_threads
from ..vector_math import LOG_2PI
from .arrays import Places, Scoring, pooled
from .matrices import outer, times
from .posteriors import normalise

_BLOCK_VALUES = 40_000  # so that a block stays in the cache
_PART_PRODUCTS = 10**8  # a part of a pass takes a few milliseconds, on a thread of its own


def moments(
    scoring: Scoring, each: int, is_tied: bool
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Each component's rows, mean and scatter, and the log-likelihoods.

    With `is_tied`, the components share one covariance, so the products of x cancel in every
    posterior, and their sum is known beforehand. Only diagonal covariances may have gaps: those
    count as 0, and d more features say where they are.
    """
    samples, owners, ((_, centres, covariances), precisions, _), constants, _ = scoring
    d, width, k, f = precisions.shape
    pairs, places = _features(d, 0 if is_tied else width)
    (a, b), p, has_gaps = pairs[:, 1 + d :] - 1, pairs.shape[1], samples.complete_share < 1
    # log(weight * density) = constant - m'Pm / 2 + x'Pm - x'Px / 2
    terms, pulls = np.zeros((p + d * has_gaps, len(constants), f)), times(precisions, centres)
    terms[0], terms[1 : 1 + d, :k] = constants, pulls
    terms[0, :k] -= np.einsum("akf,akf->kf", pulls, centres) / 2
    terms[1 + d : p, :k] = precisions[a, b % width] * np.where(a == b, -0.5, -1)[:, None, None]
    if has_gaps:  # a gap gives back its column's part of the constant
        terms[p:, :k] = (LOG_2PI + np.log(covariances[:, 0]) + pulls * centres) / 2
    if samples.log_ranges is not None:
        terms[0, k] -= samples.log_ranges[owners].sum(axis=1)
        terms[p:, k] = samples.log_ranges[owners].T[: d * has_gaps]
    sums, logliks = _pass(scoring, owners[::each].copy(), pairs, terms)
    sizes = sums[0, :k] + 1e-9
    sums = sums[:, :k] / sizes
    means = sums[1 : 1 + d]
    if has_gaps:  # and counts for the moments that its component expects
        means += sums[p:] * centres
        sums[1 + d : p] += sums[p:] * (centres**2 + covariances[:, 0])
    if not is_tied:
        return sizes, means, sums[places] - outer(means, width), logliks
    squares = samples.moments[1][..., owners]
    logliks -= np.einsum("abkf,abkf->f", precisions[:, :, :1], squares) * samples.sizes[owners] / 2
    return sizes, means, (squares - pooled(outer(means, width), sizes)).repeat(k, axis=2), logliks


@cache
def _features(d: int, width: int) -> tuple[Places, Places]:
    """Which two of (1, x) make each feature, (2, p); and the feature of each product, (d, w)."""
    a, b = np.triu_indices(d + 1)
    is_kept = (a == 0) | (width > 1) | ((a == b) & (width == 1))
    pairs, places = np.array([a[is_kept], b[is_kept]]), np.zeros((d + 1, d + 1), np.intp)
    places[*pairs] = places[*pairs[::-1]] = np.arange(is_kept.sum())
    return pairs, places[1:, 1:] if width > 1 else places.diagonal()[1:, None]


def _pass(
    scoring: Scoring, owners: Places, pairs: Places, terms: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The features' sums under each class's posteriors, (p, classes, f), and the logliks."""
    rows, counts, (p, classes, f) = scoring.rows, scoring.samples.counts, terms.shape
    n, lines, rounded = rows.shape[1], classes * f // len(owners), terms.astype(rows.dtype)
    by_task = rounded.T.copy().reshape(len(owners), -1, classes, p)
    # Blocks of a multiple of 16 rows end no loop in scalar code. Those of 128 crowd the cache.
    blocks = 1 + n // max(_BLOCK_VALUES // (lines + p), 48)
    m = 16 * -(-n // (16 * blocks))
    m += 16 * (m % 128 == 0)
    length = m * (1 + _PART_PRODUCTS // (m * (lines + 8) * (p + 30)))
    parts = [(first, min(first + length, n), m) for first in range(0, n, length)]
    found = map_in_threads(partial(_sums, rows, counts, owners, pairs, by_task), parts)
    sums, logliks = (reduce(np.add, same) for same in zip(*found, strict=True))
    sums = sums.reshape(p, f, classes).mT.copy()
    # The terms' rounding is the same in every row, so it would add up.
    return sums, logliks.ravel() + np.einsum("pkf,pkf->f", terms - rounded, sums)


@compile_kernel
def _sums(
    rows: FloatArray,
    counts: FloatArray,
    owners: Places,
    pairs: Places,
    terms: FloatArray,
    part: tuple,
) -> tuple[FloatArray, FloatArray]:
    """Both products, on the rows of `range(*part)`. This is compiled so that other threads can run.

    `terms` is (tasks, starts, k, p). The sums are (p, tasks, starts * k).
    """
    (tasks, starts, k, p), (begin, end, m) = terms.shape, part
    sums, logliks = np.zeros((p, tasks, starts * k)), np.zeros((tasks, starts))
    features, weights = np.empty((p, m), terms.dtype), np.empty((1, m))
    joint, more = np.empty((starts * k, m), terms.dtype), np.empty((p, starts * k), terms.dtype)
    for task, owner in enumerate(owners):
        for first in range(begin, end, m):
            _fill(rows[owner, first:], counts[owner, first:], pairs, features, weights)
            np.dot(terms[task].reshape(starts * k, p), features, joint)
            densities = normalise(joint.reshape(starts, k, m), weights)
            np.dot(features, joint.T, more)
            for q in range(p):
                for line in range(starts * k):
                    sums[q, task, line] += more[q, line]
            for start in range(starts):
                loglik = 0.0
                for i in range(m):
                    loglik += weights[0, i] * densities[start, i]
                logliks[task, start] += loglik
    return sums, logliks


@inline_kernel
def _fill(
    rows: FloatArray, counts: FloatArray, pairs: Places, features: FloatArray, weights: FloatArray
) -> None:
    """The features and weights of the first rows. Spare places repeat the last, with no weight."""
    (p, m), (n, d) = features.shape, rows.shape
    for i in range(m):
        row = min(i, n - 1)
        features[0, i], weights[0, i] = 1, counts[row] * (i < n)
        for a in range(d):
            features[1 + a, i] = rows[row, a]
    for a in range(p - pairs.shape[1]):
        for i in range(m):
            is_gap = features[p - d + a, i] = np.isnan(features[1 + a, i])
            features[1 + a, i] = 0 if is_gap else features[1 + a, i]
    for q in range(1 + d, pairs.shape[1]):
        left, right = pairs[0, q], pairs[1, q]
        for i in range(m):
            features[q, i] = features[left, i] * features[right, i]
