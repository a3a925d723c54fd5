"""The M step: from an estimate to fits that obey their models, with no component collapsed."""

import numpy as np

from .arrays import Fits, Gaussians, Samples, Tasks, pooled
from .constraints import Frame, constrain
from .matrices import diagonal, from_diagonal

# A few complete rows always lie in a plane, which the rows with gaps cannot contradict. So a
# component with few of them gets up to this much of a row with no correlations.
_RIDGE_ROWS = 0.01


def enough_rows(code: str, d: int, noise: bool) -> float:
    """The rows that a component needs, under this model, to stand on its own."""
    if code[0] == "E" and code[1] != "V" and not noise:
        return 0  # with one volume and shape, it can collapse only if noise takes the other rows
    # One of equal volume cannot shrink, but can flatten. Common axes can turn to flatten one too.
    special = {"VVV": 2 * d + 6, "VVE": max(d + 3, 8), "EVV": d + 3, "EVE": d + 3, "EVI": 4}
    return special.get(code, 8)


def anchored(tasks: Tasks, fits: Fits) -> Tasks:
    """Let small components borrow from the pooled covariance of these fits."""
    return tasks._replace(anchors=pooled(fits.covariances, fits.weights))


def maximise(
    samples: Samples, tasks: Tasks, estimate: Fits, frame: Frame
) -> tuple[Gaussians, Frame]:
    weights, means, scatters = estimate
    (d, width), sizes = scatters.shape[:2], weights * samples.sizes[tasks.owners]
    if samples.complete_share < 1:
        lacking = np.maximum(1 - sizes * samples.complete_share / (2 * d + 6), 0)
        uncorrelated = from_diagonal(diagonal(scatters), width)
        scatters = scatters + _RIDGE_ROWS * lacking / (sizes + 1) * (uncorrelated - scatters)
    borrowed = np.maximum(1 - sizes / tasks.enough, tasks.least_borrowed)
    if borrowed.any():
        scatters = (1 - borrowed) * scatters + borrowed * tasks.anchors
    return constrain(Fits(weights, means, scatters), tasks.models, samples.floors, frame)
