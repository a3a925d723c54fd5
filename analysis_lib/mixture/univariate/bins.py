"""Columns as cells, so that the cost of a fit does not depend on the number of rows."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ...preprocessing.quantization import Quantization
from ...utils.arrays import FloatArray

# Rows of `cells`, (5, m), which are sorted by centre.
CENTRE, SPREAD, COUNT, DISTINCT, LEAST_LOG_SD = range(5)

_MOST_EXACT_VALUES = 1500
_EVEN_RUNS = 384
_REACH = 7.5  # sds; a component has 3e-14 of its mass beyond


def observed_cells(rounding: Quantization, rounding_floor: float) -> FloatArray:
    """The data as cells, (5, m). No sd may be less than `rounding_floor` times a value's width."""
    width = rounding.upper - rounding.lower
    centre = rounding.values if rounding.is_exact else rounding.lower + width / 2
    counts, distinct = rounding.counts, rounding.clip_counts()
    finest = np.diff(rounding.values).min() / 10 if rounding.is_exact else 0.0
    if len(centre) <= _MOST_EXACT_VALUES:
        least = np.maximum(rounding_floor * width, finest)
        return np.stack([centre, width**2 / 12, counts, distinct, np.log(least)])
    first = _even_runs(centre, counts)
    last = np.append(first[1:], len(centre)) - 1
    nodes, shares = _two_point_quadrature(centre, counts, first)
    extent = np.where(last - first > 1, centre[last] - centre[first], finest)
    cells = np.empty((5, len(first), 2))
    cells[CENTRE] = nodes
    cells[SPREAD] = width[first, None] ** 2 / 12
    cells[COUNT] = np.add.reduceat(counts, first)[:, None] * shares
    cells[DISTINCT] = np.add.reduceat(distinct, first)[:, None] * shares
    least = np.maximum(rounding_floor * width[first], extent).clip(1e-300)
    cells[LEAST_LOG_SD] = np.log(least)[:, None]
    return cells.reshape(5, -1)


def _even_runs(values: FloatArray, counts: FloatArray) -> NDArray[np.intp]:
    """The first index of each run of values, halving runs until the density is even across them.

    Tails, gaps, outliers and narrow peaks all show as a change of density between neighbours.
    """
    rows_before = np.concatenate([[0], np.cumsum(counts)])
    quantiles = np.linspace(0, rows_before[-1], _EVEN_RUNS, endpoint=False)
    first = np.unique(np.searchsorted(rows_before[:-1], quantiles, side="right") - 1)
    while True:
        stop = np.append(first[1:], len(values))
        rows = rows_before[stop] - rows_before[first]
        extent = values[stop.clip(max=len(values) - 1)] - values[np.maximum(first - 1, 0)]
        change = np.abs(np.diff(np.log(rows / extent)))
        uneven = change > 0.15 + 4 / np.sqrt(np.minimum(rows[1:], rows[:-1]))
        to_halve = (np.append(True, uneven) | np.append(uneven, True)) & (stop - first > 2)
        if not to_halve.any():
            return first
        first = np.union1d(first, (first + stop)[to_halve] // 2)


def _two_point_quadrature(
    values: FloatArray, counts: FloatArray, first: NDArray[np.intp]
) -> tuple[FloatArray, FloatArray]:
    """Two nodes and their shares, (runs, 2) each, that keep each run's first three moments."""
    rows = np.add.reduceat(counts, first)
    mean = np.add.reduceat(counts * values, first) / rows
    offsets = values - np.repeat(mean, np.diff(first, append=len(values)))
    squares = counts * offsets * offsets
    variance = np.add.reduceat(squares, first) / rows + 1e-300
    lean = np.add.reduceat(squares * offsets, first) / rows / variance / 2
    half_gap = np.sqrt(variance + lean**2)
    sides = np.array([-1, 1])
    nodes = (mean + lean)[:, None] + half_gap[:, None] * sides
    return nodes, (1 - (lean / half_gap)[:, None] * sides) / 2


def bin_edges(means: FloatArray, sds: FloatArray, n: int) -> FloatArray:
    """Bins for samples of n rows from a mixture, each a fraction of the narrowest sd about it.

    Smaller samples get finer bins, as chance gives them narrower components.
    """
    per_sd = np.clip(200 / np.sqrt(n), 7, 32)
    places = np.sort((means[:, None] + sds[:, None] * np.linspace(-_REACH, _REACH, 61)).ravel())
    middles = (places[1:] + places[:-1])[:, None] / 2
    scale = np.maximum(sds, np.abs(middles - means) / 4).min(axis=1)
    # The cap keeps an empty stretch between distant components from filling with bins.
    bins_before = np.append(0, np.cumsum(per_sd * np.minimum(np.diff(places) / scale, 0.5)))
    marks = np.linspace(0, bins_before[-1], int(bins_before[-1] + 1.37))
    return np.interp(marks, bins_before, places)


def bin_shares(
    weights: FloatArray, means: FloatArray, sds: FloatArray, edges: FloatArray
) -> FloatArray:
    """The share of mixtures (..., k) in each bin, (..., m). The outer bins take what is beyond."""
    z = (edges[1:-1] - means[..., None]) / sds[..., None]
    below = (weights[..., None] * ndtr(z)).sum(axis=-2)
    shares = np.maximum(np.diff(below, prepend=0, append=1), 0)
    return shares / shares.sum(axis=-1, keepdims=True)


def binned_cells(edges: FloatArray, counts: NDArray, floor: float) -> FloatArray:
    """Cells (samples, 5, m) of the bins that hold rows, from counts (samples, bins).

    Each sample's last is repeated, with no rows, up to a multiple of 8: so all are as long, and no
    loop ends in scalar code.
    """
    owners, bins = np.nonzero(counts)
    lengths, width = np.bincount(owners)[:, None], np.diff(edges)
    places = np.arange(8 * -(-lengths.max() // 8))
    chosen = bins[lengths.cumsum()[:, None] - np.maximum(lengths - places, 1)]
    rows = np.take_along_axis(counts, chosen, axis=1) * (places < lengths)
    centre, spread, least = edges[:-1] + width / 2, width**2 / 12, np.log(floor * width)
    return np.stack([centre[chosen], spread[chosen], rows, rows, least[chosen]], axis=1)
