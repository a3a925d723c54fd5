"""Missing values by full-information likelihood: a row counts for the columns that it has.

With precision P and missing set m, a row's gaps have covariance inv(P[m, m]) given the rest of it.
Filled with their expected values, the row has the squared distance of its observed part, and its
determinant gains that of P[m, m]. So a row costs the cube of its gaps, not of its columns.
"""

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.jit import compile_kernel
from ..vector_math import LOG_2PI
from .matrices import sweep


@compile_kernel
def fill_gaps(
    offsets: FloatArray, precisions: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Put expected values, -inv(P[m, m]) (P x)[m], in the gaps of offsets from a mean, (f, n, d).

    Returns what the gaps add to each row's log density, (f, n), and the weighted sum of their
    covariances, (f, d, d), which the scatter of the filled rows lacks.
    """
    fits, n, d = offsets.shape
    terms, unseen = np.zeros((fits, n)), np.zeros((fits, d, d))
    gaps, block = np.empty(d + 1, np.uintp), np.empty((d + 1, d))
    found = gaps.copy()
    for f in range(fits):
        last, term = -1, 0.0
        for i in range(n):
            m, is_new = 0, False
            for a in range(d):
                found[m] = a
                m += np.isnan(offsets[f, i, a])
            for p in range(m):
                is_new |= gaps[p] != found[p]
                gaps[p], offsets[f, i, found[p]] = found[p], 0
            if is_new or m != last:  # rows are sorted so that most repeat the last one's gaps
                last, term = m, m * LOG_2PI / 2
                for p in range(m):
                    for q in range(m):
                        block[p, q] = precisions[f, gaps[p], gaps[q]]
                for p in range(m):
                    term -= np.log(block[p, p]) / 2
                    sweep(block, m, p)
            terms[f, i] = term
            for p in range(m):
                pull = 0.0
                for a in range(d):
                    pull += precisions[f, gaps[p], a] * offsets[f, i, a]
                block[m, p] = pull
            for p in range(m):
                fill = 0.0
                for q in range(m):
                    fill += block[p, q] * block[m, q]
                    unseen[f, gaps[p], gaps[q]] -= weights[f, i] * block[p, q]
                offsets[f, i, gaps[p]] = fill
    return terms, unseen
