"""`compare`: from a table of shares or of medians to its differences, and those in words."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..gating.filter_expressions import ROOT_POPULATION
from ..preprocessing.transforms import Transform
from ..utils.formatting import (
    MIN_DISPLAYED_PVALUE,
    format_count,
    format_list,
    format_number,
    format_percentage,
    format_pvalue,
)
from ..utils.result import Result
from . import thresholds
from .contrasts import contrast_levels, one_row_each
from .design import Design
from .linear_model import compare_medians, compare_shares

_NUMBERS = ["effect", "low", "high", "pvalue", "p_adjusted"]
_LATER = ["at_first", "at_second", "adjusted_for"]


@dataclass(frozen=True, eq=False, repr=False)
class Differences(Result):
    """What `compare` gives. An `effect` is the mean `at_second` less that `at_first`.

    `table` has a row for each population, or each population and marker. `contrasts` has every
    level against the first.
    """

    table: pd.DataFrame
    contrasts: pd.DataFrame  # indexed as `table` is
    of: str
    design: Design
    values: pd.DataFrame  # what was tested: a row a unit, and a column for each row of `table`
    minor: tuple[str, ...]  # come last: the groups or, for medians, any unnamed population
    borrowed: Mapping[str, str]  # by population, its markers that have any borrowed gate
    explained: pd.Series  # the rows that would be found, but for the column in `adjusted_for`
    notes: tuple[str, ...]

    @property
    def found(self) -> pd.DataFrame:
        """The rows that differ at a false discovery rate of 5%, the surest first."""
        return self.ranked[self.ranked["p_adjusted"] <= thresholds.LEVEL]

    @property
    def ranked(self) -> pd.DataFrame:
        """`table` with those `found` first, and of those the `minor` last."""
        return self.table.iloc[np.lexsort((self.table["pvalue"], self._tiers))]

    @property
    def _tiers(self) -> Any:
        is_minor = self.table["population"].isin(self.minor)
        return np.where(self.table["p_adjusted"] <= thresholds.LEVEL, is_minor, 2)

    @property
    def _doubt(self) -> tuple[int, float]:
        """Past the least p that is shown, findings tie."""
        pvalue = min(self.found["p_adjusted"][:1], default=1)
        return self._tiers.min(initial=3), max(pvalue, MIN_DISPLAYED_PVALUE)

    def __lt__(self, other: Differences) -> bool:
        return self._doubt < other._doubt

    def name(self, row: pd.Series) -> str:
        if self.of == "shares":
            return row["population"]
        among = "" if row["population"] == ROOT_POPULATION else f" in {row['population']}"
        return f"{row['marker']}'s median{among}"

    @property
    def finding(self) -> str:
        tested, condition = self.ranked.dropna(subset="pvalue"), self.design.condition
        if self.table.empty:
            return f"There are no {self.of} to compare by {condition}: no population was found."
        if tested.empty:
            few = (
                f"{thresholds.LEAST_UNITS} {'pairs' if self.design.paired else 'in each condition'}"
            )
            few = f"{thresholds.LEAST_FOR_SLOPE} for a trend" if self.design.is_slope else few
            few += " (see the setting `unit`)" * bool(self.design.unit)
            return f"There are too few specimens to compare by {condition}: it takes {few}."
        top, others = tested.iloc[0], self.found[1:]
        words = f"{self.name(top)} {top['trend'] or 'differs'} with {condition}"
        if self.found.empty:
            among = format_count(len(tested), "median" if self.of == "medians" else "population")
            words = f"Of {among}, none clearly differs with {condition}."
            words += f" The nearest is {self.name(top)}"
        words += f": {self._change(top)}."
        if len(self.found) and (markers := self.borrowed.get(top["population"])):
            words += f" That rests on borrowed gates, so check those of {markers}."
        if causes := format_list(self.design.between(self._seen, top["first"], top["second"])):
            words += f" Those two differ in {causes} too, which cannot be told from {condition}."
        if self.of == "medians" and len(others):
            again = f"{top['marker']} in other populations"
            more = others["marker"].replace(top["marker"], again).unique()
            words += f" Other medians differ too, of {format_list(more, 5)}."
        elif len(others):
            names = others["population"].mask(others["population"].isin(self.minor)).dropna()
            groups = [format_count(len(others) - len(names), "group")] * (len(others) > len(names))
            words += f" {format_list([*names, *groups], 5)} also differ{'s' * (len(others) == 1)}."
        for cause, own in self.table[self.explained].groupby("adjusted_for"):
            names = format_list((self.name(row) for _, row in own.iterrows()), 3)
            words += f" What looks like a difference in {names} can be explained by {cause}."
        return words

    @property
    def sentence(self) -> str:
        return f"{self.finding} {self.design_sentence}"

    @property
    def design_sentence(self) -> str:
        return self.design.sentence(self._seen)

    @property
    def _seen(self) -> Any:
        """The units that have a value for the row in the sentence."""
        return self.values[self.ranked.index[:1]].notna().all(axis=1).to_numpy()

    def _change(self, row: pd.Series) -> str:
        shown = format_percentage if self.of == "shares" else format_number
        of = f"{self.design.condition} " if row["first"].lstrip("-")[:1].isdecimal() else ""
        ends = [f"{shown(row[f'at_{end}'])} at {of}{row[end]}" for end in ("first", "second")]
        parent = row.get("parent", ROOT_POPULATION)
        parent = "" if parent == ROOT_POPULATION else f", as a share of {parent}"
        pvalue = format_pvalue(row["p_adjusted"])
        allowing = f", allowing for {row['adjusted_for']}" * bool(row["adjusted_for"])
        both = self._seen & self.design.units["level"].isin([row["first"], row["second"]])
        among = ", by a fitted line" * self.design.is_slope
        if not among and (kept := self.design.complete(both).sum()) < both.sum():
            among = f", in the {kept // 2} pairs that have both"
        return f"from {' to '.join(ends)}{parent}{among} (adjusted p {pvalue}{allowing})"

    @property
    def method(self) -> str:
        """What was done, for a paper."""
        design, tested = self.design, self.table.dropna(subset="pvalue")
        test = "a paired t test" if design.paired else "Welch's t test"
        if design.is_slope:
            test = "the slope along their order"
        elif design.units["level"].nunique() > 2:
            test = f"Brown and Forsythe's F test, and each with the first by {test}"
        words = f"{self.of.capitalize()} were compared by {design.condition} with {test}, "
        if self.of == "medians":
            words += "on each marker's own scale."
        else:
            words += "taking no variance below that of counting."
            outermost = (self.contrasts.filter(like="at_") - 0.5).abs().max(axis=None)
            if outermost > 0.5 - thresholds.RARE and not design.is_slope:
                words += (
                    f" Those within {thresholds.RARE:.0%} of none or all were tested as log odds."
                )
        if rivals := format_list(design.suspects, 20):
            words += (
                f" A finding was also adjusted for {rivals}, where that weakened or reversed it."
            )
        words += f" The Benjamini-Hochberg adjustment was over {format_count(len(tested), 'test')}."
        return words if len(tested) else ""

    def _format_table(self) -> pd.DataFrame:
        table = self.ranked[: None if self.of == "shares" else thresholds.MOST_SHOWN]
        is_share = self.of == "shares"
        shown = _points if is_share else _signed
        effect, low, high = (table[name].map(shown, na_action="ignore") for name in _NUMBERS[:3])
        needed = table["specimens_needed"].astype("string").fillna(f"over {thresholds.MOST_NEEDED}")
        needed = needed.astype(object)[effect.notna()]
        columns = {
            self.design.condition: table["first"] + " to " + table["second"],
            "change, in points" if is_share else "change": effect,
            "95% interval": low.astype(object) + " to " + high.astype(object),
            "adjusted p": table["p_adjusted"].map(_p, na_action="ignore").fillna("not tested"),
            "allowing for": table["adjusted_for"].mask(table["adjusted_for"] == ""),
            "pairs needed" if self.design.paired else "needed in each": needed,
        }
        names = table.filter(["marker", "population", "parent"])
        return pd.concat([names, pd.DataFrame(columns)], axis=1).dropna(axis=1, how="all")


def _signed(change: float) -> str:
    return "+" * (change > 0) + format_number(change)


def _points(change: float) -> str:
    return f"{100 * change:+.{2 if abs(change) < 0.01 else 1}f}"


def _p(pvalue: float) -> str:
    return format_pvalue(pvalue).removeprefix("= ")


def _adjusted(pvalues: pd.Series) -> pd.Series:
    from scipy.stats import false_discovery_control

    adjusted = pvalues.copy()
    adjusted[pvalues.notna()] = false_discovery_control(pvalues.dropna())
    return adjusted


def _briefly(names: pd.DataFrame, chosen: pd.Series) -> str:
    """These rows' names, with a whole population or marker named once."""
    words, rest = [], chosen
    for key in names:
        is_whole = chosen.groupby(names[key]).transform("all")
        words += list(names[key][is_whole & rest].unique())
        rest = rest & ~is_whole
    return format_list([*words, *(" in ".join(row[::-1]) for row in names[rest].to_numpy())], 40)


