"""The interface between the readers of file formats and column selection."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...utils.diagnostics import Diagnostic
from ..column_roles import Role
from ..column_types import classify_head, to_fields
from .number_format import NumberFormat
from .options import ReadOptions, check_size

type NamesByIndex = dict[int, str]

_HEAD_ROWS = 1000


@dataclass(frozen=True)
class Source:
    """A table whose columns are known from its first rows, and are read on demand."""

    header: list[str] | None
    roles: list[Role]  # provisional, one for each column
    # Reads two sets of columns: the first as float64, and the second as they are stored.
    read_columns: Callable[[NamesByIndex, NamesByIndex], tuple[pd.DataFrame, pd.DataFrame]]
    number_format: NumberFormat
    diagnostics: Sequence[Diagnostic]
    aliases: Mapping[str, int] = field(default_factory=dict)  # alternative names of columns
    is_fcs: bool = False
    verified_markers: Collection[str] = ()  # from an earlier `read_table`
    row_labels: pd.Index | None = None  # a DataFrame's index, or AnnData's `obs_names`
    close: Callable[[], None] = lambda: None  # releases any file that `read_columns` needs


def make_frame_source(
    frame: pd.DataFrame,
    options: ReadOptions,
    *,
    diagnostics: Sequence[Diagnostic] = (),
    roles: Mapping[int, Role] = {},
    load_columns: Callable[[list[int]], Iterable[pd.Series]] | None = None,
) -> Source:
    """Return a `Source` for `frame`.

    `roles` has those that the file format determines, by column index. If `load_columns` is given,
    it supplies the values, and `frame` needs only the names and dtypes.
    """
    number_format = NumberFormat(missing=options.missing)

    def classify_column(index: int, dtype: np.dtype) -> Role:
        if dtype.kind in "iuf":
            return Role.NUMERIC
        if dtype == "category":
            return Role.TEXT
        return classify_head(to_fields(frame.iloc[:_HEAD_ROWS, index]), number_format)

    def to_floats(column: pd.Series, name: str) -> pd.Series:
        if column.dtype == np.float64:
            return column  # its memory is shared until either side changes
        if column.dtype.kind in "biuf":
            return column.astype(float)
        return pd.Series(number_format.parse_column(to_fields(column), name))

    def read_columns(
        marker_names: NamesByIndex, metadata_names: NamesByIndex
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        check_size(len(frame), len(marker_names))
        names = marker_names | metadata_names
        columns: Iterable[pd.Series] = (frame.iloc[:, index] for index in names)
        if load_columns:
            columns = load_columns(list(names))
        column_by_name = dict(zip(names.values(), columns, strict=True))
        markers = {
            name: to_floats(column_by_name.pop(name), name) for name in marker_names.values()
        }
        return pd.DataFrame(markers, copy=False), pd.DataFrame(column_by_name, copy=False)

    header = None if isinstance(frame.columns, pd.RangeIndex) else list(map(str, frame.columns))
    provisional_roles = [
        roles.get(index) or classify_column(index, dtype)
        for index, dtype in enumerate(frame.dtypes)
    ]
    return Source(header, provisional_roles, read_columns, number_format, diagnostics)
