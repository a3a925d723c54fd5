"""A test of the null hypothesis that a column is one population, which may be skewed.

Gamma, Weibull and count distributions, with or without noise, have tails no heavier than a
lognormal's. So on a log scale their quantiles spread no faster than a Gaussian's. The test looks
for a flank that does, and for a center that is too broad for a Gaussian.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from ..model_selection.bootstrap import describe_pvalue, pvalue_of
from ..preprocessing.automatic_transform import compute_between_class_variance
from ..utils.arrays import FloatArray
from ..utils.random_streams import spawn_rng
from ..utils.result import Result
from . import thresholds
from .column_summary import ColumnSummary

_FEATURES = ("high flank", "low flank", "breadth")
_FLANK_LEVELS = ndtr(np.arange(0, 4, 0.5))  # quantiles at every half sd from the median
_BREADTH_LEVELS = (np.arange(100) + 0.5) / 100
_MIN_Z_SCORE = -9.0  # also that of a feature that cannot be measured


@dataclass(frozen=True, eq=False, repr=False)
class SkewTest(Result):
    """A max-statistic test of one skewed population, on each flank and on the breadth."""

    z_scores: dict[str, float]  # by feature, in standard errors above the null hypothesis
    null_distribution: FloatArray  # of the largest z-score
    n: int

    @property
    def statistic(self) -> float:
        return max(self.z_scores.values())

    @property
    def pvalue(self) -> float:
        return pvalue_of(self.statistic, self.null_distribution)

    @property
    def misfit(self) -> float:
        """The effect size, as a log-likelihood ratio per row."""
        return max(0.0, self.statistic) ** 2 / (2 * self.n)

    @property
    def is_rejected(self) -> bool:
        return self.pvalue <= thresholds.ALPHA

    def compute_pvalue(self, feature: str) -> float:
        """Return the p-value of one `feature`, adjusted for the others."""
        return pvalue_of(self.z_scores[feature], self.null_distribution)

    def is_significant(self, feature: str) -> bool:
        return self.compute_pvalue(feature) <= thresholds.ALPHA

    @property
    def sentence(self) -> str:
        pvalue = describe_pvalue(self.pvalue, len(self.null_distribution))
        features = " and the ".join(filter(self.is_significant, _FEATURES))
        if not features:
            return f"Its flanks and its breadth are those of one population: {pvalue}."
        return f"The {features} would be unusual in one population: {pvalue}."

    def _format_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.z_scores.items(), columns=["sign", "standard errors"])


class _NullModel:
    """The distribution of one feature's statistics in Gaussian samples."""

    def __init__(self, statistics: FloatArray, tolerance: float) -> None:
        """`statistics` has shape (n_boot, n_statistics). `tolerance` is added to their means."""
        self._means = statistics.mean(axis=0) + tolerance
        self._sds = statistics.std(axis=0)
        self.z_scores = self.compute_max_z_score(statistics)

    def compute_max_z_score(self, statistics: FloatArray) -> FloatArray:
        """Return the largest z-score along the last axis of `statistics`."""
        return ((statistics - self._means) / self._sds).max(axis=-1, initial=_MIN_Z_SCORE)


def run_skew_test(column: ColumnSummary, n_boot: int, seed: int) -> SkewTest:
    """Return the test of `column`, with `n_boot` Gaussian replicates.

    Censored rows count in the ranks, but no quantile among them is used.
    """
    mass_count, tie_count = column.censored_counts
    values = column.dithered
    n = len(values) + mass_count
    flank_ranks = (_FLANK_LEVELS * n).astype(int)
    flank_ranks = flank_ranks[flank_ranks < n - thresholds.MAX_OUTLIERS]
    high_ranks, low_ranks = (
        ranks[ranks >= mass_count + tie_count] for ranks in (flank_ranks, n - 1 - flank_ranks)
    )
    breadth_ranks = (_BREADTH_LEVELS * n).astype(int)

    base_offset = thresholds.PEAK_BASE_OFFSET
    if column.noise_width:
        base_offset = thresholds.NOISY_PEAK_BASE_OFFSET
    signal = values - _estimate_offset(values)
    reflected = column.scaled[0] - column.scaled[::-1]
    statistics = [
        _measure_widening(_compute_log_quantiles(signal, high_ranks - mass_count, base_offset)),
        _measure_widening(_compute_log_quantiles(reflected, n - 1 - low_ranks)),
    ]
    if not column.is_censored:  # censoring flattens any peak
        inlier_ranks = (breadth_ranks - mass_count).clip(breadth_ranks[0])
        statistics.append(_measure_breadth(_compute_log_quantiles(values, inlier_ranks)))

    rank_sets = map(tuple, (high_ranks, low_ranks, breadth_ranks))
    null_models = _simulate_null_models(n, *rank_sets, n_boot, seed)[: len(statistics)]
    z_scores = dict.fromkeys(_FEATURES, _MIN_Z_SCORE)
    for feature, null_model, observed in zip(_FEATURES, null_models, statistics, strict=False):
        z_scores[feature] = float(null_model.compute_max_z_score(observed))
    null_distribution = np.stack([model.z_scores for model in null_models]).max(axis=0)
    return SkewTest(z_scores, null_distribution, n)


