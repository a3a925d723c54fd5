"""The split likelihood-ratio test, and the rule that chooses between it and the bootstrap."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..io.reader import read_markers
from ..mixture.covariances import checked_covariance, code_of
from ..mixture.estimation import fitter_for
from ..mixture.interface import Fit
from ..mixture.multivariate.search_budget import ladder_seconds
from ..utils.arrays import Data, Sample, as_sample
from ..utils.formatting import format_pvalue
from ..utils.random_streams import spawn_rng
from ..utils.validation import InputError, check_choice, check_integer
from .bic_grid import Grid
from .bootstrap_lrt import Comparison, LikelihoodRatioTest, check_hypotheses, lrt

# Of a bootstrap on one core, by a fixed estimate, so that the choice never varies
_QUICK_SECONDS, _MOST_SECONDS = 1, 30
_CHOICES_IN_BOOTSTRAP = 6


@dataclass(frozen=True, eq=False, repr=False)
class SplitTest(Comparison):
    """What `split_lrt` gives. Its statistic is taken on the held-out half."""

    n_candidates: int = 1

    @property
    def log_ratio(self) -> float:
        return self.statistic / 2

    @property
    def log_pvalue(self) -> float:
        """The natural logarithm, which stays finite where the p-value underflows."""
        return min(0.0, float(np.log(self.n_candidates)) - self.log_ratio)

    @property
    def pvalue(self) -> float:
        return max(float(np.exp(self.log_pvalue)), float(np.finfo(float).tiny))

    @property
    def sentence(self) -> str:
        bound = format_pvalue(self.pvalue).replace("=", "≤")
        return f"Split test of {self._hypotheses}: p {bound}."

    def _format_table(self) -> pd.DataFrame:
        sizes = {"rows to fit": [self.alternative_fit.n], "rows to test": [self.null_fit.n]}
        return pd.DataFrame(sizes | {"log-likelihood ratio": [self.log_ratio]})

    def _format_notes(self) -> tuple[str, ...]:
        chosen = f"BIC chose among {self.n_candidates} models, so p is multiplied by that."
        notes = self.alternative_fit._format_notes()
        return (chosen, *notes) if self.n_candidates > 1 else notes


def split_lrt(
    data: Data,
    k1: int,
    *,
    k0: int = 1,
    covariance: str = "full",
    noise: bool = False,
    counts: ArrayLike | None = None,
    n_candidates: int = 1,
    seed: int = 0,
) -> SplitTest:
    """Fit k1 components to half the rows; do they beat the best k0 on the other half?

    By Wasserman, Ramdas and Balakrishnan (2020), one over the likelihood ratio is a p-value at any
    n. It costs one fit, and has less power than `lrt`.

    Parameters
    ----------
    data : array, Series, DataFrame or Table
        A row for each observation. Values are taken as they are, so transform them first.
    k1 : int
        The components under the alternative.
    k0 : int
        Those under the null. Above 1, the guarantee holds as far as that fit is the true maximum.
    covariance : str
        The components' shape, as in `fit`.
    noise : bool
        Add a uniform component for outliers.
    counts : array, optional
        How often each row was seen.
    n_candidates : int
        If k1 was chosen on these rows, the number of models that it was chosen from.
    seed : int
        Of every random draw.

    Returns
    -------
    SplitTest
        With the `.pvalue` and `.log_pvalue`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> al.split_lrt(logs, 2).pvalue < 0.001
    True
    """
    check_hypotheses(k0, k1)
    check_integer("n_candidates", n_candidates, 1, 10**6)
    sample = as_sample(read_markers(data), counts)
    columns = fitter_for(sample, "EII", seed).columns
    values = sample.values[:, [sample.columns.index(name) for name in columns]]
    repeats = np.ones(len(values)) if sample.counts is None else sample.counts
    repeats = repeats.astype(int) * ~np.isnan(values).all(axis=1)
    first = spawn_rng(seed, 0, 2).multivariate_hypergeometric(repeats, (repeats.sum() + 1) // 2)
    n_dropped = sample.n_dropped + sample.n - int(repeats.sum())

    def fit_half(own: NDArray, k: int) -> Fit:
        rows = values[own > 0]
        if (is_rare := ~(np.fmax.reduce(rows) > np.fmin.reduce(rows))).any():
            raise _too_rare(columns[is_rare.argmax()])
        part = Sample(rows, own[own > 0].astype(float), columns, n_dropped)
        fitted = fitter_for(part, covariance, seed, noise).fit(k)
        if fitted.columns != columns:
            raise _too_rare(min(set(columns) - set(fitted.columns)))
        return fitted

    second = repeats - first
    alternative, null = fit_half(first, k1), fit_half(second, k0)
    # Noise gets the same box under both hypotheses, or any row beyond the first would decide.
    mixture = replace(alternative.mixture, noise_box=null.mixture.noise_box)
    log_ratio = float(np.sum(mixture.marginal_logpdf(values[second > 0]) * second[second > 0]))
    return SplitTest(null, alternative, 2 * (log_ratio - null.loglik), n_candidates)


def _too_rare(column: str) -> InputError:
    return InputError(f"Column {column!r} varies in too few rows to split them. Leave it out.")


def compare_components(
    data: Data,
    grid: Grid,
    k0: int = 1,
    k1: int = 0,
    *,
    method: str = "auto",
    covariance: str = "",
    n_boot: int = 999,
    seed: int = 0,
    checkpoint: str | Path = "",
) -> LikelihoodRatioTest | SplitTest | None:
    """Test k0 components against k1, or against BIC's choice, allowing for that choice.

    The test fits noise if the grid did, and takes its `counts`.

    Parameters
    ----------
    data : array or DataFrame
        The rows of the grid.
    grid : Grid
        What `bic_grid` gave.
    k0 : int
        The components under the null.
    k1 : int
        The components under the alternative, or 0 for BIC's choice.
    method : str
        "bootstrap", "split", or "auto". That is the bootstrap, unless it would take over half a
        minute, or over a second where the split test's p is far below any that it could show.
    covariance : str, optional
        By default BIC's choice or, where k1 is given, "full".
    n_boot : int
        The samples to simulate for each test.
    seed : int
        Of every random draw.
    checkpoint : path, optional
        A file that keeps the finished simulations, from which the same call resumes.

    Returns
    -------
    LikelihoodRatioTest, SplitTest or None
        None if BIC was to choose, but the rows are too few for any test.

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> grid = al.bic_grid(logs, ks=[1, 2])
    >>> al.compare_components(logs, grid, n_boot=19).pvalue
    0.05
    """
    check_choice("test method", method, ("auto", "bootstrap", "split"))
    data = read_markers(data)
    best = grid.best
    if not k1 and best.n < 2 * (k0 + 1) * (len(best.columns) + 2):
        return None
    covariance = checked_covariance(covariance or ("full" if k1 else best.covariance))
    noise = best.mixture.noise_weight > 0
    largest = k1 or max(k0 + _CHOICES_IN_BOOTSTRAP, best.k)
    gap_share = float(np.isnan(as_sample(data).values).mean())
    seconds = ladder_seconds(best.n, len(best.columns), code_of(covariance), largest, gap_share)
    given: Any = {"covariance": covariance, "noise": noise, "counts": grid.counts, "seed": seed}
    larger = [fit for fit in grid.fits if fit.k > k0]
    own = [fit for fit in larger if code_of(fit.covariance) == code_of(covariance)]
    chosen = k1 or (min(own, key=lambda fit: fit.bic).k if own else k0 + 1)
    if method == "split" or (method == "auto" and n_boot * seconds > _QUICK_SECONDS):
        candidates, is_slow = 1 if k1 else max(len(larger), 1), n_boot * seconds > _MOST_SECONDS
        try:
            split = split_lrt(data, chosen, k0=k0, n_candidates=candidates, **given)
            if method == "split" or is_slow or split.pvalue < 0.1 / (1 + n_boot):
                return split
        except InputError:  # half of the rows may be too few
            if method == "split" or is_slow:
                raise
    return lrt(data, k0, largest, n_boot=n_boot, choose_k1=not k1, checkpoint=checkpoint, **given)
