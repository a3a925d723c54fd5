"""The 14 covariance models: from each component's scatter S to its covariance.

A covariance is volume * axes' diag(shape) axes, and each of the three may be the Identity's, Equal
across components, or Varying (Celeux and Govaert 1995). So every model takes the same steps: find
the axes, then the shape, then the volume. Where there is no closed form, each step uses the last
answer of the others, and EM's own loop does the iterating.

                    one shape        own shapes    the shape is taken from
    spheres         EII, VII                       the identity
    columns' axes   EEI, VEI         EVI, VVI      the diagonal of S
    sought axes     EEV, VEV         EVE, VVE      the diagonal of S, turned to the axes
    whole           EEE, VEE         EVV, VVV      S itself, as shape and axes are shared alike

A batch may mix models, so each choice is a mask over its fits, from `models_of`.
"""

from typing import NamedTuple

import numpy as np

from ...utils.arrays import FloatArray
from .arrays import Fits, Gaussians, Models, pooled
from .matrices import diagonal, from_diagonal, invert
from .orientation import better_axes


class Frame(NamedTuple):
    """What one M step hands to the next."""

    volumes: FloatArray  # (k, f) each over the mean volume
    axes: FloatArray  # (d, d, k, f) one to a column; empty if no model seeks them


def models_of(codes: list[str]) -> Models:
    volume, shape, orientation = np.array([list(code) for code in codes]).T
    return Models(
        equal_volumes=volume == "E",
        equal_shapes=shape == "E",
        is_sphere=shape == "I",
        is_whole=(orientation != "I") & (orientation == shape),
        seeks_axes=(orientation != "I") & (orientation != shape),
        is_tied=(volume != "V") & (shape != "V") & (orientation != "V"),
    )


def first_frame(starts: Fits, models: Models) -> Frame:
    """Equal volumes, and the eigenvectors of each covariance or, for common axes, of their mean."""
    (weights, _, covariances), seeking = starts, models.seeks_axes
    axes = np.zeros(covariances.shape if seeking.any() else (0, *weights.shape))
    if seeking.any():
        sources = np.where(models.equal_shapes, covariances, pooled(covariances, weights))
        vectors = np.linalg.eigh(np.nan_to_num(sources[..., seeking].T))[1]
        axes[..., seeking] = vectors[..., ::-1].mT.T
    return Frame(np.ones_like(weights), axes)


def constrain(
    estimate: Fits, models: Models, floors: FloatArray, frame: Frame
) -> tuple[Gaussians, Frame]:
    """The likeliest covariances for the estimate's scatters, with no variance under its floor."""
    (weights, means, scatters), d = estimate, len(floors)
    shapes = _shapes(estimate, models, floors, frame)
    inverses, pivots = invert(shapes, floors, models.is_whole)
    is_constrained = models.equal_volumes | models.equal_shapes | models.seeks_axes
    if not (is_constrained | models.is_sphere).any():  # VVI and VVV keep each scatter as it is
        return Gaussians(Fits(weights, means, shapes), inverses, np.log(pivots).sum(axis=0)), frame
    # Given a shared shape C, the likeliest covariance is C trace(inv(C) S) / d.
    traces = np.einsum("abkf,abkf->kf", inverses, scatters)
    factors = np.where(models.equal_shapes, np.abs(traces) / d, 1)
    factors = np.maximum(factors, (floors[:, None, None] / pivots).max(axis=0))
    # A volume is the d-th root of a determinant.
    shape_volumes = np.exp(np.log(pivots).sum(axis=0) / d)
    mean_volume = pooled(factors * shape_volumes, weights)
    volumes = np.where(models.equal_volumes, mean_volume, factors * shape_volumes)
    factors = volumes / shape_volumes
    fits = Fits(weights, means, shapes * factors)
    gaussians = Gaussians(fits, inverses / factors, d * np.log(volumes))
    return gaussians, Frame(volumes / mean_volume, frame.axes)


def _shapes(estimate: Fits, models: Models, floors: FloatArray, frame: Frame) -> FloatArray:
    """The covariances, each up to a factor. The frame's axes are improved in place.

    An equal shape is the mean of the scatters, each over its volume. Four models take that of
    whole matrices, and the others of the variances along their axes.
    """
    (weights, _, scatters), is_equal = estimate, models.equal_shapes

    def shaped(spreads: FloatArray) -> FloatArray:
        if not is_equal.any():
            return spreads.copy()
        shared = pooled(spreads / frame.volumes, weights).copy()
        return shared if is_equal.all() else np.where(is_equal, shared, spreads)

    if models.is_whole.all():
        return shaped(scatters)
    variances = np.maximum(np.abs(diagonal(scatters)), floors[:, None, None])
    if len(seeking := np.flatnonzero(models.seeks_axes)):
        # Matrix products want the fits on the first axis, which `.T` gives.
        given = frame.axes, scatters, weights / frame.volumes
        axes, own, shares = (part.take(seeking, -1).T.copy() for part in given)
        variances[..., seeking] = better_axes(axes, own, shares, ~is_equal[seeking], floors).T
        frame.axes[..., seeking] = axes.T
    variances = np.where(models.is_sphere, variances.sum(axis=0) / len(floors), shaped(variances))
    shapes = from_diagonal(variances, scatters.shape[1])
    if len(seeking):  # turned back: axes' diag(variances) axes
        shapes[..., seeking] = ((axes.mT * variances[..., seeking].T[:, :, None]).copy() @ axes).T
    return np.where(models.is_whole, shaped(scatters), shapes) if models.is_whole.any() else shapes
