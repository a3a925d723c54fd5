"""Monotonic transforms from a column's original units to the scale on which it is fitted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..utils.arrays import FloatArray
from ..utils.formatting import format_number
from ..utils.validation import check_choice

TRANSFORM_NAMES = ("none", "zscore", "log", "arcsinh", "study")


def _apply_linear_log(values: FloatArray) -> FloatArray:
    """Return log(values) above 1 and its tangent line below 1, so that 0 maps to a finite value."""
    return np.log(np.maximum(values, 1)) + np.minimum(values - 1, 0)


def _invert_linear_log(values: FloatArray) -> FloatArray:
    return np.exp(np.maximum(values, 0)) + np.minimum(values, 0)


@dataclass(frozen=True)
class Transform:
    """A named increasing function of (value - shift) / scale.

    Parameters
    ----------
    name : str
        "none", "zscore", "log", "arcsinh" or "study". The log is linear below `shift + scale`.
    shift, scale : float
        In the column's original units. For "arcsinh", `scale` is the cofactor.

    Examples
    --------
    >>> import analysis_lib as al
    >>> str(al.Transform("arcsinh", scale=150))
    'arcsinh, cofactor 150'
    """

    name: str = "none"
    shift: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        check_choice("transform", self.name, TRANSFORM_NAMES)

    def _standardize(self, values: ArrayLike) -> FloatArray:
        return (np.asarray(values, dtype=float) - self.shift) / self.scale

    def apply(self, values: ArrayLike) -> FloatArray:
        """Return `values` on the transformed scale.

        Parameters
        ----------
        values : array
            In the column's original units.

        Examples
        --------
        >>> import analysis_lib as al
        >>> al.Transform("zscore", 10, 2).apply([14])
        array([2.])
        """
        standardized = self._standardize(values)
        match self.name:
            case "log":
                return _apply_linear_log(standardized) + np.log(self.scale)
            case "arcsinh":
                return np.arcsinh(standardized)
            case "study":
                return _apply_linear_log(1 + standardized) / np.log(10)
        return standardized

    def invert(self, transformed: ArrayLike) -> FloatArray:
        """Return `transformed` in the column's original units.

        Parameters
        ----------
        transformed : array
            On the transformed scale.

        Examples
        --------
        >>> import analysis_lib as al
        >>> al.Transform("zscore", 10, 2).invert([2])
        array([14.])
        """
        values = np.asarray(transformed, dtype=float)
        match self.name:
            case "log":
                values = _invert_linear_log(values - np.log(self.scale))
            case "arcsinh":
                values = np.sinh(values)
            case "study":
                values = _invert_linear_log(values * np.log(10)) - 1
        return values * self.scale + self.shift

    def compute_derivative(self, values: ArrayLike) -> FloatArray:
        """Return the derivative of `apply` at `values`: the Jacobian of a change of variables."""
        standardized = self._standardize(values)
        match self.name:
            case "log":
                return 1 / (self.scale * np.maximum(standardized, 1))
            case "arcsinh":
                return 1 / (self.scale * np.hypot(1, standardized))
            case "study":
                return 1 / (self.scale * np.maximum(1 + standardized, 1) * np.log(10))
        return np.full(standardized.shape, 1 / self.scale)

    def __str__(self) -> str:
        if self.name == "arcsinh":
            return f"arcsinh, cofactor {format_number(self.scale)}"
        if self.name == "log" and self.shift:
            return f"log, from {format_number(self.shift)}"
        return {"zscore": "z-score", "study": "the study's scaling"}.get(self.name, self.name)