def compare(
    table: pd.DataFrame,
    design: Design,
    scales: Mapping[str, Transform] | None = None,
    minor: tuple[str, ...] = (),
    notes: tuple[str, ...] = (),
    borrowed: Mapping[str, str] = {},
) -> Differences:
    """Of a table of shares or, given their markers' `scales`, of medians."""
    keys, value, count = ["population"], "share", "parent_rows"
    if scales:
        keys, value, count = ["population", "marker"], "median", "rows"
    names = table[keys].drop_duplicates(ignore_index=True)
    table = table.assign(outcome=table.groupby(keys, sort=False).ngroup())
    cells = table.set_index(["specimen", "outcome"])
    each, rows = (cells[name].unstack().reindex(design.owners.index) for name in (value, count))
    each = each.where(rows >= thresholds.LEAST_PARENT_ROWS)
    values = each.groupby(design.owners).mean().reindex(design.units.index)
    test: Callable = compare_medians if scales else compare_shares
    if scales:
        beside = values.apply(lambda own: scales[names["marker"][own.name]].apply(own))
    else:
        per_row = (1 / rows).where(each.notna()).groupby(design.owners)
        beside = per_row.mean() / per_row.count()
    every = contrast_levels(design, values, beside, test).join(names)
    every["p_adjusted"] = _adjusted(every["pvalue"])
    if not scales:  # a covariate, or a wide interval, can pass what a share can be
        room = every["effect"].clip(upper=0).abs(), 1 - every["effect"].clip(0)
        every["at_first"] = every["at_first"].clip(*room)
        every[["low", "high"]] = every[["low", "high"]].clip(-1, 1)
    every["at_second"] = every["at_first"] + every["effect"]
    rows = one_row_each(every, design)
    rows["p_adjusted"] = _adjusted(rows["pvalue"])
    parents = table.filter(["parent"] * (not scales)).groupby(table["outcome"]).first()
    is_lost = (_adjusted(rows["alone"]) <= thresholds.LEVEL) & (
        rows["p_adjusted"] > thresholds.LEVEL
    )

    is_tested, kind = rows["pvalue"].notna(), f"{value.capitalize()}s"
    notes += (f"{kind} not tested: {_briefly(names, ~is_tested)}.",) * (not is_tested.all())
    lacking = (each.isna() & is_tested).loc[lambda own: own.any(axis=1)]
    alike = lacking.groupby(lambda name: _briefly(names, lacking.loc[name])).groups
    gaps = "; ".join(f"{what} (in {format_list(own, 12)})" for what, own in alike.items())
    notes += (f"{kind} left out, as unmeasured or of too few rows: {gaps}.",) * bool(gaps)
    if design.even:
        advice = "If one names subjects, set `paired`; if it has an effect, `adjust` adds power."
        notes += (f"Spread evenly, so not allowed for: {format_list(design.even, 12)}. {advice}",)
    columns = [*keys, *_NUMBERS, "first", "second"]
    explained = is_lost & (rows["adjusted_for"] != "")
    rows = rows[[*columns, "specimens_needed", *_LATER, "trend"]].join(parents)
    contrasts = every[columns + _LATER]
    return Differences(
        rows, contrasts, f"{value}s", design, values, minor, borrowed, explained, notes
    )
