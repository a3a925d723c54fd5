"""The two markers that cut a population, with their gates and the share in each quadrant."""

from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..differential.shares import Shares
from ..gating.filter_expressions import ROOT_POPULATION, Filters
from ..preprocessing.transform_selection import choose_transform
from ..utils.formatting import format_count, format_percentage
from ..utils.random_streams import subsample_rows
from .style import COLOURS, INK, as_text, new_plot
from .ticks import compute_ticks

_POINTS = 6000


def plot_quadrants(shares: Shares, ax: Axes | None) -> Figure | None:
    """A population's last two columns, in the rows that meet the rest. Siblings share a panel."""
    cuts: dict[tuple, tuple] = {}
    for own, parent, _ in shares.experiment.populations.values():
        last = {c.column.casefold(): c for c in own if c.column and c.operator != "="}
        if len(pair := list(last)[-2:]) == 2:
            rest = tuple(condition for condition in own if condition.column.casefold() not in pair)
            edges = frozenset(
                (name, last[name].value, last[name].operator == "bright") for name in pair
            )
            cuts.setdefault((parent, rest, edges), (parent, rest, tuple(map(last.get, pair))))
    if not cuts:
        return None
    across, down = min(len(cuts), 2), -(-len(cuts) // 2)
    alt = "The markers that cut each population, with their gates and each quadrant's share."
    plot, panels = new_plot(alt, len(cuts), across, size=(3.5 * across, 3.3 * down), ax=ax)
    for axes, cut in zip(panels, cuts.values(), strict=True):
        _draw(axes, shares, *cut)
    return plot


def _draw(axes: Axes, shares: Shares, parent: str, rest: Filters, pair: Filters) -> None:
    """A line for each specimen's gate. The shares count each row by its own."""
    experiment = shares.experiment
    signs = {"-": "+", "dim": "+", "<": ">=", "<=": ">"}
    pair = tuple(one._replace(operator=signs.get(one.operator, one.operator)) for one in pair)
    x, y = map(experiment.gate_set.evaluate, pair)
    rows = np.flatnonzero(
        (shares.apply_filters(shares.outcomes[parent], rest)[-1] > 0) & (x >= 0) & (y >= 0)
    )
    where = ", ".join(
        [parent] * (parent != ROOT_POPULATION or not rest) + [one.text for one in rest]
    )
    axes.set_title(fill(as_text(f"{where}: {format_count(len(rows), 'row')}", 80), 40), size=9)
    drawn, points = subsample_rows(rows if len(rows) else np.flatnonzero(x + y >= 0), _POINTS), []
    for one, name, line in zip(pair, "xy", (axes.axvline, axes.axhline), strict=True):
        cells = experiment.table.column(one.column)
        values, (limits,) = (
            cells.to_numpy(float)[drawn],
            experiment.gate_set.get_bounds(one).values(),
        )
        scale = choose_transform(values, experiment.settings.get_transform_spec(str(cells.name)))
        gates = scale.apply(np.unique(limits[~np.isnan(limits)]))
        for gate in gates:
            line(gate, color=COLOURS[1], lw=1, alpha=len(gates) ** -0.5)
        points.append(scale.apply(values))
        ends = np.append(np.quantile(points[-1], [0.002, 0.998]), gates)
        span = ends.min() - 0.12 * np.ptp(ends) - 1e-9, ends.max() + 0.12 * np.ptp(ends) + 1e-9
        ticks = compute_ticks(scale, *span, 5)
        getattr(axes, f"set_{name}ticks")(list(ticks), list(ticks.values()), size=8)
        axes.set(**{f"{name}lim": span, f"{name}label": as_text(cells.name, 30)})
    axes.plot(*(own[: len(rows)] for own in points), ".", ms=1.5, alpha=0.3, color=COLOURS[0])
    for corner, count in enumerate(np.bincount(x[rows] + 2 * y[rows], minlength=4)):
        right, top = corner % 2, corner // 2
        place: dict = {"ha": ("left", "right")[right], "va": ("bottom", "top")[top], "color": INK}
        share = format_percentage(count / max(len(rows), 1))
        axes.annotate(
            share, (0.02 + 0.96 * right, 0.02 + 0.96 * top), xycoords="axes fraction", **place
        )
