"""What more rows would show: rejection rates, and counts of groups."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter

from ..clustering.sample_size import GroupRows
from ..gating.sample_size import RowsNeeded
from ..model_selection.power import Power
from ..utils.validation import InputError
from .style import COLOURS, INK, add_legend, new_plot, plain_numbers


def plot_power(*curves: Power | RowsNeeded | GroupRows, ax: Axes | None = None) -> Figure | None:
    """Power and the false-positive rate with their intervals, a panel for each curve.

    Parameters
    ----------
    *curves : Power, or what `rows_needed` gave
        For a grouping's rows needed, it draws the number of groups against the rows.
    ax : Axes, optional
        Draw here, and not on a new figure.

    Returns
    -------
    Figure or None
        None if there is no curve.

    Examples
    --------
    >>> import analysis_lib as al
    >>> one, two = al.Mixture([1], [0], [1]), al.Mixture([0.5, 0.5], [0, 4], [1, 1])
    >>> figure = al.plot_power(al.power(one, two, [20, 40, 80], n_sim=20))
    """
    if len(curves) == 1 and isinstance(curves[0], GroupRows):
        return _plot_counts(curves[0], ax)
    shown = [curve for given in curves for curve in getattr(given, "curves", [given])]
    if not all(isinstance(curve, Power) for curve in shown):
        raise InputError("plot_power draws what power or rows_needed gives.")
    if not shown:
        return None
    rows, columns = -(-len(shown) // 2), min(len(shown), 2)
    alt = "Rejection rates against the number of rows. " + " ".join(c.sentence for c in shown)
    height, margins = 1.2 + 2.1 * rows, {"left": 0.11, "right": 0.96, "hspace": 0.55}
    margins |= {"bottom": 0.5 / height, "top": 1 - 0.65 / height}
    grid: dict = {"sharey": True, "gridspec_kw": margins}
    plot, panels = new_plot(alt, len(shown), columns, size=(7, height), ax=ax, **grid)
    for axes, curve in zip(panels, shown, strict=True):
        for rate, colour in zip(("power", "false_positive_rate"), COLOURS, strict=False):
            _draw_band(axes, curve.table, ["n", rate, f"{rate}_low", f"{rate}_high"], colour)
        axes.axhline(curve.alpha, color=INK, lw=0.8, ls="--", label=f"level {curve.alpha:g}")
        axes.axhline(curve.target, color=INK, lw=0.8, ls=":", label=f"{curve.target:.0%} power")
        axes.set(ylabel="tests that reject", ylim=(0, 1.03))
        axes.set_title(f"{curve.null.k} against {curve.alternative.k} components", size=10, y=1)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    for inner in panels[1::2]:
        inner.set_ylabel("")
    add_legend(panels[0], 4)
    return plot


def _plot_counts(needed: GroupRows, ax: Axes | None) -> Figure:
    plot, (axes,) = new_plot(f"Groups against the number of rows. {needed.sentence}", ax=ax)
    _draw_band(axes, needed.counts, ["rows", "groups", "fewest", "most"], COLOURS[0])
    axes.set(ylabel="groups found", ylim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    return plot


def _draw_band(axes: Axes, table: pd.DataFrame, names: list[str], colour: str) -> None:
    """`names` are the table's columns for the rows, the line, and the two ends of its band."""
    rows, line, low, high = (table[name] for name in names)
    style: dict = {"color": colour, "marker": "o", "ms": 4, "label": names[1].replace("_", " ")}
    sns.lineplot(x=rows, y=line, estimator=None, legend=False, ax=axes, **style)
    axes.fill_between(rows, low, high, color=colour, alpha=0.18, lw=0)
    axes.set(xscale="log", xlabel="rows")
    is_wide = rows.max() > 200 * rows.min()
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if is_wide else (1, 2, 5)))
    axes.xaxis.set_major_formatter(plain_numbers())
    axes.minorticks_off()
