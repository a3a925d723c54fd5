"""The EM loop, written once for every model. Starts race: all take a few steps, the best go on."""

from typing import NamedTuple

import numpy as np

from ...utils.arrays import FloatArray
from .arrays import Fits, Mask, Places, Samples, Tasks, choose, repeat, take
from .constraints import Frame, first_frame
from .e_step import expect
from .m_step import maximise

Heats = tuple[tuple[int, int], ...]  # of each: its steps, and how many starts go on from it

_PLAIN_STEPS = 4  # before any momentum, which would carry a start past the nearest optimum
_MOST_MOMENTUM = 0.9
_LONG_HEAT = 5  # steps, after which every component is shown every row again


class _Runs(NamedTuple):
    tasks: Tasks
    fits: Fits
    logliks: FloatArray  # of those
    gains: FloatArray  # in the last step that was kept
    estimate: Fits  # from the fits
    previous: Fits  # the estimate before that
    frame: Frame
    streaks: FloatArray  # steps in a row that have gained
    is_done: Mask


@np.errstate(all="ignore")  # a run that fails gets NaN, and loses
def race(samples: Samples, tasks: Tasks, starts: Fits, heats: Heats) -> tuple[Fits, FloatArray]:
    """The fits that the last heat leaves, each task's best first, and their log-likelihoods.

    Each task has as many starts, side by side. They need not obey its model.
    """
    live = np.arange(len(tasks.owners))
    each = starts.weights.shape[-1] // len(live)
    wanted = np.arange(min(heats[-1][1], each))
    winners = take(starts, (each * live[:, None] + wanted).ravel())
    logliks = np.empty(len(live) * len(wanted))
    tasks, zeros = repeat(tasks, each), np.zeros(each * len(live))
    frame = first_frame(starts, tasks.models)
    runs = _Runs(tasks, starts, zeros - np.inf, zeros, starts, starts, frame, zeros, zeros > 0)
    is_far = np.zeros((*starts.weights.T.shape, samples.rows.shape[1]), bool)
    for steps, kept in heats:
        for step in range(1, steps + 1):
            if not runs.is_done.all():
                runs = _step(samples, runs, each, is_far, _MOST_MOMENTUM if step < steps else 0)
        ranked, each = _ranked(runs, each)[:, :kept], min(each, kept)
        places = (len(wanted) * live[:, None] + wanted).ravel()
        for part, found in zip((*winners, logliks), (*runs.fits, runs.logliks), strict=True):
            part[..., places] = found[..., ranked[:, wanted].ravel()]
        is_moving = ~runs.is_done[ranked].all(axis=1)
        if not is_moving.any():
            break
        chosen = ranked[is_moving].ravel()
        runs, is_far, live = take(runs, chosen), is_far[chosen], live[is_moving]
        if steps >= _LONG_HEAT:
            is_far[:] = False
    return winners, logliks


def _ranked(runs: _Runs, each: int) -> Places:
    """Each task's runs, (tasks, each): the leader, and then those likeliest to overtake it.

    So one that still climbs beats one that is settling on the leader's own optimum.
    """
    logliks = runs.logliks.reshape(-1, each)
    lags = logliks.max(axis=1, keepdims=True) - logliks
    paces = np.where(runs.is_done, 1e-9, np.abs(runs.gains) ** 0.7).reshape(-1, each)
    order = np.where(lags > 0, (lags + 1) / paces, lags).argsort(kind="stable")
    return order + each * np.arange(len(order))[:, None]


def _step(samples: Samples, runs: _Runs, each: int, is_far: Mask, most_momentum: float) -> _Runs:
    """One M step and one E step.

    EM crawls along ridges, so a run that keeps gaining is carried further the way it moved. Such
    a step is undone if it loses. Only a plain step can end a run, or a heat.
    """
    momentum = np.minimum(1 - _PLAIN_STEPS / np.maximum(runs.streaks, _PLAIN_STEPS), most_momentum)
    ahead = _carried_on(runs.estimate, runs.previous, momentum) if momentum.any() else runs.estimate
    gaussians, frame = maximise(samples, runs.tasks, ahead, runs.frame)
    estimate, logliks = expect(samples, runs.tasks, gaussians, each, is_far)
    gains, tolerances, is_plain = logliks - runs.logliks, runs.tasks.tolerances, momentum == 0
    streaks = np.where(gains >= tolerances, runs.streaks + 1, 0)
    is_done = runs.is_done | (is_plain & ~(np.abs(gains) >= tolerances))
    fits, is_undone = gaussians.fits, runs.is_done | ~(gains > np.where(is_plain, -np.inf, 0))
    if is_undone.any():
        fits = choose(is_undone, runs.fits, fits)
        estimate = choose(is_undone, runs.estimate, estimate)
        logliks, gains = np.where(is_undone, [runs.logliks, runs.gains], [logliks, gains])
    return _Runs(runs.tasks, fits, logliks, gains, estimate, runs.estimate, frame, streaks, is_done)


def _carried_on(now: Fits, before: Fits, momentum: FloatArray) -> Fits:
    weights, means, scatters = (a + momentum * (a - b) for a, b in zip(now, before, strict=True))
    weights = np.maximum(weights, now.weights / 2)
    return Fits(weights * (now.weights.sum(axis=0) / weights.sum(axis=0)), means, scatters)
