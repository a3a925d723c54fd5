"""The numbers of a comparison: every level against the first, and one row for each outcome."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import nctdtr, stdtrit

from ..utils.arrays import BoolArray, FloatArray
from . import thresholds
from .design import Design
from .linear_model import Terms, Tested, interval

_NUMBERS: dict = dict.fromkeys(["effect", "low", "high", "pvalue", "at_first", "size"], np.nan)
Test = Callable[[BoolArray, Terms], Tested]  # in these units


def contrast_levels(
    design: Design, values: pd.DataFrame, beside: pd.DataFrame, test: Callable
) -> pd.DataFrame:
    """A row for each outcome and level but the first. `values` are of units by outcomes.

    A finding must also stand when any other column that bears on it is allowed for. The model in
    which it is reversed, or else least sure, gives all its numbers, and that column is then its
    `adjusted_for`.
    """
    seen, parts = values.notna().T, []
    patterns = pd.Series([own.tobytes() for own in seen.to_numpy()], seen.index)
    for outcomes in seen.groupby(patterns).groups.values():
        both = values[outcomes].to_numpy(), beside[outcomes].to_numpy()
        units = design.complete(seen.loc[outcomes[0]].to_numpy())
        for suspect in ("", *design.suspects):
            for row in _contrasts(design, units, partial(_run, test, both), suspect):
                parts.append(pd.DataFrame(row | {"outcome": outcomes, "adjusted_for": suspect}))
    none = _NUMBERS | dict.fromkeys(["first", "second", "adjusted_for"], "")
    none |= {"overall": np.nan, "is_ample": False, "outcome": []}
    every = pd.concat(parts or [pd.DataFrame(none)], ignore_index=True)
    estimable = every.groupby(["outcome", "adjusted_for"])["effect"].transform("count") > 0
    every["overall"] = every["overall"].where(estimable)
    alone = every.groupby(["outcome", "second"])[["overall", "effect", "pvalue"]].transform("first")
    every["alone"] = alone["overall"]
    is_reversed = (every["effect"] * alone["effect"] < 0) & (alone["pvalue"] <= thresholds.LEVEL)
    doubt = (every["overall"] + is_reversed).where(every["alone"] <= thresholds.LEVEL).fillna(0)
    least_sure = every["adjusted_for"][doubt.groupby(every["outcome"]).transform("idxmax")]
    kept = every[every["adjusted_for"] == least_sure.to_numpy()].set_index("outcome")
    return kept.rename_axis(None).sort_index(kind="stable")


def _run(
    test: Callable, both: tuple[FloatArray, FloatArray], units: BoolArray, terms: Terms
) -> Tested:
    return test(both[0][units], both[1][units], terms)


def _contrasts(
    design: Design, seen: BoolArray, test: Test, suspect: str
) -> Iterator[dict[str, Any]]:
    """Each is of its two levels alone. `overall` is the p of any difference among all."""
    level = design.units["level"]
    overall: Any = np.nan
    sizes = level[seen].value_counts(sort=False)
    ample = sizes.index[sizes >= (1 if design.is_slope else thresholds.LEAST_OF_SEVERAL)]
    units = design.complete(seen & level.isin(ample))
    if is_enough := design.is_enough(units):
        sizes = sizes.iloc[sizes.index.get_loc(level[units].min()) :]
        overall = test(units, design.terms(units, suspect)).pvalue
        if suspect:
            tested, others, arms = design.terms(units)
            its_own = Terms(design.columns[suspect][units], np.c_[tested, others], arms)
            overall[~(test(units, its_own).pvalue <= design.suspects[suspect])] = np.nan
    first, *rest = sizes.index[sizes > 0] if seen.any() else sizes.index
    for second in rest[-1:] if design.is_slope else rest:
        row = _NUMBERS | {"first": first, "second": second, "overall": overall}
        row["is_ample"] = second in ample or not is_enough
        units = seen if design.is_slope else design.complete(seen & level.isin([first, second]))
        if units.any():
            found = test(units, terms := design.terms(units, suspect))
            row |= {"effect": found.effect, "at_first": found.means[terms.tested.argmin()]}
            row["size"] = found.statistic / np.sqrt(2 * terms.tested.var() * units.sum())
            if is_enough:
                row["pvalue"], (row["low"], row["high"]) = found.pvalue, interval(found)
        yield row


def one_row_each(contrasts: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The last contrast of a trend, or else the surest; but its p is that of any difference."""
    contrasts = contrasts[contrasts["is_ample"]]
    effects = contrasts["effect"].groupby(level=0)
    whole, steps = effects.transform("last"), contrasts["effect"] - effects.shift(fill_value=0)
    is_steady = (steps / whole >= -thresholds.MOST_SETBACK).groupby(level=0).transform("all")
    is_trend = is_steady & design.is_ordered & (contrasts["overall"] <= thresholds.LEVEL)
    is_short = is_trend & (contrasts["effect"] != whole)
    order = np.lexsort((-contrasts["effect"].abs(), contrasts["pvalue"], is_short))
    trend = np.where(is_trend, np.where(whole > 0, "rises", "falls"), "")
    rows = contrasts.assign(trend=trend).iloc[order].groupby(level=0).head(1).sort_index()
    needed = _needed(rows["size"].to_numpy(), 1 if design.paired else 2)
    return rows.assign(pvalue=rows["overall"], specimens_needed=pd.array(needed, "Int64"))


def _needed(sizes: FloatArray, arms: int) -> FloatArray:
    """By the noncentral t distribution. `sizes` are what t would be with one unit in each arm."""
    n = np.arange(thresholds.LEAST_UNITS, thresholds.MOST_NEEDED + 1)
    freedom, shift = arms * (n - 1), np.minimum(sizes[:, None] * np.sqrt(n), 30)
    missed = nctdtr(freedom, shift, stdtrit(freedom, 1 - thresholds.LEVEL / 2))
    enough = (missed <= 1 - thresholds.POWER) | (shift == 30)
    return np.where(enough.any(axis=1), n[enough.argmax(axis=1)], np.nan)
