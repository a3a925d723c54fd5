"""`find_specimens`: an experiment from a table and its settings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..gating.filter_expressions import (
    ROOT_POPULATION,
    Filter,
    Population,
    parse_filters,
    parse_populations,
)
from ..gating.serialization import read_gate_cache
from ..gating.settings import GatingSettings
from ..io.column_roles import Role
from ..io.paths import Files
from ..io.reader import read_table
from ..io.sheets import read_populations
from ..io.specimens import Specimens, assign_specimens, factorize_columns
from ..io.table import Table
from ..preprocessing.transform_selection import TransformSpecs
from ..preprocessing.transforms import Transform
from ..utils.arrays import Data
from ..utils.names import parse_list, parse_literal
from ..utils.validation import InputError
from .experiment import Experiment
from .source import open_table

# The parameters that may name a column, which must then be read
COLUMN_PARAMETERS = ["by", "within", "control", "populations", "compare", "paired", "adjust"]
COLUMN_PARAMETERS += ["unit", "label_column"]
_SOURCE_PARAMETERS = ("columns", "reading", "simulated_rows", "seed", "cache", "example")
_GATING_PARAMETERS = (
    "by",
    "within",
    "populations",
    "side",
    "control",
    "transform",
    "cofactor",
    "n_rows",
    "n_boot_skew",
    "seed",
)
_SELECTION_PARAMETERS = ("max_k", "alpha", "n_boot")
# All that `find_specimens` applies from `settings`
NOTEBOOK_PARAMETERS = (
    *_SOURCE_PARAMETERS,
    *_GATING_PARAMETERS,
    *_SELECTION_PARAMETERS,
    "own_gates",
)
_PARAMETER_TYPES = (
    str,
    int,
    float,
    list,
    tuple,
    Mapping,
    os.PathLike,
    np.number,
    Transform,
    NoneType,
)


def find_specimens(
    table: Data | Experiment | Files,
    *,
    by: str | Sequence[str] = (),
    within: str | Sequence[str] = (),
    populations: Any = None,
    gates: Mapping[str, Any] | None = None,
    side: str | None = None,
    control: str | Sequence[str] | Data | None = None,
    transform: TransformSpecs | None = None,
    cofactor: float | None = None,
    n_rows: int | None = None,
    n_boot_skew: int | None = None,
    seed: int | None = None,
    cache: str = "",
    settings: Mapping[str, Any] | None = None,
) -> Experiment:
    """Split a table into specimens, and define a parent population in each.

    These settings apply in every call that receives the experiment.

    Parameters
    ----------
    table : Table, DataFrame, AnnData, path or Experiment
        An experiment gets the further settings, but its specimens and parent cannot change. With
        `settings`, "" gives simulated data.
    by : str or list
        The columns that identify specimens. By default they are inferred; "none" pools all rows.
    within : str or list
        Filters such as `CD4+`, `CD56 dim` or `label=T cell`.
    populations : dict, path or str, optional
        As in `shares`.
    gates : dict, optional
        Manual gates: `{"CD4": 800}` for all specimens, or `{"CD4": {"mouse 3": 900}}` for some.
    side, transform, cofactor, n_rows, n_boot_skew, seed
        As in `assess`.
    control : str, list or DataFrame, optional
        Filters that select a negative control, or its values.
    cache : str
        Set by a batch, as in `open_table`. The gates of its earlier pages are then reused.
    settings : dict, optional
        A notebook's parameters by name, instead of all other arguments. It may also have those of
        `open_table`. Its key for `gates` is `own_gates`.

    Returns
    -------
    Experiment
        With the specimens' `.names` and `.conditions`, the `.parent`, and `.assess`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.simulate_experiment(3, 300)
    >>> al.find_specimens(mice, within="CD4+").names[:2]
    ('mouse 1', 'mouse 2')
    >>> al.find_specimens("", settings={"simulated_rows": 50}).markers.shape
    (50, 96)
    """
    options = {"side": side, "control": control, "transform": transform, "cofactor": cofactor}
    options |= {"n_rows": n_rows, "n_boot_skew": n_boot_skew, "seed": seed}
    if settings is not None:
        has_options = any(value is not None for value in options.values())
        if by or within or populations or gates or cache or has_options:
            raise InputError("`settings` cannot be combined with other arguments.")
        return _open_experiment(table, settings)
    if not isinstance(table, Experiment):
        table = make_experiment(read_table(table), parse_list(by))
    elif parse_list(by) and assign_specimens(table.table, parse_list(by)).by != table.by:
        raise InputError("This experiment has its specimens already; give `by` with the table.")
    experiment = _add_filters(table, within, populations).configure(gates, **options)
    return experiment.restore_gates(read_gate_cache(cache)) if cache else experiment


def _add_filters(experiment: Experiment, within: Any, populations: Any) -> Experiment:
    """Return `experiment` with these arguments of `find_specimens`, unless they are empty."""
    table = experiment.table
    within = parse_filters(within, table)
    populations = read_populations(parse_literal(populations))
    if not within and not populations:
        return experiment
    settings = experiment.settings
    if within and settings.within not in ((), within):
        raise InputError("This experiment has its parent already; give `within` with the table.")

    if not populations:
        populations = settings.populations
    elif isinstance(populations, Mapping):
        # `group=` refers to a cluster, unless a column of that name varies within specimens.
        names = {name.casefold() for name in table.left_out if name not in experiment.conditions}
        populations = parse_populations(populations, table, has_clusters="group" not in names)
    elif isinstance(populations, str):
        table, populations = _make_label_populations(table, populations)
    else:
        raise InputError(
            '`populations` must be like {"T": ["CD3+"]}, a file, or a column of labels.'
        )

    # A column that is compared for equality has labels, and is no marker.
    filters = [*within, *(item for value in populations.values() for item in value.filters)]
    labels = {term.column for item in filters for term in item.iter_terms() if term.operator == "="}
    if label_markers := [name for name in table.markers if name in labels]:
        table = table.move_to_metadata(label_markers, Role.LABEL)
    within = within or settings.within
    settings = replace(settings, markers=table.markers, within=within, populations=populations)
    return Experiment(table, experiment.specimens, settings)


def _make_label_populations(table: Table, column: str) -> tuple[Table, dict[str, Population]]:
    """Return `table` with `column` as categorical metadata, and a population for each label."""
    values = table.column(column)
    name = str(values.name)
    _, labels = factorize_columns([values], len(values), "populations")
    if name in table.markers:
        table = table.move_to_metadata([name], Role.LABEL)
    table = table.add_metadata({name: values.astype("category")}, table.left_out[name])
    populations = {}
    for label in labels:
        key = f"{label} (label)" if label == ROOT_POPULATION else label
        populations[key] = Population((Filter(f"{name}={label}", name, "=", label),))
    return table, populations


def _open_experiment(data: Any, namespace: Mapping[str, Any]) -> Experiment:
    """Return the experiment of `data` and the notebook parameters in `namespace`."""

    parameters = {name: namespace.get(name) for name in (*NOTEBOOK_PARAMETERS, *COLUMN_PARAMETERS)}
    for name, value in parameters.items():
        if not isinstance(value, _PARAMETER_TYPES):
            raise InputError(
                f"`{name}` in `settings` is of type {type(value).__name__}, which is no notebook "
                "parameter. Rename that variable, or pass the arguments by name."
            )

    def select(*names: str) -> dict[str, Any]:
        return {name: parameters[name] for name in names if parameters[name] is not None}

    if not isinstance(data, Experiment):
        keep = list(select(*COLUMN_PARAMETERS).values())
        data = open_table(data, keep=keep, **select(*_SOURCE_PARAMETERS))
    elif any(select("columns", "reading").values()):
        raise InputError("`columns` and `reading` cannot apply: this table is read already.")
    gates = parameters["own_gates"]
    experiment = find_specimens(data, gates=gates, **select(*_GATING_PARAMETERS, "cache"))
    if "max_k" not in namespace:  # `n_boot` then belongs to another test
        return experiment
    configured = experiment.configure(**select(*_SELECTION_PARAMETERS))
    return replace(configured, stored_gates=experiment.stored_gates)


def make_experiment(
    table: Table, by: Sequence[str] = (), specimen_labels: ArrayLike | None = None
) -> Experiment:
    """Return `table` with specimens by the columns `by`, or by one of `specimen_labels` a row."""
    if specimen_labels is None:
        specimens = assign_specimens(table, by)
    else:
        labels = pd.Series(np.asarray(specimen_labels), name="specimens")
        row_count = len(table.markers)
        if len(labels) != row_count:
            raise InputError(f"`specimens` has {len(labels):,} labels for {row_count:,} rows.")
        codes, names = factorize_columns([labels], row_count)
        specimens = Specimens(
            by=(), is_inferred=False, names=names, codes=codes, conditions=pd.DataFrame()
        )
    constants = [name for name in table.markers if name in [*specimens.conditions, *specimens.by]]
    if constants:
        table = table.move_to_metadata(constants, Role.SPECIMEN_CONSTANT)
    return Experiment(table, specimens, GatingSettings(table.markers))
