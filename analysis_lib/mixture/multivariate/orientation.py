"""The axes of the four models that seek them, (f, k, d, d), with one axis to a row.

In EEV and VEV they are each scatter's eigenvectors, largest first. In EVE and VVE all components
share them, and there is no closed form. Both are improved a pair of axes at a time, once in each
M step: by Jacobi's method, and after Flury and Gautschi (1986).
"""

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.jit import compile_kernel, inline_kernel
from .arrays import Mask


def better_axes(
    axes: FloatArray, scatters: FloatArray, shares: FloatArray, is_common: Mask, floors: FloatArray
) -> FloatArray:
    """Improve `axes` in place, and return the variances along them, (f, k, d).

    Common axes should lessen the sum of share * variance / shape, over components and axes. Each
    share / shape is called a pull.
    """
    _, k, d, _ = axes.shape
    along = axes @ scatters @ axes.mT.copy()
    least = np.einsum("fkab,fkab,b->fka", axes, axes, floors)
    variances = np.maximum(np.abs(along.diagonal(0, 2, 3)), least)
    pulls = (shares * np.exp(np.einsum("fka->fk", np.log(variances)) / d))[..., None] / variances
    at_once = 1 + 10**8 // (k * d**3)  # a kernel cannot be interrupted
    for some in (slice(at, at + at_once) for at in range(0, len(axes), at_once)):
        _turn(axes[some], along[some], pulls[some], is_common[some])
    return np.maximum(np.abs(along.diagonal(0, 2, 3)), least)


@compile_kernel
def _turn(axes: FloatArray, along: FloatArray, pulls: FloatArray, is_common: Mask) -> None:
    """Turn each pair of axes, p and q, and with them the scatters as they lie `along` the axes.

    Turned by t, the variance along p is (A[p, p] + A[q, q]) / 2 + x cos 2t + y sin 2t, with
    x = (A[p, p] - A[q, q]) / 2 and y = A[p, q], and q has the rest. So it is greatest where 2t is
    the angle of (x, y). For common axes, x and y are summed with the weights pull[q] - pull[p].
    """
    fits, k, d, _ = axes.shape
    for f in range(fits):
        for p in range(d):
            for q in range(p + 1, d):
                common_x = common_y = 0.0
                for j in range(k):
                    pull = pulls[f, j, q] - pulls[f, j, p]
                    common_x += pull * (along[f, j, p, p] - along[f, j, q, q]) / 2
                    common_y += pull * along[f, j, p, q]
                for j in range(k):
                    x = common_x if is_common[f] else (along[f, j, p, p] - along[f, j, q, q]) / 2
                    y = common_y if is_common[f] else along[f, j, p, q]
                    # Adding its length to x halves the angle; for x < 0, in a form that is exact.
                    length = np.sqrt(x * x + y * y) + 1e-150
                    cos, sin = (length + x, y) if x >= 0 else (y, length - x)
                    scale = 1 / np.sqrt(cos * cos + sin * sin)
                    for a in range(d):
                        _rotate(axes, (f, j, p, a), (f, j, q, a), cos * scale, sin * scale)
                        _rotate(along, (f, j, p, a), (f, j, q, a), cos * scale, sin * scale)
                    for a in range(d):
                        _rotate(along, (f, j, a, p), (f, j, a, q), cos * scale, sin * scale)


@inline_kernel
def _rotate(array: FloatArray, one: tuple, other: tuple, cos: float, sin: float) -> None:
    u, v = array[one], array[other]
    array[one], array[other] = cos * u + sin * v, cos * v - sin * u
