"""A histogram whose gates can be dragged, and clouds of points that follow them.

All that the script needs is worked out here, so that it only looks up and draws.
"""

import base64
from typing import Any

import numpy as np
import pandas as pd

from ..experiment.experiment import Experiment
from ..gating.assessment import Assessment
from ..gating.column_summary import ColumnSummary
from ..gating.gates import Gates, count_above, get_primary_gate
from ..plotting.positions import lay_out
from ..plotting.ticks import compute_ticks
from ..preprocessing.transform_selection import choose_transform
from ..preprocessing.transforms import Transform
from ..utils.arrays import BoolArray, FloatArray, choose_bin_count
from ..utils.random_streams import subsample_rows
from .html import TEMPLATES, Html, outline

_STOPS, _MOST_EXACT_VALUES, _MOST_COUNTS = 501, 2000, 200_000
_MOST_IN_PAIR, _MOST_IN_MAP = 6000, 30_000
_CLASSES = 8


def show_gates(assessment: Assessment, experiment: Experiment | None = None) -> Html:
    """The column's histogram, where a gate can be dragged or typed to see the share beyond it.

    With specimens, it moves one's gate or all of them.

    Parameters
    ----------
    assessment : Assessment
        What `assess` gave.
    experiment : Experiment, optional
        That which the column came from. With it, a table with positions gets a map.

    Returns
    -------
    Html
        It shows itself in a notebook.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.find_specimens(al.simulate_experiment(3, 300))
    >>> "mouse 6" in repr(al.show_gates(mice.assess("CD69")))
    True
    """
    axis, samples = _Axis.of(assessment), assessment.samples
    values = assessment.pooled.values
    most = min(_MOST_EXACT_VALUES, _MOST_COUNTS // len(samples))
    # Of a specimen with too many distinct values, one more than that is enough to tell.
    distinct = np.unique([x for own in samples.values() for x in np.unique(own)[: most + 1]])
    is_exact = len(distinct) <= most
    # Dragged gates land on stops, and typed ones are mostly round, so those are counted.
    typed = [float(f"{stop:.2g}") for stop in axis.stops]
    knots = distinct if is_exact else np.unique([*axis.stops, *typed])
    specimens, paths = [], []
    for name, gates in assessment.gates_by_specimen.items():
        own = samples.get(name, values[:0])
        places, proposed = _main_first(gates), _main_first(assessment.automatic_gates[name])
        specimens.append(
            {
                "name": name,
                "gates": places,
                "proposed": proposed,
                "kind": main.kind if (main := get_primary_gate(gates)) else "",
                "hasManualGate": any(gate.kind == "given" for gate in gates),
                "rows": len(own),
                "aboveGates": count_above(own, places + proposed).tolist(),
                "upToKnots": np.diff(np.searchsorted(own, knots, "right"), prepend=0).tolist(),
            }
        )
        paths.append(axis.outline(assessment.pooled, samples.get(name, values)))
    model = {
        "column": assessment.column,
        "side": assessment.side,
        "specimens": specimens,
        "stops": axis.stops.tolist(),
        "knots": knots.tolist(),
        "isExact": is_exact,
    }
    layout = experiment and lay_out(experiment, _select_rows(assessment, experiment), _MOST_IN_MAP)
    cloud = None
    if experiment and layout:
        cloud = _cloud(
            assessment, experiment, axis, layout.rows, layout.x, layout.y / layout.height
        )
    return _render("editor", model=model, paths=paths, ticks=axis.ticks, layout=layout, cloud=cloud)


def _select_rows(assessment: Assessment, experiment: Experiment) -> BoolArray:
    return experiment.select_assessed_rows(assessment.column, len(assessment.filters))


def _main_first(gates: Gates) -> list[float]:
    return [gate.position for gate in sorted(gates, key=lambda g: (g.step < 0, abs(g.step)))]


def show_partner(assessment: Assessment, experiment: Experiment, *, gate: bool = True) -> Html:
    """The column against the marker that tells most about it, with both gates.

    Parameters
    ----------
    assessment : Assessment
        What `assess` gave.
    experiment : Experiment
        What `find_specimens` gave.
    gate : bool
        Find the other marker's gate. A report has it from that marker's page, and so passes False.

    Returns
    -------
    Html
        It shows itself in a notebook.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.find_specimens(al.simulate_experiment(3, 300))
    >>> "CD4" in repr(al.show_partner(mice.assess("CD69"), mice))
    True
    """
    column = assessment.column
    places = experiment.specimens.split_rows(_select_rows(assessment, experiment))
    rows = np.concatenate([subsample_rows(own, _MOST_IN_PAIR // len(places) + 1) for own in places])
    own = experiment.table.get_values(column)[rows]
    sample = experiment.markers.iloc[rows[:: len(rows) // 3000 + 1]]
    sample = sample.drop(columns=column, errors="ignore").loc[:, lambda frame: frame.nunique() > 1]
    if sample.empty:
        return Html("<p>There is no other marker.</p>")
    partner = _most_telling(own[:: len(rows) // 3000 + 1], assessment.gates, sample)
    other = experiment.table.get_values(partner)[rows]
    scale = choose_transform(other, experiment.settings.get_transform_spec(partner))
    x, y = _Axis.of(assessment), _Axis(scale, np.nanquantile(scale.apply(other), [0.001, 0.999]))
    gates = experiment.assess(partner).gates if gate else ()
    cloud = _cloud(assessment, experiment, x, rows, x.along(own), 1 - y.along(other))
    cloud |= {"partner": partner, "partnerStops": y.stops.tolist(), "partnerGates": gates}
    return _render("partner", cloud=cloud, across=x.ticks, up=y.ticks, parted=len(places) > 1)


def _most_telling(values: FloatArray, gates: tuple[float, ...], others: pd.DataFrame) -> str:
    """By mutual information with the side of the gates or, if there are none, with the values."""
    seen = np.isfinite(values)
    edges = gates or np.quantile(values[seen], np.arange(1, _CLASSES) / _CLASSES)
    own = np.searchsorted(edges, values[seen])
    # Classes are finer towards the top, where rare positives lie.
    ranks = others[seen].rank(pct=True).fillna(0).to_numpy()
    classes = np.searchsorted([0.125, 0.25, 0.5, 0.75, 0.875, 0.95, 0.985], ranks)

    def information(other: np.ndarray) -> float:
        both = np.bincount(own * _CLASSES + other, minlength=(own.max() + 1) * _CLASSES) + 1e-9
        both = both.reshape(-1, _CLASSES) / both.sum()
        return float((both * np.log(both / np.outer(both.sum(axis=1), both.sum(axis=0)))).sum())

    return str(others.columns[np.argmax([information(other) for other in classes.T])])


class _Axis:
    """Evenly spaced stops on a column's scale, each a short number in its own units."""

    def __init__(self, transform: Transform, span: FloatArray) -> None:
        low, high = span if span[1] > span[0] else (span[0] - 0.5, span[0] + 0.5)
        self._transform, self._low, self._width = transform, low, high - low
        exact = transform.invert(np.linspace(low, high, _STOPS))
        digits = np.ceil(-np.log10(np.maximum(np.gradient(exact), 1e-300))).astype(int)
        self.stops = np.sort(list(map(round, exact.tolist(), digits.tolist(), strict=True)))
        self.ticks = {
            100 * (place - low) / (high - low): label
            for place, label in compute_ticks(transform, low, high, 6).items()
        }

    @classmethod
    def of(cls, assessment: Assessment) -> _Axis:
        """Debris on the side that is not sought would squeeze the rest, so it is cut short."""
        transform, span = assessment.transform, assessment.axis_limits
        shown = np.append(
            np.quantile(assessment.pooled.values, [0.01, 0.99]), assessment.table["gate"]
        )
        low, high = transform.apply([shown.min(), shown.max()])
        if assessment.side == "high":
            span[0] = max(span[0], low - 0.25 * (high - low))
        else:
            span[1] = min(span[1], high + 0.25 * (high - low))
        return cls(transform, span)

    def along(self, values: FloatArray) -> FloatArray:
        return (self._transform.apply(values) - self._low) / self._width

    def outline(self, column: ColumnSummary, values: FloatArray) -> str:
        """A tall pile is cut short, to show the rest."""
        edges = self._low + self._width * np.linspace(0, 1, choose_bin_count(len(values)) + 1)
        counts = column.compute_histogram(values, edges)
        return outline(counts.clip(max=5 * max(np.sort(counts)[-3], 1)))


def _cloud(
    assessment: Assessment,
    experiment: Experiment,
    axis: _Axis,
    rows: np.ndarray,
    x: FloatArray,
    y: FloatArray,
) -> dict[str, Any]:
    """Four 16-bit numbers a point: across, down, along the column's own axis, and its specimen."""
    along = axis.along(experiment.table.get_values(assessment.column)[rows])
    owners = (experiment.codes[rows] + 1) * (tuple(assessment.samples) == experiment.names)
    points = np.column_stack([np.clip([x, y, along], 0, 1).T * 65535, owners])
    packed = points[np.isfinite(points).all(axis=1)].astype("<u2")
    return {"column": assessment.column, "points": base64.b64encode(packed.tobytes()).decode()}


def _render(macro: str, **parts: Any) -> Html:
    return Html(str(getattr(TEMPLATES.get_template("gates.html").module, macro)(**parts)))
