"""How often the bootstrap test rejects, against the number of rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import bdtr

from ..mixture.covariances import checked_covariance
from ..mixture.interface import Fit
from ..mixture.model import Mixture
from ..utils.arrays import FloatArray
from ..utils.formatting import format_count, format_interval
from ..utils.parallel import cache_across_pages, map_in_threads
from ..utils.progress import create_progress_bar
from ..utils.random_streams import spawn_rng
from ..utils.result import Result
from ..utils.validation import InputError, check_integer, check_probability, check_seed
from .bootstrap import check_replicates, wilson_interval
from .bootstrap_lrt import check_hypotheses
from .simulated_statistics import SimulatedTest

MAX_DATA_SETS = 100_000
_SHARED_DRAWS = 1000
_NEAR = 1.3  # in one column, sizes within this ratio have like null distributions, and pool them
_RATES, _ENDS = ("power", "false_positive_rate"), ("", "_low", "_high")
_METHODS = {
    "shared": "all data sets of a size share one null distribution",
    "pooled": "data sets of like size pool their draws of the bootstrap",
    "nested": "each data set has a full bootstrap of its own",
}


@dataclass(frozen=True, eq=False, repr=False)
class Power(Result):
    """What `power` gives: a `table` of rejection rates, and `rows_needed`."""

    table: pd.DataFrame  # n, power and false_positive_rate, each rate with _low and _high
    statistics: FloatArray  # (sizes, 2, n_sim): under the alternative, then under the null
    null: Mixture
    alternative: Mixture
    alpha: float
    target: float
    method: str

    def rows_needed(self, target: float | None = None) -> int | None:
        """The rows from which the power stays at `target` or more, between the sizes tried.

        None if no size reaches it.

        Parameters
        ----------
        target : float, optional
            By default, that which `power` was given.

        Examples
        --------
        >>> import analysis_lib as al
        >>> one, two = al.Mixture([1], [0], [1]), al.Mixture([0.5, 0.5], [0, 4], [1, 1])
        >>> al.power(one, two, [10, 20, 40, 80, 160]).rows_needed(0.9) < 100
        True
        """
        return self._crossing("power", target or self.target)

    def _crossing(self, rate: str, target: float) -> int | None:
        return rows_for_rate(self.table["n"], self.table[rate], target)

    @property
    def sentence(self) -> str:
        task = f"tell {format_count(self.alternative.k, 'component')} from {self.null.k}"
        chance = f"with {self.target:.0%} power at level {self.alpha:g}"
        needed, sizes = self.rows_needed(), self.table["n"]
        if needed is None:
            return f"It takes more than {sizes.max():,} rows to {task} {chance}."
        if needed == sizes.min():
            return f"It takes {needed:,} rows or fewer to {task} {chance}."
        least, most = (self._crossing(rate, self.target) for rate in ("power_high", "power_low"))
        interval = f"{least:,} to {most:,}" if most else f"at least {least:,}"
        return f"It takes about {needed:,} rows ({interval}) to {task} {chance}."

    def _format_table(self) -> pd.DataFrame:
        places = np.unique(np.linspace(0, len(self.table) - 1, 8).round().astype(int))
        rows = self.table.iloc[places]
        shown = pd.DataFrame({"rows": rows["n"].map("{:,}".format)})
        for rate in _RATES:
            ranges = map(format_interval, *(rows[rate + end] for end in _ENDS), strict=True)
            shown[f"{rate.replace('_', ' ')} (95% interval)"] = list(ranges)
        return shown

    def _format_notes(self) -> tuple[str, ...]:
        return (
            f"From {self.statistics.shape[2]:,} simulated data sets a point; "
            f"{_METHODS[self.method]}.",
            "This is the power to find components, which skew alone also gives.",
        )


def rows_for_rate(sizes: ArrayLike, rates: ArrayLike, target: float) -> int | None:
    """The size from which the rate stays at `target` or more, interpolated on a log scale.

    A rate that falls again in larger samples was luck. None if the largest size falls short.
    """
    rising = np.minimum.accumulate(np.array(rates)[::-1])[::-1]
    if rising[-1] < target:
        return None
    reached = int(np.argmax(rising >= target))
    around = slice(max(reached - 1, 0), reached + 1)
    return round(float(np.exp(np.interp(target, rising[around], np.log(np.array(sizes))[around]))))


def power(
    null: Mixture | Fit,
    alternative: Mixture | Fit,
    sizes: Iterable[int],
    *,
    n_sim: int = 200,
    n_boot: int = 999,
    alpha: float = 0.05,
    covariance: str = "full",
    target: float = 0.8,
    nested: bool = False,
    seed: int = 0,
) -> Power:
    """How often would `lrt` reject, in fresh samples of each size?

    If either mixture has noise, the test fits it too.

    Parameters
    ----------
    null, alternative : Mixture or Fit
        The smaller mixture, and the one to be detected.
    sizes : list of int
        The numbers of rows.
    n_sim : int
        The data sets of each size, under each hypothesis.
    n_boot : int
        That of the test whose power is sought.
    alpha : float
        The level of the test.
    covariance : str
        The components' shape, as in `fit`.
    target : float
        The power that `.rows_needed()` asks for.
    nested : bool
        Give each data set a bootstrap of its own. By default those of like size pool their draws,
        which is about `n_boot` times quicker, and the intervals include the error of that pool.
    seed : int
        Of every random draw.

    Returns
    -------
    Power
        With a `.table` of rates and their intervals, and `.rows_needed()`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> one, two = al.Mixture([1], [0], [1]), al.Mixture([0.5, 0.5], [0, 4], [1, 1])
    >>> al.power(one, two, [10, 20, 40, 80, 160]).rows_needed() < 80
    True
    """
    null, alternative = _as_mixture(null), _as_mixture(alternative)
    check_hypotheses(null.k, alternative.k)
    if null.n_columns != alternative.n_columns:
        raise InputError("The null and the alternative must have the same number of columns.")
    check_integer("n_sim", n_sim, 2, MAX_DATA_SETS)
    check_replicates(n_boot, alpha)
    check_probability("target", target)
    covariance = checked_covariance(covariance)
    check_seed(seed)
    sizes = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    for n in sizes or [0]:
        check_integer("Each size", n, 3 * alternative.k, 10**9)
    sizes = sorted({int(n) for n in sizes})
    noise = bool(null.noise_weight or alternative.noise_weight)
    is_pivotal = null.k == null.n_columns == 1 and not noise
    method = "nested" if nested else "shared" if is_pivotal else "pooled"
    test = SimulatedTest(null.k, alternative.k, covariance, noise, n_boot, alpha)
    is_binned = null.n_columns == 1 and not (nested or noise)
    ratio = _NEAR if is_binned and not is_pivotal else 1
    near = {n: [m for m in sizes if n / ratio <= m <= n * ratio] for n in sizes}

    def simulate(truth: Mixture, n: int, rng: np.random.Generator) -> list[FloatArray]:
        """Statistics of fresh data sets; then their p-values if nested, or else any replicates."""
        if not is_binned:
            return test.on_rows(truth, n, n_sim, rng, nested)
        return test.on_bins(truth, n, n_sim, rng, 0 if is_pivotal else ceil(n_sim / len(near[n])))

    def at_size(n: int) -> list[list[FloatArray]]:
        rng, count = spawn_rng(seed, n), max(_SHARED_DRAWS, 5 * n_sim)
        shared = (
            [cache_across_pages(_bell_statistics)(test, n, count, seed)]
            if method == "shared"
            else []
        )
        both = [simulate(truth, n, rng) + shared for truth in (alternative, null)]
        bar.update()
        return both

    def rate(n: int, hypothesis: int) -> Sequence:
        statistics, beside = drawn[n][hypothesis]
        if nested:
            return (share := np.mean(beside <= alpha)), *wilson_interval(share, n_sim)
        pool = np.concatenate([drawn[m][hypothesis][1] for m in near[n]])
        return _pooled_rate(statistics, pool, n_boot, alpha)

    with create_progress_bar("power", len(sizes), "size") as bar:
        # Data sets that are not binned share the threads, however unequal the sizes.
        found = map_in_threads(at_size, sizes, len(sizes) if is_binned else 1)
        drawn = dict(zip(sizes, found, strict=True))
    names = [rate + end for rate in _RATES for end in _ENDS]
    table = pd.DataFrame([[n, *rate(n, 0), *rate(n, 1)] for n in sizes], columns=["n", *names])
    statistics = np.array([[own for own, _ in both] for both in drawn.values()])
    return Power(table, statistics, null, alternative, alpha, target, method)


def _bell_statistics(test: SimulatedTest, n: int, count: int, seed: int) -> FloatArray:
    """Those of samples of one bell curve. They are the same for any curve."""
    return test.on_bins(Mixture([1], [0], [1]), n, count, spawn_rng(seed, n, 1))[0]


def _as_mixture(model: Mixture | Fit) -> Mixture:
    if not isinstance(model, Mixture | Fit):
        raise InputError(f"power takes Mixtures or fits, not a {type(model).__name__}.")
    return model.mixture if isinstance(model, Fit) else model


def _pooled_rate(
    statistics: FloatArray, pool: FloatArray, n_boot: int, alpha: float
) -> list[float]:
    """The rate at which a test of `n_boot` replicates would reject, and its interval.

    That adds the error of the data sets to the error of the pool's own tail.
    """
    most_exceedances = np.floor(alpha * (n_boot + 1) + 1e-9) - 1
    tails = 1 - np.searchsorted(np.sort(pool), statistics) / len(pool)
    errors = np.outer([1.96, 0, -1.96], np.sqrt(tails * (1 - tails) / len(pool)))
    least, rate, most = bdtr(most_exceedances, n_boot, (tails + errors).clip(0, 1)).mean(axis=1)
    low, high = wilson_interval(rate, len(statistics))
    below, above = np.hypot([low - rate, high - rate], [least - rate, most - rate])
    return [rate, max(rate - below, 0), min(rate + above, 1)]
