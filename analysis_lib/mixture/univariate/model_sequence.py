"""From k components to k + 1: the one procedure that the data and every replicate go through.

The search is penalised, each variance drawn towards its parent's, so that no component closes
in on a few points. The winner's well-supported components are then released from the penalty,
so that real ones keep their own width.

Many samples are grown at once. `cells` is (samples, 5, m), a fit for each is (samples, k, 6), and
several candidates for each are (samples, candidates, k, 6).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...utils.arrays import FloatArray
from ...utils.parallel import raise_if_cancelled
from .bins import CENTRE, COUNT, LEAST_LOG_SD, SPREAD
from .initialization import DECISIVE, starts_from
from .likelihood import ANCHOR, HOLD, LOG_SD, LOG_WEIGHT, MEAN, PULL, measure
from .newton import ascend

_PULL = 1.8  # more gives power against broad alternatives and takes it from narrow ones
_SCOUTING_STEPS = 3
_FINALISTS = 2
# More starts are followed to the top if the step gains enough to be real, or next to nothing.
_NOTABLE, _NEGLIGIBLE, _MOST_FINALISTS = 5.0, 0.2, 5
_IS_EARLIER = np.tri(_MOST_FINALISTS, k=-1, dtype=bool)


# For each sample: its best fit of some size, and what `measure` gives of that.
Rung = tuple[FloatArray, FloatArray, FloatArray]


def climb(cells: FloatArray, k: int, tied: bool, below: Sequence[Rung] = ()) -> list[Rung]:
    """The fits of 1 to k components, of which some may be known."""
    rungs = list(below) or [_single(cells, tied)]
    while len(rungs) < k:
        raise_if_cancelled()
        rungs.append(_grow(cells, *rungs[-1], tied))
    return rungs


def logliks_of(rungs: Sequence[Rung]) -> FloatArray:
    """(samples, k)."""
    return np.array([logliks for _, logliks, _ in rungs]).T


def _single(cells: FloatArray, tied: bool) -> Rung:
    shares = cells[:, COUNT] / cells[:, COUNT].sum(axis=1, keepdims=True)
    fits = np.zeros((len(cells), 1, 6))
    fits[:, 0, MEAN] = np.vecdot(shares, cells[:, CENTRE])
    variances = np.vecdot(shares, (cells[:, CENTRE] - fits[..., MEAN]) ** 2 - cells[:, SPREAD])
    log_sds = np.maximum(np.log(np.maximum(variances, 1e-300)) / 2, cells[:, LEAST_LOG_SD, 0] - 9)
    fits[:, 0, LOG_SD] = fits[:, 0, ANCHOR] = log_sds
    fits[..., HOLD] = -np.inf
    # Cells of unequal width have no closed form.
    ascend(cells, fits[:, None], cells[:, SPREAD].any(axis=1, keepdims=True), tied, 50, 1e-6)
    logliks, support = measure(cells, fits[:, None], np.ones((len(cells), 1), bool))
    return fits, logliks[:, 0], support[:, :, 0]


def _grow(
    cells: FloatArray, smaller: FloatArray, base: FloatArray, support: FloatArray, tied: bool
) -> Rung:
    """Take a few steps from every start, and follow the best few to the top."""
    samples, smaller = np.arange(len(cells)), smaller.copy()
    # One on a few values or on ties may not narrow again, or it would collapse by stages.
    rows, distinct, _ = support
    is_held = (smaller[..., PULL] > 0) & (distinct < np.maximum(2.5, 0.7 * rows))
    smaller[..., HOLD] = np.where(is_held, smaller[..., LOG_SD], -np.inf)
    smaller[..., ANCHOR] = smaller[..., LOG_SD]
    starts = starts_from(cells, smaller, tied)
    starts[..., PULL] = 0.0 if tied else _PULL
    heights = ascend(cells, starts, np.ones(starts.shape[:2], bool), tied, _SCOUTING_STEPS, 1e-2)
    finalists = starts[samples[:, None], (-heights).argsort(kind="stable")[:, :_MOST_FINALISTS]]
    wanted = _summits(cells, finalists, base, tied)
    heights, logliks, supports = _release(cells, finalists, wanted, tied)
    best = heights.argmax(axis=1)
    fits, loglik = finalists[samples, best], logliks[samples, best]
    if (is_no_better := ~(loglik > base)).any():
        # The smaller fit is itself a fit with k + 1 components, two of them alike.
        doubled = np.concatenate([smaller, smaller[:, :1]], axis=1)
        doubled[:, [0, -1], LOG_WEIGHT] -= np.log(2)
        fits[is_no_better], loglik[is_no_better] = doubled[is_no_better], base[is_no_better]
        own = measure(cells, fits[:, None], is_no_better[:, None])[1]
        supports[:, is_no_better] = own[:, is_no_better]
    return fits, loglik, supports[:, samples, best]


def _summits(
    cells: FloatArray, finalists: FloatArray, base: FloatArray, tied: bool
) -> NDArray[np.bool_]:
    """Follow finalists to the top. Mark the best or, if it gains notably, all that differ."""
    wanted = np.zeros(finalists.shape[:2], bool)
    wanted[:, :_FINALISTS] = True
    heights = ascend(cells, finalists, wanted, tied, 100, 1e-2)
    gains = heights.max(axis=1, keepdims=True) - base[:, None]
    wanted = ~wanted & ((gains <= _NEGLIGIBLE) | (gains >= _NOTABLE))
    heights = np.maximum(heights, ascend(cells, finalists, wanted, tied, 100, 1e-2))
    is_near = np.abs(heights[..., None] - np.maximum(heights[:, None], -1e300)) < 0.03
    heights[(is_near & _IS_EARLIER).any(axis=2)] = -np.inf
    top = heights.max(axis=1, keepdims=True)
    return np.where(top > base[:, None] + _NOTABLE, heights > -np.inf, heights == top)


def _release(
    cells: FloatArray, fits: FloatArray, wanted: NDArray[np.bool_], tied: bool
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Refit with supported components unpenalised. One that then loses its support is tied back.

    Returns the heights, and what `measure` gives.
    """
    penalised, n = fits.copy(), cells[:, COUNT].sum(axis=1)[:, None, None]
    is_free = _is_supported(measure(cells, fits, wanted)[1], n)
    heights, unsettled = np.full(wanted.shape, -np.inf), wanted
    while True:
        fits[is_free, PULL], fits[is_free, HOLD] = 0.0, -np.inf
        np.copyto(heights, ascend(cells, fits, unsettled, tied, 300, 1e-4), where=unsettled)
        logliks, support = measure(cells, fits, wanted)
        is_lost = (fits[..., PULL] < penalised[..., PULL]) & ~_is_supported(support, n)
        if not is_lost.any():
            return heights, logliks, support
        is_free &= ~is_lost
        unsettled = is_lost.sum(axis=2) > 0
        fits[unsettled] = penalised[unsettled]


def _is_supported(support: FloatArray, n: FloatArray) -> NDArray[np.bool_]:
    """Whether a component rests on many distinct values, or on a few that nothing else explains."""
    rows, distinct, loss = support
    is_needed = (loss > DECISIVE) & (distinct > np.maximum(2.5, 0.1 * rows))
    return is_needed | (distinct >= np.maximum(15, 0.1 * n))