@lru_cache(16)  # subsamples of one size share the simulation
def _simulate_null_models(
    n: int, high_ranks: tuple, low_ranks: tuple, breadth_ranks: tuple, n_boot: int, seed: int
) -> list[_NullModel]:
    """Return the null model of each of `_FEATURES`, in Gaussian samples of size `n`."""
    ranks, inverse = np.unique([*high_ranks, *low_ranks, *breadth_ranks], return_inverse=True)
    # Uniform order statistics are normalized sums of gamma variates, so the cost is free of `n`.
    shapes = np.diff([-1, *ranks, n])
    sums = spawn_rng(seed, 0, 1).standard_gamma(shapes, (n_boot, len(shapes))).cumsum(axis=1)
    quantiles = ndtri(sums[:, :-1] / sums[:, -1:])[:, inverse]
    high, low, center = np.split(quantiles, np.cumsum([len(high_ranks), len(low_ranks)]), axis=1)
    flank_tolerance = np.log(thresholds.FLANK_TOLERANCE)
    return [
        _NullModel(_measure_widening(high), flank_tolerance),
        _NullModel(_measure_widening(-low), flank_tolerance),
        _NullModel(_measure_breadth(center), thresholds.BREADTH_TOLERANCE),
    ]


def _estimate_offset(sorted_values: FloatArray) -> float:
    """Return the offset of a three-parameter lognormal, or 0 if it is not positive.

    Only the lower half of `sorted_values` is used, where positives cannot bias it.
    """
    # These quantiles' distances from the offset form a geometric series.
    low, middle, high = sorted_values[(ndtr([-2, -1, 0]) * len(sorted_values)).astype(int)]
    curvature = (high - middle) - (middle - low)
    return max(0.0, low - (middle - low) ** 2 / curvature) if curvature > 0 else 0.0


def _compute_log_quantiles(
    sorted_values: FloatArray,
    ranks: NDArray[np.intp],
    base_offset: float = thresholds.PEAK_BASE_OFFSET,
) -> FloatArray:
    """Return the logs of `sorted_values` at `ranks`, measured from zero or from the peak's base.

    The base is used if it is negative. The log is an arcsinh, so it is finite below that origin.
    """
    decile, quartile = sorted_values[[len(sorted_values) // 10, len(sorted_values) // 4]]
    base = max(sorted_values[0], decile - base_offset * (quartile - decile))
    origin = min(0, base)
    return np.arcsinh(10 * (sorted_values[ranks] - origin) / (decile - origin or 1))


def _measure_widening(quantiles: FloatArray) -> FloatArray:
    """Return the log ratio of the outer to the inner spacing, for each triple of `quantiles`."""
    triples = np.array(list(combinations(range(quantiles.shape[-1]), 3)), int).reshape(-1, 3)
    log_spacings = np.log(np.diff(quantiles[..., triples]).clip(1e-300))
    return log_spacings[..., 1] - log_spacings[..., 0]


def _measure_breadth(quantiles: FloatArray) -> FloatArray:
    """Return the maximum of Otsu's criterion over `quantiles`."""
    return compute_between_class_variance(quantiles).max(axis=-1, keepdims=True)
