"""`find_coexpression`: sets of markers whose positives coincide."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammainc

from ..gating.filter_expressions import Filter
from ..gating.gate_set import UNKNOWN, Outcomes
from ..gating.thresholds import ALPHA
from ..model_selection.bootstrap import wilson_interval
from ..utils.arrays import Data, FloatArray
from ..utils.formatting import (
    format_count,
    format_interval,
    format_list,
    format_number,
    format_percentage,
)
from ..utils.result import Result
from .construction import find_specimens
from .experiment import Experiment

MIN_FOLD = 2  # over independence, for a pair and for each marker that is added to a set
MIN_RETENTION = 0.5  # of a set's rows that must be positive for a marker that is added
_COLUMNS = ["markers", "rows", "share", "low", "high", "expected", "fold", "fold_low", "fold_high"]


@dataclass(frozen=True, eq=False, repr=False)
class Coexpression(Result):
    """The result of `find_coexpression`."""

    table: pd.DataFrame
    gated_markers: tuple[str, ...]
    ungated_markers: tuple[str, ...]

    @property
    def sentence(self) -> str:
        if len(self.gated_markers) < 2:
            return "Co-expression was not tested, as fewer than two markers have a gate."
        if self.table.empty:
            return (
                f"No two of the {len(self.gated_markers)} gated markers are positive together "
                f"at least {MIN_FOLD} times as often as if they were independent, beyond chance."
            )
        first = self.table.iloc[0]
        return (
            f"{first['markers']} are co-expressed in {format_percentage(first['share'])} of rows "
            f"({format_count(first['rows'], 'row')}), {_format_fold(first['fold'])} times as "
            "often as if they were independent. Correlation alone gives some enrichment."
        )

    def _format_table(self) -> pd.DataFrame:
        rows = []
        for row in self.table.itertuples():
            folds = map(_format_fold, (row.fold, row.fold_low, row.fold_high))
            share = format_interval(row.share, row.low, row.high)
            rows.append((row.markers, f"{row.rows:,}", share, "{} ({} to {})".format(*folds)))
        headings = ["markers", "rows", "share (95% interval)", "fold over independence"]
        return pd.DataFrame(rows, columns=headings)

    def _format_notes(self) -> tuple[str, ...]:
        note = f"Not tested, as they have no gate: {format_list(self.ungated_markers, 12)}."
        return (note,) if self.ungated_markers else ()


def _format_fold(fold: float) -> str:
    return format_number(float(f"{fold:.2g}"))


def find_coexpression(experiment: Data | Experiment) -> Coexpression:
    """Find sets of markers whose positives coincide, even where no valley separates those rows.

    A set starts from the most enriched pair of markers, and grows by each enriched marker that is
    positive in at least half of its rows. A marker is in at most one set. Correlated markers are
    somewhat enriched even in one population, so a set is not proof of a subpopulation.

    Parameters
    ----------
    experiment : Experiment, Table, DataFrame, array, AnnData or path
        Its parent's rows and its gates are used. Independence is computed within each specimen.

    Returns
    -------
    Its `.table` has one row for each set: the `markers`, the `rows` that are positive for all of
    them, their `share`, the share `expected` under independence, and the `fold` between the two.
    `low`, `high`, `fold_low` and `fold_high` are 95% intervals for the sampling error of `rows`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> import numpy as np, pandas as pd
    >>> values = np.random.default_rng(0).normal(10, 1, (1000, 3))
    >>> values[:100, :2] += 8
    >>> cells = pd.DataFrame(values, columns=["GAD", "VGAT", "PSD95"])
    >>> al.find_coexpression(cells).table["markers"].tolist()
    ['GAD+ VGAT+']
    """
    experiment = find_specimens(experiment)
    parent_markers = experiment.settings.parent_markers
    markers = [name for name in experiment.list_variable_markers() if name not in parent_markers]
    gate_set = experiment.gate_markers(markers).gate_set
    gates = {name: gate_set.by_marker[name] for name in markers if gate_set.by_marker[name].records}
    outcomes = np.empty((len(experiment.codes), len(gates)), np.int8)
    for column, (name, marker_gates) in enumerate(gates.items()):
        outcomes[:, column] = gate_set.evaluate(Filter("", name, marker_gates.operators[0]))
    specimens = [outcomes[rows] for rows in experiment.specimens.split_rows(experiment.parent)]

    populations = np.array([marker_gates.population for marker_gates in gates.values()])
    records = [
        (" ".join(populations[columns]), *_measure_set(specimens, columns))
        for columns in _find_marker_sets(specimens, len(gates))
    ]
    ungated_markers = tuple(name for name in markers if name not in gates)
    return Coexpression(pd.DataFrame(records, columns=_COLUMNS), tuple(gates), ungated_markers)


def _find_marker_sets(specimens: list[Outcomes], marker_count: int) -> list[list[int]]:
    """Return disjoint sets of columns. Each of `specimens` has shape (n_rows, marker_count)."""
    alpha = ALPHA / max(marker_count * (marker_count - 1) / 2, 1)  # Bonferroni, over the pairs
    _, pair_scores = _score_coincidences(specimens, specimens, alpha)
    np.fill_diagonal(pair_scores, 0)
    is_available = np.ones(marker_count, bool)
    marker_sets = []
    while pair_scores.any():
        columns = list(divmod(int(pair_scores.argmax()), marker_count))
        while True:
            is_available[columns] = False
            # The minimum is `UNKNOWN` if any outcome is, and else 1 only if all are positive.
            joint = [outcomes[:, columns].min(axis=1, keepdims=True) for outcomes in specimens]
            (retention,), (scores,) = _score_coincidences(joint, specimens, alpha)
            scores *= is_available & (retention >= MIN_RETENTION)
            if not scores.any():
                break
            columns.append(int(scores.argmax()))
        marker_sets.append(sorted(columns))
        pair_scores *= np.outer(is_available, is_available)
    return marker_sets


def _score_coincidences(
    left: list[Outcomes], right: list[Outcomes], alpha: float
) -> tuple[FloatArray, FloatArray]:
    """Return two matrices, with a row for each column of `left` and a column for each of `right`.

    The first is the proportion of the left positives that are right positives. The second is that
    count times its log fold over independence, or 0 unless the enrichment is significant.
    """
    observed, expected, left_total = np.zeros((3, left[0].shape[1], right[0].shape[1]))
    for a, b in zip(left, right, strict=True):
        a_positive, a_known = np.array([a > 0, a != UNKNOWN], np.float32)
        b_positive, b_known = np.array([b > 0, b != UNKNOWN], np.float32)
        left_counts = a_positive.T @ b_known
        observed += a_positive.T @ b_positive
        expected += left_counts * (a_known.T @ b_positive) / (a_known.T @ b_known).clip(1)
        left_total += left_counts
    folds = observed / expected.clip(1e-300)
    pvalues = gammainc(observed.clip(1), expected)  # the Poisson upper tail, which is conservative
    is_enriched = (folds >= MIN_FOLD) & (pvalues < alpha)
    return observed / left_total.clip(1), is_enriched * observed * np.log(folds.clip(1))


def _measure_set(specimens: list[Outcomes], columns: list[int]) -> tuple[float, ...]:
    """Return the numeric fields of the table, from the rows with a value in all `columns`."""
    row_count = 0
    positive_count = 0
    expected_count = 0.0
    for outcomes in specimens:
        known = outcomes[:, columns]
        known = known[(known != UNKNOWN).all(axis=1)]
        if len(known):
            row_count += len(known)
            positive_count += known.all(axis=1).sum()
            expected_count += len(known) * known.mean(axis=0).prod()
    share = positive_count / row_count
    shares = np.array([share, *wilson_interval(share, row_count)])
    expected_share = expected_count / row_count
    return positive_count, *shares, expected_share, *shares / expected_share
