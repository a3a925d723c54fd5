"""`find_groups`: the clusters of a table or an experiment."""

from collections.abc import Iterable

from ..clustering import thresholds
from ..clustering.cluster_search import search_clusters
from ..clustering.grouping import Grouping, GroupingSource
from ..clustering.microclusters import MAX_MICROCLUSTERS
from ..io.reader import coerce_to_table
from ..mixture.covariances import COVARIANCES
from ..mixture.multivariate.centered_table import MAX_COLUMNS
from ..model_selection.bic_grid import checked_grid
from ..preprocessing.transform_selection import TransformSpecs
from ..utils.arrays import Data
from ..utils.validation import InputError, check_integer, check_probability, check_seed
from .construction import make_experiment
from .experiment import Experiment


def find_groups(
    markers: Data | Experiment,
    *,
    n_groups: int | None = None,
    overlap: float = thresholds.OVERLAP,
    transform: TransformSpecs = "auto",
    cofactor: float | None = None,
    n_rows: int = 100_000,
    ks: Iterable[int] = range(1, 21),
    covariances: Iterable[str] = COVARIANCES,
    seed: int | None = None,
) -> Grouping:
    """Cluster the rows on all markers, name the clusters, and label every row.

    Clustering is repeated on many subsamples. The clusters that recur in a majority are kept, and
    each is searched again. A plus or minus in a name refers to that marker's gate. Outliers and
    blank rows are set aside, with the label -1.

    Parameters
    ----------
    markers : Table, DataFrame, array, AnnData, path or Experiment
        Its markers and specimens are those of `find_specimens`, and the specimens' peaks are
        aligned. An experiment's parent, transforms and gates apply. Nuclear and viability stains
        are excluded, unless they are named in `columns` or in `transform`.
    n_groups : int, optional
        Cut the tree into this many clusters, instead of the estimated number.
    overlap : float
        A higher value requires less evidence for a split, and so gives more clusters.
    transform : str or dict
        A transform's name, or names or `Transform`s by column.
    cofactor : float, optional
        As in `choose_transform`.
    n_rows : int
        The maximum number of rows to fit, or 0 for all. The largest specimens are subsampled first.
    ks, covariances
        For `.grid`, which counts components and does not affect the clusters. With empty
        `covariances`, a small table gets all 14 models and a large one the four named ones.
    seed : int, optional
        The random seed. The default is the experiment's, or 0.

    Returns
    -------
    Grouping
        With `.table`, `.labels`, `.splits`, `.n_groups_range`, `.medians` and `.model`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.find_specimens(al.simulate_experiment(3, 300))
    >>> al.find_groups(mice).table["name"][0]
    'CD4+ CD69-'
    """
    experiment = (
        markers if isinstance(markers, Experiment) else make_experiment(coerce_to_table(markers))
    )
    seed = experiment.settings.options.seed if seed is None else seed
    check_seed(seed)
    check_probability("overlap", overlap)
    check_integer("n_groups", n_groups or 0, 0, MAX_MICROCLUSTERS // 2)
    check_integer("n_rows", n_rows or 0, 0, 10**12)
    ks, grid_covariances = checked_grid(ks, covariances or COVARIANCES)
    n_columns = experiment.markers.shape[1]
    if n_columns > MAX_COLUMNS:
        raise InputError(f"Clustering takes at most {MAX_COLUMNS} columns; got {n_columns}.")

    aligned_rows = None
    gate_set = None
    # A table without specimens needs no alignment, and the search finds its gates.
    if experiment is markers or experiment.has_specimens:
        aligned_rows = experiment.aligned_rows
        gate_set = experiment.gate_markers(experiment.list_variable_markers()).gate_set
    search = search_clusters(
        experiment.table,
        aligned_rows,
        min_clusters=n_groups or 0,
        overlap=overlap,
        transform=experiment.settings.transform if transform == "auto" else transform,
        cofactor=experiment.settings.cofactor if cofactor is None else cofactor,
        n_rows=n_rows,
        seed=seed,
    )
    source = GroupingSource(search, gate_set, ks, grid_covariances if covariances else ())
    return source.cut_tree(n_groups or search.tree.n_clusters, is_cut_by_user=bool(n_groups))
