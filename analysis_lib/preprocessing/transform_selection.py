"""From the arguments `transform` and `cofactor` to a fitted `Transform` for each column."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..utils.arrays import UNNAMED_COLUMN, Data, FloatArray, as_matrix, get_markers
from ..utils.names import select_columns
from ..utils.validation import InputError, check_choice, check_positive
from .automatic_transform import (
    COUNT_COFACTOR,
    estimate_noise_cofactor,
    infer_transform,
    make_zscore,
)
from .transforms import TRANSFORM_NAMES, Transform

type TransformSpec = str | Transform  # a name to fit, or a transform that is fitted already
type TransformSpecs = TransformSpec | Mapping[str, TransformSpec]  # for all columns, or by name


def choose_transform(
    values: Data,
    name: TransformSpec = "auto",
    *,
    cofactor: float | None = None,
    column: str = UNNAMED_COLUMN,
) -> Transform:
    """Return a transform for one column, with its parameters estimated from `values`.

    Parameters
    ----------
    values : array or Series
        In their original units.
    name : str or Transform
        "auto", "none", "zscore", "log", "arcsinh" or "study".
    cofactor : float, optional
        Replaces "auto" and "arcsinh" with arcsinh(value / cofactor), or with no transform if 0.
    column : str
        The column's name in error messages.

    Returns
    -------
    Transform
        With `.apply` and `.invert`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> cd4 = al.simulate_experiment(1, 300).markers["CD4"]
    >>> al.choose_transform(cd4).name
    'log'
    """
    matrix, _ = as_matrix(values)
    return _fit_transform(matrix[:, 0], _parse_transform(name, cofactor), column)


def choose_transforms(
    data: Data, name: TransformSpecs = "auto", *, cofactor: float | None = None
) -> dict[str, Transform]:
    """Return a transform for each column. Only "study" depends on the other columns.

    Parameters
    ----------
    data : DataFrame, array or Table
        In their original units.
    name : str or dict
        As in `choose_transform`. The keys of a dictionary are matched like `columns` in
        `read_table`, and the other columns get "auto".
    cofactor : float, optional
        Replaces "auto" and "arcsinh" with arcsinh(value / cofactor), or with no transform if 0.

    Returns
    -------
    dict
        A `Transform` for each column name.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.simulate_experiment(3, 300)
    >>> al.choose_transforms(mice, {"CD4": "none"})["CD69"].name
    'log'
    """
    values, columns = as_matrix(data)
    specs = parse_transforms(columns, name, cofactor)
    if "study" in specs.values():
        study_transforms = dict(zip(columns, _fit_study_transforms(values), strict=True))
        specs |= {
            column: study_transforms[column] for column in columns if specs[column] == "study"
        }
    return {
        column: _fit_transform(values[:, index], specs[column], column)
        for index, column in enumerate(columns)
    }


def transform(data: Data, how: TransformSpecs = "auto") -> pd.DataFrame:
    """Return `data` with each column transformed for fitting.

    Parameters
    ----------
    data : DataFrame, array or Table
        In their original units.
    how : str or dict
        A name, as in `choose_transform`, or the result of `choose_transforms`.

    Returns
    -------
    DataFrame
        With the same columns and index.

    Examples
    --------
    >>> import analysis_lib as al
    >>> al.transform([1.0, 2.0, 3.0], "none").to_numpy().ravel()
    array([1., 2., 3.])
    """
    transforms = choose_transforms(data, how)
    values, columns = as_matrix(data)
    transformed = np.empty(values.shape, order="F")
    for index, column in enumerate(columns):
        transformed[:, index] = transforms[column].apply(values[:, index])
    row_index = None if isinstance(data, list | tuple) else getattr(data, "index", None)
    frame = pd.DataFrame(transformed, row_index, list(columns), copy=False)
    frame.attrs = getattr(get_markers(data), "attrs", {})  # they record which columns are markers
    return frame


def parse_transforms(
    columns: Sequence[str], transform: TransformSpecs, cofactor: float | None
) -> dict[str, TransformSpec]:
    """Return the specification that `transform` and `cofactor` give to each of `columns`.

    A key of `transform` that matches no column raises `InputError`, unless every column has an
    entry. That allows the transforms of a table to be applied to some of its columns.
    """
    if not isinstance(transform, Mapping):
        return dict.fromkeys(columns, _parse_transform(transform, cofactor))
    if set(columns) <= set(transform):
        return {column: _parse_transform(transform[column], cofactor) for column in columns}
    specs = dict.fromkeys(columns, _parse_transform("auto", cofactor))
    for pattern, spec in transform.items():
        specs |= dict.fromkeys(select_columns(pattern, columns), _parse_transform(spec, cofactor))
    return specs


def _parse_transform(spec: TransformSpec, cofactor: float | None) -> TransformSpec:
    """Return `spec` validated, and replaced by a `Transform` if `cofactor` determines one."""
    if isinstance(spec, Transform):
        return spec
    check_choice("transform", spec, ("auto", *TRANSFORM_NAMES))
    if cofactor is None or spec not in ("auto", "arcsinh"):
        return spec
    if cofactor == 0:
        return Transform()
    check_positive("cofactor", cofactor)
    return Transform("arcsinh", scale=float(cofactor))


def _fit_transform(values: FloatArray, spec: TransformSpec, column: str) -> Transform:
    """Return the transform named by `spec`, fitted to the `values` of `column`."""
    if isinstance(spec, Transform):
        return spec
    values = values[np.isfinite(values)]
    if spec == "none" or len(values) == 0 or values.min() == values.max():
        return Transform()
    match spec:
        case "zscore":
            return make_zscore(values)
        case "log":
            if values.min() < 0:
                raise InputError(
                    f"{column!r} has negative values (minimum {values.min():g}), so the transform "
                    "'log' is undefined. Use 'arcsinh'."
                )
            return Transform("log", scale=float(values[values > 0].min()))
        case "arcsinh":
            return Transform("arcsinh", scale=estimate_noise_cofactor(values) or COUNT_COFACTOR)
        case "study":
            return _fit_study_transforms(values[:, None])[0]
    return infer_transform(values)


def _fit_study_transforms(values: FloatArray) -> list[Transform]:
    """Return the synapse study's transform for each column of `values`.

    It takes z-scores, maps the minimum and maximum of the table to 0 and 1, and takes log10(1 + x).
    """
    finite_values = np.ma.masked_invalid(values)
    means = finite_values.mean(axis=0).filled(0)
    sds = finite_values.std(axis=0).filled(0)
    sds[sds == 0] = 1
    min_score = ((finite_values.min(axis=0) - means) / sds).min()
    max_score = ((finite_values.max(axis=0) - means) / sds).max()
    score_range = max_score - min_score or 1
    return [
        Transform("study", float(mean + min_score * sd), float(score_range * sd))
        for mean, sd in zip(means, sds, strict=True)
    ]
