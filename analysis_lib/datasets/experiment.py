"""A simulator of a two-arm cytometry experiment, with known ground truth."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..io.column_roles import Role
from ..io.table import Table
from ..utils.validation import check_integer, check_probability, check_seed

_CD4_PROPORTION = 0.6
_LOG_ODDS_SD = 0.3  # of a proportion, between mice
_PEAK_DISTANCES = np.array([6, 4.5])  # from the negatives to the positives of CD4 and CD69, in sds


def simulate_experiment(
    specimens: int = 6,
    n_rows: int = 2000,
    *,
    control: float = 0.1,
    treated: float = 0.2,
    staining: float = 0.4,
    seed: int = 0,
) -> Table:
    """Return simulated cells of control and treated mice. 60% of the cells are CD4-positive.

    Parameters
    ----------
    specimens : int
        The number of mice in each arm.
    n_rows : int
        The number of cells for each mouse.
    control, treated : float
        The CD69-positive proportion in each arm. Its log odds have an sd of 0.3 between mice.
    staining : float
        The sd of the staining intensity between mice, in sds of one peak.
    seed : int
        The random seed.

    Returns
    -------
    Table
        With the markers CD4 and CD69, and the columns `sample`, `condition` and the true `label`.

    Examples
    --------
    >>> import analysis_lib as al
    >>> al.simulate_experiment(3, 300).markers.shape
    (1800, 2)
    """
    check_integer("specimens", specimens, 1, 1000)
    check_integer("n_rows", n_rows, 1, 10**7)
    check_probability("control", control)
    check_probability("treated", treated)
    check_seed(seed)
    rng = np.random.default_rng(seed)
    n_mice = 2 * specimens

    # The axes of these arrays are marker, mouse and cell.
    log_odds = logit([np.full(n_mice, _CD4_PROPORTION), np.repeat([control, treated], specimens)])
    uniforms = rng.random((2, n_mice, n_rows))
    is_positive = uniforms < expit(rng.normal(log_odds, _LOG_ODDS_SD))[..., None]
    means = rng.normal(0, staining, (2, n_mice, 1)) + _PEAK_DISTANCES[:, None, None] * is_positive
    intensities = 100 * np.exp(0.5 * rng.normal(means))

    markers = pd.DataFrame(intensities.reshape(2, -1).T, columns=["CD4", "CD69"])
    metadata = pd.DataFrame(
        {
            "sample": np.repeat([f"mouse {index + 1}" for index in range(n_mice)], n_rows),
            "condition": np.repeat(["control", "treated"], specimens * n_rows),
            "label": np.where(is_positive[1].ravel(), "activated", "resting"),
        }
    )
    roles = dict.fromkeys(metadata, Role.LABEL)
    return Table(markers, metadata, "simulated mice", left_out=roles, is_simulated=True)
