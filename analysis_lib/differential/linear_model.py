"""The one test behind every comparison: a linear model in which each level has its own spread.

It is the F test of Brown and Forsythe (1974), with Satterthwaite's degrees of freedom above and
below. With two levels that is Welch's t test, and with pairs among the covariates, the paired t
test. Arrays have a row for each independent unit; outcomes are columns, and are tested at once.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, logit, stdtrit

from ..utils.arrays import FloatArray
from . import thresholds


class Terms(NamedTuple):
    tested: FloatArray
    others: FloatArray  # allowed for, beside a constant
    arms: FloatArray  # a column of ones and zeros for each set of units that share a spread


class Tested(NamedTuple):
    """`effect`, `reach` and `critical` are those of a test of one column."""

    means: FloatArray  # fitted, with the other terms held at their averages
    effect: FloatArray
    reach: FloatArray  # half the width of its interval
    statistic: FloatArray  # the root of F
    critical: FloatArray
    pvalue: FloatArray


@np.errstate(divide="ignore", invalid="ignore")
def f_test(values: FloatArray, floors: FloatArray, terms: Terms) -> Tested:
    """No arm's variance is taken to be under the mean of its `floors`. NaN if nothing can be told.

    With H and R the projections on the tested terms and on the residuals, and S the diagonal of
    variances, F = y'Hy / tr(HS).
    """
    others, arms = np.c_[np.ones(len(values)), terms.others], terms.arms
    known = others @ np.linalg.pinv(others, 1e-9)
    tested = (terms.tested - known @ terms.tested).round(12)
    weights = np.linalg.pinv(tested, 1e-9)
    between = tested @ weights
    residual = np.eye(len(values)) - known - between
    # Pairs and covariates mix the arms' residuals, so that mixing is undone (Rao 1970).
    mixing = arms.T @ residual**2 @ arms
    freedoms = mixing.sum(axis=1, keepdims=True) + 1e-12
    squares = arms.T @ (residual @ values) ** 2 / freedoms
    variances = np.linalg.pinv(mixing / freedoms, thresholds.LEAST_UNMIXED) @ squares
    variances = np.maximum(variances, (arms / arms.sum(axis=0)).T @ floors)
    parts = (between.diagonal() @ arms)[:, None] * variances
    expected = parts.sum(axis=0)
    above = expected**2 / np.sum(variances * (arms.T @ between**2 @ arms @ variances), axis=0)
    below = expected**2 / np.sum(parts / freedoms * (mixing @ (parts / freedoms)), axis=0)
    below = np.where((below > 0.5) & (freedoms.min() > 1e-6), below, np.nan)
    ratio, slopes = np.sum((between @ values) ** 2, axis=0) / expected, weights @ values
    critical = stdtrit(below, 1 - thresholds.LEVEL / 2)
    reach = critical * np.sqrt(expected) * np.linalg.norm(weights[0])
    means = values.mean(axis=0) + (terms.tested - terms.tested.mean(axis=0)) @ slopes
    effect = np.where(tested.any(), slopes[0], np.nan)  # the other terms may leave it no room
    return Tested(means, effect, reach, np.sqrt(ratio), critical, fdtrc(above, below, ratio))


def compare_shares(shares: FloatArray, per_row: FloatArray, terms: Terms) -> Tested:
    """`per_row` is one over the rows counted. No spread is under what that counting alone gives.

    A rare population's spread grows with its share. So its p is that of the levels' log odds, by
    the working response of a binomial GLM; the odds are pulled in a little, to allow for zero.
    """
    half_a_row = 0.5 / np.sum(1 / per_row, axis=0)
    common = shares.mean(axis=0).clip(half_a_row, 1 - half_a_row)
    plain = f_test(shares, common * (1 - common) * per_row, terms)
    if terms.arms.shape[1] == 1:  # a slope, whose ends are no level's share
        return plain
    margin = thresholds.ODDS_MARGIN * np.minimum(common, 1 - common)
    means = (plain.means.clip(0, 1) + margin) / (1 + 2 * margin)
    spread = means * (1 - means)
    odds = f_test(logit(means) + (shares - plain.means) / spread, per_row / spread, terms)
    is_rare = np.abs(plain.means - 0.5).max(axis=0) > 0.5 - thresholds.RARE
    return Tested(*plain[:3], *np.where(is_rare, odds[3:], plain[3:]))


def compare_medians(medians: FloatArray, scaled: FloatArray, terms: Terms) -> Tested:
    """The p is that of the markers' own scales, on which dim and bright specimens spread alike.

    Medians that tie are of rounded values, and are no surer than half the step between them.
    """

    def test(values: FloatArray) -> Tested:
        steps = np.diff(np.sort(values, axis=0), axis=0)
        step = np.where(steps > 0, steps, np.ptp(values, axis=0)).min(axis=0)
        least = np.where((steps == 0).any(axis=0), step / 2, 0) + 1e-9 * (1 + np.abs(values))
        return f_test(values, least**2, terms)

    plain, on_scale = test(medians), test(scaled)
    return Tested(*plain[:3], *on_scale[3:])


@np.errstate(divide="ignore", invalid="ignore")
def interval(test: Tested) -> tuple[FloatArray, FloatArray]:
    """The plain one, unless it and p disagree about zero: then its near end is set by p's test."""
    size, sign = np.abs(test.effect), np.where(test.effect < 0, -1, 1)
    agree = (size > test.reach) == (test.pvalue <= thresholds.LEVEL)
    near = np.where(agree, size - test.reach, size * (1 - test.critical / test.statistic))
    low, high = np.sort(sign * np.array([near, size + test.reach]), axis=0)
    return low, high
