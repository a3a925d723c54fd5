"""`assess` and `gate_specimens`: the verdict and the gates of one column."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from ..gating.assessment import Assessment
from ..gating.manual_gates import match_specimens
from ..gating.specimen_gates import SpecimenGates
from ..io.reader import coerce_to_table
from ..utils.arrays import Data
from ..utils.validation import InputError
from .construction import make_experiment
from .experiment import Experiment


def assess(
    column: Data | Assessment,
    *,
    specimens: ArrayLike | None = None,
    gates: Any = None,
    **options: Any,
) -> Assessment:
    """Count the modes of one column, and find the gates between them.

    Parameters
    ----------
    column : array, Series, Table or Assessment
        The values, in their original units, as are controls and gates. A table with one marker
        keeps its specimens. An assessment only gets new `gates`, and is not computed again.
    specimens : array, optional
        Each row's specimen. Each is then assessed separately, as in `Experiment.assess`.
    gates : number or list, optional
        All of the column's gates, set manually. Of several, mark the one that defines the positives
        with a plus, as in `["300+", 5000]`. One that repeats an automatic gate stays automatic.
    side : "high" or "low"
        The direction of the positives.
    control : array, optional
        The values of a negative control, which sets the gate if there is no valley.
    transform, cofactor
        The scale of the assessment, as in `choose_transform`.
    n_boot_skew : int
        The number of replicates in the skew test.
    max_k, alpha, n_boot
        For `.selection`, the sequential tests of components, which do not affect the verdict.
    n_rows, seed : int
        The number of rows to subsample, or 0 for all; and the random seed.

    Returns
    -------
    Assessment
        With the `.verdict`, the `.gate` of the positives, and a `.gate_table`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> cd4 = al.simulate_experiment(1, 300).markers["CD4"]
    >>> al.assess(cd4).verdict
    'separate'
    >>> al.assess(cd4, gates=500).gate
    500.0
    """
    if isinstance(column, Assessment):
        if options or specimens is not None:
            raise InputError(
                "An assessment takes only `gates`; for other options, pass its values."
            )
        specs = match_specimens(gates, column.samples)
        return replace(column, manual_gates={**column.manual_gates, **specs})
    experiment = make_experiment(coerce_to_table(column), specimen_labels=specimens)
    names = experiment.markers.columns
    if len(names) != 1:
        raise InputError(
            f"`assess` takes one column; got {len(names)}. For a table, use summarise."
        )
    return experiment.assess(names[0], gates=gates, **options)


def gate_specimens(experiment: Experiment, assessment: Assessment) -> SpecimenGates | None:
    """Return an assessed column's gates in each specimen.

    Parameters
    ----------
    experiment : Experiment
        The result of `find_specimens`.
    assessment : Assessment
        One of other rows or other specimens is repeated in `experiment`, with the same side,
        control and manual gates.

    Returns
    -------
    SpecimenGates or None
        With a `.table` of gates and shares; None if there are no specimens.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.find_specimens(al.simulate_experiment(3, 300))
    >>> len(al.gate_specimens(mice, mice.assess("CD4")).table)
    6
    """
    if not experiment.has_specimens:
        return None
    mask = experiment.select_assessed_rows(assessment.column, len(assessment.filters))
    row_count = assessment.n_dropped + sum(map(len, assessment.samples.values()))
    if tuple(assessment.samples) != experiment.names or row_count != mask.sum():
        assessment = experiment.assess(
            assessment.column,
            gates=assessment.manual_gates,
            side=assessment.side,
            control=assessment.control,
        )
    return SpecimenGates.from_assessment(assessment)
