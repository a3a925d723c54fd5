"""Damped Newton ascent of the penalised log-likelihood.

With one component too many, EM crawls along a ridge; Newton's steps cross it in a few.
"""

import numpy as np
from numpy.typing import NDArray

from ...utils.arrays import FloatArray
from ...utils.jit import compile_kernel, inline_kernel
from ..vector_math import vector_exp
from .bins import CENTRE, COUNT, LEAST_LOG_SD
from .likelihood import ANCHOR, HOLD, LOG_SD, LOG_WEIGHT, MEAN, PULL, derivatives, log_likelihood

_LONGEST_STEP = 1.5  # in log weight, sds or log sd
_FIXED = 1e30  # a curvature that stops a coordinate from moving
_GRADIENT, _SCALE, _STEP = range(3)  # rows of `vectors`, (3, 3k); the scale is the damping's


@compile_kernel
def ascend(
    cells: FloatArray,
    fits: FloatArray,
    wanted: NDArray[np.bool_],
    tied: bool,
    steps: int,
    tolerance: float,
) -> FloatArray:
    """Improve the wanted fits in place, each until its total gains less than `tolerance`.

    Returns their penalised log-likelihoods, (samples, candidates), with -inf for the others.
    """
    (samples, candidates, k, _), heights = fits.shape, np.empty(wanted.shape)
    trial, work = np.empty((k, 6)), np.empty((9, k, cells.shape[2]))
    vectors, matrices = np.empty((3, 3 * k)), np.empty((2, 3 * k, 3 * k))
    gradient, curvature, factor = vectors[_GRADIENT], matrices[0], matrices[1]
    for sample in range(samples):
        own, n = cells[sample], 0.0
        for i in range(own.shape[1]):
            n += own[COUNT, i]
        for candidate in range(candidates):
            fit, heights[sample, candidate] = fits[sample, candidate], -np.inf
            if not wanted[sample, candidate]:
                continue
            # Damping is in rows: at n it gives a short EM step, and at 0 a full Newton step.
            damping, promised = 0.3 * np.sqrt(n), 0.0
            for step in range(steps + 1):  # step 0 only makes the start feasible
                _move(own, fit, vectors, step > 0, tied, trial)
                height = log_likelihood(own, trial, work) - _penalty(trial)
                gain = height - heights[sample, candidate]
                if gain > 0:
                    heights[sample, candidate] = height
                    for j in range(k):
                        for field in range(3):
                            fit[j, field] = trial[j, field]
                    if step == steps or (gain < tolerance and damping < 1):
                        break
                    if step > 0:
                        damping = max(damping / (5 if gain > 0.7 * promised else 1.5), 1e-4)
                    derivatives(own, n, fit, work, gradient, curvature)
                    _add_penalty_and_limits(own, n, fit, tied, vectors, curvature)
                elif promised < tolerance:
                    break
                else:
                    damping = 4 * damping + 0.1
                while True:
                    promised = _solve(vectors, curvature, damping, factor)
                    if not np.isnan(promised) or damping > _FIXED:
                        break
                    damping *= 3
                if np.isnan(promised) or (promised < 0.1 * tolerance and damping < 1):
                    break
    return heights


@inline_kernel
def _penalty(fit: FloatArray) -> float:
    """The sum of pull * (v0 / v + log(v / v0) - 1) over the variances v."""
    penalty = 0.0
    for j in range(len(fit)):
        log_ratio = 2 * (fit[j, ANCHOR] - fit[j, LOG_SD])
        penalty += fit[j, PULL] * (np.exp(min(log_ratio, 700.0)) - log_ratio - 1)
    return penalty


@inline_kernel
def _least_log_sd(cells: FloatArray, mean: float, hold: float) -> float:
    """The narrowest that the cells about a mean can resolve, or the hold if that is wider."""
    low, high = 0, cells.shape[1] - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if cells[CENTRE, middle] < mean:
            low = middle
        else:
            high = middle
    nearer = low if mean - cells[CENTRE, low] < cells[CENTRE, high] - mean else high
    return max(cells[LEAST_LOG_SD, nearer], hold)


