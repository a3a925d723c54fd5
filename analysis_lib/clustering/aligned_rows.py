"""A table's rows with the specimens' peaks aligned, one chunk at a time to limit memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..io.column_roles import BATCH_KEYWORDS, SUBJECT_KEYWORDS, has_keyword
from ..io.specimens import Specimens
from ..io.table import Table
from ..preprocessing.transform_selection import TransformSpec
from ..utils.arrays import BoolArray, FloatArray
from ..utils.random_streams import subsample_rows
from .landmark_registration import Alignment, fit_alignment


@dataclass(frozen=True, eq=False)
class AlignedRows:
    """The rows of `table` where `mask` is true, in the columns `marker_names`."""

    table: Table
    specimens: Specimens
    mask: BoolArray
    marker_names: Sequence[str]
    transforms: Mapping[str, TransformSpec] = field(default_factory=dict)

    @cached_property
    def _columns(self) -> dict[str, FloatArray]:
        return {name: self.table.markers[name].to_numpy() for name in self.marker_names}

    @cached_property
    def _alignments(self) -> dict[str, Alignment | None]:
        if len(self.specimens.names) == 1:
            return {}
        conditions = self.specimens.conditions
        batches = [name for name in conditions if has_keyword(name, BATCH_KEYWORDS)]
        subjects = [name for name in conditions if has_keyword(name, SUBJECT_KEYWORDS)]
        treatments = conditions.drop(columns=[*batches, *subjects])
        row_indices = self.specimens.split_rows(self.mask)
        alignments = {}
        for name, values in self._columns.items():
            spec = self.transforms.get(name, "auto")
            if spec in ("study", "zscore"):
                spec = "auto"
            alignments[name] = fit_alignment(
                values, row_indices, treatments, conditions[batches], spec
            )
        return alignments

    def _get_rows(self, row_indices: NDArray) -> pd.DataFrame:
        """Return the aligned rows at `row_indices`, which are grouped by specimen."""
        columns = {name: values[row_indices] for name, values in self._columns.items()}
        for name, alignment in self._alignments.items():
            if alignment:
                columns[name] = alignment.apply(columns[name], self.specimens.codes[row_indices])
        return pd.DataFrame(columns, row_indices)

    def sample_balanced(self, n_rows: int, seed: int) -> pd.DataFrame:
        """Return at most `n_rows` rows, or any number if 0, without the table's duplicate rows.

        If there are more, the largest specimens are subsampled to an equal size.
        """
        row_indices = self.specimens.split_rows(self.mask & ~self.table.is_duplicate_row)
        sizes = np.sort([len(indices) for indices in row_indices])
        # The limit if the smallest i specimens are whole and the others share the remaining rows
        limits = ((n_rows or sizes.sum()) - np.cumsum(sizes) + sizes) // np.arange(
            len(sizes), 0, -1
        )
        max_rows = max(limits.max(), 1)
        samples = [subsample_rows(indices, max_rows, seed) for indices in row_indices]
        return self._get_rows(np.concatenate(samples)).sort_index()

    def get_chunk(self, start: int, stop: int) -> pd.DataFrame:
        """Return the rows with indices from `start` up to `stop`."""
        row_indices = start + np.flatnonzero(self.mask[start:stop])
        order = np.argsort(self.specimens.codes[row_indices], kind="stable")
        return self._get_rows(row_indices[order])
