"""The design of a comparison, read from the specimens' conditions: levels, units and pairs."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..experiment.experiment import Experiment
from ..io.column_roles import BATCH_KEYWORDS, SPECIMEN_KEYWORDS, UNIT_KEYWORDS, has_keyword
from ..utils.arrays import BoolArray, FloatArray
from ..utils.formatting import format_list
from ..utils.names import format_label, parse_list
from ..utils.validation import InputError
from . import thresholds
from .linear_model import Terms


@dataclass(frozen=True)
class Design:
    """A *unit* is the specimens of one subject at one level. They are averaged, and count once."""

    condition: str
    unit: str  # the names of these columns, or empty
    paired: str
    adjust: list[str]
    coinciding: list[str]
    even: list[str]  # those that are spread alike over the levels
    suspects: dict[str, float]  # columns that cross the levels; the p at which each is allowed for
    blank: list[str]  # the specimens that lack rows, or a column that was named
    is_ordered: bool  # the levels are three numbers or more
    is_slope: bool  # and most have only one unit
    owners: pd.Series  # each specimen's unit
    units: pd.DataFrame  # each one's `level` and `pair`
    columns: dict[str, FloatArray]  # for each unit, of `adjust` and `suspects`

    def complete(self, chosen: BoolArray) -> BoolArray:
        """Without the units whose pair has no other level among these."""
        levels = self.units[chosen].groupby("pair")["level"].transform("nunique")
        return self.units.index.isin(levels.index[levels > 1])

    def is_enough(self, chosen: BoolArray) -> bool:
        sizes = self.units["level"][chosen].cat.codes.value_counts()
        if self.is_slope:
            return int(chosen.sum()) >= thresholds.LEAST_FOR_SLOPE
        return sizes.min() >= (
            thresholds.LEAST_OF_SEVERAL if len(sizes) > 2 else thresholds.LEAST_UNITS
        )

    def terms(self, chosen: BoolArray, suspect: str = "") -> Terms:
        own = self.units[chosen]
        levels, pairs = _dummies(own["level"].cat.codes), _dummies(own["pair"])
        names = filter(None, [*self.adjust, suspect])
        others = np.hstack([pairs, *(self.columns[name][chosen] for name in names)])
        if self.is_slope:
            along = levels @ np.linspace(0, 1, levels.shape[1])[:, None]
            return Terms(along, others, np.ones_like(along))
        return Terms(levels[:, 1:], others, levels)

    def between(self, seen: BoolArray, first: str, second: str) -> list[str]:
        """The columns of which these two levels share no value, though other specimens do."""
        one, other = (seen & (self.units["level"] == level) for level in (first, second))
        crossing = [] if self.is_slope else [*self.suspects, *self.even]
        return [name for name in crossing if _are_parted(self.columns[name], one, other)]

    def sentence(self, seen: BoolArray) -> str:
        """Of the units in which an outcome was `seen`."""
        used = self.complete(seen)
        sizes = self.units["level"][used].value_counts(sort=False)
        count = format_list(f"{n} at {level}" for level, n in sizes.items())
        if self.is_slope or sizes.nunique() == 1:
            count = f"{used.sum()} in all" if self.is_slope else f"{sizes.max()} at each level"
        words = f"The unit is the {self.unit or 'specimen'} ({count})"
        words += ", whose specimens are averaged" * (len(self.units) < len(self.owners))
        words += f", paired by {self.paired}" * bool(self.paired)
        words += f", allowing for {format_list(self.adjust)}" * bool(self.adjust) + "."
        lone = sizes.index[sizes < thresholds.LEAST_OF_SEVERAL]
        remarks = {
            "Left out as unpaired": self.units["pair"][seen & ~used].unique(),
            "Too few to test at": [] if self.is_slope or len(sizes) - len(lone) < 2 else lone,
            "Left out for a blank condition or almost no rows": self.blank,
            f"What coincides with {self.condition}, and cannot be told from it": self.coinciding,
        }
        return words + "".join(
            f" {k}: {format_list(own, 12)}." for k, own in remarks.items() if len(own)
        )


def read_design(
    experiment: Experiment, condition: str, paired: Any, adjust: Any, unit: Any, kept: Any = True
) -> Design:
    """Of the `kept` specimens. What is not given is read from the table, unless it is "none"."""
    if not experiment.has_specimens:
        raise InputError("To compare conditions, name the specimens' column in `by`.")
    condition, every = _name(experiment, condition), experiment.conditions
    every = every.mask(every.isin([np.inf, -np.inf]))
    if not condition:
        raise InputError("Name the condition whose levels are to be compared.")
    covariates = list(filter(None, (_name(experiment, name) for name in parse_list(adjust))))
    pair, subject = (_name(experiment, name) if name else None for name in (paired, unit))
    named = list(filter(None, [condition, pair, subject, *covariates]))
    table = every[every[named].notna().all(axis=1) & kept].infer_objects()
    level = _levels(table[condition], experiment.table.column(condition).dtype)
    others = [n for n in table if table[n].nunique() > 1 and n not in (condition, *covariates)]
    # As text. A blank is a value of its own, as is every specimen in the column with no name.
    text = table.map(format_label, na_action="ignore").assign(**{"": None}).T
    text = text.where(text.notna(), table.index.to_series(), axis=1).T
    # Weights and ages tie by chance. Numbers with no telling name must repeat throughout.
    has_subject = any(has_keyword(name, UNIT_KEYWORDS) for name in others)
    least = {n: 0.5 if _is_code(table[n]) else thresholds.THROUGHOUT + has_subject for n in others}
    unit = subject if unit else pair or _subject(text, least, level)
    paired = pair if paired else _pairing(text, least, level, unit)
    unit = subject if subject is not None else paired or unit
    owners = text.groupby([text[unit], level], observed=True).ngroup()
    units = pd.DataFrame({"level": level, "pair": text[paired] if paired else ""})
    units = units.groupby(owners).first()
    if paired and _spans(units["pair"], units["level"]).max() < 2:
        raise InputError(f"No {paired} has specimens of more than one {condition} to pair.")
    is_ordered = _as_numbers(table[condition]).dtype.kind in "iuf" and level.nunique() > 2
    sizes, is_first = units["level"].value_counts(), units["level"] == units["level"].min()
    is_slope = is_ordered and bool(min(sizes.median(), sizes.mean()) < thresholds.LEAST_OF_SEVERAL)
    naming = [unit, paired, *(n for n in experiment.by if has_keyword(n, SPECIMEN_KEYWORDS))]

    columns, coinciding, even, suspects = {}, [], [], {}
    for name in [*covariates, *(n for n in others if n not in naming)]:
        own = _as_numbers(table[name])
        is_measured = not _is_code(own) and own.nunique() > min(thresholds.MOST_CODES, len(own) / 2)
        coded = own.fillna(own.mean()) / own.std() if is_measured else _dummies(own)
        columns[name] = pd.DataFrame(coded, table.index).groupby(owners).mean().to_numpy()
        means = pd.DataFrame(columns[name]).groupby(units["level"], observed=True).mean()
        is_nested = not is_measured and _spans(own, level).max() == 1
        is_tied = is_nested or (not is_slope and (_spans(level, own) == 1).all())
        is_parted = not is_slope and _are_parted(columns[name], is_first, ~is_first)
        if (is_tied or (is_parted and not is_measured)) and name in covariates:
            raise InputError(f"{name!r} coincides with {condition!r}: do not adjust for it.")
        is_apart = is_measured and not is_slope and _is_apart(own, level)
        if is_apart or (is_tied and _spans(own, owners).mean() > 1.5):
            coinciding.append(name)
        elif is_tied or name in covariates or (adjust and not covariates):
            continue
        elif np.ptp(means, axis=0).max() < 1e-9:  # so it can explain nothing
            even.append(name)
        else:
            suspects[name] = thresholds.MEASURES_BEAR if is_measured else thresholds.CODES_BEAR
    roles = (condition, unit, paired, covariates, coinciding, even, suspects)
    blank = list(every.index.drop(table.index))
    return Design(*roles, blank, is_ordered, is_slope, owners, units, columns)


def _as_numbers(column: pd.Series) -> pd.Series:
    """Numbers such as 2.50 are kept as text while they may be names."""
    numbers = pd.to_numeric(column, errors="coerce") if column.dtype == object else column
    return numbers if numbers.nunique() == column.nunique() else column


def _are_parted(coded: FloatArray, one: BoolArray, other: BoolArray) -> bool:
    """Whether two sets of units have no value in common, of a column whose values they repeat."""
    own, others = ((coded[units] != 0).sum(axis=0) for units in (one, other))
    return not (own * others).any() and (own + others).max() > 1


def _is_apart(values: pd.Series, level: pd.Series) -> bool:
    """Whether no two levels overlap in a measurement. Numbers that count up are only names."""
    ends = values.groupby(level, observed=True).agg(["min", "max"]).sort_values("min").to_numpy()
    return bool((ends[1:, 0] > ends[:-1, 1]).all()) and np.ptp(values) + 1 != values.nunique()


def _name(experiment: Experiment, name: str) -> str:
    if str(name).casefold() == "none":
        return ""
    name = str(experiment.table.column(name).name)
    if name not in experiment.conditions:
        raise InputError(f"{name!r} varies within a specimen. Add it to `by`, to part them by it.")
    return name


def _levels(values: pd.Series, dtype: Any) -> pd.Series:
    """Numbers by size, and names in their categories' order or else with any control's first."""
    if values.dtype.kind in "iuf":
        text, levels = values.map("{:.12g}".format), values.sort_values().map("{:.12g}".format)
    else:
        text = values.map(format_label)
        leading = dtype.categories if getattr(dtype, "ordered", False) else []
        levels = [name for name in map(str, leading) if name in set(text)]
        levels += sorted(text, key=_control_first)
    if text.nunique() < 2:
        raise InputError(f"{values.name!r} is the same in every specimen that can be compared.")
    return text.astype(pd.CategoricalDtype(list(dict.fromkeys(levels)), ordered=True))


def _control_first(level: str) -> tuple:
    """A sort key: by how much of a name is a control's words, then by any amount in it."""
    words = re.findall(r"[^\W_]+", level := level.casefold())
    like_control = sum(word in thresholds.CONTROL_WORDS.split() for word in words) / (
        len(words) or 1
    )
    parts = re.split(r"(\d+(?:\.\d+)?) ?([^\W\d]*)", level)
    amounts = zip(parts[1::3], parts[2::3], strict=True)
    sizes = [float(number) * thresholds.AMOUNTS.get(unit, 1) for number, unit in amounts]
    return -like_control, parts[0], sizes, level