@inline_kernel
def _add_penalty_and_limits(
    cells: FloatArray,
    n: float,
    fit: FloatArray,
    tied: bool,
    vectors: FloatArray,
    curvature: FloatArray,
) -> None:
    """From the log-likelihood's gradient and curvature to those of what may move."""
    last = 3 * len(fit) - 1
    for j in range(len(fit)):
        at = 3 * j + 2
        ratio = vector_exp(min(2 * (fit[j, ANCHOR] - fit[j, LOG_SD]), 700.0))
        vectors[_GRADIENT, at] += 2 * fit[j, PULL] * (ratio - 1)
        curvature[at, at] += 4 * fit[j, PULL] * ratio
        weight = vector_exp(fit[j, LOG_WEIGHT]) + 1 / n
        vectors[_SCALE, at - 2] = vectors[_SCALE, at - 1] = weight
        vectors[_SCALE, at] = 2 * weight
        if tied and at < last:  # fold this log sd into the last one, and fix it
            vectors[_GRADIENT, last] += vectors[_GRADIENT, at]
            vectors[_GRADIENT, at] = 0.0
            curvature[last, last] += 2 * curvature[last, at] + curvature[at, at]
            for other in range(last):
                curvature[last, other] += curvature[max(at, other), min(at, other)]
                curvature[max(at, other), min(at, other)] = 0.0
            curvature[last, at] = 0.0
            curvature[at, at] = _FIXED
    for j in range(len(fit)):
        at = last if tied else 3 * j + 2
        is_falling = vectors[_GRADIENT, at] < 0
        if is_falling and fit[j, LOG_SD] <= _least_log_sd(cells, fit[j, MEAN], fit[j, HOLD]) + 1e-9:
            curvature[at, at] = _FIXED


@inline_kernel
def _solve(vectors: FloatArray, curvature: FloatArray, damping: float, factor: FloatArray) -> float:
    """Solve (curvature + damping * scale) step = gradient. The gain promised, or NaN at no maximum.

    LAPACK's call overhead would exceed the whole solve at these sizes. For L D L', the factor holds
    L below its diagonal, 1 / D on it, and D L' above.
    """
    size, promised = len(factor), 0.0
    for row in range(size):
        pivot = curvature[row, row] + damping * vectors[_SCALE, row]
        remainder = vectors[_GRADIENT, row]
        for column in range(row):
            entry = curvature[row, column]
            for inner in range(column):
                entry -= factor[inner, row] * factor[column, inner]
            factor[column, row] = entry
            factor[row, column] = entry * factor[column, column]
            pivot -= entry * factor[row, column]
            remainder -= factor[row, column] * vectors[_STEP, column]
        if not pivot > 0:
            return np.nan
        factor[row, row] = 1 / pivot
        vectors[_STEP, row] = remainder
    for row in range(size - 1, -1, -1):
        remainder = vectors[_STEP, row] * factor[row, row]
        for below in range(np.uint64(row + 1), np.uint64(size)):
            remainder -= factor[below, row] * vectors[_STEP, below]
        vectors[_STEP, row] = remainder
        promised += 0.5 * vectors[_GRADIENT, row] * remainder
    return promised


@inline_kernel
def _move(
    cells: FloatArray,
    fit: FloatArray,
    vectors: FloatArray,
    has_step: bool,
    tied: bool,
    trial: FloatArray,
) -> None:
    """Set `trial` to the fit after any step, with weights that sum to 1 and sds on their floors."""
    k, longest = len(fit), _LONGEST_STEP
    for p in range(3 * k):
        vectors[_STEP, p] = vectors[_STEP, p] if has_step else 0.0
        longest = max(longest, abs(vectors[_STEP, p]))
    length, total, widest = _LONGEST_STEP / longest, 0.0, -np.inf
    for j in range(k):
        for field in range(6):
            trial[j, field] = fit[j, field]
        trial[j, LOG_WEIGHT] += length * vectors[_STEP, 3 * j]
        trial[j, MEAN] += length * vectors[_STEP, 3 * j + 1] * np.exp(fit[j, LOG_SD])
        log_sd = fit[j, LOG_SD] + length * vectors[_STEP, 3 * (k - 1 if tied else j) + 2]
        trial[j, LOG_SD] = max(log_sd, _least_log_sd(cells, trial[j, MEAN], fit[j, HOLD]))
        total += np.exp(trial[j, LOG_WEIGHT])
        widest = max(widest, trial[j, LOG_SD])
    log_total = np.log(total)
    for j in range(k):
        trial[j, LOG_WEIGHT] -= log_total
        if tied:
            trial[j, LOG_SD] = widest
