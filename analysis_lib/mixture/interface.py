"""A fitted mixture, and what the one-column and many-column engines both offer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..utils.arrays import FloatArray
from ..utils.formatting import format_count, format_number, format_percentage
from ..utils.result import Result
from .covariances import count_parameters
from .model import Mixture

_MOST_SHOWN_COLUMNS = 24


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """What `fit` gives: the `mixture`, its `loglik`, its `bic` and `icl`, and its `classes`."""

    mixture: Mixture  # components sorted by their mean in the first column
    covariance: str
    columns: tuple[str, ...]
    loglik: float  # of the density, with no penalty
    entropy: float  # of the rows' posterior probabilities, summed over rows
    posterior_sums: FloatArray  # (classes, classes), over the rows that each class is likeliest for
    n: int
    n_parameters: int
    n_dropped: int = 0
    notes: tuple[str, ...] = ()
    rows: tuple[pd.DataFrame, pd.DataFrame] | None = None  # a grouping's: scaled, and as read

    @property
    def k(self) -> int:
        return self.mixture.k

    @property
    def bic(self) -> float:
        """Lower is better."""
        return float(-2 * self.loglik + self.n_parameters * np.log(self.n))

    @property
    def icl(self) -> float:
        """BIC plus twice the entropy, so overlapping components cost more. Lower is better."""
        return self.bic + 2 * self.entropy

    @property
    def relative_entropy(self) -> float:
        """1 if every row's class is certain, and 0 if all classes are as likely for every row."""
        classes = len(self.posterior_sums)
        return float(1 - self.entropy / (self.n * np.log(classes))) if classes > 1 else 1.0

    @property
    def _class_names(self) -> pd.Index:
        """Beside groups, which are numbered, classes have letters."""
        letters = (chr(65 + j % 26) * (1 + j // 26) for j in range(self.k))
        names = [*(letters if self.rows else range(self.k)), "noise"]
        return pd.Index(names[: len(self.posterior_sums)], name="class")

    @property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        """The classes' means and sds; given `rows`, theirs as read, weighted by the posteriors."""
        if not self.rows:
            return self.mixture.means, self.mixture.sds
        weights = np.nan_to_num(self.mixture.marginal_proba(self.rows[0])).T
        values = self.rows[1][list(self.columns)].where(np.isfinite)
        centre = values.mean().to_numpy()
        sizes = weights @ values.notna().to_numpy() + 1e-300
        errors = (values - centre).fillna(0).to_numpy()
        shifts, squares = weights @ errors / sizes, weights @ errors**2 / sizes
        return centre + shifts, np.sqrt((squares - shifts**2).clip(min=0))

    @property
    def class_sizes(self) -> pd.Series:
        """The rows for which each class is the likeliest."""
        sizes = self.posterior_sums.sum(axis=1).round().astype(int)
        return pd.Series(sizes, self._class_names, name="rows")

    @property
    def average_posteriors(self) -> pd.DataFrame:
        """For the rows of each class, their mean posterior of every class. NaN if it has none."""
        sums = pd.DataFrame(self.posterior_sums, self._class_names, self._class_names)
        return sums.div(sums.sum(axis=1), axis=0).rename_axis(columns="posterior of")

    @property
    def classes(self) -> pd.DataFrame:
        """A row for each class and column: the class's rows and weight, and its mean and sd."""
        (means, sds), d = self._moments, len(self.columns)
        return pd.DataFrame(
            {
                "class": np.repeat(list(self._class_names[: self.k]), d),
                "rows": self.class_sizes.to_numpy()[: self.k].repeat(d),
                "weight": self.mixture.weights.repeat(d),
                "column": self.columns * self.k,
                "mean": means.ravel(),
                "sd": sds.ravel(),
            }
        )

    @property
    def sentence(self) -> str:
        has_classes = len(self.posterior_sums) > 1
        entropy = f", relative entropy {self.relative_entropy:.2f}" if has_classes else ""
        return (
            f"{format_count(self.k, 'Gaussian component')} ({self.covariance} covariance"
            f"{self.mixture.noise_clause}) fitted to {format_count(self.n, 'row')}: "
            f"log-likelihood {self.loglik:,.1f}, BIC {self.bic:,.1f}{entropy}."
        )

    def _format_table(self) -> pd.DataFrame:
        """A column for each class, so that many columns of data make it long and not wide."""
        mixture, (means, sds) = self.mixture, self._moments
        names = [name if name == "noise" else f"class {name}" for name in self._class_names]
        weights = np.append(mixture.weights, mixture.noise_weight)[: len(names)]
        lines = [["rows", *map("{:,}".format, self.class_sizes)]]
        lines.append(["weight", *map(format_percentage, weights)])
        for place, column in enumerate(self.columns[:_MOST_SHOWN_COLUMNS]):
            pairs = zip(means[:, place], sds[:, place], strict=True)
            cells = [f"{format_number(mean)} ({format_number(sd)})" for mean, sd in pairs]
            lines.append([f"{column}: mean (sd)", *cells])
        if (hidden := len(self.columns) - _MOST_SHOWN_COLUMNS) > 0:
            lines.append([f"{hidden} more in .classes"])
        if len(names) > 1:
            for name, averages in zip(names, self.average_posteriors.T.to_numpy(), strict=True):
                cells = ["" if np.isnan(average) else f"{average:.3f}" for average in averages]
                lines.append([f"average posterior of {name}", *cells])
        return pd.DataFrame(zip_longest(*lines, fillvalue=""), ["", *names]).T

    def _format_notes(self) -> tuple[str, ...]:
        notes = list(self.notes)
        if self.n_dropped:
            notes.append(f"Left out {format_count(self.n_dropped, 'row')} with missing values.")
        if self.k > 1:
            notes.append("Components are not groups: one skewed population takes several.")
        return tuple(notes)


class Fitter(Protocol):
    """One sample and its fits. Each fit grows from the one with a component fewer."""

    n: int
    covariance: str
    noise: bool
    columns: tuple[str, ...]  # those that are fitted
    most_components: int  # that the rows can carry

    def check_limits(self, k: int) -> None:
        """Refuse a k that is past the engine's limits, before any work is done."""

    def for_test(self, k0: int, k1: int) -> Fitter:
        """The procedure for a test that needs only these two fits: itself, or a bounded one."""

    @property
    def family(self) -> object:
        """Fitters of one sample that are of one family can climb together."""

    def climb(self, k: int, family: Sequence[Self]) -> Iterator[int]:
        """Find a family's fits of 1 to k components, yielding how many more are done as it goes."""

    def fit(self, k: int) -> Fit:
        """The best fit with k components; `InputError` if the rows cannot carry k."""

    def logliks(self, k: int) -> FloatArray:
        """Log-likelihoods of 1 to k components, up to a shared constant. They never fall."""

    def null_logliks(self, k0: int, k1: int, rng: np.random.Generator, count: int) -> FloatArray:
        """`logliks(k1)` of samples drawn from the k0 fit, (count, k1).

        Safe to call from threads once the k0 fit exists.
        """

    def batch_size(self, k1: int) -> int:
        """Replicates that take well under a second: a rule on sizes, never on the clock."""

    def refit_resamples(
        self, start: Mixture, rng: np.random.Generator, count: int
    ) -> list[FloatArray]:
        """Weights, means and sds, each (count, k, ...), from `start` on resamples of the rows."""


def choose_by_bic(fitter: Fitter, logliks: FloatArray, least: int = 1) -> NDArray[np.intp]:
    """BIC's k, from `least` up, given log-likelihoods of 1, 2, ... components on the last axis."""
    ks = range(least, logliks.shape[-1] + 1)
    sizes = np.array([count_parameters(k, len(fitter.columns), fitter.covariance) for k in ks])
    return least + np.argmin(sizes * np.log(fitter.n) - 2 * logliks[..., least - 1 :], axis=-1)


def redundancy_notes(logliks: FloatArray) -> tuple[str, ...]:
    """From log-likelihoods of 1 to k components: a note if the last added nothing."""
    k = len(logliks)
    if k == 1 or logliks[-1] - logliks[-2] >= 0.01:
        return ()
    return (f"{k} components fit no better than {k - 1}: one is empty or a copy.",)
