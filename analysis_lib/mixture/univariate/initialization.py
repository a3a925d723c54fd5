"""Where to put one more component: split an old one, or cover the rows that fit worst."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...utils.arrays import FloatArray
from ...utils.jit import compile_kernel, inline_kernel
from ..vector_math import vector_exp, vector_log
from .bins import CENTRE, COUNT, DISTINCT, LEAST_LOG_SD, SPREAD
from .likelihood import ANCHOR, DENSITY, LOG_DENSITY, LOG_SD, LOG_WEIGHT, MEAN, log_likelihood

# The new component's share of its parent, its offset in the parent's sds, and its relative sd:
# an even split, either side, and a narrow centre.
_SPLITS = ((0.5, 0.85, 0.52), (0.2, 1.4, 0.55), (0.2, -1.4, 0.55), (0.3, 0.0, 0.5))

# Rows of `sums`, (5, m + 1): three running totals, and two values for each cell.
_ROWS, _LOG_DENSITY, _DISTINCT, _HOST_LOG_SD, _HALF_WIDTH = range(5)

# A gain in log-likelihood that chance alone hardly ever offers a small, narrow component.
DECISIVE = 14.0


def starts_from(cells: FloatArray, smaller: FloatArray, tied: bool) -> FloatArray:
    """Every split of every component, and then one insertion: (samples, starts, k + 1, 6)."""
    sources, changes, between = _splits(smaller.shape[1])
    starts = smaller.take(sources, axis=1)
    starts[..., LOG_WEIGHT] += changes[LOG_WEIGHT]
    starts[..., MEAN] += changes[MEAN] * np.exp(starts[..., LOG_SD])
    if tied:
        shares = np.exp(smaller[:, sources[:, -1:], LOG_WEIGHT])
        starts[..., LOG_SD] += 0.5 * np.log(1 - shares * between)
    else:
        starts[..., LOG_SD] += changes[LOG_SD]
    _insert(cells, smaller, tied, starts)
    return starts


@cache
def _splits(k: int) -> tuple[NDArray[np.intp], FloatArray, FloatArray]:
    """For each start: the components that it copies, their changes, and the variance between the
    children. A split keeps its parent's mean and variance. The last start is left unchanged.
    """
    count = k * len(_SPLITS) + 1
    sources = np.tile(np.arange(k + 1) % k, (count, 1))
    changes, between = np.zeros((3, count, k + 1)), np.zeros((count, 1))
    for start in range(count - 1):
        parent, (share, offset, width) = start // len(_SPLITS), _SPLITS[start % len(_SPLITS)]
        back = -offset * share / (1 - share)
        variance = (1 - share * (offset**2 + width**2)) / (1 - share) - back**2
        changes[:, start, parent] = np.log(1 - share), back, np.log(variance) / 2
        changes[:, start, k] = np.log(share), offset, np.log(width)
        sources[start, k], between[start] = parent, -offset * back
    return sources, changes, between


@compile_kernel
def _insert(all_cells: FloatArray, fits: FloatArray, tied: bool, starts: FloatArray) -> None:
    """Put the last start's new component on the run of cells that most exceeds its expected rows.

    Only a decisive excess may start as narrow as it looks; any other is as wide as its host.
    """
    m = all_cells.shape[2]
    work, sums = np.empty((9, fits.shape[1], m)), np.empty((5, m + 1))
    for sample in range(len(fits)):
        cells, smaller, new = all_cells[sample], fits[sample], starts[sample, -1, -1]
        log_likelihood(cells, smaller, work)
        sums[_ROWS, 0] = sums[_LOG_DENSITY, 0] = sums[_DISTINCT, 0] = 0.0
        for i in range(m):
            log_density = cells[COUNT, i] * work[LOG_DENSITY, 0, i]
            sums[_ROWS, i + 1] = sums[_ROWS, i] + cells[COUNT, i]
            sums[_LOG_DENSITY, i + 1] = sums[_LOG_DENSITY, i] + log_density
            sums[_DISTINCT, i + 1] = sums[_DISTINCT, i] + cells[DISTINCT, i]
            sums[_HOST_LOG_SD, i] = smaller[_host(work, i), LOG_SD]
            resolution = max(np.sqrt(12 * cells[SPREAD, i]), np.exp(cells[LEAST_LOG_SD, i]))
            # With one variance for all, a new component cannot be narrower than the rest.
            sums[_HALF_WIDTH, i] = np.exp(smaller[0, LOG_SD]) if tied else resolution / 2
        best, first, last, n = -np.inf, 0, 0, sums[_ROWS, m]
        gains, length = work[0, 0], 1
        while length <= m:
            for i in range(m - length + 1):
                gains[i] = _excess(cells, sums, n, np.uint64(i), np.uint64(i + length - 1))
            for i in range(m - length + 1):
                if gains[i] > best:
                    best, first, last = gains[i], i, i + length - 1
            length = 2 * length + 1
        rows = sums[_ROWS, last + 1] - sums[_ROWS, first]
        distinct = sums[_DISTINCT, last + 1] - sums[_DISTINCT, first]
        host = _host(work, (first + last) // 2)
        for field in range(6):
            new[field] = smaller[host, field]
        new[LOG_WEIGHT], new[MEAN] = np.log(rows / n * (1.0 if best > DECISIVE else 0.3)), 0.0
        for i in range(first, last + 1):
            new[MEAN] += cells[COUNT, i] * cells[CENTRE, i] / rows
        if best > DECISIVE and not tied and distinct >= 3:
            new[LOG_SD] = _log_width(cells, sums, np.uint64(first), np.uint64(last)) - 1
            new[ANCHOR] = max(new[LOG_SD], cells[LEAST_LOG_SD, first])


@inline_kernel
def _host(work: FloatArray, cell: int) -> int:
    host = 0
    for j in range(1, work.shape[1]):
        if work[DENSITY, j, cell] > work[DENSITY, host, cell]:
            host = j
    return host


@inline_kernel
def _log_width(cells: FloatArray, sums: FloatArray, first: np.uint64, last: np.uint64) -> float:
    """A run's extent. Few distinct values can be close by chance, so they count as wider."""
    ends = sums[_HALF_WIDTH, first] + sums[_HALF_WIDTH, last]
    extent = cells[CENTRE, last] - cells[CENTRE, first] + ends
    distinct = sums[_DISTINCT, last + np.uint64(1)] - sums[_DISTINCT, first]
    least = sums[_HOST_LOG_SD, first] + 2 * vector_log(2 / (distinct + 1))
    seen = vector_log(extent + 1e-300)
    return seen if seen > least else least


@inline_kernel
def _excess(
    cells: FloatArray, sums: FloatArray, n: float, first: np.uint64, last: np.uint64
) -> float:
    """The Poisson log-likelihood ratio of a run's rows, seen against expected; 0 if fewer."""
    rows = sums[_ROWS, last + np.uint64(1)] - sums[_ROWS, first]
    log_density = (sums[_LOG_DENSITY, last + np.uint64(1)] - sums[_LOG_DENSITY, first]) / rows
    log_ratio = vector_log(rows / n) - log_density - _log_width(cells, sums, first, last)
    gain = rows * (log_ratio - 1 + vector_exp(-abs(log_ratio)))
    return gain if log_ratio > 0 and rows > 0 else 0.0
