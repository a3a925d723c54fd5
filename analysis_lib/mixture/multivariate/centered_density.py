"""The general way to score rows: each component takes its own mean from the rows near it.

It loses no digits, it takes gaps, and on a wide table it skips most of the work: `is_far` (f, k, n)
marks the rows that a component need not score. Here the axis of fits comes first, as NumPy's
products want it.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.jit import compile_kernel
from ...utils.parallel import map_in_threads
from .arrays import Mask, Places, Scoring
from .matrices import outer, stacked, with_width
from .missing_values import fill_gaps
from .posteriors import normalise

Block = tuple[slice, slice]  # of the fits and of their rows

_NEAR, _NEGLIGIBLE = 1e-5, 1e-4  # posteriors: to be scored again, and to count in the moments
_SHORT = 3000  # rows; fits on so few share a block, and skip no rows


def total(scoring: Scoring, work: Callable[[Block], tuple[FloatArray, ...]]) -> list[FloatArray]:
    """Each fit's sums of `work` over blocks, which are part of a long sample or many short ones."""
    (_, n, d), f, totals = scoring.rows.shape, len(scoring.owners), list[FloatArray]()
    length = 1_000_000 // (d + 20)
    at_once = 1 if n > _SHORT else 1 + length // 4 // n
    runs = [slice(at, at + at_once) for at in range(0, f, at_once)]
    blocks = list(product(runs, [slice(at, at + length) for at in range(0, n, length)]))
    for (fits, _), parts in zip(blocks, map_in_threads(work, blocks), strict=True):
        totals = totals or [np.zeros((f, *part.shape[1:])) for part in parts]
        for whole, part in zip(totals, parts, strict=True):
            whole[fits] += part
    return totals


def score(
    scoring: Scoring, is_far: Mask, block: Block
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Posteriors times counts, (fits, classes, rows); the rows' log densities; and their counts."""
    (fits, rows), samples = block, scoring.samples
    owners, constants = scoring.owners[fits], scoring.constants.T[fits]
    counts = samples.counts[owners, rows]
    joint = np.full((*constants.shape, counts.shape[1]), -1e300)
    for j in range(is_far.shape[1]):
        near = np.flatnonzero(~is_far[fits, j, rows].all(axis=0))
        offsets, terms, _ = _offsets(scoring, fits, j, rows.start + near, counts)
        precisions = scoring.gaussians.precisions.T[fits, j].astype(offsets.dtype, order="C")
        pulls = offsets @ precisions if precisions.shape[1] > 1 else offsets * precisions
        joint[:, j, near] = constants[:, [j]] + terms - np.einsum("fia,fia->fi", offsets, pulls) / 2
    if samples.log_ranges is not None:
        is_seen = ~np.isnan(samples.rows[owners, rows])
        joint[:, -1] = constants[:, -1:] - np.vecdot(is_seen, samples.log_ranges[owners, None])
    return joint, normalise(joint, counts), counts


def moments(
    scoring: Scoring, is_far: Mask
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Each component's rows, mean and scatter, and the log-likelihoods. It updates `is_far`."""
    means, (d, width, k, _) = scoring.gaussians.fits.means, scoring.gaussians.precisions.shape

    def summed(block: Block) -> tuple[FloatArray, ...]:
        (fits, rows), (posteriors, densities, counts) = block, score(scoring, is_far, block)
        if is_far.shape[2] > _SHORT:
            is_far[fits, :, rows] = posteriors[:, :k] < _NEAR * counts[:, None]
        firsts, seconds = np.empty((len(counts), k, d)), np.empty((len(counts), k, d, d))
        sizes = np.empty((len(counts), k))
        for j in range(k):
            own = np.flatnonzero((posteriors[:, j] > _NEGLIGIBLE * counts).any(axis=0))
            weights = posteriors[:, j].take(own, axis=1)
            offsets, _, unseen = _offsets(scoring, fits, j, rows.start + own, weights)
            roots = np.sqrt(weights).astype(offsets.dtype)
            offsets *= roots[..., None]
            sizes[:, j], firsts[:, j, None] = weights.sum(axis=1), roots[:, None] @ offsets
            seconds[:, j] = offsets.mT @ offsets + unseen
        return np.vecdot(densities, counts), sizes, firsts, seconds

    logliks, sizes, firsts, seconds = (part.T.copy() for part in total(scoring, summed))
    sizes += 1e-9
    shifts, seconds = firsts / sizes, with_width(seconds, width) / sizes
    return sizes, means + shifts, seconds - outer(shifts, width), logliks


def _offsets(scoring: Scoring, fits: slice, j: int, rows: Places, weights: FloatArray) -> tuple:
    """x - mean, (fits, rows, d), with any gaps filled; and what `fill_gaps` gives."""
    means = scoring.gaussians.fits.means.T[fits, j].copy()
    offsets = np.empty((len(means), len(rows), means.shape[1]), scoring.rows.dtype)
    _subtract(scoring.rows, scoring.owners[fits], rows, means, offsets)
    if scoring.samples.complete_share == 1:
        return offsets, 0, 0
    precisions = stacked(scoring.gaussians.precisions[:, :, j, None, fits])[:, 0]
    return offsets, *fill_gaps(offsets, precisions, weights)


@compile_kernel
def _subtract(
    rows: FloatArray, owners: Places, chosen: Places, means: FloatArray, offsets: FloatArray
) -> None:
    """offsets = rows[owners, chosen] - means, in one pass where NumPy would take three."""
    for f, owner in enumerate(owners):
        for i, row in enumerate(chosen):
            for a in range(rows.shape[2]):
                offsets[f, i, a] = rows[owner, row, a] - means[f, a]
