"""Many columns: the BIC grid, and what the groups look like."""

import numpy as np
import pandas as pd
import scipy.linalg
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from ..clustering.grouping import Grouping
from ..experiment.experiment import Experiment
from ..model_selection.bic_grid import Grid
from ..utils.formatting import format_number
from ..utils.random_streams import subsample_rows
from ..utils.validation import InputError
from .positions import lay_out
from .style import (
    COLOURS,
    GREY,
    INK,
    PATCH,
    add_legend,
    as_text,
    draw_heatmap,
    new_plot,
    plain_numbers,
)

_POINTS = 8000


def plot_bic(grid: Grid | Grouping, *, ax: Axes | None = None) -> Figure:
    """BIC above the best, which is starred: bars for up to four covariance models, or else lines.

    The scale is logarithmic past 10.

    Parameters
    ----------
    grid : Grid or Grouping
        What `bic_grid` or `find_groups` gave.
    ax : Axes, optional
        Draw here, and not on a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> figure = al.plot_bic(al.bic_grid(logs, ks=[1, 2, 3]))
    """
    grid = grid.grid if isinstance(grid, Grouping) else grid
    plot, (axes,) = new_plot(f"BIC by k and covariance. {grid.sentence}", ax=ax, size=(7.5, 3.6))
    table, best = grid.table, grid.best
    table["bic"] -= best.bic
    kinds = list(table["covariance"].unique())
    lines: dict = {"x": "k", "y": "bic", "hue": "covariance", "errorbar": None, "ax": axes}
    lines["palette"] = sns.color_palette(COLOURS[:6], len(kinds))
    if are_few := len(kinds) <= 4:
        sns.barplot(table, native_scale=True, **lines)
    else:
        sns.lineplot(table, style="covariance", markers=True, ms=4, mew=0, lw=1, **lines)
    star = best.k + are_few * 0.8 * ((kinds.index(best.covariance) + 0.5) / len(kinds) - 0.5)
    axes.plot(star, 0, "*", ms=16, color=INK, mec="white", clip_on=False, zorder=5, label="best")
    axes.set_yscale("symlog", linthresh=10)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.set(xlabel="components", ylabel="BIC above the best\n(lower is better)", ylim=(0, None))
    axes.set_xlim(table["k"].min() - 0.6, table["k"].max() + 0.6)
    axes.yaxis.set_major_formatter(plain_numbers())
    add_legend(axes, 5 if are_few else 8, fontsize=9, columnspacing=1)
    return plot


def plot_profiles(grouping: Grouping, *, ax: Axes | None = None) -> Figure:
    """A heatmap of each marker's median in each group.

    Parameters
    ----------
    grouping : Grouping
        What `find_groups` gave.
    ax : Axes, optional
        Draw here, and not on a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import analysis_lib as al
    >>> grouping = al.find_groups(al.simulate_experiment(1, 300).markers, ks=[1, 2, 3])
    >>> figure = al.plot_profiles(grouping)
    """
    size = _heatmap_size(grouping, 0)
    plot, (axes,) = new_plot(_medians_in_words(grouping), ax=ax, size=size)
    _draw_medians(axes, grouping, list(grouping.medians.index))
    return plot


