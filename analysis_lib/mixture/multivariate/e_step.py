"""The E step: every row's posteriors, and from them each component's weight, mean and scatter."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...utils.arrays import FloatArray
from ..vector_math import LOG_2PI
from . import centered_density, expanded_density
from .arrays import Fits, Gaussians, Mask, Samples, Scoring, Tasks
from .matrices import diagonal, invert

LEAST_TIED_COLUMNS = 8  # with fewer, it saves little that tied components need no products
_MOST_EXPANDED_COLUMNS = 36  # with more, whole covariances have too many products
# How far the terms of x'Px may exceed their sum, in float32 and in float64.
_SAFE_IN_SINGLE, _SAFE_IN_DOUBLE = 1e4, 1e10


class Classes(NamedTuple):
    """How fits divide their rows. Any noise is the last class."""

    logliks: FloatArray  # (f,)
    entropies: FloatArray  # (f,)
    sums: FloatArray  # (f, classes, classes) posteriors, over the rows that each is likeliest for
    labels: NDArray[np.uint8]  # (f, n)
    densities: FloatArray  # (f, n) each row's log density


def expect(
    samples: Samples, tasks: Tasks, gaussians: Gaussians, each: int, is_far: Mask
) -> tuple[Fits, FloatArray]:
    """The unconstrained estimate and the log-likelihoods, by the quickest way that is exact enough.

    Fits come in runs of `each` that share a sample. For `is_far`, see `centered_density.py`.
    """
    largest, width = _largest_terms(gaussians), gaussians.precisions.shape[1]
    scoring = _scoring(samples, tasks, gaussians, largest < _SAFE_IN_SINGLE)
    has_noise = samples.log_ranges is not None
    is_tied = width >= LEAST_TIED_COLUMNS and not has_noise and bool(tasks.models.is_tied.all())
    is_narrow = samples.complete_share == 1 and (is_tied or width <= _MOST_EXPANDED_COLUMNS)
    if (width == 1 or is_narrow) and largest < _SAFE_IN_DOUBLE:
        sizes, means, scatters, logliks = expanded_density.moments(scoring, each, is_tied)
    else:
        sizes, means, scatters, logliks = centered_density.moments(scoring, is_far)
    total = sizes.sum(axis=0)
    if has_noise:
        total = np.maximum(samples.sizes[tasks.owners], total * (1 + 1e-9))
    means = np.where(sizes > 1e-8, means, gaussians.fits.means)  # an empty component stays put
    return Fits(sizes / total, means, scatters), logliks


def _largest_terms(gaussians: Gaussians) -> float:
    """How large the terms of x'Px are, on a component's own rows, where their sum is about d."""
    (_, means, covariances), precisions, _ = gaussians
    terms = np.einsum("akf,akf->kf", diagonal(precisions), means**2 + diagonal(covariances))
    return np.fmax.reduce(terms, axis=None)


def _scoring(samples: Samples, tasks: Tasks, gaussians: Gaussians, in_single: bool) -> Scoring:
    weights, d = gaussians.fits.weights, len(samples.floors)
    constants = np.log(weights) - (gaussians.log_determinants + d * LOG_2PI) / 2
    if samples.log_ranges is not None:
        constants = np.vstack([constants, np.log(np.maximum(1 - weights.sum(axis=0), 1e-15))])
    rows = samples.singles if in_single else samples.rows
    return Scoring(samples, tasks.owners, gaussians, constants, rows)


def gaussians_of(fits: Fits) -> Gaussians:
    d, _, _, f = fits.covariances.shape
    precisions, pivots = invert(fits.covariances.copy(), np.zeros(d), np.zeros(f, bool))
    return Gaussians(fits, precisions, np.log(pivots).sum(axis=0))


@np.errstate(all="ignore")
def classify(samples: Samples, tasks: Tasks, fits: Fits) -> Classes:
    """One pass with every component scored on every row: in float64, unless that would be slow."""
    (k, f), (_, n, d), gaussians = fits.weights.shape, samples.rows.shape, gaussians_of(fits)
    in_single = d > _MOST_EXPANDED_COLUMNS and _largest_terms(gaussians) < _SAFE_IN_SINGLE
    scoring, is_far = _scoring(samples, tasks, gaussians, in_single), np.zeros((f, k, n), bool)
    labels, densities = np.empty((f, n), np.uint8), np.empty((f, n))

    def summed(block: centered_density.Block) -> tuple[FloatArray, ...]:
        posteriors, densities[block], counts = centered_density.score(scoring, is_far, block)
        labels[block] = posteriors.argmax(axis=1)
        members = labels[block][:, None] == np.arange(len(scoring.constants))[:, None]
        surprises = -np.log(posteriors / counts[:, None] + 1e-99)
        entropies = np.einsum("fki,fki->f", posteriors, surprises)
        return np.vecdot(densities[block], counts), entropies, 1.0 * members @ posteriors.mT

    logliks, entropies, sums = centered_density.total(scoring, summed)
    return Classes(logliks, entropies, sums, labels, densities)
