"""Detection of a valley at zero that a compressive transform has made in unimodal noise.

An arcsinh with too small a cofactor, or a signed root, stretches the values near zero. Noise about
zero then has two peaks that mirror each other.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..utils.arrays import FloatArray
from ..utils.random_streams import subsample_rows
from . import thresholds
from .column_summary import ColumnSummary, summarize_column

_MAX_ROWS = 2000


class Expansion(NamedTuple):
    """An odd, increasing function that undoes a compression of the stored values."""

    apply: Callable[[ArrayLike], FloatArray]
    invert: Callable[[ArrayLike], FloatArray]


def _make_signed_power(exponent: float) -> Expansion:
    return Expansion(
        lambda x: np.sign(x) * np.abs(x) ** exponent,
        lambda x: np.sign(x) * np.abs(x) ** (1 / exponent),
    )


# The exponent 1 undoes only the column's own transform.
_EXPANSIONS = [Expansion(np.sinh, np.arcsinh), *map(_make_signed_power, (1, 1.25, 1.5, 2))]


def find_expansion(column: ColumnSummary) -> Expansion | None:
    """Return the expansion that removes a dip at zero, or None if there is no such artifact.

    One Gaussian after the expansion must fit the rows about zero better than two do without it.
    """
    values = column.dithered
    if np.sum(values < 0) < thresholds.MIN_ROWS + thresholds.MIN_MAJOR_PROPORTION * len(values):
        return None
    low = values[len(values) // 200]
    densities = column.compute_relative_density(np.outer([1, -1], np.linspace(0, low)))
    if densities[0, 0] > thresholds.MAX_DIP_RATIO * densities.max(axis=1).min():
        return None
    values = subsample_rows(values[np.abs(values) <= -low], _MAX_ROWS)
    two_gaussians = summarize_column(values, column.transform).fitter.fit(2).mixture
    jacobian = column.transform.compute_derivative(values)
    min_loglik = np.mean(two_gaussians.logpdf(column.transform.apply(values)) + np.log(jacobian))
    step = low * 1e-6  # for numerical derivatives

    @np.errstate(over="ignore", invalid="ignore")  # sinh overflows on values that are no arcsinh
    def compute_loglik(expansion: Expansion) -> float:
        expanded = expansion.apply(values)
        derivative = (expansion.apply(values + step) - expanded) / step
        return np.log(derivative).mean() - (1 + np.log(2 * np.pi * expanded.var())) / 2

    candidates = [expansion for expansion in _EXPANSIONS if compute_loglik(expansion) > min_loglik]
    return max(candidates, key=compute_loglik, default=None)
