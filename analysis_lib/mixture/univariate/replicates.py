"""Many samples from one mixture, fitted at once. Each is one multinomial draw over bins."""

import numpy as np

from ...utils.arrays import FloatArray
from ..model import Mixture
from .bins import bin_edges, bin_shares, binned_cells
from .likelihood import parameters
from .model_sequence import climb, logliks_of


def simulate_ladders(
    truth: Mixture,
    n: int,
    count: int,
    hypotheses: tuple[int, int],
    tied: bool,
    rng: np.random.Generator,
    replicates: int = 0,
) -> list[FloatArray]:
    """Log-likelihoods (count, k1) of samples of n rows.

    For the first `replicates` of them, it adds the same for a bootstrap sample of their own k0 fit.
    """
    k0, k1 = hypotheses
    means, sds = truth.means[:, 0] - truth.means[0, 0], truth.sds[:, 0]
    means, sds = means / sds.max(), sds / sds.max()
    edges = bin_edges(means, sds, n)
    counts = rng.multinomial(n, bin_shares(truth.weights, means, sds, edges), count)
    rungs = climb(binned_cells(edges, counts, 1.0), k1, tied)
    ladders = [logliks_of(rungs)]
    if replicates:
        nulls = parameters(rungs[k0 - 1][0][:replicates])
        counts = rng.multinomial(n, bin_shares(*nulls, edges))
        ladders.append(logliks_of(climb(binned_cells(edges, counts, 1.0), k1, tied)))
    return ladders
