"""One column: its histogram with the fit, and the ladder of tests."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..gating.assessment import Assessment
from ..gating.column_summary import ColumnSummary
from ..mixture.interface import Fit
from ..mixture.model import Mixture
from ..model_selection.bootstrap_lrt import LikelihoodRatioTest
from ..model_selection.sequential_lrt import Selection
from ..preprocessing.transforms import Transform
from ..utils.arrays import Data, FloatArray, as_sample, choose_bin_count, select_fitted_values
from ..utils.formatting import format_count, format_number, format_pvalue
from ..utils.validation import InputError
from .style import COLOURS, GREY, INK, PATCH, add_legend, as_text, new_plot, plain_numbers
from .ticks import compute_ticks

_GROUP_FILLS = ("#BFC9D2", "#F0B990", "#9BD3C0", "#E3BBD1")


def plot_assessment(assessment: Assessment) -> Figure:
    """The histogram with linear and with log counts, the components, the groups and the gates.

    With specimens, it is that of the typical one, whose evidence the verdict gives.

    Parameters
    ----------
    assessment : Assessment
        What `assess` gave.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import analysis_lib as al
    >>> cd4 = al.simulate_experiment(1, 300).markers["CD4"]
    >>> figure = al.plot_assessment(al.assess(cd4))
    """
    column, gates = assessment.cleaned, assessment.gates_by_specimen[assessment.representative]
    transform = column.transform
    places = transform.apply([gate.position for gate in gates])
    mixture = column.density.mixture if assessment.skew_test else None
    alt = f"Histograms with linear and log counts. {assessment.sentence}"
    counts, piled, edges = _counts(column, places)
    plot, panels = _histograms(alt, counts, edges, mixture, places)
    if piled.any():
        _draw_piles(panels, counts, piled, edges)
    for gate in gates:
        is_soft = gate.kind not in ("valley", "given")
        label = f"{'soft gate' if is_soft else 'gate'} at {format_number(gate.position)}"
        if abs(gate.step) > 1:  # more entries would make the legend overlap the panel
            label = ""
        place, low, high = transform.apply(gate.coordinates)
        for axes in panels:
            axes.axvspan(low, high, color=COLOURS[1], alpha=0.12, lw=0)
            axes.axvline(place, color=COLOURS[1], ls=":" if is_soft else "-", label=label)
    label_in_own_units(panels[1], transform)
    name = as_text(" in ".join(filter(None, [assessment.column, assessment.representative])))
    panels[1].set_xlabel(name if transform.name == "none" else f"{name} (scale: {transform})")
    add_legend(panels[0], 3)
    return plot


def plot_fit(fitted: Fit, data: Data) -> Figure:
    """One column's histogram, with the components of a fit.

    Parameters
    ----------
    fitted : Fit
        What `fit` gave.
    data : array, Series or DataFrame
        The column that was fitted.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> figure = al.plot_fit(al.fit(logs["CD4"], 2), logs["CD4"])
    """
    if fitted.mixture.n_columns != 1:
        raise InputError("plot_fit draws one column; for many, use plot_groups.")
    rows = as_sample(select_fitted_values(data, fitted.columns)).values[:, 0]
    counts, edges = np.histogram(rows, choose_bin_count(len(rows)))
    plot, panels = _histograms(fitted.sentence, counts, edges, fitted.mixture, np.empty(0))
    panels[1].set_xlabel(as_text(fitted.columns[0]))
    add_legend(panels[0], 3)
    return plot


def _counts(column: ColumnSummary, gates: FloatArray) -> tuple[np.ndarray, np.ndarray, FloatArray]:
    """Counts of kept rows and of piled rows, and their edges on the column's scale.

    A far pile, such as a fill value, or an outlier is left out unless a gate sets it apart.
    """
    rows, reach = column.scaled, np.ptp(column.scaled) or np.inf
    piles = column.transform.apply(list(column.point_masses))
    outliers = column.transform.apply(column.outliers)
    low = -np.inf if (gates < rows[0]).any() else rows[0] - reach
    high = np.inf if (gates > rows[-1]).any() else rows[-1] + reach
    aside = np.append(piles, outliers)
    shown = np.append(aside[(aside >= low) & (aside <= high)], rows[[0, -1]])
    counts, edges = np.histogram(
        np.append(rows, outliers), choose_bin_count(len(rows)), (shown.min(), shown.max())
    )
    return counts, np.histogram(piles, edges, weights=list(column.point_masses.values()))[0], edges


def _draw_piles(
    panels: list[Axes], counts: FloatArray, piled: FloatArray, edges: FloatArray
) -> None:
    """Dark bars on top of the others. The upper panel cuts a tall one short, to show the rest."""
    at, tallest = piled > 0, (counts + piled).max()
    label = f"exact repeats: {format_count(piled.sum(), 'row')}"
    for axes in panels:
        width = np.diff(edges)[at]
        axes.bar(edges[:-1][at], piled[at], width, counts[at], align="edge", color=INK, label=label)
    panels[0].set_ylim(0, 1.1 * min(tallest, 2 * counts.max()))
    panels[1].set_ylim(0.6, 2 * tallest)


def _histograms(
    alt: str, counts: np.ndarray, edges: FloatArray, mixture: Mixture | None, gates: FloatArray
) -> tuple[Figure, list[Axes]]:
    margins = {"left": 0.13, "right": 0.96, "bottom": 0.1, "top": 0.87, "hspace": 0.08}
    shape: dict = {"sharex": True, "height_ratios": [3, 2], "gridspec_kw": margins}
    plot, panels = new_plot(alt, 2, size=(7, 4.8), **shape)
    bars = pd.DataFrame({"place": (edges[1:] + edges[:-1]) / 2, "rows": counts})
    bars["group"] = np.searchsorted(gates, bars["place"]) % len(_GROUP_FILLS)
    style: dict = {"bins": list(edges), "element": "step", "alpha": 1, "lw": 0, "legend": False}
    style["palette"] = dict(enumerate(_GROUP_FILLS))
    grid = np.linspace(edges[0], edges[-1], 600)
    for axes in panels:
        sns.histplot(bars, x="place", weights="rows", hue="group", ax=axes, **style)
        if mixture:
            total = counts.sum() * (edges[1] - edges[0]) * np.exp(mixture.logpdf(grid))
            parts = total[:, None] * mixture.predict_proba(grid)
            first, *_ = axes.plot(grid, parts, color=COLOURS[0], lw=0.9, ls="--")
            first.set_label(format_count(mixture.k, "component"))
            axes.plot(grid, total, color=INK, lw=1.3, label="their sum")
    panels[0].set(xlabel="", ylabel="rows", ylim=(0, 1.1 * counts.max()))
    panels[1].set(ylabel="rows, log scale", yscale="log", ylim=(0.6, 2 * counts.max()))
    for axes in panels:
        axes.yaxis.set_major_formatter(plain_numbers())
    panels[1].minorticks_off()
    return plot, panels


def label_in_own_units(axes: Axes, transform: Transform, most: int = 8) -> None:
    ticks = compute_ticks(transform, *axes.get_xlim(), most)
    axes.set_xticks(list(ticks), list(ticks.values()))


def plot_test(test: LikelihoodRatioTest, *, ax: Axes | None = None) -> Figure:
    """The null distribution, and where the data's statistic falls.

    Parameters
    ----------
    test : LikelihoodRatioTest
        What `lrt` gave.
    ax : Axes, optional
        Draw here, and not on a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> figure = al.plot_test(al.lrt(logs["CD4"], 1, 2, n_boot=99))
    """
    if not isinstance(test, LikelihoodRatioTest):
        raise InputError(
            "Only a bootstrap test has a null distribution to draw; a split test has none."
        )
    plot, (axes,) = new_plot(f"The null distribution. {test.sentence}", ax=ax, size=(7, 2.6))
    _draw_nulls(axes, [test])
    return plot


def plot_selection(selection: Selection | Assessment | None) -> Figure | None:
    """Each step's null distribution and p-value, with BIC beside them; nothing for None.

    Parameters
    ----------
    selection : Selection, Assessment or None
        What `select_k` or `assess` gave.

    Returns
    -------
    Figure or None
        None if there is no ladder of tests.

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> figure = al.plot_selection(al.select_k(logs["CD4"], max_k=3, n_boot=19))
    """
    if isinstance(selection, Assessment):
        selection = selection.selection
    if selection is None:
        return None
    alt = f"Null distributions of each test, and BIC against k. {selection.sentence}"
    height = max(2.4, 0.8 + 0.45 * len(selection.tests))
    margins = {"left": 0.18, "right": 0.97, "wspace": 0.35, "bottom": 0.55 / height, "top": 0.95}
    grid: dict = {"width_ratios": [2, 1], "gridspec_kw": margins}
    plot, (nulls, axes) = new_plot(alt, 2, 2, size=(7, height), **grid)
    _draw_nulls(nulls, selection.tests)
    bics = pd.Series({fit.k: fit.bic for fit in selection.fits})
    sns.lineplot(bics - bics.min(), estimator=None, color=COLOURS[0], marker="o", ax=axes)
    axes.plot(selection.k_bic, 0, marker="*", ms=13, color=COLOURS[1], clip_on=False)
    axes.set(xlabel="components", ylabel="BIC above the best", yscale="symlog", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(plain_numbers())
    axes.minorticks_off()
    return plot


def _draw_nulls(axes: Axes, tests: Sequence[LikelihoodRatioTest]) -> None:
    """A histogram for each test, one under another. The data's statistic is marked on it."""
    end = 1.4 * max(float(test.null_distribution.max(initial=1)) for test in tests)
    names = []
    for row, test in enumerate(tests):
        counts, edges = np.histogram(test.null_distribution, 35, (0, end))
        axes.stairs(row - 0.85 * counts / counts.max(), edges, baseline=row, fill=True, color=GREY)
        axes.vlines(test.statistic, row, row - 0.85, color=COLOURS[1], zorder=3)
        label = f"data: {format_number(test.statistic)}" + " →" * (test.statistic > end)
        axes.text(end, row - 0.4, label, ha="right", size=9, color=COLOURS[1], bbox=PATCH, zorder=4)
        pvalue = format_pvalue(test.pvalue, len(test.null_distribution))
        names.append(f"{test.k0} v {test.k1}: p {pvalue}")
    axes.set_yticks(np.arange(len(tests)) - 0.3, names, size=9)
    axes.set(xlim=(0, end), ylim=(len(tests) - 1, -1))
    axes.set_xlabel("statistic, in samples simulated from the smaller fit")
