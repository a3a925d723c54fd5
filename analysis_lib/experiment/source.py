"""`open_table`: the table that a notebook's parameters describe."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..datasets import synapses
from ..gating.filter_expressions import Filter, list_interpretations
from ..io.column_roles import Role
from ..io.column_selection import ColumnRequest
from ..io.paths import Files
from ..io.reader import read_input
from ..io.serialization import read_table_cache
from ..io.sheets import read_populations
from ..io.table import Table
from ..utils.arrays import Data
from ..utils.names import (
    Columns,
    filter_names,
    parse_list,
    parse_literal,
    select_columns,
    to_column_patterns,
)


def open_table(
    data: Files | Data = "",
    *,
    columns: Columns = None,
    reading: dict[str, Any] | None = None,
    simulated_rows: int = 20_000,
    seed: int = 0,
    cache: str = "",
    example: Columns = None,
    keep: Sequence[Any] = (),
) -> Table:
    """Return a notebook's table: from a file, from a batch's cache, or simulated.

    Parameters
    ----------
    data : path, list, DataFrame or AnnData
        What to read, or "" to simulate synapses.
    columns : str or list, optional
        As in `read_table`.
    reading : dict, optional
        Further options of `read_table`.
    simulated_rows, seed : int
        For `simulate_synapses`.
    cache : str
        The file in which a batch has stored the table.
    example : str or list, optional
        The default for `columns` in simulated data.
    keep : list
        Settings such as `by` and `within`, whose columns are read whatever `columns` says. One that
        they name by itself, or with `=`, is a label and never a marker.

    Returns
    -------
    Table
        As from `read_table`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> al.open_table(simulated_rows=50, columns="GAD*").markers.shape
    (50, 4)
    """
    if cache and Path(cache).exists():
        return read_table_cache(cache)
    # papermill's option -p passes a list or a dictionary as text.
    data = parse_literal(data)
    if isinstance(columns, str):
        columns = parse_list(columns)
    request = _make_request(columns, keep)
    if not isinstance(data, str | list | tuple | None) or data:
        return read_input(data, request, **(parse_literal(reading) or {}))
    frame = synapses.simulate_synapses(simulated_rows, seed=seed).table
    markers = frame[select_columns(columns or example, list(frame))]
    unselected = list(frame.columns.difference(markers.columns))
    table = Table(
        markers, markers[[]], "simulated synapses", unselected_markers=unselected, is_simulated=True
    )
    extra_columns = {name: frame[name] for name in filter_names(request.extra_names, unselected)}
    return table.add_metadata(extra_columns, Role.NOT_SELECTED)


def _make_request(columns: Columns, settings: Sequence[Any]) -> ColumnRequest:
    """Return the request for `columns`, and for every column that one of `settings` refers to."""
    texts = []
    for setting in map(read_populations, map(parse_literal, settings)):
        populations = setting if isinstance(setting, Mapping) else {"": setting}
        expressions = [text for filters in populations.values() for text in parse_list(filters)]
        operands = "|".join(expressions).split("|")
        texts += [text for text in operands if not filter_names([text], populations)]
    # A text that is no filter is the name of a column of labels, as in `by`.
    terms = [term for text in texts for term in list_interpretations(text) or [Filter(text, text)]]
    return ColumnRequest(
        patterns=to_column_patterns(columns),
        extra_names=[*texts, *(term.column for term in terms)],
        label_names=[term.column for term in terms if term.operator in ("", "=")],
    )
