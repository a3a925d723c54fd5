"""One column's ladder of fits, and its bootstrap replicates."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from scipy.special import entr

from ...preprocessing.quantization import Quantization, count_distinct, detect_quantization
from ...utils.arrays import UNNAMED_COLUMN, FloatArray, Sample
from ...utils.formatting import format_count
from ...utils.validation import InputError
from ..covariances import count_parameters, has_equal_volumes
from ..interface import Fit, choose_by_bic, redundancy_notes
from ..model import Mixture
from .bins import CENTRE, COUNT, bin_edges, bin_shares, binned_cells, observed_cells
from .likelihood import MEAN, parameters
from .model_sequence import Rung, climb, logliks_of
from .newton import ascend

ROWS_PER_COMPONENT = 3
MOST_COMPONENTS = 30
_LARGEST = 1e150


def check_column(sample: Sample, k: int = 1) -> None:
    """Refuse a column that is too short for k components, or constant."""
    name, values = sample.columns[0], sample.values
    subject = "The column" if name == UNNAMED_COLUMN else f"Column {name!r}"
    if sample.n < ROWS_PER_COMPONENT * k:
        raise InputError(
            f"{subject} has too few rows: {sample.n}, where fitting "
            f"{format_count(k, 'component')} takes at least {ROWS_PER_COMPONENT * k}."
        )
    largest = max(values.max(), -values.min())
    if largest > _LARGEST and np.median(np.abs(values)) > _LARGEST:
        raise InputError(f"{subject} runs to {largest:.1g}, too large to square. Rescale it.")
    if values[0] == values[-1] and values.min() == values.max():
        raise InputError(f"{subject} is constant: every value is {values[0, 0]:g}.")


class OneColumnFitter:
    """Uses no random starts, so a fit is the same on every seed.

    `rounding` gives the intervals that the values stand for, where the caller knows them.
    """

    def __init__(
        self, sample: Sample, covariance: str, rounding: Quantization | None = None
    ) -> None:
        check_column(sample)
        self._sample, self.n = sample, sample.n
        self.covariance, self.noise, self.columns = covariance, False, sample.columns
        self.most_components = min(self.n // ROWS_PER_COMPONENT, MOST_COMPONENTS)
        self.family = covariance
        self._is_tied = has_equal_volumes(covariance)
        if rounding is None:
            rounding = detect_quantization(*count_distinct(sample.values[:, 0], sample.counts))
        values, counts = rounding.values, rounding.counts
        self.rounding = rounding
        # The kernel works near 0 and 1. The median keeps the bulk's digits beside an outlier.
        self._origin = values[len(values) // 2]
        self._unit = values[-1] - values[0]
        self._standard = rounding.transform(lambda x: (x - self._origin) / self._unit, self._unit)
        self._floor = 1.0
        if rounding.step:
            # No component is narrower than the rounding, unless the whole column nearly is.
            sd = np.sqrt(np.cov(self._standard.values, fweights=counts.astype(int), ddof=0))
            in_steps = sd / self._standard.step
            self._floor = float(min(np.clip(in_steps / 4, 0.6, 1), 0.8 * in_steps))
        self._cells = observed_cells(self._standard, self._floor)
        self._rungs: list[Rung] = []
        self._fits: dict[int, Fit] = {}

    def check_limits(self, k: int) -> None:
        if k > MOST_COMPONENTS:
            raise InputError(f"One column takes at most {MOST_COMPONENTS} components, not {k}.")

    def for_test(self, k0: int, k1: int) -> OneColumnFitter:
        return self

    def climb(self, k: int, family: Sequence[Self]) -> Iterator[int]:
        return (len(member.logliks(k)) for member in family)

    def logliks(self, k: int) -> FloatArray:
        if k > len(self._rungs):
            self.check_limits(k)
            check_column(self._sample, k)
            self._rungs = climb(self._cells[None], k, self._is_tied, self._rungs)
        return logliks_of(self._rungs[:k])[0]

    def _components(self, k: int) -> FloatArray:
        """(k, 6), in the kernel's units, sorted by mean."""
        self.logliks(k)
        fit = self._rungs[k - 1][0][0]
        return fit[fit[:, MEAN].argsort(kind="stable")]

    def fit(self, k: int) -> Fit:
        if k not in self._fits:
            self._fits[k] = self._measure(k)
        return self._fits[k]

    def _in_units(self, fits: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Weights, means and variances of the values as recorded, with the rounding's variance."""
        weights, means, sds = parameters(fits)
        variances = (sds * self._unit) ** 2 + self.rounding.step**2 / 12
        return weights, means * self._unit + self._origin, variances

    def _measure(self, k: int) -> Fit:
        mixture = Mixture(*self._in_units(self._components(k)), self.columns)
        posteriors = mixture.predict_proba(self._cells[CENTRE] * self._unit + self._origin)
        members = (posteriors.argmax(axis=1) == np.arange(k)[:, None]) * self._cells[COUNT]
        return Fit(
            mixture,
            self.covariance,
            self._sample.columns,
            loglik=float(np.sum(mixture.logpdf(self.rounding.values) * self.rounding.counts)),
            entropy=float(entr(posteriors).sum(axis=1) @ self._cells[COUNT]),
            posterior_sums=members @ posteriors,
            n=self.n,
            n_parameters=count_parameters(k, 1, self.covariance),
            n_dropped=self._sample.n_dropped,
            notes=self._notes(k, mixture.weights),
        )

    def fit_by_bic(self, max_stalled_steps: int, min_gain: float) -> Fit:
        """Return the fit with the lowest BIC, adding components until they no longer improve it.

        A step is stalled unless it lowers BIC and gains `min_gain` in log-likelihood. The search
        ends after `max_stalled_steps` of those in a row.
        """
        last_improved_k = 1
        for k in range(1, self.most_components + 1):
            logliks = self.logliks(k)
            best_k = int(choose_by_bic(self, logliks))
            if best_k == k and logliks[-1] - logliks[last_improved_k - 1] > min_gain:
                last_improved_k = k
            if k - last_improved_k == max_stalled_steps:
                break
        return self.fit(best_k)

    def _notes(self, k: int, weights: FloatArray) -> tuple[str, ...]:
        rounding, notes = self.rounding, list(self._sample.notes)
        if rounding.is_discrete:
            places = ", ".join(f"{value:g}" for value in rounding.values)
            notes.append(
                f"The column is {len(rounding.values)} point masses, at {places}; "
                "the components' widths are nominal."
            )
        elif rounding.step:
            notes.append(f"The values are rounded to {rounding.step:.3g}, and fitted as such.")
        elif not rounding.is_exact:
            notes.append("The values are rounded to uneven steps, and fitted as such.")
        piles = np.flatnonzero(rounding.find_point_masses())
        for pile in piles[np.argsort(-rounding.counts[piles])][:3]:
            rows, value = rounding.counts[pile], rounding.values[pile]
            notes.append(f"A pile of {rows:,.0f} ties lies at {value:g}.")
        if redundant := redundancy_notes(self.logliks(k)):
            notes += redundant
        elif (empty := (weights * self.n < 1.5).sum()) > 0:
            notes.append(
                f"Nearly empty, holding one row or none: {format_count(empty, 'component')}."
            )
        return tuple(notes)

    def null_logliks(self, k0: int, k1: int, rng: np.random.Generator, count: int) -> FloatArray:
        """A replicate is one multinomial draw over bins, so its cost does not depend on n."""
        weights, means, sds = parameters(self._components(k0))
        edges = self._standard.align_edges(bin_edges(means, sds, self.n))
        counts = rng.multinomial(self.n, bin_shares(weights, means, sds, edges), count)
        cells = binned_cells(edges, counts, self._floor)
        return logliks_of(climb(cells, k1, self._is_tied))

    def batch_size(self, k1: int) -> int:
        return max(1, 800 // k1**2)

    def refit_resamples(
        self, start: Mixture, rng: np.random.Generator, count: int
    ) -> list[FloatArray]:
        """It starts from its own fit: that is `start`, with the penalties that hold its widths."""
        cells = np.repeat(self._cells[None], count, axis=0)
        cells[:, COUNT] = rng.multinomial(self.n, self._cells[COUNT] / self.n, count)
        fits = np.tile(self._components(start.k), (count, 1, 1, 1))
        ascend(cells, fits, np.ones((count, 1), bool), self._is_tied, 300, 1e-4)
        weights, means, variances = self._in_units(fits[:, 0])
        return [weights, means[..., None], np.sqrt(variances)[..., None]]