def plot_tree(grouping: Grouping) -> Figure:
    """The tree of groups beside their heatmap. Each split shows its valley depth.

    Parameters
    ----------
    grouping : Grouping
        What `find_groups` gave.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import analysis_lib as al
    >>> grouping = al.find_groups(al.simulate_experiment(1, 300).markers, ks=[1, 2, 3])
    >>> figure = al.plot_tree(grouping)
    """
    size = _heatmap_size(grouping, 2)
    alt = f"The tree of groups. {_medians_in_words(grouping)}"
    plot, (left, right) = new_plot(alt, 2, 2, size=size, width_ratios=[1, 2.2])
    splits, owners = grouping.tree.splits, grouping.model.membership.component_groups
    leaves = dict(np.c_[grouping.tree.cut(grouping.groups.n_groups), owners].tolist())
    order: list[int] = []

    def draw(node: int) -> tuple[float, float]:
        if node in leaves:
            order.append(leaves[node])
            return 0, len(order) - 0.5
        split = splits[node - len(owners)]
        (x0, y0), (x1, y1) = draw(split.left), draw(split.right)
        x, y, dip = min(x0, x1) - 1, (y0 + y1) / 2, 1 - split.valley_ratio
        line = "-" if split.is_separated else ":"
        left.plot([x0, x, x, x1], [y0, y0, y1, y1], color=INK, lw=0.7 + 1.5 * dip, ls=line)
        left.text(x, y, f"{dip:.0%}", size=7, ha="center", va="center", bbox=PATCH)
        return x, y

    root, _ = draw(2 * len(splits))
    _draw_medians(right, grouping, order)
    left.set(xlim=(root - 0.6, 0), ylim=right.get_ylim())
    left.set_title("valley depth", size=9)
    left.set_axis_off()
    return plot


def _heatmap_size(grouping: Grouping, extra_width: float) -> tuple[float, float]:
    if not isinstance(grouping, Grouping):
        raise InputError(f"This draws what find_groups gives, not a {type(grouping).__name__}.")
    groups, markers = grouping.medians.shape
    return min(4.2 + extra_width + 0.2 * markers, 14), 1.9 + 0.26 * groups


def _medians_in_words(grouping: Grouping) -> str:
    names = grouping.groups.table["name"]
    rows = [
        f"{name}: " + ", ".join(f"{marker} {format_number(value)}" for marker, value in row.items())
        for name, (_, row) in zip(names, grouping.medians.iterrows(), strict=True)
    ]
    return f"A heatmap of each group's medians. {'. '.join(rows)}."


def _draw_medians(axes: Axes, grouping: Grouping, order: list[int]) -> None:
    """Colours span the groups' medians and most rows."""
    table = grouping.table.set_index("group").loc[order]
    medians = grouping.model.transform(grouping.medians.loc[order])
    ends = grouping.sample.quantile([0.01, 0.99]).to_numpy()
    spanned = np.vstack([ends, medians])
    low, high = np.nanmin(spanned, axis=0), np.nanmax(spanned, axis=0)
    names = table["name"].map(lambda name: as_text(name, 40)) + np.where(table["sound"], "", " ?")
    shades = pd.DataFrame((medians - low) / (high - low + 1e-300))
    shades = shades.set_axis([f"{group}  {names[group]}" for group in order])
    bar = {"ticks": [0, 1], "location": "top", "fraction": 0.1 / (1 + len(order) / 4), "aspect": 25}
    draw_heatmap(axes, shades.set_axis(list(grouping.medians), axis=1), "viridis", 0, bar)
    axes.yaxis.tick_right()
    axes.tick_params("y", labelsize=8, labelrotation=0)
    axes.collections[0].colorbar.set_ticklabels(["dimmest rows", "brightest"], size=8)  # type: ignore[union-attr]


