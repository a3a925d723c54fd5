"""What EM works on: many fits at once, and the samples that they are fitted to.

An array of fits ends in the axis f, with an entry for each fit, so a formula reads as it would for
one. Before that comes the axis k of components. A covariance is (d, w), where w is d, or is 1 if
only the diagonal is needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...utils.arrays import FloatArray

Mask = NDArray[np.bool_]
Places = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Samples:
    """Samples of one size: the data alone, or many replicates of it."""

    rows: FloatArray  # (samples, n, d) centred, with NaN in the gaps
    counts: FloatArray  # (samples, n) how often each row was seen
    floors: FloatArray  # (d,) least variances
    complete_share: float  # of the rows
    is_moderate: bool
    log_ranges: FloatArray | None  # (samples, d) the sides of the noise's box, if there is noise

    @cached_property
    def sizes(self) -> FloatArray:
        return self.counts.sum(axis=1)

    @property
    def is_fillable(self) -> bool:
        """Whether it has gaps, and so few that values drawn for them would hide no group."""
        has_gaps = self.complete_share < 1 and self.log_ranges is None
        return has_gaps and self.complete_share > 0.85 ** len(self.floors) - 1e-3

    @cached_property
    def singles(self) -> FloatArray:
        """The rows in float32, unless their squares are beyond its range."""
        return self.rows.astype(np.float32) if self.is_moderate else self.rows

    @cached_property
    def moments(self) -> tuple[FloatArray, FloatArray]:
        """The means of x, (d, 1, samples), and of x x', (d, d, 1, samples). Gaps count as 0."""
        firsts, seconds = np.zeros(1), np.zeros(1)
        for at in range(0, self.rows.shape[1], 10_000):
            rows = np.nan_to_num(self.rows[:, at : at + 10_000])
            shares = self.counts[:, None, at : at + 10_000] / self.sizes[:, None, None]
            firsts, seconds = firsts + shares @ rows, seconds + (rows.mT * shares) @ rows
        return firsts.T, seconds.T[:, :, None]


class Fits(NamedTuple):
    """Any weight that is left over belongs to the noise."""

    weights: FloatArray  # (k, f)
    means: FloatArray  # (d, k, f)
    covariances: FloatArray  # (d, w, k, f)


class Gaussians(NamedTuple):
    """Fits with what scoring needs."""

    fits: Fits
    precisions: FloatArray  # (d, w, k, f)
    log_determinants: FloatArray  # (k, f)


class Models(NamedTuple):
    """Each fit's covariance model, (f,). See `constraints.py`."""

    equal_volumes: Mask
    equal_shapes: Mask
    is_sphere: Mask
    is_whole: Mask  # EEE, VEE, EVV and VVV, which need no axes
    seeks_axes: Mask  # EVE and VVE, for all components; EEV and VEV, for each
    is_tied: Mask  # all components have one covariance


class Tasks(NamedTuple):
    """What each fit is to be."""

    models: Models
    owners: Places  # (f,) its sample
    prices: FloatArray  # (f,) the parameters that one more component takes
    tolerances: FloatArray  # (f,) EM stops at this gain in the total log-likelihood
    anchors: FloatArray  # (d, w, 1, f) the covariance that small components borrow
    enough: FloatArray  # (f,) a component with fewer rows borrows the rest
    least_borrowed: FloatArray  # (f,) as a share of any component's covariance


class Scoring(NamedTuple):
    """What one pass over the rows needs."""

    samples: Samples
    owners: Places  # (f,) each fit's sample
    gaussians: Gaussians
    constants: FloatArray  # (classes, f) log(weight * density) at each mean; any noise's log weight
    rows: FloatArray  # the samples', in the precision to work in


def take[Record: tuple](record: Record, chosen: Places) -> Record:
    """The chosen fits of a record, and of the records in it."""
    parts = (take(p, chosen) if isinstance(p, tuple) else p.take(chosen, -1) for p in record)
    return type(record)(*parts)


def repeat[Record: tuple](record: Record, times: int) -> Record:
    """Each fit so many times in a row."""
    last: Any = record[-1]
    return take(record, np.arange(last.shape[-1]).repeat(times))


def side_by_side(lots: Sequence[Fits], tasks: int) -> Fits:
    """Several lots of starts for the same tasks as one lot, with each task's starts together."""
    joined = []
    for parts in zip(*lots, strict=True):
        shape = parts[0].shape[:-1]
        by_task = np.concatenate([part.reshape(*shape, tasks, -1) for part in parts], axis=-1)
        joined.append(by_task.reshape(*shape, -1))
    return Fits(*joined)


def pooled(values: FloatArray, weights: FloatArray) -> FloatArray:
    """The mean over components, from (..., k, f) to (..., 1, f)."""
    return np.einsum("...kf,kf->...f", values, weights / weights.sum(axis=0))[..., None, :]


def choose(is_first: Mask, first: Fits, second: Fits) -> Fits:
    return Fits(*(np.where(is_first, a, b) for a, b in zip(first, second, strict=True)))
