"""Many columns' verdicts side by side, as plain records that are also `results.json`."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..experiment.construction import make_experiment
from ..experiment.experiment import Experiment
from ..gating.specimen_gates import SpecimenGates
from ..io.reader import coerce_to_table
from ..io.serialization import read_versioned_json
from ..utils.arrays import Data
from ..utils.formatting import format_count
from ..utils.progress import create_progress_bar
from ..utils.result import Result
from ..utils.validation import InputError, OptionError
from .migrations import columns_of, migrate_about
from .records import ColumnRecord, PageRecord, column_record, describe, failed_column, gates_of

FORMAT, FORMAT_VERSION = "mixcount results", 3


def holm(pvalues: np.ndarray) -> np.ndarray:
    """Holm's adjustment for testing many columns. NaN, for a column not tested, stays NaN."""
    order = np.argsort(pvalues)[: np.isfinite(pvalues).sum()]
    adjusted = np.full(len(pvalues), np.nan)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Result):
    """Every column's verdict, from `summarise` or from a run's `results.json` by `Summary.load`."""

    columns: list[ColumnRecord]
    pages: dict[str, Any] = field(default_factory=dict)  # load, multivariate, specimens, power
    about: dict[str, Any] = field(default_factory=dict)  # data, settings, versions, command
    folder: str = ""  # where its pages are, from the current folder

    @classmethod
    def load(cls, path: str | Path) -> Summary:
        """Open the results of a run of any release.

        Parameters
        ----------
        path : path
            Its `results.json`.

        Examples
        --------
        >>> import analysis_lib as al
        >>> import json, pathlib
        >>> import tempfile
        >>> path = tempfile.mkdtemp() + "/stored.json"
        >>> summary = al.summarise(al.simulate_experiment(1, 300), n_boot=19)
        >>> _ = pathlib.Path(path).write_text(json.dumps(summary.to_dict()))
        >>> len(al.Summary.load(path).table)
        2
        """
        stored = read_versioned_json(path, FORMAT, FORMAT_VERSION)
        folder = ""
        if Path(path).with_name("index.html").exists():
            with contextlib.suppress(ValueError):  # on another drive, no link can reach its pages
                folder = os.path.relpath(Path(path).parent)
        return cls(columns_of(stored), stored["pages"], migrate_about(stored["about"]), folder)

    def to_dict(self) -> dict[str, Any]:
        adjusted = [None if np.isnan(p) else p for p in self.table["p_adjusted"]]
        columns = [row | {"p_adjusted": p} for row, p in zip(self.columns, adjusted, strict=True)]
        head = {"format": FORMAT, "format_version": FORMAT_VERSION}
        return head | {"about": self.about, "columns": columns, "pages": self.pages}

    @property
    def table(self) -> pd.DataFrame:
        """A row a column. `gate` and `share_above` are those of the positives' gate."""
        whole = ["n_groups", "k_test", "k_bic", "n", "n_missing", "n_set_aside", "rows_needed"]
        whole += ["rows_for_verdict"]
        names = ["column", "verdict", *whole[:3], "gate", "share_above", "pvalue", "p_adjusted"]
        names += ["misfit", "transform", *whole[3:-1], "page", "error", whole[-1], "evidence"]
        rows = [
            next((gate for gate in row.get("gates", ()) if gate["step"] == 0), {})
            | dict(row)
            | {"transform": row.get("transform", {}).get("name")}
            for row in self.columns
        ]
        table = pd.DataFrame(rows, columns=names).astype(dict.fromkeys(whole, "Int64"))
        table["pvalue"] = table["pvalue"].astype(float)
        # A column that was judged by a rule, and not by a test, is still one more chance to err.
        judged = table["pvalue"].fillna(1).where(table["k_test"].notna()).to_numpy()
        return table.assign(p_adjusted=np.where(table["pvalue"].isna(), np.nan, holm(judged)))

    @property
    def gated(self) -> dict[str, SpecimenGates]:
        """Each column's gates, by specimen."""
        return {row["column"]: gates_of(row) for row in self.columns if "error" not in row}

    @property
    def failures(self) -> dict[str, str]:
        named: dict[str, PageRecord] = {row["column"]: row for row in self.columns}
        named |= {f"the {name} page": row for name, row in self.pages.items()}
        return {name: row["error"] for name, row in named.items() if "error" in row}

    @property
    def sentence(self) -> str:
        findings = map(self.pages.get("specimens", {}).get, ("sentence", "also"))
        return " ".join(filter(None, [*findings, self.columns_sentence]))

    @property
    def columns_sentence(self) -> str:
        phrases = {
            "separate": "with separate groups",
            "tail": "with a tail or shoulder",
            "single": "with one peak and nothing to gate",
            "undetermined": "with too few rows or different values to judge",
            "failed": "failed",
        }
        parts = []
        for verdict, phrase in phrases.items():
            names = [row["column"] for row in self.columns if row["verdict"] == verdict]
            if verdict == "separate" and 0 < len(names) <= 5:
                parts.append(f"{len(names)} {phrase} ({', '.join(names)})")
            elif names:
                parts.append(f"{len(names)} {phrase}")
        each = f"{format_count(len(self.columns), 'column')}: {', '.join(parts)}." if parts else ""
        together = self.pages.get("multivariate", {})
        sentences = [each, together.get("sentence")]
        if together.get("n_groups") == 1:
            sentences.append(together.get("coexpression_sentence"))
        return " ".join(filter(None, sentences)) or "No column was analysed."

    def _format_table(self) -> pd.DataFrame:
        return self.table[["column", "verdict", "gate", "share_above", "p_adjusted"]]

    def _format_notes(self) -> tuple[str, ...]:
        messages = [record["message"] for record in self.about.get("diagnostics", ())]
        return tuple(filter(None, [self.about.get("design"), *messages]))


def summarise(table: Data | Experiment, **options: Any) -> Summary:
    """`assess` every column. One that cannot be assessed is listed as failed.

    Parameters
    ----------
    table : Table, DataFrame, AnnData, path or Experiment
        Its markers and specimens are those of `find_specimens`. An experiment keeps its settings,
        but for those that you give here.
    **options
        Those of `assess`. `transform` and `gates` may be dictionaries by column, and `control` a
        table with the same columns.

    Returns
    -------
    Summary
        With a `.table` of verdicts, gates and adjusted p-values.

    Examples
    --------
    >>> import analysis_lib as al
    >>> summary = al.summarise(al.simulate_experiment(1, 300), n_boot=19)
    >>> summary.table["column"].tolist()
    ['CD4', 'CD69']
    """
    if not isinstance(table, Experiment):
        table = make_experiment(
            coerce_to_table(table), specimen_labels=options.pop("specimens", None)
        )
    if not isinstance(gates := options.pop("gates", None), Mapping | None):
        gates = dict.fromkeys(table.markers, gates)
    experiment, columns = table.configure(gates, **options), []
    _ = experiment.parent  # a condition that cannot be met stops here, and fails no column
    with create_progress_bar("columns", experiment.markers.shape[1], "column") as bar:
        for name in experiment.markers:
            try:
                columns.append(column_record(experiment.assess(name)))
            except OptionError:
                raise
            except InputError as error:
                columns.append(failed_column(name, str(error)))
            bar.update()
    return Summary(columns, about=describe(experiment) | {"design": experiment.specimens_sentence})
