"""Stacks of small matrices, (d, w, k, f): whole if w is d, or as their diagonals if w is 1."""

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.jit import compile_kernel, inline_kernel
from .arrays import Mask


def _across(vectors: FloatArray, width: int) -> FloatArray:
    return vectors[:, None] if width == 1 else vectors[None]


def outer(vectors: FloatArray, width: int) -> FloatArray:
    """x x', for vectors (d, k, f)."""
    return vectors[:, None] * _across(vectors, width)


def times(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    return np.einsum("abkf,abkf->akf", matrices, _across(vectors, matrices.shape[1]))


def diagonal(matrices: FloatArray) -> FloatArray:
    """A view, (d, k, f), that may be written to."""
    return matrices[:, 0] if matrices.shape[1] == 1 else np.einsum("aakf->akf", matrices)


def with_width(matrices: FloatArray, width: int) -> FloatArray:
    """Whole matrices as their diagonals, or the reverse."""
    return matrices if matrices.shape[1] == width else from_diagonal(diagonal(matrices), width)


def from_diagonal(vectors: FloatArray, width: int) -> FloatArray:
    matrices = np.zeros((len(vectors), width, *vectors.shape[1:]))
    diagonal(matrices)[:] = vectors
    return matrices


def stacked(matrices: FloatArray) -> FloatArray:
    """Symmetric matrices as NumPy's products take them, (f, k, d, d)."""
    return with_width(matrices, len(matrices)).T.copy()


def invert(
    matrices: FloatArray, floors: FloatArray, is_floored: Mask
) -> tuple[FloatArray, FloatArray]:
    """The inverses, and the pivots (d, k, f): each column's variance given the columns before it.

    Where a pivot is negative, or under its floor in a fit that `is_floored`, the diagonal of
    `matrices` is raised in place to mend it.
    """
    if matrices.shape[1] == 1:
        return 1 / matrices, matrices[:, 0]
    return _invert(matrices, floors, is_floored)


@compile_kernel
def _invert(
    matrices: FloatArray, floors: FloatArray, is_floored: Mask
) -> tuple[FloatArray, FloatArray]:
    d, _, k, fits = matrices.shape
    inverses, pivots, one = np.empty((d, d, k, fits)), np.empty((d, k, fits)), np.empty((d + 1, d))
    for j in range(k):
        for f in range(fits):
            for a in range(d):
                for b in range(d):
                    one[a, b] = matrices[a, b, j, f]
            for a in range(d):
                least = max(floors[a] * is_floored[f], 1e-14 * matrices[a, a, j, f])
                pivots[a, j, f] = max(abs(one[a, a]), least)
                matrices[a, a, j, f] += pivots[a, j, f] - one[a, a]
                one[a, a] = pivots[a, j, f]
                sweep(one, d, a)
            for a in range(d):
                for b in range(d):
                    inverses[a, b, j, f] = -one[a, b]
    return inverses, pivots


@inline_kernel
def sweep(matrix: FloatArray, d: int, p: int) -> None:
    """The sweep operator on column p. On every column in turn, it gives minus the inverse.

    The matrix is the first d rows and columns. The row after them is scratch space.
    """
    scale = 1 / matrix[p, p]
    for b in range(d):
        matrix[d, b] = matrix[p, b]
    for a in range(d):
        ratio = matrix[d, a] * scale
        for b in range(d):
            matrix[a, b] -= ratio * matrix[d, b]
        matrix[a, p] = ratio
    for b in range(d):
        matrix[p, b] = matrix[d, b] * scale
    matrix[p, p] = -scale
