"""Standard errors and intervals for a fit's weights, means and sds, by resampling the rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr, ndtri, stdtrit

from ..mixture.estimation import fitter_for
from ..mixture.interface import Fit
from ..mixture.model import Mixture
from ..utils.arrays import Data, FloatArray, as_sample, select_fitted_frame
from ..utils.formatting import format_count
from ..utils.random_streams import spawn_rng
from ..utils.result import Result
from ..utils.validation import (
    MAX_REPLICATES,
    InputError,
    check_integer,
    check_probability,
    check_seed,
)
from .bootstrap import in_batches

_MOST_SHOWN_ROWS = 60
_FEW_ROWS = 30


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Result):
    """What `intervals` gives: a `table` with a row a parameter, and the `replicates` behind it."""

    table: pd.DataFrame  # class, parameter, column, estimate, se, low, high
    replicates: FloatArray  # (n_boot, rows of the table)
    level: float
    notes: tuple[str, ...]

    @property
    def sentence(self) -> str:
        return (
            f"Standard errors and {100 * self.level:g}% intervals of "
            f"{format_count(len(self.table), 'parameter')}, from "
            f"{format_count(len(self.replicates), 'resample')} of the rows."
        )

    def _format_table(self) -> pd.DataFrame:
        return self.table.head(_MOST_SHOWN_ROWS)

    def _format_notes(self) -> tuple[str, ...]:
        hidden = len(self.table) - _MOST_SHOWN_ROWS
        return (f"{hidden:,} more are in .table.", *self.notes) if hidden > 0 else self.notes


def intervals(
    fitted: Fit,
    data: Data,
    *,
    n_boot: int = 999,
    level: float = 0.95,
    counts: ArrayLike | None = None,
    seed: int = 0,
) -> Intervals:
    """Bootstrap intervals for each class's weight, and its mean and sd in each column.

    Each resample is fitted by EM from `fitted`, and its components are matched to the nearest of
    those.

    Parameters
    ----------
    fitted : Fit
        What `fit` gave.
    data : array or DataFrame
        The rows that were fitted.
    n_boot : int
        The number of resamples.
    level : float
        Of the intervals.
    counts : array, optional
        Those that were fitted.
    seed : int
        Of every random draw.

    Returns
    -------
    Intervals
        With a `.table` of estimates, standard errors and intervals.

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> al.intervals(al.fit(logs, 2), logs, n_boot=99).table["parameter"].unique().tolist()
    ['weight', 'mean', 'sd']
    """
    if not isinstance(fitted, Fit):
        raise InputError(f"intervals takes what fit gives, not a {type(fitted).__name__}.")
    check_integer("n_boot", n_boot, 19, MAX_REPLICATES)
    check_probability("level", level)
    check_seed(seed)
    mixture, sample = fitted.mixture, as_sample(select_fitted_frame(data, fitted.columns), counts)
    fitter = fitter_for(sample, fitted.covariance, seed, mixture.noise_weight > 0)
    if (fitter.n, fitter.columns) != (fitted.n, fitted.columns):
        raise InputError(
            f"These are not the rows that were fitted: {fitter.n:,} in "
            f"{format_count(len(fitter.columns), 'usable column')}, "
            f"where the fit had {fitted.n:,} in {len(fitted.columns)}."
        )

    def draw(batch: int, count: int) -> FloatArray:
        found = fitter.refit_resamples(mixture, spawn_rng(seed, 1, batch), count)
        return np.array([_matched(mixture, *resample) for resample in zip(*found, strict=True)])

    batches = in_batches(draw, n_boot, fitter.batch_size(fitted.k), "intervals")
    replicates = np.concatenate(list(batches))
    replicates.flags.writeable = False
    table = _parameter_names(fitted).assign(
        estimate=_matched(mixture, mixture.weights, mixture.means, mixture.sds),
        se=replicates.std(axis=0, ddof=1),
    )
    sizes = dict(enumerate(fitted.n * mixture.weights))
    table[["low", "high"]] = [
        _ends(parameter, estimate, draws, sizes.get(owner, 0), level)
        for owner, parameter, estimate, draws in zip(
            table["class"], table["parameter"], table["estimate"], replicates.T, strict=True
        )
    ]
    return Intervals(table, replicates, level, _notes(fitted))


def _ends(
    parameter: str, estimate: float, draws: FloatArray, rows: float, level: float
) -> FloatArray:
    """Percentiles, moved out by Student's t for the error in a small class's own spread.

    An sd is biased low, and its resamples as much again, so it gets Efron's bias correction.
    """
    reach, bias = ndtri((1 + level) / 2), 0.0
    if parameter != "weight":
        # The spread of an sd rests on a fourth moment, which is as noisy as a third as many rows.
        freedom = max(rows / 3 if parameter == "sd" else rows - 1, 2)
        reach = np.sqrt(1 + 1 / freedom) * stdtrit(freedom, (1 + level) / 2)
    if parameter == "sd":
        bias = ndtri(np.clip(np.mean(draws < estimate), 0.2, 0.8))
    return np.quantile(draws, ndtr([2 * bias - reach, 2 * bias + reach]), method="weibull")


def _matched(
    mixture: Mixture, weights: FloatArray, means: FloatArray, sds: FloatArray
) -> FloatArray:
    """A resample's parameters in one row, each component in the place of the one most like it."""
    own_sds = mixture.sds[:, None]
    variances = own_sds**2 + sds**2
    # Bhattacharyya's distance, column by column.
    costs = (mixture.means[:, None] - means) ** 2 / variances / 2 + np.log(
        variances / own_sds / sds
    )
    order = linear_sum_assignment(costs.sum(axis=2))[1]
    row = np.column_stack([weights, means, sds])[order].ravel()
    return np.append(row, np.maximum(1 - weights.sum(), 0)) if mixture.noise_weight else row


def _parameter_names(fitted: Fit) -> pd.DataFrame:
    own = [("weight", ""), *((kind, name) for kind in ("mean", "sd") for name in fitted.columns)]
    names: list[tuple] = [(j, *parameter) for j in range(fitted.k) for parameter in own]
    if fitted.mixture.noise_weight:
        names.append(("noise", "weight", ""))
    return pd.DataFrame(names, columns=["class", "parameter", "column"])


def _notes(fitted: Fit) -> tuple[str, ...]:
    notes = ["They take the number of classes and the covariance model as known."]
    if fitted.n * fitted.mixture.weights.min() < _FEW_ROWS:
        notes.append(f"Those of a class with under {_FEW_ROWS} rows tend to be too narrow.")
    return tuple(notes)
