"""The Gaussian mixture itself."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..utils.arrays import Data, FloatArray, as_matrix, select_fitted_values
from ..utils.formatting import format_count, format_percentage
from ..utils.result import Result
from ..utils.validation import InputError, check_probability
from .multivariate.missing_values import fill_gaps
from .vector_math import LOG_2PI

_VALUES_PER_BLOCK = 2**17
Reduction = Callable[[FloatArray, FloatArray], NDArray]


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Mixture(Result):
    """A sum of Gaussians. For one column, flat lists of means and of variances (not sds) will do.

    In posteriors and predictions any noise is one more class, the last, and takes the rows beyond
    its box as it would at the edge.

    Parameters
    ----------
    weights : array, (k,)
        With `noise_weight`, they sum to 1.
    means : array, (k, d)
    covariances : array, (k, d, d)
    columns : tuple of str, optional
        With these, as a fit's mixture has, a DataFrame's columns are matched by name.
    noise_weight : float
        Of a uniform component.
    noise_box : array, (2, d), optional
        Its least and greatest value in each column.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mixture = al.Mixture([0.5, 0.5], [0, 4], [1, 1])
    >>> mixture.k
    2
    """

    weights: FloatArray
    means: FloatArray
    covariances: FloatArray
    columns: tuple[str, ...]
    noise_weight: float
    noise_box: FloatArray | None

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        columns: tuple[str, ...] = (),
        *,
        noise_weight: float = 0.0,
        noise_box: ArrayLike | None = None,
    ) -> None:
        if noise_weight != 0:
            check_probability("noise_weight", noise_weight)
        arrays = _checked_parameters(1 - noise_weight, weights, means, covariances)
        box = _checked_box(noise_box, arrays[1].shape[1]) if noise_weight else None
        for array in arrays:
            array.flags.writeable = False
        vars(self).update(zip(("weights", "means", "covariances"), arrays, strict=True))
        vars(self).update(columns=tuple(columns), noise_weight=float(noise_weight), noise_box=box)
        try:
            _ = self._factors
        except np.linalg.LinAlgError:
            raise InputError("Every covariance must be positive definite.") from None

    @property
    def k(self) -> int:
        return len(self.weights)

    @property
    def n_columns(self) -> int:
        return self.means.shape[1]

    @property
    def sds(self) -> FloatArray:
        """Each component's standard deviation in each column, (k, d)."""
        return np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))

    @property
    def pooled_covariance(self) -> FloatArray:
        return np.tensordot(self.weights / (1 - self.noise_weight), self.covariances, 1)

    @property
    def is_singular(self) -> bool:
        """Whether some component's columns determine one another, as far as float64 can tell."""
        pivots = self._factors.diagonal(axis1=1, axis2=2) ** 2
        return bool((pivots <= 1e-12 * self.covariances.diagonal(axis1=1, axis2=2)).any())

    def logpdf(self, data: Data) -> FloatArray:
        """The log density of each row, (n,). A row with a missing value gives NaN.

        Parameters
        ----------
        data : array or DataFrame
            Rows on the mixture's scale.

        Examples
        --------
        >>> import analysis_lib as al
        >>> mixture = al.Mixture([0.5, 0.5], [0, 4], [1, 1])
        >>> mixture.logpdf([0.0, 2.0]).round(2)
        array([-1.61, -2.92])
        """
        return self._by_block(data, self._log_density)

    def predict_proba(self, data: Data) -> FloatArray:
        """Each row's posterior probability of each component, (n, k), and then of any noise.

        Parameters
        ----------
        data : array or DataFrame
            Rows on the mixture's scale.

        Examples
        --------
        >>> import analysis_lib as al
        >>> mixture = al.Mixture([0.5, 0.5], [0, 4], [1, 1])
        >>> mixture.predict_proba([2.0])
        array([[0.5, 0.5]])
        """
        return self._by_block(data, _posteriors)

    def predict(self, data: Data) -> NDArray[np.intp]:
        """Each row's most probable component; k for noise; -1 for a row with a missing value.

        Parameters
        ----------
        data : array or DataFrame
            Rows on the mixture's scale.

        Examples
        --------
        >>> import analysis_lib as al
        >>> mixture = al.Mixture([0.5, 0.5], [0, 4], [1, 1])
        >>> mixture.predict([0.5, 3.5]).tolist()
        [0, 1]
        """
        return self._by_block(
            data, lambda joint, _: np.where(np.isfinite(joint[0]), joint.argmax(axis=0), -1)
        )

    def marginal_logpdf(self, data: Data) -> FloatArray:
        """`logpdf` of the columns that each row has; NaN only if it has none.

        Parameters
        ----------
        data : array or DataFrame
            Rows on the mixture's scale.

        Examples
        --------
        >>> import analysis_lib as al
        >>> mixture = al.Mixture([1], [[0, 0]], [[[1, 0], [0, 1]]])
        >>> mixture.marginal_logpdf([[0, float("nan")]]).round(2)
        array([-0.92])
        """
        return self._by_block(data, self._log_density, with_gaps=True)

    def marginal_proba(self, data: Data) -> FloatArray:
        """`predict_proba` from the columns that each row has; NaN only if it has none.

        Parameters
        ----------
        data : array or DataFrame
            Rows on the mixture's scale.

        Examples
        --------
        >>> import analysis_lib as al
        >>> mixture = al.Mixture([1], [[0, 0]], [[[1, 0], [0, 1]]])
        >>> mixture.marginal_proba([[0, float("nan")]])
        array([[1.]])
        """
        return self._by_block(data, _posteriors, with_gaps=True)

    def _log_density(self, joint: FloatArray, values: FloatArray) -> FloatArray:
        if self.noise_box is not None:
            is_beyond = (values < self.noise_box[0]) | (values > self.noise_box[1])
            joint[-1, is_beyond.any(axis=1)] = -np.inf
        return _normalise(joint)[0]

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> FloatArray:
        """Draw rows, (n, d).

        Parameters
        ----------
        n : int
            The number of rows.
        seed : int or Generator, optional
            With none, every call draws afresh.

        Examples
        --------
        >>> import analysis_lib as al
        >>> mixture = al.Mixture([0.5, 0.5], [0, 4], [1, 1])
        >>> mixture.sample(5, seed=0).shape
        (5, 1)
        """
        rng = np.random.default_rng(seed)
        components = rng.choice(self.k + 1, size=n, p=np.append(self.weights, self.noise_weight))
        rows = rng.standard_normal((n, self.n_columns))
        for component, factor in enumerate(self._factors):
            own = np.flatnonzero(components == component)
            rows[own] = rows[own] @ factor.T + self.means[component]
        if self.noise_box is not None:
            own = np.flatnonzero(components == self.k)
            low, high = self.noise_box
            rows[own] = rng.uniform(low, high, (len(own), self.n_columns))
        return rows

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn estimator with the same densities.

        Examples
        --------
        >>> import analysis_lib as al
        >>> mixture = al.Mixture([0.5, 0.5], [0, 4], [1, 1])
        >>> mixture.to_sklearn().predict([[3.5]]).tolist()
        [1]
        """
        if self.noise_weight:
            raise InputError("scikit-learn's mixtures have no noise component. Fit without it.")
        from sklearn.mixture import GaussianMixture

        estimator = GaussianMixture(self.k, covariance_type="full")
        estimator.weights_ = self.weights.copy()
        estimator.means_ = self.means.copy()
        estimator.covariances_ = self.covariances.copy()
        estimator.precisions_cholesky_ = self._whiteners.copy()
        estimator.precisions_ = self._whiteners @ self._whiteners.mT
        estimator.n_features_in_ = self.n_columns
        estimator.converged_ = True
        return estimator

    @cached_property
    def _factors(self) -> FloatArray:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def _whiteners(self) -> FloatArray:
        return np.triu(np.linalg.inv(self._factors).mT)

    def _values(self, data: Data) -> FloatArray:
        is_array = isinstance(data, np.ndarray) and (data.shape[1:] or (1,)) == (self.n_columns,)
        is_by_name = self.columns and not is_array
        values = select_fitted_values(data, self.columns) if is_by_name else as_matrix(data)[0]
        if values.shape[1] != self.n_columns:
            raise InputError(
                f"The mixture has {format_count(self.n_columns, 'column')}; "
                f"the data have {values.shape[1]}."
            )
        return values

    @np.errstate(invalid="ignore")
    def _by_block(self, data: Data, reduce: Reduction, with_gaps: bool = False) -> NDArray:
        """`reduce` log(weight * density), (k, rows), and the rows, on blocks that fit the cache."""
        values, reduced = self._values(data), []
        block_rows = max(256, _VALUES_PER_BLOCK // (self.n_columns + self.k))
        for start in range(0, max(len(values), 1), block_rows):
            block = values[start : start + block_rows]
            joint = self._joint(block, with_gaps and bool(np.isnan(block).any()))
            if self.noise_box is not None:
                log_volumes = ~np.isnan(block) @ np.log(self.noise_box[1] - self.noise_box[0])
                joint = np.vstack([joint, np.log(self.noise_weight) - log_volumes])
            reduced.append(reduce(joint, block))
        return np.concatenate(reduced)

    def _joint(self, rows: FloatArray, has_gaps: bool) -> FloatArray:
        log_sds = np.log(np.diagonal(self._factors, axis1=1, axis2=2)).sum(axis=1)
        constants = np.log(self.weights) - log_sds - self.n_columns * LOG_2PI / 2
        joint = constants[:, None].repeat(len(rows), axis=1)
        for j, whitener in enumerate(self._whiteners):
            offsets = np.subtract(rows, self.means[j], order="C" if has_gaps else "K")
            if has_gaps:
                precision, no_weights = whitener @ whitener.T, np.zeros((1, len(rows)))
                joint[j] += fill_gaps(offsets[None], precision[None], no_weights)[0][0]
            white = np.dot(offsets, whitener)
            joint[j] -= np.einsum("ij,ij->i", white, white) / 2
        return np.where(np.isnan(rows).all(axis=1), np.nan, joint) if has_gaps else joint

    @property
    def noise_clause(self) -> str:
        return f", with {format_percentage(self.noise_weight)} noise" if self.noise_weight else ""

    @property
    def sentence(self) -> str:
        return (
            f"A mixture of {format_count(self.k, 'Gaussian component')} "
            f"in {format_count(self.n_columns, 'column')}{self.noise_clause}."
        )

    def _format_table(self) -> pd.DataFrame:
        table = pd.DataFrame({"component": np.arange(self.k), "weight": self.weights})
        if self.n_columns == 1:
            return table.assign(mean=self.means[:, 0], sd=self.sds[:, 0])
        return table


def _normalise(joint: FloatArray) -> tuple[FloatArray, FloatArray]:
    """From log(weight * density), (k, n): the log densities (n,) and the posteriors (k, n)."""
    largest = joint.max(axis=0)
    scaled = np.exp(joint - largest)
    total = scaled.sum(axis=0)
    return largest + np.log(total), scaled / total


def _posteriors(joint: FloatArray, values: FloatArray) -> FloatArray:
    return _normalise(joint)[1].T


def _checked_box(given: ArrayLike | None, d: int) -> FloatArray:
    try:
        box = np.array(given, dtype=float).reshape(2, d)
    except TypeError, ValueError:
        raise InputError(f"noise_box needs shape (2, {d}): the lows, then the highs.") from None
    if not (np.isfinite(box).all() and (box[0] < box[1]).all()):
        raise InputError("Each of noise_box's highs must be finite and above its low.")
    box.flags.writeable = False
    return box


def _checked_parameters(
    share: float, *given: ArrayLike
) -> tuple[FloatArray, FloatArray, FloatArray]:
    try:
        weights, means, covariances = (np.array(part, dtype=float, ndmin=1) for part in given)
    except TypeError, ValueError:
        raise InputError("Weights, means and covariances must be arrays of numbers.") from None
    if means.ndim == 1:
        means = means[:, None]
    k, d = len(weights), means.shape[1]
    if d == 1 and covariances.size == k:
        covariances = covariances.reshape(k, 1, 1)
    shapes = (weights.shape, means.shape, covariances.shape)
    if shapes != ((k,), (k, d), (k, d, d)):
        raise InputError(
            f"Weights, means and covariances need shapes (k,), (k, d) and (k, d, d), not {shapes}."
        )
    if not all(np.isfinite(part).all() for part in (weights, means, covariances)):
        raise InputError("Weights, means and covariances must be finite.")
    if (weights <= 0).any() or abs(weights.sum() - share) > 1e-6:
        raise InputError(f"Weights must be positive and sum to {share:g}, not {weights.tolist()}.")
    sds = np.sqrt(np.abs(np.diagonal(covariances, axis1=1, axis2=2)))
    if (np.abs(covariances - covariances.mT) > 1e-6 * sds[:, :, None] * sds[:, None]).any():
        raise InputError("Every covariance must be symmetric.")
    # Weights that already sum to 1 stay as they are, so a saved model loads bit for bit.
    if abs(weights.sum() - share) > 1e-12:
        weights *= share / weights.sum()
    return weights, means, covariances