def plot_groups(grouping: Grouping, *, ax: Axes | None = None) -> Figure:
    """A sample of rows in the plane that best parts the groups, each numbered at its middle.

    Parameters
    ----------
    grouping : Grouping
        What `find_groups` gave.
    ax : Axes, optional
        Draw here, and not on a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import analysis_lib as al
    >>> grouping = al.find_groups(al.simulate_experiment(1, 300).markers, ks=[1, 2, 3])
    >>> figure = al.plot_groups(grouping)
    """
    rows = grouping.sample
    labels = grouping.sample_labels
    rows = rows.fillna(rows.groupby(labels).transform("median"))
    rows = ((rows - rows.median()) / rows.std()).fillna(0)
    shown = subsample_rows(np.arange(len(rows)), _POINTS)
    values, labels = rows.to_numpy()[shown], labels[shown]
    names = ["the mix of markers that best parts the groups", "the next best mix"]
    if values.shape[1] <= 2:
        names = [f"{as_text(name)} (sds from the median)" for name in rows] + [""]
        plane = np.column_stack([values, labels])[:, :2]
    else:
        values = values.clip(-3, 3)  # or one far-off group would take up the whole view
        middles = pd.DataFrame(values).groupby(labels).transform("mean").to_numpy()
        within = np.cov((values - middles).T) + 1e-3 * np.eye(values.shape[1])
        # The small identity term makes principal axes fill in where there are under three groups.
        between = np.cov(middles.T) + 1e-4 * np.cov(values.T) @ within
        plane = values @ scipy.linalg.eigh((between + between.T) / 2, within)[1][:, :-3:-1]
    alt = f"A scatter plot of rows, coloured by group. {grouping.sentence}"
    plot, (axes,) = new_plot(alt, ax=ax, size=(6.5, 4.8))
    (x, y), palette = plane.T, {g: COLOURS[(g - 1) % len(COLOURS)] for g in np.unique(labels)}
    dots: dict = {"s": 4 if len(plane) > 1500 else 14, "alpha": 0.5, "lw": 0, "rasterized": True}
    sns.scatterplot(x=x, y=y, hue=labels, palette=palette, legend=False, ax=axes, **dots)
    numbered: list[np.ndarray] = []
    room, halo = 0.05 * np.ptp(plane, axis=0), [withStroke(linewidth=3, foreground="white")]
    for group in np.unique(labels):
        place = np.median(plane[labels == group], axis=0)
        while any((np.abs(place - other) < room).all() for other in numbered):
            place[1] += room[1] / 2  # groups that this view does not part
        numbered.append(place)
        number = axes.text(place[0], place[1], str(group), ha="center", va="center", color=INK)
        number.set(size=13, weight="bold", path_effects=halo)
    axes.set(xlabel=names[0], ylabel=names[1])
    return plot


def plot_map(
    grouping: Grouping, experiment: Experiment, *, ax: Axes | None = None
) -> Figure | None:
    """Where each group's rows lie, in the first few specimens; nothing without positions.

    Parameters
    ----------
    grouping : Grouping
        What `find_groups` gave.
    experiment : Experiment
        What `find_specimens` gave.
    ax : Axes, optional
        Draw here, and not on a new figure.

    Returns
    -------
    Figure or None
        None if the table has no positions.

    Examples
    --------
    >>> import analysis_lib as al
    >>> cells = al.simulate_experiment(1, 300).markers
    >>> cells["X_centroid"], cells["Y_centroid"] = divmod(cells.index, 25)
    >>> slide = al.find_specimens(cells)
    >>> figure = al.plot_map(al.find_groups(slide), slide)
    """
    if not (layout := lay_out(experiment, grouping.labels > 0, 5 * _POINTS)):
        return None
    alt = f"A map of the rows, coloured by group. {grouping.sentence}"
    plot, (axes,) = new_plot(alt, ax=ax, size=(7, 1 + 6 * min(layout.height, 1)))
    labels, size = grouping.labels[layout.rows], np.clip(400 / np.sqrt(len(layout.rows)), 2, 6)
    for group, name in enumerate(grouping.groups.membership.names, 1):
        colour = COLOURS[group - 1] if group <= len(COLOURS) else GREY
        label = f"{group}  {as_text(name, 40)}" if group <= len(COLOURS) else ""
        x, y = layout.x[labels == group], layout.y[labels == group]
        axes.plot(x, y, ".", ms=size, mew=0, color=colour, label=label, rasterized=True)
    for name, left, top in layout.titles:
        axes.text(left, top, as_text(name, 24), size=8, va="top")
    axes.set(aspect="equal", ylim=(layout.height + 0.01, -0.01))
    axes.set_axis_off()
    add_legend(axes, 2, markerscale=12 / size, fontsize=8)
    return plot