def _spans(column: pd.Series, other: pd.Series) -> pd.Series:
    """For each value of a column, how many of the other's it meets."""
    return other.groupby(column, observed=True).nunique()


def _dummies(column: pd.Series) -> FloatArray:
    return pd.get_dummies(column).to_numpy(float)


def _is_subject(name: Any) -> bool:
    return bool(has_keyword(name, UNIT_KEYWORDS)) or str(name).endswith(("ID", "_id", " id"))


def _is_code(column: pd.Series) -> bool:
    """Text, or numbers that are named as a subject's or a batch's."""
    is_named_so = _is_subject(column.name) or has_keyword(column.name, BATCH_KEYWORDS)
    return column.dtype.kind not in "iuf" or bool(is_named_so)


def _subject(table: pd.DataFrame, least: dict[str, float], level: pd.Series) -> str:
    """The column whose values hold several specimens of a level, for at `least` so many of them.

    Of several, it is the coarsest that leaves enough.
    """
    ranks = {}
    for name, own in table[list(least)].items():
        repeats = pd.concat([own, level], axis=1).duplicated(keep=False).mean()
        fewest = min(_spans(level, own).min(), thresholds.LEAST_UNITS)
        is_ample = fewest >= (thresholds.LEAST_UNITS if has_keyword(name, BATCH_KEYWORDS) else 2)
        is_nested = _spans(own, level).max() == 1 and repeats >= least[name] and is_ample
        if is_nested or (repeats and has_keyword(name, UNIT_KEYWORDS)):
            ranks[name] = (-fewest, not _is_subject(name), least[name], own.nunique())
    return min(ranks, key=ranks.__getitem__, default="")


def _pairing(table: pd.DataFrame, least: dict[str, float], level: pd.Series, unit: str) -> str:
    """The column whose values cross the levels, and are subjects or have one unit at each."""
    ranks = {}
    for name, own in table[list(least)].items():
        crosses, is_whole = own.map(_spans(own, level) > 1), _spans(table[unit], own).max() == 1
        n = own[crosses].nunique() * (crosses.mean() >= least[name] and is_whole)
        is_single = table[unit].groupby([own, level], observed=True).nunique().max() == 1
        is_plain = (
            is_single or (n >= thresholds.MANY_PAIRS and crosses.all())
        ) and level.duplicated().mean() > 0.5
        if n >= thresholds.LEAST_UNITS and (is_plain or _is_subject(name)):
            ranks[name] = (name != unit, not _is_subject(name), -n)
    return min(ranks, key=ranks.__getitem__, default="")
