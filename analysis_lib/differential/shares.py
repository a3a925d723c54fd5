"""`shares`: population counts that can be compared between conditions."""

from dataclasses import dataclass, replace
from typing import Any

from ..clustering.grouping import Grouping
from ..experiment.clusters import find_groups
from ..experiment.construction import find_specimens
from ..experiment.experiment import Experiment
from ..experiment.populations import PopulationCounts
from ..gating.filter_expressions import Population, list_gated_markers
from ..gating.specimen_gates import SpecimenGates
from ..preprocessing.transform_selection import choose_transforms
from ..utils.arrays import Data
from ..utils.formatting import format_list
from ..utils.validation import InputError, check_choice
from . import thresholds
from .design import read_design
from .results import Differences, compare


@dataclass(frozen=True, eq=False, repr=False)
class Shares(PopulationCounts):
    """What `shares` gives: a `table` of shares, `medians`, each row's `labels`, and `compare`."""

    def clearest(self, differences: Differences | None, most: int = 4) -> list[SpecimenGates]:
        """The markers in any condition; then those that differ most clearly, or else the first."""
        order = (differences.ranked if differences else self.table)["population"].unique()
        filters = (
            item for name in order for item in self.populations.get(name, Population(())).filters
        )
        markers = list_gated_markers(filters, expand_populations=False)[:most]
        markers = list(dict.fromkeys([*self.experiment.settings.ancestry, *markers]))
        gates = self.experiment.compute_gate_set(markers).by_marker
        return [gates[marker] for marker in markers if self.experiment.has_specimens]

    def compare(
        self,
        condition: str,
        *,
        paired: str | None = None,
        adjust: Any = None,
        unit: str | None = None,
        of: str = "shares",
    ) -> Differences:
        """Do the populations differ between the levels of a condition?

        Parameters
        ----------
        condition : str
            A column that is the same throughout each specimen.
        paired : str, optional
            The column, such as a donor, that specimens of different levels share.
        adjust : str or list, optional
            Covariates to allow for, such as a batch or an age.
        unit : str, optional
            The column of independent subjects. One's specimens at a level are averaged.
        of : "shares" or "medians"
            What to compare.

        By default the unit and any pairs are read from the table, and each finding is checked
        against the other conditions. "none", for `unit`, `paired` or `adjust`, turns that off.

        Returns
        -------
        Differences
            With a `.table`, the rows `.found` to differ, and the `.contrasts` of every level.

        Examples
        --------
        >>> import analysis_lib as al
        >>> mice = al.simulate_experiment(6, 500, treated=0.4)
        >>> al.shares(mice, groups=False).compare("condition").found["population"].tolist()
        ['CD69+']
        """
        check_choice("kind of comparison", of, ("shares", "medians"))
        experiment = self.experiment
        kept = experiment.specimens.count_rows(experiment.parent) >= thresholds.LEAST_PARENT_ROWS
        design = read_design(experiment, condition, paired, adjust, unit, kept)
        if of == "shares":
            ungated = [name for name, own in self.columns.items() if not own.records]
            notes = (f"No gate, so no share to test: {format_list(ungated, 100)}.",) * bool(ungated)
            return compare(
                self.table, design, None, self.cluster_names, notes, self.transferred_markers
            )
        seen = experiment.glance()
        scales = choose_transforms(
            seen, {n: experiment.settings.get_transform_spec(n) for n in seen}
        )
        unnamed = tuple(name for name in self.populations if name not in experiment.populations)
        return compare(self.medians, design, scales, unnamed, (), self.transferred_markers)


def group_shares(experiment: Experiment, grouping: Grouping) -> Shares | None:
    """The groups' shares of each specimen.

    Parameters
    ----------
    experiment : Experiment
        What `find_specimens` gave.
    grouping : Grouping
        What `find_groups` gave.

    Returns
    -------
    Shares or None
        None if there are no specimens.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.find_specimens(al.simulate_experiment(3, 300))
    >>> table = al.group_shares(mice, al.find_groups(mice)).table
    >>> round(float(table["share"].sum()))  # 1 for each mouse
    6
    """
    if not experiment.has_specimens:
        return None
    settings = replace(experiment.settings, populations={})
    return _count_with_clusters(replace(experiment, settings=settings), [], grouping)


def _count_with_clusters(experiment: Experiment, markers: list[str], grouping: Grouping) -> Shares:
    if not grouping.is_fitted_to(experiment.markers):
        raise InputError(
            "That grouping was found in another table. Run `find_groups` on this one, or label its "
            "rows with `grouping.model.predict`."
        )
    return Shares(experiment, markers, grouping.labels, grouping.groups.membership)


def shares(
    table: Data | Experiment, *, groups: Grouping | bool | None = None, **settings: Any
) -> Shares:
    """Each specimen's share of every population.

    Parameters
    ----------
    table : Table, DataFrame or Experiment
    populations : dict, path or str, optional
        Each name with its conditions, as in `{"T": ["CD3+"], "CD4 T": ["T", "CD4+", "CD8-"]}`; a
        file with the headings `name` and `conditions`; or a column of labels. By default, they are
        each gated marker's positives and the groups.
    groups : Grouping or bool, optional
        What `find_groups` gave for this experiment, True to find them, or False for none. By
        default they are found unless the named populations have no use for them.
    by, within, gates, side, control, transform, cofactor, seed
        As in `find_specimens`.

    Returns
    -------
    Shares
        With a `.table` of shares, `.medians`, each row's `.labels`, and `.compare`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.simulate_experiment(3, 300)
    >>> found = al.shares(mice, populations={"T": ["CD4+"], "active": ["T", "CD69+"]})
    >>> found.table["parent"].unique().tolist()
    ['all', 'T']
    """
    if not isinstance(groups, Grouping | bool | None):
        raise InputError("`groups` takes what find_groups gave; name labels in `populations`.")
    experiment = find_specimens(table, **settings)
    variable_markers = experiment.list_variable_markers()
    markers = list(experiment.settings.ancestry) if experiment.populations else variable_markers
    experiment = experiment.gate_markers(markers)
    if groups is None:
        groups = experiment.settings.has_cluster_filters or not experiment.populations
    if groups is True and len(set(variable_markers) - set(experiment.settings.parent_markers)) > 1:
        groups = find_groups(experiment)
    result = Shares(experiment, markers)
    if isinstance(groups, Grouping):
        result = _count_with_clusters(experiment, markers, groups)
    _ = result.outcomes  # raises for a filter that cannot be evaluated
    return result
