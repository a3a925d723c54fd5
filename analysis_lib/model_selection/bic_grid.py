"""BIC over numbers of components and covariance types."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..io.reader import read_markers
from ..mixture.covariances import COVARIANCES, MODELS, checked_covariance, count_parameters
from ..mixture.estimation import fitters_for
from ..mixture.interface import Fit, Fitter
from ..utils.arrays import Data, FloatArray, as_sample
from ..utils.formatting import format_count
from ..utils.parallel import map_in_threads
from ..utils.progress import create_progress_bar
from ..utils.result import Result
from ..utils.validation import MAX_K, InputError, check_integer


@dataclass(frozen=True, eq=False, repr=False)
class Grid(Result):
    """What `bic_grid` gives: the `best` fit, and a `table` of every model."""

    cells: dict[tuple[str, int], Fit | str]  # a fit, or why there is none
    counts: FloatArray | None = None  # as they were given

    @property
    def fits(self) -> list[Fit]:
        return [cell for cell in self.cells.values() if isinstance(cell, Fit)]

    @property
    def best(self) -> Fit:
        """Of models that tie, as many do with one component, the first."""
        least = min(fit.bic for fit in self.fits)
        return next(fit for fit in self.fits if fit.bic < least + 0.01)

    @property
    def reached_max_k(self) -> bool:
        return 1 < self.best.k == max(k for _, k in self.cells)

    @property
    def table(self) -> pd.DataFrame:
        """A row a cell. Where `status` is not "ok", the figures are NaN."""
        return pd.DataFrame(
            [
                (covariance, k, cell.loglik, cell.bic, cell.icl, "ok")
                if isinstance(cell, Fit)
                else (covariance, k, np.nan, np.nan, np.nan, cell)
                for (covariance, k), cell in self.cells.items()
            ],
            columns=["covariance", "k", "loglik", "bic", "icl", "status"],
        )

    @property
    def sentence(self) -> str:
        best = self.best
        limit = (
            " That is the largest k tried, so more may fit better." if self.reached_max_k else ""
        )
        return (
            f"BIC chooses {format_count(best.k, 'component')} with {best.covariance} covariance, "
            f"on {format_count(best.n, 'row')} of {format_count(len(best.columns), 'column')}."
            f"{limit}"
        )

    def _format_table(self) -> pd.DataFrame:
        table = self.table.dropna().sort_values("bic", kind="stable").drop_duplicates("covariance")
        shown = table[["covariance", "k", "bic"]].set_axis(["covariance", "best k", "BIC"], axis=1)
        return shown.assign(**{"above the best by": table["bic"] - table["bic"].min()})

    def _format_notes(self) -> tuple[str, ...]:
        marked = self.table.query("status != 'ok'")["status"].value_counts()
        notes = [
            f"{format_count(count, 'model')} could not win: {why}." for why, count in marked.items()
        ]
        return (*notes, *self.best._format_notes())


def checked_grid(ks: Iterable[int], covariances: Iterable[str]) -> tuple[list[int], list[str]]:
    ks = list(ks) if isinstance(ks, Iterable) else [ks]
    is_one = isinstance(covariances, str) or not isinstance(covariances, Iterable)
    asked: list = [covariances] if is_one else list(covariances)
    kinds = [kind for each in asked for kind in (MODELS if each == "all" else [each])]
    for k in ks:
        check_integer("Each k", k, 1, MAX_K)
    if not (ks and kinds):
        raise InputError("The grid needs at least one k and one covariance type.")
    return sorted({int(k) for k in ks}), list(map(checked_covariance, kinds))


def bic_grid(
    data: Data,
    *,
    ks: Iterable[int] = range(1, 21),
    covariances: Iterable[str] = COVARIANCES,
    noise: bool = False,
    counts: ArrayLike | None = None,
    seed: int = 0,
) -> Grid:
    """Fit every k with every covariance model, and find the least BIC.

    Parameters
    ----------
    data : array, Series, DataFrame or Table
        A row for each observation. Values are taken as they are, so transform them first.
    ks : list of int
        The numbers of components.
    covariances : list of str, or "all"
        Names or mclust's codes, as in `fit`; "all" is its 14.
    noise : bool
        Add a uniform component for outliers.
    counts : array, optional
        How often each row was seen.
    seed : int
        Of every random draw.

    Returns
    -------
    Grid
        With the `.best` fit, and a `.table` of all.

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> al.bic_grid(logs, ks=range(1, 7)).best.k
    4
    """
    ks, kinds = checked_grid(ks, covariances)
    fitters = fitters_for(as_sample(read_markers(data), counts), kinds, seed, noise)
    fitters[0].check_limits(ks[-1])
    n, d, families = fitters[0].n, len(fitters[0].columns), defaultdict(list)
    cells: dict[tuple[str, int], Fit | str] = dict.fromkeys(product(kinds, ks), "")
    refusals: list[InputError] = []
    # The slowest go first, so that the threads finish together.
    for fitter in sorted(fitters, key=lambda each: -count_parameters(ks[-1], d, each.covariance)):
        families[fitter.family].append(fitter)

    def climb(family: list[Fitter]) -> None:
        if most := min(ks[-1], max(fitter.most_components for fitter in family)):
            for rungs in family[0].climb(most, family):
                bar.update(rungs)
        for fitter, k in product(family, ks):
            try:
                cells[fitter.covariance, k] = fitter.fit(k)
            except InputError as refusal:
                refusals.append(refusal)
                why = "too few rows" if k > fitter.most_components else "singular"
                cells[fitter.covariance, k] = why

    # As many at once as keep the whole within three times the table, plus 500 MB.
    at_once = max(1, int((4 * n * d + 250e6) // (n * (ks[-1] + 60) + 40e6)))
    with create_progress_bar("BIC grid", len(fitters) * ks[-1], "model") as bar:
        list(map_in_threads(climb, list(families.values()), at_once))
    grid = Grid(cells, None if counts is None else np.array(counts, float))
    if not grid.fits:
        raise refusals[0]
    return grid
