"""A table at a glance: each column's distribution, and their correlations."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..io.reader import read_markers
from ..io.table import sample_rows
from ..preprocessing.transform_selection import TransformSpecs, choose_transforms, parse_transforms
from ..preprocessing.transform_selection import transform as transformed
from ..utils.arrays import Data, as_frame
from ..utils.formatting import format_number
from .style import COLOURS, as_text, draw_heatmap, new_plot

_ROWS_TO_DRAW = 20_000
_MOST_COLUMNS = 120


def describe_columns(markers: Data, transform: TransformSpecs = "auto") -> pd.DataFrame:
    """Each column's missing values, range and scale, formatted for reading.

    Parameters
    ----------
    markers : DataFrame, array or Table
        In their own units.
    transform : str or dict
        A scale's name, as in `choose_transform`, or scales by column.

    Returns
    -------
    DataFrame
        A row for each column.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.simulate_experiment(3, 300)
    >>> al.describe_columns(mice)["transform"].tolist()
    ['log', 'log']
    """
    markers = as_frame(read_markers(markers))
    transforms = choose_transforms(sample_rows(markers, 5 * _ROWS_TO_DRAW), transform).values()
    rows = []
    for (name, column), own in zip(markers.items(), transforms, strict=True):
        finite = column[np.isfinite(column)]
        figures = map(format_number, (finite.min(), finite.median(), finite.max()))
        rows.append((name, len(column) - len(finite), *figures, str(own)))
    return pd.DataFrame(rows, columns=["column", "missing", "least", "median", "most", "transform"])


def _to_draw(markers: Data, transform: TransformSpecs) -> pd.DataFrame:
    frame = as_frame(read_markers(markers))
    specs = parse_transforms(list(frame), transform, None)
    sample = sample_rows(frame.iloc[:, :_MOST_COLUMNS], _ROWS_TO_DRAW)
    return transformed(sample, specs).replace([np.inf, -np.inf], np.nan)


def plot_distributions(
    markers: Data, transform: TransformSpecs = "auto", *, ax: Axes | None = None
) -> Figure:
    """A small histogram of each of the first 120 columns, transformed, from up to 20,000 rows.

    Parameters
    ----------
    markers : DataFrame, array or Table
        In their own units.
    transform : str or dict
        A scale's name, as in `choose_transform`, or scales by column.
    ax : Axes, optional
        Draw here, and not on a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import analysis_lib as al
    >>> figure = al.plot_distributions(al.simulate_synapses(200).table.filter(like="GAD"))
    """
    shown = _to_draw(markers, transform)
    across = min(shown.shape[1], 4)
    down = -(-shown.shape[1] // across)
    # One set of axes holds them all: a hundred subplots would take seconds to lay out.
    alt = f"Histograms of {shown.shape[1]} columns."
    plot, (axes,) = new_plot(alt, ax=ax, size=(7, 0.2 + 0.95 * down))
    for place, (name, column) in enumerate(shown.items()):
        left, bottom = place % across, -(place // across)
        ends = tuple(column.quantile([0.0005, 0.9995]).fillna(0))
        counts = np.histogram(column.dropna(), 50, ends)[0]
        heights, edges = bottom + 0.68 * counts / counts.max(initial=1), np.linspace(0, 0.9, 51)
        axes.stairs(heights, left + edges, baseline=bottom, fill=True, color=COLOURS[0])
        axes.text(left, bottom + 0.73, as_text(name, 26), size=8)
    axes.set(xlim=(0, across), ylim=(0.95 - down, 0.95))
    axes.set_axis_off()
    return plot


def plot_correlations(
    markers: Data, transform: TransformSpecs = "auto", *, ax: Axes | None = None
) -> Figure:
    """Correlations of the first 120 columns, transformed, from up to 20,000 rows.

    Parameters
    ----------
    markers : DataFrame, array or Table
        In their own units.
    transform : str or dict
        A scale's name, as in `choose_transform`, or scales by column.
    ax : Axes, optional
        Draw here, and not on a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import analysis_lib as al
    >>> figure = al.plot_correlations(al.simulate_synapses(200).table.filter(like="GAD"))
    """
    shown = _to_draw(markers, transform)
    side = float(np.clip(2.5 + 0.3 * shown.shape[1], 3.5, 7 if shown.shape[1] <= 40 else 11))
    alt = f"A heatmap of correlations between {shown.shape[1]} columns."
    plot, (axes,) = new_plot(alt, ax=ax, size=(side, 0.85 * side))
    bar = {"label": "correlation", "shrink": min(1, 24 / shown.shape[1])}
    draw_heatmap(axes, shown.corr().rename(index=as_text), "RdBu_r", -1, bar)
    return plot
