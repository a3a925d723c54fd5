"""Starts from the smaller fit, with one of its components split in two."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.parallel import map_in_threads
from .arrays import Fits, Places, Samples, Tasks, repeat, side_by_side, take
from .e_step import gaussians_of
from .em import race
from .matrices import diagonal, outer, stacked, times


class Cut(NamedTuple):
    """A way to split a component: which way the new child lies, and what it takes."""

    direction: str
    share: float  # of the parent's weight
    offset: float  # of its mean, in the parent's sds; NaN to put it on the row
    width: float  # its covariance, over the other child's


# `search_budget.py` takes slices of these: the first three are of little use in many columns.
CUTS = (
    Cut("random row", 0.1, np.nan, 0.1),
    Cut("random row", 0.4, 0, 0.5),  # inner from outer
    Cut("random row", 0.3, np.nan, 0.6),
    Cut("long", 0.5, 0.8, 1),
    Cut("farthest row", 0.03, np.nan, 0.5),
    Cut("skewed", 0.2, 1.4, 1),
    Cut("two-humped", 0.5, 0.8, 1),
    Cut("long", 0.2, 1.4, 0.5),
    Cut("wide", 0.5, 0.8, 1),  # long, against a covariance that the component shares
)
# What a direction is turned to raise is the mean of a function of the rows' places along it.
_SLOPES = {"long": np.positive, "wide": np.positive, "skewed": np.square, "two-humped": np.sign}


def _split(lone: Fits, rows: FloatArray, cuts: tuple[Cut, ...], draws: FloatArray) -> Fits:
    """Two children for each of f lone components and each cut. The new child is the second.

    `rows` (f, m, d) are the parents' own, and `draws` (f, cuts) are uniform.
    """
    parents, offsets = gaussians_of(lone), np.nan_to_num(rows - lone.means.T)
    pulls = offsets @ stacked(parents.precisions)[:, 0]
    standard = offsets / diagonal(lone.covariances).T
    each = np.arange(len(rows))
    directions = offsets[each[:, None], (draws * rows.shape[1]).astype(int)]
    for place, (direction, *_) in enumerate(cuts):
        if direction == "farthest row":
            directions[:, place] = offsets[each, np.einsum("fia,fia->fi", offsets, pulls).argmax(1)]
        if direction in _SLOPES:
            # Groups may differ along an axis of small variance, which only whitening shows.
            view = standard if direction == "long" else pulls
            directions[:, [place]] = _pursue(offsets, view, directions[:, [place]], direction)
    (weights, means, covariances), precisions, _ = repeat(parents, len(cuts))
    shifts = directions.reshape(-1, 1, rows.shape[2]).T.copy()
    lengths = np.sqrt((shifts * times(precisions, shifts)).sum(axis=0)[0]) + 1e-100
    share, offset, width = np.tile(np.array([cut[1:] for cut in cuts]).T, len(rows))
    shifts, offset = shifts / lengths, np.where(np.isnan(offset), lengths, offset)
    # The other child steps back, and both narrow along the cut, so the pair keeps its moments.
    back = np.minimum(offset * share / (1 - share), 0.95)
    covariances = covariances - np.minimum(offset * back, 0.8) * outer(shifts, covariances.shape[1])
    return Fits(
        weights * np.array([1 - share, share]),
        means + shifts * np.array([-back, offset]),
        covariances * np.array([np.ones_like(width), width]),
    )


def _pursue(
    offsets: FloatArray, view: FloatArray, shifts: FloatArray, direction: str
) -> FloatArray:
    """FastICA's iteration, from `shifts` (f, 1, d) to a way that is long, skewed or two-humped."""
    _, m, d = offsets.shape
    for _ in range(min(d, 10) + 1):
        places = shifts @ view.mT
        scales = 1 / np.sqrt(np.vecdot(places, places) / m + 1e-200)[..., None]
        brake = 0.6 * shifts * scales if direction == "two-humped" else 0
        shifts = _SLOPES[direction](places * scales) @ offsets / m - brake
    return shifts


def with_children(smaller: Fits, pairs: Fits, parents: Places) -> Fits:
    """Each pair in its parent's place in its task's fit. `parents` is (f, starts)."""
    larger = []
    for old, children in zip(repeat(smaller, parents.shape[1]), pairs, strict=True):
        old[..., parents.ravel(), np.arange(parents.size)] = children[..., 0, :]
        larger.append(np.concatenate([old, children[..., 1:, :]], axis=-2))
    return Fits(*larger)


def each_split(smaller: Fits, own: Samples, cuts: tuple[Cut, ...], draws: FloatArray) -> Fits:
    """Starts with every component cut in every way. `own` has a sample for each component."""
    (k, f), pairs = smaller.weights.shape, _split(_one_by_one(smaller), own.rows, cuts, draws)
    return with_children(smaller, pairs, np.tile(np.arange(k).repeat(len(cuts)), (f, 1)))


def best_splits(
    smaller: Fits, own: Samples, cuts: tuple[Cut, ...], draws: FloatArray, tasks: Tasks, count: int
) -> Fits:
    """Only the `count` starts of `each_split` that gain most on their parents' rows alone."""
    k, f = smaller.weights.shape
    parents, tasks = _one_by_one(smaller), repeat(tasks, k)

    def scout(some: Places) -> tuple[Fits, FloatArray]:
        rows = replace(own, rows=own.rows[some], counts=own.counts[some])
        return _scout(take(parents, some), rows, cuts, draws[some], take(tasks, some))

    parts = min(1 + len(cuts) * (smaller.covariances.size + own.counts.size) // 500_000, f * k)
    pairs, gains = zip(*map_in_threads(scout, np.array_split(np.arange(f * k), parts)), strict=True)
    best = (-np.concatenate(gains)).reshape(f, -1).argsort(kind="stable")[:, :count]
    chosen = best + 2 * k * np.arange(f)[:, None]
    return with_children(smaller, take(side_by_side(pairs, 1), chosen.ravel()), best // 2)


def _one_by_one(fits: Fits) -> Fits:
    """Each component as a fit of its own."""
    return Fits(*(part.mT.reshape(*part.shape[:-2], 1, -1).copy() for part in fits))


def _scout(
    parents: Fits, own: Samples, cuts: tuple[Cut, ...], draws: FloatArray, tasks: Tasks
) -> tuple[Fits, FloatArray]:
    """Each parent's two best pairs of children, and what they should gain, (parents, 2)."""
    weights, is_tied = parents.weights, tasks.models.is_tied
    scales = np.maximum(own.counts[:, -1:], 1)
    own = replace(own, counts=own.counts / scales)
    parents = parents._replace(weights=np.ones_like(weights))
    # The other components hold a tied covariance in place. Alone, any other pair could collapse.
    enough = np.where(is_tied, tasks.enough, np.maximum(tasks.enough, 8))
    borrowed = np.where(is_tied, 1 - weights[0], 0)
    tasks = tasks._replace(owners=np.arange(len(draws)), enough=enough, least_borrowed=borrowed)
    before = race(own, tasks, parents, ((2, 1),))[1]
    pairs, after = race(own, tasks, _split(parents, own.rows, cuts, draws), ((3, 2), (4, 2)))
    # On a thinned sample, overfitting would be scaled up with the real gain.
    overfitting = (scales - 1) * tasks.prices[:, None] / 2
    gains = scales * (after.reshape(-1, 2) - before[:, None]) - overfitting
    return pairs._replace(weights=pairs.weights * weights.repeat(2)), gains
