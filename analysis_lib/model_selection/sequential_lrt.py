"""How many components? A ladder of tests of k against k + 1, with BIC beside it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..io.reader import read_markers
from ..mixture.estimation import fitter_for
from ..mixture.interface import Fit, Fitter
from ..utils.arrays import Data, as_sample
from ..utils.formatting import (
    MIN_DISPLAYED_PVALUE,
    format_count,
    format_percentage,
    format_pvalue,
    is_minimum_pvalue,
)
from ..utils.result import Result
from ..utils.validation import MAX_K, check_integer
from .bootstrap import check_replicates
from .bootstrap_lrt import LikelihoodRatioTest, bootstrap_test

_FEWEST_EXCEEDANCES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """What `select_k` gives: the `k` that the tests choose, `k_bic`, and a `table` of the steps."""

    tests: tuple[LikelihoodRatioTest, ...]  # 1 v 2, 2 v 3, ...
    alpha: float

    @property
    def fits(self) -> tuple[Fit, ...]:
        return (self.tests[0].null_fit, *(test.alternative_fit for test in self.tests))

    @property
    def k(self) -> int:
        """The first k that its test does not reject."""
        return next((test.k0 for test in self.tests if test.pvalue > self.alpha), len(self.fits))

    @property
    def k_bic(self) -> int:
        return min(self.fits, key=lambda fit: fit.bic).k

    @property
    def best(self) -> Fit:
        return self.fits[self.k - 1]

    @property
    def reached_max_k(self) -> bool:
        return self.k == len(self.fits)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each step. `bic` and `icl` are those of k; `*_next` those of k + 1."""
        return pd.DataFrame(
            {
                "k": test.k0,
                "k_next": test.k1,
                "statistic": test.statistic,
                "pvalue": test.pvalue,
                "pvalue_error": test.pvalue_error,
                "replicates": len(test.null_distribution),
                "bic": test.null_fit.bic,
                "bic_next": test.alternative_fit.bic,
                "icl": test.null_fit.icl,
                "icl_next": test.alternative_fit.icl,
            }
            for test in self.tests
        )

    @property
    def fit_table(self) -> pd.DataFrame:
        """A row for each k, as papers print it. `pvalue` is that of k - 1 against k."""
        pvalues = [np.nan, *(test.pvalue for test in self.tests)]
        return pd.DataFrame(
            {
                "k": fit.k,
                "loglik": fit.loglik,
                "parameters": fit.n_parameters,
                "bic": fit.bic,
                "icl": fit.icl,
                "relative_entropy": fit.relative_entropy,
                "smallest_class": fit.class_sizes.iloc[: fit.k].min() / fit.n,
                "pvalue": pvalue,
            }
            for fit, pvalue in zip(self.fits, pvalues, strict=True)
        )

    @property
    def sentence(self) -> str:
        limit = " (max_k stops them there, so more may fit better)" if self.reached_max_k else ""
        count = format_count(self.k, "component")
        return f"The tests choose {count}{limit}. BIC chooses {self.k_bic}."

    def _format_table(self) -> pd.DataFrame:
        names = {"loglik": "log-likelihood", "bic": "BIC", "icl": "ICL"}
        fits = self.fit_table.rename(columns=names).drop(columns="pvalue")
        fits[[*names.values()]] = fits[[*names.values()]].map("{:,.1f}".format)
        fits["entropy"] = fits.pop("relative_entropy").map("{:.2f}".format)
        fits["smallest class"] = fits.pop("smallest_class").map(format_percentage)
        fits.insert(1, "p against k - 1", ["", *map(_shown_pvalue, self.tests)])
        return fits

    def _format_notes(self) -> tuple[str, ...]:
        legend = "≤ marks the least p that the simulations can show; ± is their chance error."
        return (legend, *self.best._format_notes())


def _shown_pvalue(test: LikelihoodRatioTest) -> str:
    n_replicates = len(test.null_distribution)
    if is_minimum_pvalue(test.pvalue, n_replicates) or test.pvalue < MIN_DISPLAYED_PVALUE:
        return format_pvalue(test.pvalue, n_replicates)
    if round(test.pvalue, 2) == 1:
        return "1"
    return f"{test.pvalue:.2g} ± {test.pvalue_error:.1g}"


def select_k(
    data: Data,
    *,
    max_k: int = 6,
    alpha: float = 0.05,
    n_boot: int = 999,
    covariance: str = "full",
    noise: bool = False,
    counts: ArrayLike | None = None,
    early_stop: bool = True,
    seed: int = 0,
) -> Selection:
    """Test each k against k + 1, and choose the first that is not rejected.

    Parameters
    ----------
    data : array, Series, DataFrame or Table
        A row for each observation. Values are taken as they are, so transform them first.
    max_k : int
        The most components, as far as the rows allow.
    alpha : float
        The level of the test.
    n_boot : int
        The samples to simulate for each test.
    covariance : str
        The components' shape, as in `fit`.
    noise : bool
        Add a uniform component for outliers.
    counts : array, optional
        How often each row was seen.
    early_stop : bool
        End a step once it could no longer reject, and those past the chosen k sooner still. That
        never changes k; it only leaves other p-values less precise.
    seed : int
        Of every random draw.

    Returns
    -------
    Selection
        With that `.k`, BIC's `.k_bic`, and a `.table` of the steps.

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> al.select_k(logs["CD4"], max_k=4, n_boot=99).k
    2
    """
    fitter = fitter_for(as_sample(read_markers(data), counts), covariance, seed, noise)
    return climb_tests(fitter, max_k, alpha, n_boot, seed, early_stop)


def climb_tests(
    fitter: Fitter, max_k: int, alpha: float, n_boot: int, seed: int, early_stop: bool = True
) -> Selection:
    check_integer("max_k", max_k, 2, MAX_K)
    check_replicates(n_boot, alpha)
    enough = max(_FEWEST_EXCEEDANCES, np.ceil(alpha * (n_boot + 1))) if early_stop else np.inf
    steps = range(1, max(2, min(max_k, fitter.most_components)))
    fitter.logliks(steps[-1] + 1)  # the whole ladder at once, which every step then shares
    tests = []
    for k in steps:
        tests.append(bootstrap_test(fitter, k, k + 1, n_boot, seed, enough=enough))
        if early_stop and tests[-1].pvalue > alpha:  # k is chosen, and the later steps cost most
            enough = _FEWEST_EXCEEDANCES
    return Selection(tuple(tests), alpha)
