"""The CSV files beside the pages."""

import codecs
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..experiment.experiment import Experiment
from ..io.exporters import serialize_csv, serialize_csv_chunk
from ..utils.names import clean_column_names
from ..utils.parallel import map_in_threads
from .records import GroupsRecord
from .summary import Summary

_PIECE_ROWS = 100_000


def groups_csv(record: GroupsRecord) -> bytes:
    """A row a group, with each marker's median in its own units."""
    medians = pd.DataFrame(record["medians"]).add_suffix(" median")
    groups = pd.DataFrame(record["groups"]).convert_dtypes()
    first = groups[["group", "name", "rows", "share", "stability"]]
    return serialize_csv(
        pd.concat([first, medians, groups.filter(["sound", "rows_needed", "low", "high"])], axis=1)
    )


def write_labels(
    path: Path, experiment: Experiment, summary: Summary, pages: dict[str, Path]
) -> None:
    """A row for every input row: its ids, population and group, and how many gates it tops.

    `pages` has the folder of each kind of page that was made.
    """
    table, n = experiment.table, len(experiment.codes)
    ids = dict(table.ids.items()) | {name: table.others[name] for name in experiment.conditions}
    if experiment.has_specimens:
        if experiment.by == ("specimen",):
            ids.pop("specimen", None)
        specimens = pd.Series(pd.Categorical.from_codes(experiment.codes, experiment.names))
    stored, named = {}, pd.Series([], dtype="category")
    if "groups" in summary.pages.get("multivariate", {}):
        stored = dict(np.load(pages["multivariate"] / "labels.npz"))
        group_names = [group["name"] for group in summary.pages["multivariate"]["groups"]]
    if (saved := pages.get("specimens", path) / "labels.arrow").exists():
        named = pd.read_feather(saved)["population"]
    gated = {
        name: own.positions.fillna(np.inf) for name, own in summary.gated.items() if own.records
    }
    parents = {column: experiment.select_assessed_rows(column) for column in gated}

    def piece(start: int) -> bytes:
        at = slice(start, min(start + _PIECE_ROWS, n))
        own: dict[str, Any] = {"row": np.arange(at.start, at.stop) + 1}
        if experiment.has_specimens:
            own["specimen"] = specimens.array[at]
        last_id = len(own)
        if len(named):
            own["population"] = named.array[at]
        if stored:
            group = stored["group"][at].astype(np.int32)
            own["group"] = pd.arrays.IntegerArray(group, group < 1)
            own["probability"] = np.where(group > 0, stored["probability"][at].round(4), np.nan)
            own["group name"] = pd.Categorical.from_codes(group.clip(0) - 1, pd.Index(group_names))
        for column, gates in gated.items():
            values = experiment.table.get_values(column)[at]
            limits, main = gates.to_numpy()[experiment.codes[at]], gates.columns.get_loc(0)
            is_above = (values[:, None] > limits).view(np.int8)
            is_blank = ~(np.isfinite(values) & parents[column][at] & np.isfinite(limits[:, main]))
            own[f"{column} level"] = pd.arrays.IntegerArray(is_above.sum(1, np.int8), is_blank)
            if main:  # a lower gate makes level 1 a negative one
                own[f"{column} positive"] = pd.arrays.IntegerArray(
                    is_above[:, main].copy(), is_blank
                )
        # Our own headings come first here, so that it is a clashing id that gets "(2)".
        names = clean_column_names([*own, *ids])
        cells = dict(zip(names, [*own.values(), *(c.array[at] for c in ids.values())], strict=True))
        order = [*names[:last_id], *names[len(own) :], *names[last_id : len(own)]]
        return serialize_csv_chunk(
            pd.DataFrame({name: cells[name] for name in order}), with_header=start == 0
        )

    words = (cells.dropna().unique() for cells in ids.values() if cells.dtype.kind not in "iufb")
    texts = [*ids, *gated, *experiment.names, *named.cat.categories, *(stored and group_names)]
    with path.open("wb") as file:
        if not all(str(word).isascii() for word in chain(texts, *words)):
            file.write(codecs.BOM_UTF8)
        file.writelines(map_in_threads(piece, range(0, n, _PIECE_ROWS)))
