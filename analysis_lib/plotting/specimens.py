"""An experiment: each specimen's histogram and gate, and shares by condition."""

from collections.abc import Iterator
from itertools import islice
from textwrap import fill

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from ..differential.results import Differences
from ..differential.shares import Shares
from ..gating.assessment import Assessment
from ..gating.filter_expressions import ROOT_POPULATION
from ..gating.gates import ALL_SPECIMENS
from ..gating.specimen_gates import SpecimenGates
from ..utils.arrays import FloatArray
from ..utils.validation import InputError
from .column import label_in_own_units
from .quadrants import plot_quadrants
from .style import COLOURS, GREY, INK, as_text, new_plot

_MOST_PANELS = 12
_Panel = tuple[str, pd.DataFrame, dict[str, float]]  # its title, its dots, and each level's mean


def plot_specimens(
    gated: SpecimenGates | Assessment | Shares | None, *, ax: Axes | None = None
) -> Figure | None:
    """A histogram for each specimen, with its gates; nothing for None. Orange ones borrow.

    For what `shares` gave, it plots each pair of markers that cuts a named population or, if none
    does, the histograms of the first three markers.

    Parameters
    ----------
    gated : Assessment, SpecimenGates, Shares or None
        One column's gates, or what `shares` gave.
    ax : Axes, optional
        Draw here, and not on a new figure.

    Returns
    -------
    Figure or None
        None if there is nothing to draw.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.find_specimens(al.simulate_experiment(3, 300))
    >>> figure = al.plot_specimens(mice.assess("CD69"))
    """
    if isinstance(gated, Assessment):
        if ALL_SPECIMENS in gated.samples:
            raise InputError("This column was assessed without specimens; use plot_assessment.")
        gated = SpecimenGates.from_assessment(gated)
    if isinstance(gated, Shares) and (pairs := plot_quadrants(gated, ax)):
        return pairs
    shown = gated.clearest(None, 3) if isinstance(gated, Shares) else [gated] if gated else []
    if not (shown := shown[: 1 if ax else 3]):
        return None
    n, sentences = len(shown[0].specimens), " ".join(own.sentence for own in shown)
    alt = f"A histogram for each specimen, with its gate. {sentences}"
    size = 7, min(1 + n * (0.3 if n <= 12 else 0.19), 40)
    plot, panels = new_plot(alt, len(shown), len(shown), ax=ax, size=size, sharey=True)
    for axes, own in zip(panels, shown, strict=True):
        _draw_ridges(axes, own, 8 // len(shown))
    return plot


def _draw_ridges(axes: Axes, gated: SpecimenGates, ticks: int) -> None:
    n, scale = len(gated.specimens), gated.transform
    roots = np.sqrt(gated.histograms)
    tops = 0.95 * roots / np.maximum(roots.max(axis=1, keepdims=True), 1)
    edges = np.linspace(gated.axis_limits[0], gated.axis_limits[1], tops.shape[1] + 1).repeat(2)
    shapes = [np.c_[edges, np.pad(own.repeat(2), 1) - place] for place, own in enumerate(tops)]
    fills = ["#F0B990" if flag else "#9FB3C4" for flag in gated.flags]
    axes.add_collection(PolyCollection(shapes, facecolors=fills, linewidths=0))
    bases = -np.array([gated.specimens.index(row["specimen"]) for row in gated.records])
    axes.vlines(
        scale.apply([row["gate"] for row in gated.records]), bases, bases + 1, color=INK, lw=1.2
    )
    axes.set(xlim=gated.axis_limits, ylim=(1 - n, 1), xlabel=as_text(gated.column))
    named = np.arange(0, n, n // 200 + 1)
    axes.set_yticks(0.4 - named, [as_text(gated.specimens[i], 24) for i in named], size=8)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    label_in_own_units(axes, scale, ticks)


def plot_shares(found: Shares | Differences | None) -> Figure | None:
    """A panel for each of up to 12 populations, with a dot for each specimen and a bar at the mean.

    From `compare`, the dots are the units that were tested, by condition, and the bars are the
    means in its table. The clearest differences come first, and lines join pairs. Nothing for None,
    or for one specimen.

    Parameters
    ----------
    found : Shares, Differences or None
        What `shares` or its `compare` gave.

    Returns
    -------
    Figure or None
        None if there is nothing to draw.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.simulate_experiment(3, 300)
    >>> figure = al.plot_shares(al.shares(mice, groups=False).compare("condition"))
    """
    if found is None or (isinstance(found, Shares) and not found.experiment.has_specimens):
        return None
    every = _of_shares(found) if isinstance(found, Shares) else _of_differences(found)
    if not (shown := list(islice(every, _MOST_PANELS))):
        return None
    levels = list(shown[0][1]["level"].cat.categories)
    across = min(len(shown), 3 if len(levels) < 6 else 2)
    down = -(-len(shown) // across)
    alt = f"A dot for each specimen. {found.sentence}"
    plot, panels = new_plot(alt, len(shown), across, size=(min(7, 3.5 * across), 0.3 + 2.2 * down))
    for axes, (title, own, means) in zip(panels, shown, strict=True):
        _draw_dots(axes, own, np.array([means.get(level, np.nan) for level in levels]))
        axes.set_title(fill(as_text(title, 52), 26), size=9)
        turn = 40 if len(levels) * max(map(len, levels)) > 72 / across else 0
        named = range(0, len(levels), len(levels) // 12 + 1)
        names = [as_text(levels[place], 16) for place in named]
        axes.set_xticks(named, names, rotation=turn, ha="right" if turn else "center")
        if getattr(found, "of", "shares") == "shares":
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    if isinstance(found, Differences):
        plot.supxlabel(as_text(found.design.condition), size=10)
    return plot


def _of_shares(found: Shares) -> Iterator[_Panel]:
    for name, own in found.table.groupby("population", sort=False)["share"]:
        dots = pd.DataFrame({"value": own, "level": "all specimens", "pair": ""})
        yield str(name), dots.astype({"level": "category"}), {"all specimens": own.mean()}


def _of_differences(found: Differences) -> Iterator[_Panel]:
    for outcome, row in found.ranked.iterrows():
        own, others = found.design.units.assign(value=found.values[outcome]), found.contrasts
        # With dropouts or covariates, another contrast starts elsewhere, so its bar would mislead.
        others = others[(others.index == outcome) & np.isclose(others["at_first"], row["at_first"])]
        means = dict(others[["second", "at_second"]].to_numpy())
        used = own[found.design.complete(own["value"].notna().to_numpy())]
        of = f", of {row.get('parent')}" * (row.get("parent", ROOT_POPULATION) != ROOT_POPULATION)
        yield found.name(row) + of, used, means | {row["first"]: row["at_first"]}


def _draw_dots(axes: Axes, own: pd.DataFrame, means: FloatArray) -> None:
    places, is_paired = own["level"].cat.codes, own["pair"].ne("").any()
    spread = own.groupby(places).cumcount() * 0.618 % 1 - 0.5
    for _, pair in own.sort_values("level").groupby("pair") if is_paired else ():
        axes.plot(places[pair.index], pair["value"], color=GREY, lw=0.8)
    axes.hlines(means, np.arange(len(means)) - 0.3, np.arange(len(means)) + 0.3, color=INK, lw=1.2)
    sideways = 0 if is_paired else 0.4 * spread
    style: dict = {"s": 20, "color": COLOURS[0], "alpha": 0.8, "clip_on": False, "zorder": 3}
    sns.scatterplot(x=places + sideways, y=own["value"], ax=axes, **style)
    axes.set(xlim=(-0.6, len(means) - 0.4), xlabel="", ylabel="")
    axes.tick_params(labelsize=8)
    axes.locator_params(axis="y", nbins=4)
