"""`Table`: markers, metadata, and diagnostics on how they were read."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..utils.arrays import BoolArray, FloatArray, get_markers
from ..utils.diagnostics import Code, Diagnostic
from ..utils.formatting import format_count
from ..utils.names import select_columns
from ..utils.random_streams import subsample_frame
from ..utils.result import Result
from ..utils.validation import InputError, check_integer
from .column_roles import Role
from .duplicate_rows import find_duplicate_rows

_PROVENANCE_KEY = "mixcount"


@dataclass(frozen=True, eq=False, repr=False)
class Table(Result):
    """The result of `read_table`: `markers`, metadata in `others`, and `notes` on the reading."""

    markers: pd.DataFrame  # float64, with NaN for a missing value
    others: pd.DataFrame  # the metadata columns, for the same rows
    name: str
    left_out: dict[str, Role] = field(default_factory=dict)  # the role of each metadata column
    read_diagnostics: Sequence[Diagnostic] = ()
    requested_markers: Sequence[str] = ()  # those that `columns` names, without patterns
    unselected_markers: Sequence[str] = ()  # in the file, but excluded by `columns`
    file_column: str = ""  # for several files, the metadata column that names each row's file
    index: pd.Index | None = None  # of the DataFrame that was read, or AnnData's `obs_names`
    is_fcs: bool = False  # read from one FCS data set, in linear units
    is_simulated: bool = False

    def __post_init__(self) -> None:
        record_provenance(self.markers, self.requested_markers, is_fcs=self.is_fcs)

    @cached_property
    def is_duplicate_row(self) -> BoolArray:
        """A mask of the rows that are copies of earlier rows, and so not independent evidence."""
        return find_duplicate_rows(self.markers)

    @property
    def sentence(self) -> str:
        n_rows, n_markers = self.markers.shape
        source = "Simulated data, not measurements" if self.is_simulated else self.name
        return f"{source}: {format_count(n_rows, 'row')} of {format_count(n_markers, 'marker')}."

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """Those from reading, the most severe first; then the metadata and the missing values."""
        diagnostics = sorted(self.read_diagnostics, key=lambda diagnostic: -diagnostic.severity)
        if self.left_out:
            diagnostics.append(Diagnostic(Code.METADATA_COLUMNS, {"columns": self.left_out}))
        counts = {name: int((~np.isfinite(column)).sum()) for name, column in self.markers.items()}
        counts = {name: count for name, count in counts.items() if count}
        if counts:
            diagnostics.append(Diagnostic(Code.MISSING_VALUES, {"counts": counts}))
        return diagnostics

    @property
    def notes(self) -> tuple[str, ...]:
        """The message of each of `diagnostics`."""
        return tuple(diagnostic.format_message() for diagnostic in self.diagnostics)

    @property
    def ids(self) -> pd.DataFrame:
        """The metadata columns that identify rows."""
        roles = (Role.ID, Role.ROW_NUMBER, Role.TEXT, Role.LABEL)
        return self.others[[name for name, role in self.left_out.items() if role in roles]]

    def column(self, name: str | int) -> pd.Series:
        """Return one marker or metadata column, matching `name` in any letter case.

        Parameters
        ----------
        name : str or int
            The column's name.

        Returns
        -------
        Series

        Examples
        --------
        >>> import analysis_lib as al
        >>> mice = al.simulate_experiment(3, 300)
        >>> mice.column("cd4").name
        'CD4'
        """
        matches = select_columns([name], list(self.markers), list(self.others))
        if len(matches) > 1:
            raise InputError(
                f"{name!r} matches {len(matches)} columns; name one, such as {matches[0]!r}."
            )
        frame = self.markers if matches[0] in self.markers else self.others
        return frame[matches[0]]

    def get_values(self, name: str) -> FloatArray:
        """Return the values of a numeric marker or metadata column."""
        column = self.column(name)
        if column.dtype.kind not in "biuf":
            raise InputError(f"The column {column.name!r} does not hold numbers.")
        return column.to_numpy(float)

    def add_diagnostics(self, *diagnostics: Diagnostic) -> Table:
        """Return a table that also has `diagnostics`."""
        return replace(self, read_diagnostics=(*self.read_diagnostics, *diagnostics))

    def add_metadata(self, columns: Mapping[str, Any], role: Role) -> Table:
        """Return a table with these metadata `columns`, which replace any of the same name."""
        metadata = self.others.copy(deep=False)
        for name, values in columns.items():
            metadata[name] = values
        return replace(self, others=metadata, left_out=self.left_out | dict.fromkeys(columns, role))

    def move_to_metadata(self, names: Sequence[str], role: Role) -> Table:
        """Return a table in which the markers in `names` are metadata with this `role`."""
        remaining = {name: column for name, column in self.markers.items() if name not in names}
        if not remaining:
            raise InputError(f"No marker is left: each is {role}.")
        table = self.add_metadata({name: self.markers[name] for name in names}, role)
        return replace(table, markers=pd.DataFrame(remaining, copy=False))


class Provenance(NamedTuple):
    """What is known of a DataFrame that holds the markers of a `Table`."""

    markers: Sequence[str] = ()  # these need no further classification or checks
    requested_markers: Sequence[str] = ()
    is_fcs: bool = False


def record_provenance(
    markers: pd.DataFrame, requested_markers: Sequence[str] = (), *, is_fcs: bool = False
) -> None:
    """Record in `markers` that each of its columns is a marker.

    `load` returns a plain DataFrame, so only its `attrs` can carry the user's choice of columns to
    the next call. They hold one string, because pandas copies them deeply in every operation.
    """
    provenance = Provenance(list(markers), requested_markers, is_fcs)
    markers.attrs = {_PROVENANCE_KEY: json.dumps(provenance._asdict())}


def get_provenance(data: object) -> Provenance:
    """Return what `record_provenance` recorded in `data`, or the defaults."""
    attributes = getattr(data.markers if isinstance(data, Table) else data, "attrs", {})
    return Provenance(**json.loads(attributes.get(_PROVENANCE_KEY, "{}")))


def sample_rows(markers: pd.DataFrame, n_rows: int | None, *, seed: int = 0) -> pd.DataFrame:
    """Return rows drawn without replacement, in their original order.

    Parameters
    ----------
    markers : DataFrame or Table
        The rows to draw from.
    n_rows : int or None
        The number to draw. All rows are returned if it is 0, None or more than there are.
    seed : int
        The random seed.

    Returns
    -------
    DataFrame
        With the rows' original index.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.simulate_experiment(3, 300)
    >>> al.sample_rows(mice.markers, 10).shape
    (10, 2)
    """
    check_integer("n_rows", n_rows or 0, 0, 10**12)
    markers = get_markers(markers)
    return subsample_frame(markers, n_rows or len(markers), seed)
