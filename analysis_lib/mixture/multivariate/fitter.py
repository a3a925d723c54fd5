"""A table's ladder of fits for one covariance model, and its bootstrap replicates."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.formatting import format_count
from ...utils.parallel import limit_blas_threads
from ...utils.progress import create_progress_bar
from ...utils.validation import InputError
from ..covariances import code_of, count_parameters, most_components
from ..interface import Fit, redundancy_notes
from ..model import Mixture
from .arrays import Fits
from .centered_table import CentredTable
from .e_step import LEAST_TIED_COLUMNS
from .matrices import stacked
from .search import Search
from .search_budget import MANY_COLUMNS, ladder_seconds, size_classes

_MOST_BYTES = 8e9
_BATCH_SECONDS = 0.15
_LEAPING_SECONDS = 3.0  # a test whose ladder would take longer leaps from k0 to k1


class ManyColumnFitter:
    """Also fits a single column, if it has noise.

    With `leap_from`, the fits past that k are copies of it, but for the last, which has one start.
    """

    def __init__(
        self, table: CentredTable, covariance: str, noise: bool, seed: int, leap_from: int = 0
    ) -> None:
        self.n, self.covariance, self.noise = int(table.counts.sum()), covariance, noise
        self._table, self._seed, self._leap_from = table, seed, leap_from
        self.columns, self._d = table.columns, len(table.columns)
        self._code = code_of(covariance) if self._d > 1 else code_of(covariance)[0] + "II"
        self.most_components = most_components(self.n, self._d, self._code)
        self._rungs: list[tuple[Fits, float, float, FloatArray]] = []

    @property
    def family(self) -> object:
        """Climbing together shares Python's overhead, which is most of a small table's time."""
        if size_classes(self.n, self._d)[1] or self._d > MANY_COLUMNS:
            return self._code
        if self._d < LEAST_TIED_COLUMNS and self.n * self._d <= 2000:
            return "all"
        is_quick = self._code == "EEE" and self._d >= LEAST_TIED_COLUMNS
        return self._code[2] == "I", self._code[1] == self._code[2], is_quick

    def check_limits(self, k: int) -> None:
        if 8 * (k * self._d) ** 2 > _MOST_BYTES:
            raise InputError(
                f"Fitting {k} components to {self._d} columns would take over "
                "8 GB of memory. Fit fewer of either."
            )

    def for_test(self, k0: int, k1: int) -> ManyColumnFitter:
        if k1 == k0 + 1 or self._seconds(k1) < _LEAPING_SECONDS:
            return self
        return ManyColumnFitter(self._table, self.covariance, self.noise, self._seed, k0)

    def _seconds(self, k: int) -> float:
        return ladder_seconds(self.n, self._d, self._code, k, self._table.gap_share)

    def climb(self, k: int, family: Sequence[Self]) -> Iterator[int]:
        """A longer ladder is climbed afresh, by the same steps, so no working arrays are kept."""
        table, ladders = self._table, [list[tuple]() for _ in family]
        samples = table.samples(table.rows[None], table.counts[None], self.noise)
        codes, rng = [member._code for member in family], np.random.default_rng(self._seed)
        with limit_blas_threads():
            for fits, classes in Search(samples, codes, rng).climb(k, self._leap_from):
                for f, ladder in enumerate(ladders):
                    own = Fits(*(part[..., f, None] for part in fits))
                    ladder.append((own, classes.logliks[f], classes.entropies[f], classes.sums[f]))
                yield len(family)
        for member, ladder in zip(family, ladders, strict=True):
            member._rungs = ladder

    def logliks(self, k: int) -> FloatArray:
        if k > self.most_components:
            raise InputError(
                f"Too few rows: {self.n:,} in {format_count(self._d, 'column')} carry at most "
                f"{format_count(self.most_components, 'component')} "
                f"with {self.covariance} covariance."
            )
        if k > len(self._rungs):
            self.check_limits(k)
            with create_progress_bar("fitting", k, "component") as bar:
                for rungs in self.climb(k, [self]):
                    bar.update(rungs)
        return np.array([loglik for _, loglik, _, _ in self._rungs[:k]])

    def fit(self, k: int) -> Fit:
        table, logliks = self._table, self.logliks(k)
        fits, _, entropy, sums = self._rungs[k - 1]
        order = np.lexsort(fits.means[::-1, :, 0])
        weights, means, covariances = (part[0, order] for part in self._in_units(fits))
        try:
            mixture = self._mixture(weights, means, covariances)
        except InputError:
            mixture = None
        if mixture is None or mixture.is_singular or not np.isfinite(logliks[-1]):
            raise InputError(
                f"Singular: with {format_count(k, 'component')} and {self.covariance} covariance, "
                "a component's rows lie in a plane."
            )
        notes = table.notes + redundancy_notes(logliks)
        if 0 < self._leap_from < k:
            notes += (
                f"At this size, the data and each replicate get one start with {k} components and "
                "a fixed number of steps. `fit` searches further.",
            )
        classes = np.append(order, k) if self.noise else order
        return Fit(
            mixture,
            self.covariance,
            table.columns,
            loglik=float(logliks[-1] - table.n_values * np.log(table.unit)),
            entropy=max(float(entropy), 0.0),
            posterior_sums=sums[classes[:, None], classes],
            n=self.n,
            n_parameters=count_parameters(k, self._d, self.covariance, self.noise),
            n_dropped=table.n_dropped,
            notes=notes,
        )

    def _in_units(self, fits: Fits) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Weights, means and covariances in the data's units, with the axis of fits first."""
        unit, origin = self._table.unit, self._table.origin
        return fits.weights.T, fits.means.T * unit + origin, stacked(fits.covariances) * unit**2

    def _mixture(self, weights: FloatArray, means: FloatArray, covariances: FloatArray) -> Mixture:
        noise, box = np.maximum(1 - weights.sum(), 1e-15) * self.noise, self._table.box
        return Mixture(weights, means, covariances, self.columns, noise_weight=noise, noise_box=box)

    def _search_on(self, rows: FloatArray, rng: np.random.Generator) -> Search:
        samples = self._table.samples(rows, np.ones(rows.shape[:2]), self.noise)
        return Search(samples, [self._code] * len(rows), rng)

    def _ladders(
        self, rows: FloatArray, k0: int, k1: int, rng: np.random.Generator
    ) -> tuple[FloatArray, Fits]:
        """Each sample's log-likelihoods, (samples, k1), and its fit with k0 components."""
        rungs = self._search_on(rows, rng).climb(k1, self._leap_from)
        fits, logliks = zip(*((fits, classes.logliks) for fits, classes in rungs), strict=True)
        return np.transpose(logliks), fits[k0 - 1]

    def null_logliks(self, k0: int, k1: int, rng: np.random.Generator, count: int) -> FloatArray:
        return self._ladders(self._table.imitate(self.fit(k0).mixture, count, rng), k0, k1, rng)[0]

    def simulate(
        self, truth: Mixture, k0: int, k1: int, rng: np.random.Generator, count: int
    ) -> FloatArray:
        """`logliks(k1)` of samples from `truth`, and of one replicate of each: (2, count, k1)."""
        logliks, fits = self._ladders(self._table.imitate(truth, count, rng), k0, k1, rng)
        nulls = map(self._mixture, *self._in_units(fits), strict=True)
        replicates = np.concatenate([self._table.imitate(null, 1, rng) for null in nulls])
        return np.array([logliks, self._ladders(replicates, k0, k1, rng)[0]])

    def batch_size(self, k1: int) -> int:
        return int(np.clip(_BATCH_SECONDS / self._seconds(k1), 1, 250))

    def refit_resamples(
        self, start: Mixture, rng: np.random.Generator, count: int
    ) -> list[FloatArray]:
        table, unit = self._table, self._table.unit
        parts = start.weights, (start.means - table.origin) / unit, start.covariances / unit**2
        rows = table.rows[np.sort(rng.choice(table.repeated_rows, (count, self.n)))]
        fits = self._search_on(rows, rng).refit(Fits(*(part[None].T for part in parts)))
        weights, means, covariances = self._in_units(fits)
        return [weights, means, np.sqrt(covariances.diagonal(0, 2, 3))]
