"""The profile plot: each class's mean in every column."""

from itertools import cycle, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..mixture.interface import Fit
from ..model_selection.confidence_intervals import Intervals
from ..utils.formatting import format_count, format_percentage
from ..utils.validation import InputError
from .style import COLOURS, GREY, add_legend, as_text, new_plot

_MARKERS = "osD^v"  # a new one each time that the colours come round again


def plot_classes(
    fitted: Fit, intervals: Intervals | None = None, *, ax: Axes | None = None
) -> Figure:
    """Each class's means, with their `intervals` or, with none, a bar of one sd each way.

    Columns may be in unlike units, so each is shown in sds of all the classes together.

    Parameters
    ----------
    fitted : Fit
        What `fit` gave.
    intervals : Intervals, optional
        Of that fit.
    ax : Axes, optional
        Draw here, and not on a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> figure = al.plot_classes(al.fit(logs, 2))
    """
    if not isinstance(fitted, Fit):
        raise InputError(f"plot_classes takes what fit gives, not a {type(fitted).__name__}.")
    mixture, d = fitted.mixture, len(fitted.columns)
    means, bars = mixture.means, "± 1 sd of the class"
    ends = np.array([means - mixture.sds, means + mixture.sds])
    if intervals is not None:
        rows = intervals.table.query("parameter == 'mean'")
        if not np.array_equal(rows["estimate"], means.ravel()):
            raise InputError("These intervals are those of another fit.")
        ends = rows[["low", "high"]].to_numpy().T.reshape(ends.shape)
        bars = f"{100 * intervals.level:g}% interval of the mean"
    centre = np.average(means, 0, mixture.weights)
    unit = np.sqrt(np.average(mixture.sds**2 + (means - centre) ** 2, 0, mixture.weights))
    alt = f"Profiles of {fitted.k} classes over {format_count(d, 'column')}. {fitted.sentence}"
    figure, (axes,) = new_plot(alt, size=(min(max(7, 0.22 * d), 20), 4), ax=ax)
    axes.axhline(0, color=GREY, linewidth=0.8)
    styles = product(_MARKERS, COLOURS)
    for j, (weight, (marker, colour)) in enumerate(zip(mixture.weights, cycle(styles))):
        places = np.arange(d) + 0.3 * (j - (fitted.k - 1) / 2) / fitted.k
        label = f"class {fitted.class_sizes.index[j]} ({format_percentage(weight)})"
        axes.vlines(places, *(ends[:, j] - centre) / unit, color=colour, linewidth=1.5)
        profile = (means[j] - centre) / unit
        axes.plot(places, profile, color=colour, marker=marker, ms=4, lw=1, label=label)
    names = [as_text(name, 24) for name in fitted.columns]
    is_crowded = d * max(map(len, names)) > 70
    axes.set_xticks(range(d), names, rotation=90 if is_crowded else 0)
    axes.set(xlim=(-0.5, d - 0.5), ylabel="sds from the overall mean", xlabel=f"Bars: {bars}")
    add_legend(axes, min(fitted.k, 4))
    return figure
