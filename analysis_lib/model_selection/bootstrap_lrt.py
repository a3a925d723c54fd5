"""The bootstrap likelihood-ratio test of k0 components against k1."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..io.reader import read_markers
from ..mixture.estimation import fitter_for
from ..mixture.interface import Fit, Fitter, choose_by_bic
from ..utils.arrays import Data, FloatArray, as_sample
from ..utils.formatting import format_count
from ..utils.random_streams import spawn_rng
from ..utils.result import Result
from ..utils.validation import MAX_K, check_integer
from .bootstrap import check_replicates, describe_pvalue, in_batches, pvalue_of
from .checkpoint import Checkpoint


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """A test of a smaller fit against a larger."""

    null_fit: Fit
    alternative_fit: Fit
    statistic: float  # 2 (log L1 - log L0)

    @property
    def k0(self) -> int:
        return self.null_fit.k

    @property
    def k1(self) -> int:
        return self.alternative_fit.k

    @property
    def _hypotheses(self) -> str:
        return f"{self.k0} against {format_count(self.k1, 'component')}"


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatioTest(Comparison):
    """What `lrt` gives: the `statistic`, its `null_distribution` and its `pvalue`."""

    null_distribution: FloatArray
    chosen_up_to: int = 0  # if BIC chose k1, the most that it could choose

    @property
    def pvalue(self) -> float:
        return pvalue_of(self.statistic, self.null_distribution)

    @property
    def pvalue_error(self) -> float:
        """The Monte Carlo standard error of the p-value."""
        return float(np.sqrt(self.pvalue * (1 - self.pvalue) / len(self.null_distribution)))

    @property
    def sentence(self) -> str:
        return (
            f"Bootstrap test of {self._hypotheses}: statistic {self.statistic:,.1f}, "
            f"{describe_pvalue(self.pvalue, len(self.null_distribution))}."
        )

    def _format_table(self) -> pd.DataFrame:
        fits = (self.null_fit, self.alternative_fit)
        return pd.DataFrame(
            [(fit.k, fit.loglik, fit.bic) for fit in fits],
            columns=["components", "log-likelihood", "BIC"],
        )

    def _format_notes(self) -> tuple[str, ...]:
        chosen = f"BIC chose {self.k1} of up to {self.chosen_up_to}, afresh in each simulation."
        notes = self.alternative_fit._format_notes()
        return (chosen, *notes) if self.chosen_up_to else notes


def lrt(
    data: Data,
    k0: int,
    k1: int,
    *,
    n_boot: int = 999,
    covariance: str = "full",
    noise: bool = False,
    counts: ArrayLike | None = None,
    choose_k1: bool = False,
    seed: int = 0,
    checkpoint: str | Path = "",
) -> LikelihoodRatioTest:
    """Do k1 components fit better than k0 by more than chance would allow?

    The statistic is compared with those of samples drawn from the k0 fit.

    Parameters
    ----------
    data : array, Series, DataFrame or Table
        A row for each observation. Values are taken as they are, so transform them first.
    k0 : int
        The components under the null.
    k1 : int
        The components under the alternative.
    n_boot : int
        The samples to simulate for each test.
    covariance : str
        The components' shape, as in `fit`.
    noise : bool
        Add a uniform component for outliers.
    counts : array, optional
        How often each row was seen.
    choose_k1 : bool
        Make the alternative BIC's choice from k0 + 1 to k1. It is chosen afresh in each simulated
        sample, so that the choice does not flatter the p-value.
    seed : int
        Of every random draw.
    checkpoint : path, optional
        A file that keeps the finished simulations, from which the same call resumes.

    Returns
    -------
    LikelihoodRatioTest
        With the `.statistic`, `.pvalue`, `.null_distribution` and both fits.

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> al.lrt(logs["CD4"], 1, 2, n_boot=99).pvalue
    0.01
    """
    check_hypotheses(k0, k1)
    check_replicates(n_boot)
    sample = as_sample(read_markers(data), counts)
    fitter = fitter_for(sample, covariance, seed, noise)
    settings = (k0, k1, n_boot, fitter.covariance, noise, choose_k1, seed)
    saved = Checkpoint.of(checkpoint, sample, settings) if checkpoint else None
    return bootstrap_test(fitter, k0, k1, n_boot, seed, choose_k1=choose_k1, checkpoint=saved)


def check_hypotheses(k0: int, k1: int) -> None:
    check_integer("k0", k0, 1, MAX_K - 1)
    check_integer("k1", k1, k0 + 1, MAX_K)


def bootstrap_test(
    fitter: Fitter,
    k0: int,
    k1: int,
    n_boot: int,
    seed: int,
    *,
    choose_k1: bool = False,
    enough: float = np.inf,
    checkpoint: Checkpoint | None = None,
) -> LikelihoodRatioTest:
    """It stops at the replicate that makes `enough` exceedances (Besag and Clifford 1991)."""
    if choose_k1:
        k1 = max(k0 + 1, min(k1, fitter.most_components))
    else:
        fitter = fitter.for_test(k0, k1)

    def choose(logliks: FloatArray) -> tuple[NDArray[np.intp], FloatArray]:
        """The alternative's k and the statistic, for each row of (samples, k1)."""
        chosen = choose_by_bic(fitter, logliks, least=k0 + 1 if choose_k1 else k1)
        return chosen, 2 * (logliks[np.arange(len(logliks)), chosen - 1] - logliks[:, k0 - 1])

    def draw(batch: int, count: int) -> FloatArray:
        return choose(fitter.null_logliks(k0, k1, spawn_rng(seed, k0, k1, batch), count))[1]

    (chosen,), (statistic,) = choose(fitter.logliks(k1)[None])
    fits = fitter.fit(k0), fitter.fit(int(chosen))
    size = fitter.batch_size(k1)
    drawn = [checkpoint.resume(statistic, size, n_boot) if checkpoint else np.empty(0)]
    with closing(in_batches(draw, n_boot, size, f"{k0} v {k1}", len(drawn[0]))) as batches:
        for batch in batches:
            if checkpoint:
                checkpoint.add(statistic, batch)
            exceedances = np.cumsum(batch >= statistic)
            drawn.append(batch[: np.searchsorted(exceedances, enough) + 1])
            if (enough := enough - exceedances[-1]) <= 0:
                break
    null = np.concatenate(drawn)
    null.flags.writeable = False
    return LikelihoodRatioTest(*fits, float(statistic), null, k1 if choose_k1 else 0)
