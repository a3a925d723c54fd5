"""The bootstrap test's statistic in many simulated data sets, for `power`."""

from typing import NamedTuple, cast

import numpy as np

from ..mixture.covariances import has_equal_volumes
from ..mixture.estimation import fitter_for
from ..mixture.interface import Fitter
from ..mixture.model import Mixture
from ..mixture.multivariate.fitter import ManyColumnFitter
from ..mixture.univariate.replicates import simulate_ladders
from ..utils.arrays import FloatArray, as_sample
from ..utils.random_streams import spawn_rng
from ..utils.validation import InputError
from .bootstrap import in_batches
from .bootstrap_lrt import bootstrap_test


class SimulatedTest(NamedTuple):
    k0: int
    k1: int
    covariance: str
    noise: bool
    n_boot: int
    alpha: float

    def _statistics(self, logliks: FloatArray) -> FloatArray:
        return 2 * (logliks[..., -1] - logliks[..., self.k0 - 1])

    def on_bins(
        self, truth: Mixture, n: int, count: int, rng: np.random.Generator, replicates: int = 0
    ) -> list[FloatArray]:
        """In one column: the statistics, and then those of a replicate of so many data sets."""
        tied = has_equal_volumes(self.covariance)
        ladders = simulate_ladders(truth, n, count, (self.k0, self.k1), tied, rng, replicates)
        return list(map(self._statistics, ladders))

    def on_rows(
        self, truth: Mixture, n: int, count: int, rng: np.random.Generator, nested: bool
    ) -> list[FloatArray]:
        """The statistics; and then their p-values if `nested`, or else a replicate of each."""
        (k0, k1, covariance, noise, n_boot, alpha), seed = self, int(rng.integers(2**62))

        def fitter_on(data_set: int) -> Fitter:
            rows = as_sample(truth.sample(n, spawn_rng(seed, data_set)))
            return fitter_for(rows, covariance, seed + data_set, noise).for_test(k0, k1)

        def test_one(data_set: int, _: int) -> FloatArray:
            fitter, enough = fitter_on(data_set), alpha * (n_boot + 1) + 1
            test = bootstrap_test(fitter, k0, k1, n_boot, seed + data_set, enough=enough)
            return np.array([[test.statistic], [test.pvalue]])

        def test_many(batch: int, size: int) -> FloatArray:
            fitter = cast(ManyColumnFitter, first)
            return self._statistics(fitter.simulate(truth, k0, k1, spawn_rng(seed, 0, batch), size))

        first = fitter_on(0)
        first.logliks(k1)  # refuses too few rows
        if len(first.columns) < truth.n_columns:
            raise InputError("The mixtures' columns determine one another. Leave one out.")
        draw, size = (test_one, 1) if nested else (test_many, first.batch_size(k1))
        return list(np.hstack([*in_batches(draw, count, size, "data sets")]))
