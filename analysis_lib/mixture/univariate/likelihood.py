"""The log-likelihood of a column's cells, with its exact gradient and Hessian.

A cell is a centre x, a count, and the variance s of the interval that it stands for (width² / 12;
0 for an exact value). A component of variance v gives it the density N(x; mean, v + s), which
is its interval probability over its width, up to terms in (width / sd)⁴ / 2880.

Every loop over cells reads and writes whole rows, so that it compiles to vector instructions.
"""

import numpy as np
from numpy.typing import NDArray

from ...utils.arrays import FloatArray
from ...utils.jit import compile_kernel, inline_kernel
from ..vector_math import LOG_2PI, vector_exp, vector_log
from .bins import CENTRE, COUNT, DISTINCT, SPREAD

# Columns of `components`, (k, 6). Newton moves the first three. The variance is drawn towards
# ANCHOR (a log sd) with strength PULL, and its log sd may not go below HOLD.
LOG_WEIGHT, MEAN, LOG_SD, ANCHOR, PULL, HOLD = range(6)

# Planes of `work`, (9, k, m), with a row for each component; the last three use only row 0.
# Planes must not interleave, or the compiler's overlap checks fall back to scalar loops.
BY_WEIGHT, BY_MEAN, BY_SD, STANDARD, SHARPNESS, DENSITY, NEAREST, TOTAL, LOG_DENSITY = range(9)


