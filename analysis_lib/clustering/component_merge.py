"""`merge_components`: the clusters that the components of a fitted mixture form."""

import numpy as np
import pandas as pd

from ..mixture.interface import Fit
from ..mixture.model import Mixture
from ..preprocessing.automatic_transform import has_common_unit
from ..utils.arrays import Data, select_fitted_values
from ..utils.random_streams import subsample_rows
from ..utils.validation import InputError, check_probability
from . import thresholds
from .annotation import name_clusters
from .cluster_labels import MAX_SUMMARY_ROWS, Groups, Membership
from .features import compute_units
from .partition import build_component_tree


def merge_components(fitted: Fit, data: Data, *, overlap: float = thresholds.OVERLAP) -> Groups:
    """Merge a fit's components into clusters, by the criterion that `find_groups` uses.

    No gates are used, so a name calls its markers high or low.

    Parameters
    ----------
    fitted : Fit
        The result of `fit`.
    data : array or DataFrame
        The rows that were fitted, or a table that they were sampled from.
    overlap : float
        A higher value requires less evidence for a split, and so gives more clusters.

    Returns
    -------
    Groups
        With `.labels` and a `.table`. A row of noise, or with a missing value, has no cluster.

    Examples
    --------
    >>> import analysis_lib as al
    >>> logs = al.transform(al.simulate_experiment(1, 300).markers)
    >>> al.merge_components(al.fit(logs["CD4"], 4), logs["CD4"]).n_groups
    2
    """
    check_probability("overlap", overlap)
    mixture = fitted.mixture
    table = pd.DataFrame(select_fitted_values(data, fitted.columns), columns=list(fitted.columns))
    X = subsample_rows(table[np.isfinite(table).all(axis=1)].to_numpy(), MAX_SUMMARY_ROWS)
    X = X[mixture.predict(X) < mixture.k]  # without the noise component's rows
    if len(X) < 3:
        raise InputError(f"Merging components requires at least 3 complete rows; got {len(X)}.")
    units = compute_units(X, has_common_unit(X))
    covariances = mixture.covariances / np.outer(units, units)
    scaled_mixture = Mixture(
        mixture.weights / mixture.weights.sum(), mixture.means / units, covariances
    )
    tree = build_component_tree(X / units, scaled_mixture, overlap)

    posteriors = scaled_mixture.predict_proba(X / units)
    membership = Membership.from_nodes(tree.cut(tree.n_clusters), posteriors)
    labels, probabilities = membership.assign_rows(mixture.predict_proba(table))
    groups = Groups.from_labels(labels, probabilities, membership, table)
    sample = pd.DataFrame(X, columns=table.columns)
    sample_labels, _ = membership.assign_rows(posteriors)
    return groups.assign_names(*name_clusters(sample, sample_labels, groups.medians))
