"""`plan`: the sample size that detects a population of a given proportion and distance."""

from dataclasses import dataclass

import numpy as np

from ..mixture.model import Mixture
from ..model_selection.power import Power, power
from ..utils.formatting import format_percentage
from ..utils.random_streams import spawn_rng
from ..utils.result import Result
from ..utils.validation import check_integer, check_positive, check_probability, check_seed
from . import thresholds
from .column_summary import summarize_column
from .modality import assess_modality
from .sample_size import QUICK_SKEW_REPLICATES, TARGET_POWER, is_detected, search_sample_size

_MAX_SAMPLE_SIZE = 1_000_000
_REFERENCE_SAMPLE_SIZE = 200_000  # its verdict is the one to be reproduced


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    """The result of `plan`: the sample sizes `for_test` and `for_verdict`, at 80% power."""

    share: float
    distance: float
    markers: int
    verdict: str  # of a large sample
    for_verdict: int | None  # None if a million rows are too few
    curve: Power  # of the test of 1 against 2 components

    @property
    def for_test(self) -> int | None:
        return self.curve.rows_needed()

    @property
    def sentence(self) -> str:
        suffix = f" in each of {self.markers} markers" if self.markers > 1 else ""
        subject = (
            f"a population of {format_percentage(self.share)}, {self.distance:g} sds out{suffix}"
        )
        test = f"about {self.for_test:,}" if self.for_test else "more than were tried"
        if not self.for_verdict:
            return (
                f"A million rows would not gate {subject}: it looks like skew. The rows to reject "
                f"one component, as skew alone would also do: {test}."
            )
        goal = "as a separate group" if self.verdict == "separate" else "by a soft gate"
        rows = f"about {self.for_verdict:,} rows"
        if self.for_verdict <= thresholds.MIN_ROWS:
            rows = f"only the {thresholds.MIN_ROWS} rows that any verdict needs"
        return (
            f"To find {subject}, {goal} four times in five, takes {rows}. "
            f"To reject one component takes {test}."
        )

    def _format_notes(self) -> tuple[str, ...]:
        notes = ["From simulated bell curves of equal width. Skewed negatives take more rows."]
        if self.markers > 1:
            notes.append("The markers are independent, and the verdict is that of their mean.")
        return tuple(notes)


def plan(
    share: float, distance: float, *, markers: int = 1, n_sim: int = 600, seed: int = 0
) -> Plan:
    """Return the sample sizes that detect a Gaussian population with 80% power.

    Parameters
    ----------
    share : float
        Its proportion of all rows.
    distance : float
        Its distance from the other rows, in sds.
    markers : int
        The number of independent markers in which it has that distance.
    n_sim : int
        The approximate number of simulated samples for each estimate.
    seed : int
        The random seed.

    Returns
    -------
    Plan
        With the sample sizes `.for_verdict` and `.for_test`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> al.plan(0.3, 8, n_sim=16).verdict
    'separate'
    """
    check_probability("share", share)
    check_positive("distance", distance)
    check_integer("markers", markers, 1, 50)
    check_integer("n_sim", n_sim, 2, 100_000)
    check_seed(seed)
    minority = min(share, 1 - share)  # a verdict detects the rarer side
    # The markers' mean, in units of its sd
    projection = Mixture([1 - minority, minority], [0, distance * np.sqrt(markers)], [1, 1])
    reference = np.sort(projection.sample(_REFERENCE_SAMPLE_SIZE, seed)[:, 0])
    modality = assess_modality(summarize_column(reference), "high", QUICK_SKEW_REPLICATES, seed)
    min_valleys = min(len(modality.valleys), 1)

    def run_trial(size: int, trial: int) -> bool:
        values = np.sort(projection.sample(size, spawn_rng(seed, size, trial))[:, 0])
        column = summarize_column(values)
        return is_detected(column, min_valleys, "high", thresholds.SKEW_REPLICATES, 0)

    size = search_sample_size(run_trial, _MAX_SAMPLE_SIZE, n_sim)
    verdict = "single"
    if size is not None:
        verdict = "separate" if min_valleys else "tail"

    # The statistic gains twice the Kullback-Leibler divergence from one Gaussian for each row, and
    # must exceed about twice the number of added parameters.
    gaussian_entropy = (1 + np.log(2 * np.pi * reference.var())) / 2
    divergence = projection.logpdf(reference).mean() + gaussian_entropy
    approximate_size = (3 + 2 * markers) / max(divergence, 1e-5)
    max_size = min(max(4 * approximate_size, 5 / minority, 20 * markers), _MAX_SAMPLE_SIZE)
    min_size = max(max_size / 25, 4 * markers + 6)
    size_count = 7 if n_sim < 300 or markers > 1 else 14
    sizes = np.geomspace(min_size, max_size, size_count).astype(int).tolist()
    identity = np.eye(markers)
    origin = np.zeros(markers)
    null = Mixture([1], [origin], [identity])
    alternative = Mixture([1 - share, share], [origin, origin + distance], [identity, identity])
    n_sim = max(n_sim // min(markers, 4), 2)
    curve = power(null, alternative, sizes, n_sim=n_sim, target=TARGET_POWER, seed=seed)
    return Plan(share, distance, markers, verdict, size, curve)