def parameters(fits: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Weights, means and sds."""
    return np.exp(fits[..., LOG_WEIGHT]), fits[..., MEAN], np.exp(fits[..., LOG_SD])


@compile_kernel
def measure(
    cells: FloatArray, fits: FloatArray, wanted: NDArray[np.bool_]
) -> tuple[FloatArray, FloatArray]:
    """The log-likelihoods of the wanted fits, and their support, (3, samples, candidates, k).

    A component's support is its rows, its distinct values, and the log-likelihood lost without it.
    """
    samples, candidates, k, _ = fits.shape
    logliks, support = np.empty((samples, candidates)), np.zeros((3, samples, candidates, k))
    work = np.empty((9, k, cells.shape[2]))
    for sample in range(samples):
        own = cells[sample]
        for candidate in range(candidates):
            if not wanted[sample, candidate]:
                continue
            logliks[sample, candidate] = log_likelihood(own, fits[sample, candidate], work)
            for j in range(k):
                rows = distinct = loss = 0.0
                scale = 1 / (1 + 1e-15 - np.exp(fits[sample, candidate, j, LOG_WEIGHT]))
                for i in range(own.shape[1]):
                    posterior = work[DENSITY, j, i] / work[TOTAL, 0, i]
                    rows += own[COUNT, i] * posterior
                    distinct += own[DISTINCT, i] * posterior
                    loss -= own[COUNT, i] * vector_log((1 + 1e-15 - posterior) * scale)
                support[0, sample, candidate, j] = rows
                support[1, sample, candidate, j] = distinct
                support[2, sample, candidate, j] = loss
    return logliks, support


@inline_kernel
def log_likelihood(cells: FloatArray, components: FloatArray, work: FloatArray) -> float:
    """Sum of count * log density. Leaves in `work` what the derivatives need.

    For each component: STANDARD is z = (x - mean) / sqrt(v + s), SHARPNESS is sqrt(v / (v + s)),
    and DENSITY / TOTAL is the posterior. Densities are taken relative to the NEAREST z², so a
    cell far from every component does not underflow.
    """
    centre, spread, count = cells[CENTRE], cells[SPREAD], cells[COUNT]
    nearest, total, log_density = work[NEAREST, 0], work[TOTAL, 0], work[LOG_DENSITY, 0]
    m = len(centre)
    for i in range(m):
        nearest[i] = np.inf
        total[i] = 0.0
    for j in range(len(components)):
        standard, sharpness = work[STANDARD, j], work[SHARPNESS, j]
        mean = components[j, MEAN]
        sd = np.exp(components[j, LOG_SD])
        for i in range(m):
            precision = 1 / np.sqrt(sd * sd + spread[i])
            z = (centre[i] - mean) * precision
            standard[i] = z
            sharpness[i] = sd * precision
            nearest[i] = z * z if z * z < nearest[i] else nearest[i]
    for j in range(len(components)):
        standard, sharpness = work[STANDARD, j], work[SHARPNESS, j]
        density = work[DENSITY, j]
        height = np.exp(components[j, LOG_WEIGHT] - components[j, LOG_SD])
        for i in range(m):
            decay = vector_exp(0.5 * (nearest[i] - standard[i] * standard[i]))
            density[i] = height * sharpness[i] * decay
            total[i] += density[i]
    loglik = 0.0
    for i in range(m):
        log_density[i] = vector_log(total[i]) - 0.5 * (nearest[i] + LOG_2PI)
        loglik += count[i] * log_density[i]
    return loglik


@inline_kernel
def derivatives(
    cells: FloatArray,
    n: float,
    components: FloatArray,
    work: FloatArray,
    gradient: FloatArray,
    curvature: FloatArray,
) -> None:
    """Fill the gradient (3k,) and the lower triangle of minus the Hessian (3k, 3k).

    The coordinates are (log weight, mean / sd, log sd), and the weights are freed from summing
    to 1 by subtracting n * sum(weights). With posterior r, sharpness q and the Hermite
    polynomials He(z), a cell's scores are r, r q He1 and r q² He2. Minus the Hessian is their
    Gram matrix, less a 3 by 3 block of second derivatives for each component.
    """
    count, total, per_total = cells[COUNT], work[TOTAL, 0], work[NEAREST, 0]
    m = len(count)
    for i in range(m):
        per_total[i] = 1 / total[i]
    for j in range(len(components)):
        standard, sharpness = work[STANDARD, j], work[SHARPNESS, j]
        density = work[DENSITY, j]
        by_weight, by_mean, by_sd = work[BY_WEIGHT, j], work[BY_MEAN, j], work[BY_SD, j]
        for i in range(m):
            by_weight[i] = density[i] * per_total[i]
        mass = first = second = third = fourth = 0.0
        for i in range(m):
            shifted = standard[i] * sharpness[i]
            share = sharpness[i] * sharpness[i]
            square = shifted * shifted
            by_mean[i] = by_weight[i] * shifted
            by_sd[i] = by_weight[i] * (square - share)
            rows = count[i] * by_weight[i]
            mass += rows
            first += rows * shifted
            second += rows * (square - share)
            third += rows * shifted * (square - 3 * share)
            fourth += rows * (square * (square - 6 * share) + 3 * share * share)
        for other in range(j + 1):
            _gram_block(count, work, j, other, curvature)
        at = 3 * j
        gradient[at] = mass - n * vector_exp(components[j, LOG_WEIGHT])
        gradient[at + 1] = first
        gradient[at + 2] = second
        curvature[at, at] -= gradient[at]
        curvature[at + 1, at] -= first
        curvature[at + 1, at + 1] -= second
        curvature[at + 2, at] -= second
        curvature[at + 2, at + 1] -= third
        curvature[at + 2, at + 2] -= fourth + 2 * second


@inline_kernel
def _gram_block(
    count: FloatArray, work: FloatArray, j: int, other: int, curvature: FloatArray
) -> None:
    """Nine weighted dot products in one pass, which reads each score once."""
    sum00 = sum01 = sum02 = sum10 = sum11 = sum12 = sum20 = sum21 = sum22 = 0.0
    for i in range(len(count)):
        left0 = count[i] * work[0, j, i]
        left1 = count[i] * work[1, j, i]
        left2 = count[i] * work[2, j, i]
        sum00 += left0 * work[0, other, i]
        sum01 += left0 * work[1, other, i]
        sum02 += left0 * work[2, other, i]
        sum10 += left1 * work[0, other, i]
        sum11 += left1 * work[1, other, i]
        sum12 += left1 * work[2, other, i]
        sum20 += left2 * work[0, other, i]
        sum21 += left2 * work[1, other, i]
        sum22 += left2 * work[2, other, i]
    sums = (sum00, sum01, sum02, sum10, sum11, sum12, sum20, sum21, sum22)
    for place in range(9):
        curvature[3 * j + place // 3, 3 * other + place % 3] = sums[place]
