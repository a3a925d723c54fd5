"""`fit`, which hands the data to the engine for one column or for many."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from threading import Timer

import numpy as np
from numpy.typing import ArrayLike

from ..io.reader import read_markers
from ..utils.arrays import Data, Sample, as_sample
from ..utils.validation import MAX_K, OptionError, check_integer, check_seed
from .covariances import checked_covariance
from .interface import Fit, Fitter
from .multivariate.centered_table import CentredTable
from .multivariate.fitter import ManyColumnFitter
from .univariate.fitter import OneColumnFitter


def fit(
    data: Data,
    k: int,
    *,
    covariance: str = "full",
    noise: bool = False,
    counts: ArrayLike | None = None,
    seed: int = 0,
) -> Fit:
    """Fit k Gaussian components to one column or many.

    A row with missing or infinite values counts for the others that it has.

    Parameters
    ----------
    data : array, Series, DataFrame or Table
        A row for each observation. Values are taken as they are, so transform them first.
    k : int
        The number of components.
    covariance : str
        "spherical", "tied", "diag", "full", or one of mclust's 14 codes such as "VEE". In one
        column, "tied" and the codes that begin with E mean equal variances, and the rest are alike.
    noise : bool
        Add a uniform component for outliers.
    counts : array, optional
        How often each row was seen.
    seed : int
        Of every random draw.

    Returns
    -------
    Fit
        With the `.mixture`, a table of its `.classes`, `.loglik` and `.bic`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> al.fit(logs["CD4"], 2).mixture.means.ravel().round()
    array([5., 7.])
    """
    check_integer("k", k, 1, MAX_K)
    return fitter_for(as_sample(read_markers(data), counts), covariance, seed, noise).fit(k)


def fitter_for(sample: Sample, covariance: str, seed: int, noise: bool = False) -> Fitter:
    return fitters_for(sample, [covariance], seed, noise)[0]


def fitters_for(
    sample: Sample, covariances: Sequence[str], seed: int, noise: bool = False
) -> list[Fitter]:
    """A fitter for each distinct covariance model. They share the work of preparing the rows."""
    check_seed(seed)
    if not isinstance(noise, bool | np.bool_):
        raise OptionError(f"noise must be True or False, not {noise!r}.")
    models = dict.fromkeys(map(checked_covariance, covariances))
    if len(sample.columns) > 1 or noise:
        table = CentredTable.of(sample)
        if len(table.columns) > 1 or noise:
            return [ManyColumnFitter(table, model, bool(noise), seed) for model in models]
        only = as_sample(sample.values[:, sample.columns.index(table.columns[0])], sample.counts)
        sample = replace(
            only,
            columns=table.columns,
            n_dropped=sample.n_dropped + only.n_dropped,
            notes=table.notes,
        )
    return [OneColumnFitter(sample, model) for model in models]


def load_kernels() -> None:
    """Load the kernels that most fits use from their cache, or compile them.

    Numba compiles one function at a time. So if the first engine is slow to come, another process
    compiles the second meanwhile, into the cache. If that fails, nothing is lost.
    """
    code = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as f; f._fit_normal(2)"
    beside = Timer(1.0, subprocess.run, [[sys.executable, "-c", code]], {"capture_output": True})
    beside.start()
    _fit_normal(1)
    beside.cancel()
    beside.join()
    _fit_normal(2)


def _fit_normal(columns: int) -> None:
    fit(np.random.default_rng(0).normal(size=(30, columns)), 2)
