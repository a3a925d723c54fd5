"""The few calls that only the notebooks use: picking their rows, and recording for the index.

A `folder` is given by a batch. With none, as in JupyterLab, nothing is recorded.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .clustering.grouping import Grouping
from .clustering.model import Model
from .clustering.sample_size import GroupRows
from .differential.results import Differences
from .differential.shares import Shares
from .experiment.coexpression import Coexpression
from .experiment.construction import find_specimens
from .experiment.experiment import Experiment
from .gating.assessment import Assessment
from .gating.sample_size import RowsNeeded
from .gating.sample_size_plan import Plan
from .gating.stage import select_control_rows
from .io.exporters import serialize_csv
from .io.table import Table, sample_rows
from .model_selection.bootstrap_lrt import Comparison
from .model_selection.power import Power
from .preprocessing.transform_selection import TransformSpec
from .report import records
from .report.summary import Summary
from .utils.validation import InputError

_EXAMPLE = "GAD_Int_Bright"


def pick_column(
    table: Table | Experiment,
    column: str | int,
    *,
    transform: str | None = None,
    n_rows: int = 0,
    seed: int | None = None,
) -> tuple[pd.Series, TransformSpec]:
    """A column as it was read, and the scale that is asked for it.

    Parameters
    ----------
    table : Table or Experiment
        Of an experiment, the parent's rows are taken.
    column : str or int
        If it is empty, the first; or GAD, in simulated synapses.
    transform : str, optional
        As in `choose_transform`.
    n_rows : int
        Take a sample of so many, or 0 for all.
    seed : int, optional
        Of that sample.

    Returns
    -------
    Series, and str or Transform
        The values are indexed by row.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.simulate_experiment(3, 300)
    >>> values, scale = al.pick_column(mice, "cd69", n_rows=100)
    >>> values.name, len(values), scale
    ('CD69', 100, 'auto')
    """
    experiment = _experiment(table, transform=transform, n_rows=n_rows or None, seed=seed)
    if column == "":
        is_example = experiment.table.is_simulated and _EXAMPLE in experiment.markers
        column = _EXAMPLE if is_example else experiment.markers.columns[0]
    values = sample_rows(experiment.pooled(column), n_rows, seed=experiment.settings.options.seed)
    return values, experiment.settings.get_transform_spec(str(values.name))


def pick_control(
    table: Table | Experiment, column: str | int, control: str | Sequence[str]
) -> pd.Series | None:
    """A column's values in a negative control.

    Parameters
    ----------
    table : Table or Experiment
        Of an experiment, the parent's rows are taken, if they are enough.
    column : str or int
        The marker.
    control : str or list
        The conditions that its rows meet.

    Returns
    -------
    Series or None
        None if there are no conditions.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.simulate_experiment(3, 300)
    >>> len(al.pick_control(mice, "CD69", "sample=mouse 1"))
    300
    """
    experiment = _experiment(table, control=control)
    name = str(experiment.table.column(column).name)
    settings = experiment.settings
    gate_set = experiment.compute_gate_set(settings.control_markers)
    mask = select_control_rows(gate_set, settings, name, experiment.select_assessed_rows(name))
    if mask is None:
        return None
    values = pd.Series(experiment.table.get_values(name), experiment.table.index, name=name)
    return values[mask].dropna()


def _experiment(table: Table | Experiment, **settings: Any) -> Experiment:
    return find_specimens(table, by=() if isinstance(table, Experiment) else "none", **settings)


def recorded_shares(experiment: Experiment, results: str) -> Shares | None:
    """Count with the gates and groups that a run has found already.

    The experiment's manual gates take precedence over the run's.

    Parameters
    ----------
    experiment : Experiment
        What `find_specimens` gave.
    results : str
        The run's `results.json`. Its groups are in the `model.json` beside it.

    Returns
    -------
    Shares or None
        None if there is no such file, or it lacks what the populations need.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.find_specimens(al.simulate_experiment(3, 300))
    >>> shares = al.recorded_shares(mice, "results.json") or al.shares(mice, groups=False)
    >>> shares.sentence
    'Shares of 2 populations in 6 specimens.'
    """
    if not (results and Path(results).exists()):
        return None
    recorded_gates = Summary.load(results).gated
    if any(g.specimens != experiment.specimens.keys for g in recorded_gates.values()):
        raise InputError("Those results are of other specimens.")
    experiment = experiment.restore_gates(recorded_gates)
    settings = experiment.settings
    has_same_parent = set(settings.parent_markers) <= set(experiment.stored_gates)
    markers = list(settings.ancestry if experiment.populations else recorded_gates)
    experiment = experiment.gate_markers(markers)
    model_path = Path(results).with_name("model.json")
    if model_path.exists() and (settings.has_cluster_filters or not experiment.populations):
        model = Model.load(model_path)
        labels_path = model_path.with_name("labels.npz")
        if has_same_parent and labels_path.exists():
            labels = np.load(labels_path)["group"]
        else:
            labels = model.predict(experiment)
        return Shares(experiment, markers, labels, model.membership)
    return Shares(experiment, markers) if markers and not settings.has_cluster_filters else None


def record_table(folder: str, table: Table) -> None:
    """Leave what was read, and what was assumed, for the index.

    Parameters
    ----------
    folder : str
        Given by a batch. If it is empty, as in JupyterLab, nothing is written.
    table : Table
        What `read_table` gave.

    Examples
    --------
    >>> import analysis_lib as al
    >>> import json, pathlib, tempfile
    >>> folder = tempfile.mkdtemp()
    >>> al.record_table(folder, al.simulate_experiment(1, 300))
    >>> json.loads(pathlib.Path(folder, "record.json").read_text())["sentence"]
    'Simulated data, not measurements: 600 rows of 2 markers.'
    """
    _write(folder, records.table_record(table))


def record_column(folder: str, assessment: Assessment, needed: RowsNeeded) -> None:
    """Leave a column's verdict, its gates and the rows that they take, for the index.

    Parameters
    ----------
    folder : str
        Given by a batch. If it is empty, as in JupyterLab, nothing is written.
    assessment : Assessment
        What `assess` gave.
    needed : RowsNeeded
        What `rows_needed` gave for it.

    Examples
    --------
    >>> import analysis_lib as al
    >>> import json, pathlib, tempfile
    >>> folder = tempfile.mkdtemp()
    >>> found = al.assess(al.simulate_experiment(1, 300).markers["CD4"], n_boot=19)
    >>> al.record_column(folder, found, al.rows_needed(found, n_sim=10))
    >>> json.loads(pathlib.Path(folder, "record.json").read_text())["verdict"]
    'separate'
    """
    _write(folder, records.column_record(assessment, needed))


def record_groups(
    folder: str,
    grouping: Grouping,
    test: Comparison | None,
    experiment: Experiment | None = None,
    needed: GroupRows | None = None,
    coexpression: Coexpression | None = None,
) -> None:
    """Leave the groups, the grid and test, the model and the labels, for the index.

    Parameters
    ----------
    folder : str
        Given by a batch. If it is empty, as in JupyterLab, nothing is written.
    grouping : Grouping
        What `find_groups` gave.
    test : LikelihoodRatioTest, SplitTest or None
        What `compare_components` gave.
    experiment : Experiment, optional
        With it, the groups are counted in each specimen.
    needed : optional
        What `rows_needed` gave for the grouping.
    coexpression : optional
        The result of `find_coexpression`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> import json, pathlib, tempfile
    >>> folder = tempfile.mkdtemp()
    >>> grouping = al.find_groups(al.simulate_experiment(1, 300).markers, ks=[1, 2, 3])
    >>> al.record_groups(folder, grouping, None)
    >>> json.loads(pathlib.Path(folder, "record.json").read_text())["n"]
    600
    """
    if _is_open(folder):
        groups = grouping.groups
        record = records.groups_record(grouping, test, needed, coexpression)
        if experiment and experiment.has_specimens:
            named = enumerate(groups.membership.names, 1)
            record["group_rows"] = {
                n: experiment.specimens.count_rows(groups.labels == i).tolist() for i, n in named
            }
        grouping.model.save(Path(folder, "model.json"))
        labels = groups.labels.astype(np.int16)
        np.savez(Path(folder, "labels.npz"), group=labels, probability=groups.probabilities)
        _write(folder, record)


def record_shares(folder: str, shares: Shares, *differences: Differences | None) -> None:
    """Leave the shares and medians, any comparisons, and each row's population, for the index.

    Parameters
    ----------
    folder : str
        Given by a batch. If it is empty, as in JupyterLab, nothing is written.
    shares : Shares
        What `shares` gave.
    *differences : Differences or None
        What its `compare` gave.

    Examples
    --------
    >>> import analysis_lib as al
    >>> import json, pathlib, tempfile
    >>> folder = tempfile.mkdtemp()
    >>> al.record_shares(folder, al.shares(al.simulate_experiment(3, 300), groups=False))
    >>> json.loads(pathlib.Path(folder, "record.json").read_text())["sentence"]
    'Shares of 2 populations in 6 specimens.'
    """
    if _is_open(folder):
        Path(folder, "medians.csv").write_bytes(
            serialize_csv(shares.join_conditions(shares.medians))
        )
        if shares.experiment.populations:
            shares.labels.to_frame().to_feather(Path(folder, "labels.arrow"))
        _write(folder, records.specimens_record(shares, sorted(filter(None, differences))))


def record_power(folder: str, power: Power, planned: Plan | None = None) -> None:
    """Leave a power curve, and any plan, for the index.

    Parameters
    ----------
    folder : str
        Given by a batch. If it is empty, as in JupyterLab, nothing is written.
    power : Power
        What `power` gave.
    planned : Plan, optional
        What `plan` gave.

    Examples
    --------
    >>> import analysis_lib as al
    >>> import json, pathlib, tempfile
    >>> folder = tempfile.mkdtemp()
    >>> one, two = al.Mixture([1], [0], [1]), al.Mixture([0.5, 0.5], [0, 4], [1, 1])
    >>> al.record_power(folder, al.power(one, two, [20, 40], n_sim=10))
    >>> len(json.loads(pathlib.Path(folder, "record.json").read_text())["table"])
    2
    """
    record = records.power_record(power)
    _write(folder, record | {"sentence": planned.sentence} if planned else record)


def _is_open(folder: str) -> bool:
    """False too when an executed notebook is run again, after its batch has finished."""
    return bool(folder) and Path(folder).is_dir() and not Path(folder, "outcome.json").exists()


def _write(folder: str, record: Mapping) -> None:
    if _is_open(folder):
        Path(folder, "record.json").write_text(json.dumps(record, allow_nan=False))
