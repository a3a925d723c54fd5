"""The sample size that a column's verdict requires, and the power of its tests of components."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..model_selection.power import Power, power
from ..utils.formatting import format_count
from ..utils.parallel import map_in_threads
from ..utils.random_streams import spawn_rng
from ..utils.result import Result
from . import thresholds
from .assessment import Assessment
from .column_summary import ColumnSummary, summarize_column
from .controls import is_beyond_control
from .modality import SIGNS, assess_modality, has_sufficient_data
from .skew_test import run_skew_test

TARGET_POWER = 0.8
QUICK_SKEW_REPLICATES = 199
_MAX_SAMPLE_SIZE = 100_000
_TRIAL_COUNT = 48
_BRACKETING_TRIALS = 4  # all must succeed to end the doubling
_BATCH_SIZE = 8  # trials for each Robbins-Monro step
_GAIN = 5  # of those steps, in log rows for each unit of power


@dataclass(frozen=True, eq=False, repr=False)
class RowsNeeded(Result):
    """The rows that give a column's verdict 80% of the time, and the power curves of its tests."""

    curves: tuple[Power, ...]  # of 1 against 2 components, then of any later steps
    for_verdict: int | None  # None if there is no gate, or `max_rows` are too few
    max_rows: int
    verdict: str

    @property
    def to_separate(self) -> int | None:
        return self.for_verdict if self.verdict == "separate" else None

    @property
    def sentence(self) -> str:
        if not self.curves:
            return "There are too few rows or values to fit a split."
        components = self.curves[0].sentence
        if self.verdict == "single":
            return f"{components} Here that would detect only skew or noise, not a second group."
        rows = f"about {self.for_verdict:,}" if self.for_verdict else f"more than {self.max_rows:,}"
        return (
            f"The verdict takes {rows} rows, to be reached in four samples out of five. "
            f"Components ask less, as skew alone gives them. {components}"
        )

    def _format_table(self) -> pd.DataFrame:
        rows = []
        for curve in self.curves:
            row_count = curve.rows_needed()
            text = format_count(row_count, "row") if row_count else "more than tried"
            rows.append((f"{curve.null.k} v {curve.alternative.k}", text))
        return pd.DataFrame(rows if len(rows) > 1 else [], columns=["test", "80% power takes"])


def estimate_column_sample_size(
    assessment: Assessment,
    every_step: bool,
    sizes: Sequence[int],
    n_sim: int,
    n_boot: int,
    seed: int,
) -> RowsNeeded:
    """Return `rows_needed` of a column. Empty `sizes` span the rise of the first power curve."""
    selection = assessment.selection
    if selection is None:
        return RowsNeeded((), None, 0, assessment.verdict)
    if not len(sizes):
        # The statistic is proportional to the sample size, and about 10 is enough to reject.
        max_size = 60 * len(assessment.cleaned.dithered) / max(selection.tests[0].statistic, 6)
        if every_step:
            max_size = 10 * assessment.n
        # Sizes are quarters of a decade, so that columns can share their null distributions.
        last_step = np.ceil(4 * np.log10(np.clip(max_size, 150, 1e7)) - 0.5)
        steps = np.arange(max(last_step - 6, 4), last_step + 1)
        sizes = [round_sample_size(10 ** (step / 4)) for step in steps]
    simulate = partial(power, n_sim=n_sim, n_boot=n_boot, alpha=selection.alpha, seed=seed)
    curves = tuple(
        simulate(test.null_fit, test.alternative_fit, [max(size, 3 * test.k1) for size in sizes])
        for test in (selection.tests if every_step else selection.tests[:1])
    )

    control = None if assessment.valleys else assessment.control
    values = (assessment.cleaned if control is None else assessment.pooled).values
    side = assessment.side

    def is_reproduced(size: int, trial: int) -> bool:
        sample = np.sort(spawn_rng(seed, size, trial).choice(values, size, replace=False))
        if control is not None and is_beyond_control(sample, control, SIGNS[side]):
            return True
        column = summarize_column(sample, assessment.cleaned.transform)
        return is_detected(column, len(assessment.valleys), side, QUICK_SKEW_REPLICATES, seed)

    max_rows = min(max(len(values) // 2, thresholds.MIN_ROWS), _MAX_SAMPLE_SIZE)
    size = None
    if assessment.verdict != "single":
        size = search_sample_size(is_reproduced, max_rows, _TRIAL_COUNT)
    return RowsNeeded(curves, size and round_sample_size(size), max_rows, assessment.verdict)


def round_sample_size(size: float) -> int:
    """Return `size` with two significant digits."""
    return int(float(f"{size:.2g}"))


def is_detected(column: ColumnSummary, min_valleys: int, side: str, n_boot: int, seed: int) -> bool:
    """Return whether `column` has a gate and at least `min_valleys` valleys."""
    # A significant tail always gives a gate, and its test needs no density.
    can_use_tail = not min_valleys and has_sufficient_data(column)
    if can_use_tail and run_skew_test(column, n_boot, seed).is_significant(f"{side} flank"):
        return True
    modality = assess_modality(column, side, n_boot, seed)
    return bool(modality.sample_gates) and len(modality.valleys) >= min_valleys


def search_sample_size(
    run_trial: Callable[[int, int], bool], max_size: int, trial_count: int
) -> int | None:
    """Return the size at which `run_trial(size, trial)` succeeds at the rate `TARGET_POWER`.

    Doubling brackets the size, and stochastic approximation (Robbins and Monro 1951) refines it.
    The result is None if `max_size` is too small.
    """
    size = float(min(thresholds.MIN_ROWS, max_size))
    while size < max_size and not all(run_trial(int(size), i) for i in range(_BRACKETING_TRIALS)):
        size = min(2 * size, max_size)
    for completed_count in range(0, trial_count, _BATCH_SIZE):
        first_trial = _BRACKETING_TRIALS + completed_count
        trials = range(first_trial, first_trial + _BATCH_SIZE)
        successes = list(map_in_threads(partial(run_trial, round(size)), trials))
        shortfall = TARGET_POWER - np.mean(successes)
        if size == max_size and shortfall > 0.5:
            return None
        log_step = _GAIN * min(shortfall, 0.4) * _BATCH_SIZE / (completed_count + 2 * _BATCH_SIZE)
        size = min(max(size * np.exp(log_step), thresholds.MIN_ROWS), max_size)
    return round(size) if size < max_size or shortfall <= 0 else None
