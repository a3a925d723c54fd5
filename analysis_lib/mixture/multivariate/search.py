"""From k components to k + 1: the one search that the data and every replicate go through.

Its starts are splits of the smaller fit and k-means afresh. Where they are too many, splits are
first tried on their parents' rows alone. Where the rows are too many, the first heats are run on
some of them. The smaller fit, with one component doubled, is always a candidate.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...utils.arrays import FloatArray
from ..covariances import count_parameters
from .arrays import Fits, Samples, Tasks, choose, repeat, side_by_side, take
from .class_subsample import class_rows
from .constraints import models_of
from .e_step import Classes, classify
from .em import race
from .m_step import anchored, enough_rows
from .matrices import outer, with_width
from .restarts import k_means, random_rows
from .search_budget import MANY_COLUMNS, TO_THE_TOP, Effort, effort_for, tolerance_for
from .splits import best_splits, each_split, with_children

_FIRST_NOISE = 0.02  # a start gives the noise at least this weight, as EM cannot revive it from 0


class Search:
    """One fit for each of `codes`: many models on one sample, or one model on many samples."""

    def __init__(self, samples: Samples, codes: list[str], rng: np.random.Generator) -> None:
        self.samples, self.code, self.rng, self.f = samples, codes[0], rng, len(codes)
        self.n, self.d = int(samples.sizes[0]), len(samples.floors)
        self.width = 1 if all(code[2] == "I" for code in codes) else self.d
        prices = np.array([count_parameters(2, self.d, code) for code in codes])
        prices -= [count_parameters(1, self.d, code) for code in codes]
        self.tasks = Tasks(
            models_of(codes),
            owners=np.arange(self.f) % len(samples.rows),
            prices=prices,
            tolerances=tolerance_for(self.n, self.d, prices),
            anchors=np.zeros((self.d, self.width, 1, self.f)),
            enough=np.array(
                [enough_rows(c, self.d, samples.log_ranges is not None) for c in codes]
            ),
            least_borrowed=np.zeros(self.f),
        )

    def refit(self, start: Fits) -> Fits:
        """EM alone, from one start for all."""
        start = start._replace(covariances=with_width(start.covariances, self.width))
        starts, tolerances = repeat(start, self.f), np.minimum(self.tasks.tolerances, 1)
        tasks = anchored(self.tasks._replace(tolerances=tolerances), starts)
        return race(self.samples, tasks, starts, TO_THE_TOP)[0]

    def climb(self, most: int, leap_from: int) -> Iterator[tuple[Fits, Classes]]:
        """The fits of 1 to `most` components. Past any `leap_from`, only the last is sought."""
        samples, single, fills = self.samples, self._single(), self.samples.is_fillable
        fits = single if samples.log_ranges is None else self._single_beside_noise(single)
        classes = classify(samples, self.tasks, fits)
        yield fits, classes
        for k in range(2, most + 1):
            smaller, fits, logliks = fits, _doubled(fits), classes.logliks
            if not 0 < leap_from < k < most:
                effort = effort_for(self.n, self.d, self.code, k, fills, 0 < leap_from < k)
                found, heights = self._grow(smaller, classes, single, effort)
                fits = choose(heights > logliks, found, fits)
                classes = classify(samples, self.tasks, fits)
                np.fmax(classes.logliks, logliks, out=classes.logliks)  # against the last digit
            yield fits, classes

    def _draw(self, *shape: int) -> FloatArray:
        """Uniform numbers, (f, ...). Models on one sample get the same, as each would alone."""
        return self.rng.random((len(self.samples.rows), *shape))[self.tasks.owners]

    def _single(self) -> Fits:
        tasks, (means, squares) = self.tasks, self.samples.moments
        scatters = with_width(squares, self.width) - outer(means, self.width)
        starts = take(Fits(np.ones_like(means[0]), means, scatters), tasks.owners)
        tasks = tasks._replace(enough=0 * tasks.enough, tolerances=tasks.tolerances / 100)
        is_closed_form = self.samples.complete_share == 1 and not tasks.models.seeks_axes.any()
        heats = ((1, 1),) if is_closed_form else TO_THE_TOP
        return race(replace(self.samples, log_ranges=None), tasks, starts, heats)[0]

    def _single_beside_noise(self, single: Fits) -> Fits:
        """The component may be all the rows but some outliers, or any one group of them."""
        weights, _, covariances = repeat(single, 3)
        means = random_rows(self.samples, self.tasks, self._draw(3, 1))
        starts = self._lined_up([single, Fits(weights / 2, means, covariances / 5)])
        return race(self.samples, anchored(self.tasks, single), starts, ((40, 1), *TO_THE_TOP))[0]

    def _lined_up(self, lots: list[Fits]) -> Fits:
        starts = side_by_side(lots, self.f)
        if self.samples.log_ranges is not None:
            starts.weights[:] *= np.minimum((1 - _FIRST_NOISE) / starts.weights.sum(axis=0), 1)
        return starts

    def _class_rows(self, fits: Fits, classes: Classes, m: int) -> Samples:
        draws = self._draw(classes.sums.shape[1], m, self.d if self.samples.is_fillable else 1)
        return class_rows(self.samples, self.tasks, fits, classes, draws)

    @np.errstate(all="ignore")
    def _grow(self, smaller: Fits, classes: Classes, single: Fits, effort: Effort) -> tuple:
        """The best fits that `effort` finds with one component more, and their log-likelihoods."""
        tasks, k = anchored(self.tasks, smaller), len(smaller.weights)
        untried, tried = list[Fits](), list[Fits]()
        if effort.cuts:
            own = self._class_rows(smaller, classes, effort.own_rows)
            own = _by_component(own, k, effort.own_rows)
            given = smaller, own, effort.cuts, np.concatenate(self._draw(k, len(effort.cuts)))
            if effort.scouted:
                tried.append(best_splits(*given, tasks, effort.scouted))
            else:
                untried.append(each_split(*given))
        some, on_some = self.samples, tasks
        if effort.racing_rows:
            some = self._class_rows(smaller, classes, 2 + effort.racing_rows // k)
            some.counts[:] /= some.counts.mean(axis=1, keepdims=True)
            on_some = tasks._replace(owners=np.arange(self.f))
        if effort.restarts:
            # Among many columns, a far row is more often a lone outlier than one of a group.
            draws = self._draw(effort.restarts, k + 1, 1 if self.d > MANY_COLUMNS else 2)
            untried.append(k_means(some, on_some, single, draws, effort.lloyd_steps))
        if not effort.racing_rows:
            heats = effort.first_heats + effort.last_heats
            return race(self.samples, tasks, self._lined_up(tried + untried), heats)
        if untried:
            tried.append(race(some, on_some, self._lined_up(untried), effort.first_heats)[0])
        return race(self.samples, tasks, self._lined_up(tried), effort.last_heats)


def _by_component(own: Samples, k: int, m: int) -> Samples:
    """The m rows of each of the first k classes as a sample of their own."""
    rows, counts = own.rows[:, : k * m].reshape(-1, m, len(own.floors)), own.counts[:, : k * m]
    return replace(own, rows=rows, counts=counts.reshape(-1, m), log_ranges=None)


def _doubled(fits: Fits) -> Fits:
    """The same mixtures with one component more, as the heaviest is there twice."""
    heaviest = fits.weights.argmax(axis=0)
    twice = (..., np.array([heaviest, heaviest]), np.arange(len(heaviest)))
    weights, means, covariances = (part[twice] for part in fits)
    return with_children(fits, Fits(weights / 2, means, covariances), heaviest[:, None])
