"""Where the rows lie in the tissue, for tables that say."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..experiment.experiment import Experiment
from ..io.column_roles import Role
from ..io.table import Table
from ..utils.arrays import BoolArray, FloatArray
from ..utils.random_streams import subsample_rows

_MOST_TILES = 6


class Layout(NamedTuple):
    """A tile for each of the first few specimens. All is 1 wide, and y runs down, as in images."""

    rows: NDArray
    x: FloatArray
    y: FloatArray
    height: float
    titles: list[tuple[str, float, float]]  # a specimen, and its tile's corner


def position_columns(table: Table) -> list[str]:
    """The x and y columns, a centroid's if there are several; empty if there are none."""
    names = [name for name, role in table.left_out.items() if role is Role.POSITION]
    names = [name for name in names if table.others[name].dtype.kind in "iuf"]
    for name in sorted(names, key=lambda name: "cent" not in name.casefold()):
        for letter in re.finditer("[xX]", name):
            partner = (
                name[: letter.start()] + {"x": "y", "X": "Y"}[letter[0]] + name[letter.end() :]
            )
            if partner in names:
                return [name, partner]
    return []


def lay_out(experiment: Experiment, chosen: BoolArray, most_rows: int) -> Layout | None:
    if not (columns := position_columns(experiment.table)):
        return None
    x, y = map(experiment.table.get_values, columns)
    places = experiment.specimens.split_rows(chosen & np.isfinite(x) & np.isfinite(y))
    shown = [(name, own) for name, own in zip(experiment.names, places, strict=True) if len(own)]
    if not (shown := shown[:_MOST_TILES]):
        return None
    side = max(max(np.ptp(x[own]), np.ptp(y[own])) for _, own in shown) or 1.0
    across, margin = (1, 0.0) if len(shown) == 1 else (2 + (len(shown) > 4), 0.1)
    tall = max(np.ptp(y[own]) for _, own in shown) / side * (1 - margin) + margin
    parts, titles = [], []
    for tile, (name, own) in enumerate(shown):
        left, top = tile % across / across, tile // across * tall / across
        rows, unit = subsample_rows(own, most_rows // len(shown)), (1 - margin) / side / across
        along, down = (x[rows] - x[own].min()) * unit, (y[rows] - y[own].min()) * unit
        parts.append((rows, left + along, top + margin / across + down))
        if experiment.has_specimens:
            titles.append((name, left, float(top)))
    rows, xs, ys = (np.concatenate(part) for part in zip(*parts, strict=True))
    return Layout(rows, xs, ys, max(float(ys.max()), 0.1), titles)
