"""`Model`: the transforms, mixture and clusters that label a table, and their JSON file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..io import migrations
from ..io.reader import read_table
from ..io.serialization import deserialize_transform, read_versioned_json, serialize_transform
from ..io.specimens import assign_specimens
from ..io.table import Table
from ..mixture.interface import Fit
from ..mixture.model import Mixture
from ..preprocessing.transforms import Transform
from ..utils.arrays import (
    Data,
    FloatArray,
    get_markers,
    is_anndata,
    select_fitted_frame,
    select_fitted_values,
)
from ..utils.formatting import format_count, format_percentage
from ..utils.parallel import map_in_threads
from ..utils.result import Result
from ..utils.validation import InputError
from .aligned_rows import AlignedRows
from .blank_rows import BlankRule
from .cluster_labels import Groups, Membership
from .serialization import (
    deserialize_blank_rule,
    deserialize_membership,
    deserialize_mixture,
    serialize_blank_rule,
    serialize_membership,
    serialize_mixture,
)

FORMAT_VERSION = 3
_CHUNK_ROWS = 20_000


@runtime_checkable
class ExperimentLike(Protocol):
    """An `Experiment`, which is defined in a later package."""

    @property
    def aligned_rows(self) -> AlignedRows: ...


def _read_rows(data: Data | ExperimentLike | AlignedRows) -> tuple[Any, AlignedRows | None]:
    """Return `data` and None; or, if it has specimens or a parent, its table and aligned rows."""
    if isinstance(data, ExperimentLike):
        data = data.aligned_rows
    if isinstance(data, AlignedRows):
        return data.table, data
    if isinstance(data, pd.DataFrame | Table | str | Path) or is_anndata(data):
        table = read_table(data)
        specimens = assign_specimens(table)
        if len(specimens.names) > 1:
            return table, AlignedRows(table, specimens, specimens.codes >= 0, list(table.markers))
        return table, None
    return data, None


def apply_transforms(
    data: Data, transforms: dict[str, Transform], limits: FloatArray | None = None
) -> FloatArray:
    """Return the transformed columns. A row with a value outside `limits` is all NaN."""
    values = select_fitted_values(data, tuple(transforms))
    if limits is not None:
        values = np.where(np.isfinite(values), values, np.nan)
        values[((values < limits[0]) | (values > limits[1])).any(axis=1)] = np.nan
    pairs = zip(transforms.values(), values.T, strict=True)
    return np.column_stack([transform.apply(column) for transform, column in pairs])


@dataclass(frozen=True, eq=False, repr=False)
class Model(Result):
    """The transforms, the mixture and its clusters, which suffice to label another table."""

    transforms: dict[str, Transform]  # by column, in the mixture's order
    mixture: Mixture
    membership: Membership
    limits: FloatArray | None = None  # for outliers; without them, all complete rows are labelled
    blank_rule: BlankRule = BlankRule()
    old_cofactors: dict[str, float] | None = None  # only in format 1: those that its run recorded

    @classmethod
    def from_fit(
        cls, fitted: Fit, groups: Groups, transforms: dict[str, Transform] | None = None
    ) -> Model:
        """Return a model of your own fit.

        Parameters
        ----------
        fitted : Fit
            The result of `fit`.
        groups : Groups
            The result of `merge_components` for it.
        transforms : dict, optional
            From `choose_transforms`: those that were applied before the fit.

        Examples
        --------
        >>> import analysis_lib as al
        >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
        >>> fitted = al.fit(logs, 2)
        >>> al.Model.from_fit(fitted, al.merge_components(fitted, logs)).mixture.k
        2
        """
        by_name = {name: transforms[name] if transforms else Transform() for name in fitted.columns}
        return cls(by_name, fitted.mixture, groups.membership)

    def transform(self, data: Data) -> FloatArray:
        """Return the model's columns on the scale of its mixture.

        Parameters
        ----------
        data : DataFrame or Table
            In the columns' original units.

        Examples
        --------
        >>> import analysis_lib as al
        >>> cells = al.simulate_experiment(1, 300).markers
        >>> model = al.find_groups(cells).model
        >>> model.transform(cells).shape
        (600, 2)
        """
        rows = select_fitted_frame(data, tuple(self.transforms))
        return apply_transforms(self._convert_units(rows, data), self.transforms)

    def _convert_units(self, rows: pd.DataFrame, source: Data) -> pd.DataFrame:
        """Return `rows` in the units that a model of format 1 was fitted in."""
        if self.old_cofactors is None:
            return rows
        pairs = zip(self.transforms.values(), self.mixture.means.T, strict=True)
        max_mean = max(np.abs(transform.invert(means)).max() for transform, means in pairs)
        return migrations.convert_to_model_units(
            rows, max_mean, self.old_cofactors, get_markers(source)
        )

    def apply(self, data: Data | ExperimentLike | AlignedRows) -> Groups:
        """Label every row of a table in its original units. Columns are found by name.

        If it has several specimens, their peaks are aligned first. Of an experiment, only the
        parent's rows are labelled.

        Parameters
        ----------
        data : DataFrame, Table or Experiment
            In the columns' original units.

        Returns
        -------
        Groups
            With `.labels` and `.probabilities`.

        Examples
        --------
        >>> import analysis_lib as al
        >>> cells = al.simulate_experiment(1, 300).markers
        >>> model = al.find_groups(cells).model
        >>> len(model.apply(cells).labels)
        600
        """
        table, aligned_rows = _read_rows(data)
        columns = list(self.transforms)
        # A column that is metadata here, such as a binary call, may have been a fitted marker.
        metadata_names = [name for name in columns if name in getattr(table, "left_out", ())]
        source = table.markers.join(table.others[metadata_names]) if metadata_names else table
        is_aligned = aligned_rows and self.old_cofactors is None  # format 1 had no alignment
        if is_aligned and set(columns) <= set(table.markers):
            frame = table.markers[columns]  # without a copy, as an experiment may be large
        else:
            frame = select_fitted_frame(source, tuple(columns))
        unaligned = self._convert_units(frame, source).set_axis(pd.RangeIndex(len(frame)))
        labels = np.zeros(len(frame), np.int32)
        probabilities = np.zeros(len(frame))
        mixture = self.mixture
        predict_proba = mixture.predict_proba if self.limits is None else mixture.marginal_proba

        def label_chunk(start: int) -> None:
            rows = unaligned.iloc[start : start + _CHUNK_ROWS]
            if aligned_rows:
                rows = aligned_rows.get_chunk(start, start + _CHUNK_ROWS)
                rows = rows.join(table.others[metadata_names])
            raw_rows = unaligned.iloc[rows.index] if aligned_rows else rows
            X = apply_transforms(rows if is_aligned else raw_rows, self.transforms, self.limits)
            X[self.blank_rule.match_rows(raw_rows)] = np.nan
            assignment = self.membership.assign_rows(predict_proba(X))
            labels[rows.index], probabilities[rows.index] = assignment

        list(map_in_threads(label_chunk, range(0, len(frame), _CHUNK_ROWS)))
        return Groups.from_labels(labels, probabilities, self.membership, frame)

    def predict(self, data: Data | ExperimentLike) -> NDArray[np.intp]:
        """Return each row's cluster, as in `apply`.

        Parameters
        ----------
        data : DataFrame, Table or Experiment
            In the columns' original units.

        Examples
        --------
        >>> import analysis_lib as al
        >>> cells = al.simulate_experiment(1, 300).markers
        >>> model = al.find_groups(cells).model
        >>> int(model.predict(cells).min())
        1
        """
        return self.apply(data).labels

    def logpdf(self, data: Data) -> FloatArray:
        """Return the log densities on the transformed scale.

        Parameters
        ----------
        data : DataFrame or Table
            In the columns' original units.

        Examples
        --------
        >>> import analysis_lib as al
        >>> cells = al.simulate_experiment(1, 300).markers
        >>> model = al.find_groups(cells).model
        >>> model.logpdf(cells).shape
        (600,)
        """
        return self.mixture.logpdf(self.transform(data))

    def to_sklearn(self) -> Any:
        """Return the mixture as a scikit-learn estimator, which takes `model.transform(data)`.

        Examples
        --------
        >>> import analysis_lib as al
        >>> cells = al.simulate_experiment(1, 300).markers
        >>> model = al.find_groups(cells).model
        >>> model.to_sklearn().predict(model.transform(cells)).shape
        (600,)
        """
        return self.mixture.to_sklearn()

    def save(self, path: str | Path) -> None:
        """Write the model as JSON.

        Parameters
        ----------
        path : path
            The file to write.

        Examples
        --------
        >>> import analysis_lib as al
        >>> import tempfile
        >>> path = tempfile.mkdtemp() + "/stored.json"
        >>> cells = al.simulate_experiment(1, 300).markers
        >>> model = al.find_groups(cells).model
        >>> model.save(path)
        """
        document = {
            "format": "mixcount model",
            "format_version": FORMAT_VERSION,
            "transforms": {name: serialize_transform(t) for name, t in self.transforms.items()},
            **serialize_mixture(self.mixture),
            **serialize_membership(self.membership),
            **serialize_blank_rule(self.blank_rule),
            "limits": self.limits,
            "old_cofactors": self.old_cofactors,
        }
        Path(path).write_text(json.dumps(document, default=np.ndarray.tolist), encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Model:
        """Open a model that any release saved.

        Parameters
        ----------
        path : path
            From `save`, or a run's `model.json`.

        Examples
        --------
        >>> import analysis_lib as al
        >>> import tempfile
        >>> path = tempfile.mkdtemp() + "/stored.json"
        >>> cells = al.simulate_experiment(1, 300).markers
        >>> model = al.find_groups(cells).model
        >>> model.save(path)
        >>> list(al.Model.load(path).transforms)
        ['CD4', 'CD69']
        """
        document = read_versioned_json(path, "mixcount model", FORMAT_VERSION)
        if document["format_version"] == 1:
            run = migrations.read_format_1_results(Path(path))
            document["old_cofactors"] = migrations.extract_cofactors(run) or {}
        try:
            records = document["transforms"]
            transforms = {name: deserialize_transform(item) for name, item in records.items()}
            mixture = deserialize_mixture(document, list(transforms))
            membership = deserialize_membership(document, list(transforms))
            blank_rule = deserialize_blank_rule(document)
            limits = document.get("limits") and np.array(document["limits"], float)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{Path(path).name} is an incomplete model ({error}).") from None
        if mixture.means.shape != (len(membership.component_groups), len(transforms)):
            raise InputError(f"{Path(path).name} is an incomplete model: its parts do not match.")
        old_cofactors = document.get("old_cofactors")
        return cls(transforms, mixture, membership, limits, blank_rule, old_cofactors)

    @property
    def sentence(self) -> str:
        return (
            f"A model of {format_count(len(self.membership.names), 'group')} "
            f"({format_count(self.mixture.k, 'component')}) "
            f"in {format_count(len(self.transforms), 'column')}."
        )

    def _format_table(self) -> pd.DataFrame:
        shares = np.bincount(self.membership.component_groups, self.mixture.weights)[1:]
        table = {"name": self.membership.names, "share": list(map(format_percentage, shares))}
        return pd.DataFrame(table, pd.RangeIndex(1, len(shares) + 1, name="group")).reset_index()
