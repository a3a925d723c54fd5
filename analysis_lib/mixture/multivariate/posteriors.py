"""Bayes's rule, in one pass. In NumPy it would take longer than all the matrix products."""

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.jit import compile_kernel
from ..vector_math import single_exp, vector_log


@compile_kernel
def normalise(joint: FloatArray, counts: FloatArray) -> FloatArray:
    """Turn log(weight * density), (f, k, m), into posteriors times `counts` (f or 1, m), in place.

    Returns the rows' log densities, (f, m). A tiny posterior is exactly 0, which keeps far
    outliers out of the moments.
    """
    fits, k, m = joint.shape
    densities, largest = np.empty((fits, m)), np.empty(m, joint.dtype)
    totals = np.empty(m, np.float32)
    for f in range(fits):
        own = counts[f if len(counts) > 1 else 0]
        for i in range(m):
            largest[i], totals[i] = joint[f, 0, i], 0
        for j in range(1, k):
            for i in range(m):
                largest[i] = largest[i] if largest[i] > joint[f, j, i] else joint[f, j, i]
        for j in range(k):
            for i in range(m):
                joint[f, j, i] = share = single_exp(joint[f, j, i] - largest[i])
                totals[i] += share
        for i in range(m):
            densities[f, i] = largest[i] + vector_log(totals[i])
            totals[i] = np.float32(own[i]) / totals[i]
        for j in range(k):
            for i in range(m):
                joint[f, j, i] *= totals[i]
    return densities
