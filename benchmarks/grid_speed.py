"""The 80-model BIC grid beside scikit-learn's `GaussianMixture` at its defaults."""

import os
import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import analysis_lib as al

from .common import REAL_DATA, has_real_data, print_table, timed
from .simulated import overlapping_groups

SOME_KS = (3, 8, 13, 18)


def sklearn_grid(rows, table):
    """Seconds spent fitting, and each cell's log-likelihood a row. Scoring is not timed."""
    seconds, scores = 0.0, []
    for covariance, k in zip(table["covariance"], table["k"], strict=True):
        model = GaussianMixture(k, covariance_type=covariance, random_state=0)
        try:
            seconds += timed(lambda model=model: model.fit(rows))[0]
            scores.append(model.score(rows))
        except ValueError:  # its refusal of a collapsed component
            scores.append(-np.inf)
    return seconds, np.array(scores)


def compare(name, rows):
    """On the largest table scikit-learn fits only `SOME_KS`, unless ALL_CELLS is set."""
    ours, grid = timed(lambda: al.bic_grid(rows), repeats=3 if len(rows) < 1000 else 1)
    table, n = grid.table, len(rows)
    if rows.size > 5e6 and not os.environ.get("ALL_CELLS"):
        table = table[table["k"].isin(SOME_KS)]
        name += f"; scikit-learn on k = {', '.join(map(str, SOME_KS))}, scaled by the sum of k"
    theirs, scores = sklearn_grid(rows, table)
    to_all = grid.table["k"].sum() / table["k"].sum()
    theirs *= to_all
    their_bics = table["bic"] + 2 * (table["loglik"] - n * scores)
    their_best = table.loc[their_bics.idxmin()]
    return (
        name,
        f"{ours:.2f}",
        f"{theirs:.1f}",
        f"{theirs / ours:.1f}",
        f"{(table['loglik'] / n >= scores - 0.01).sum()} of {len(table)}",
        f"{grid.best.k} {grid.best.covariance}",
        f"{their_best.k} {their_best.covariance}",
        f"{their_bics.min() - grid.best.bic:,.0f}",
        f"{to_all * sklearn_grid(rows.astype(np.float32), table)[0] / ours:.1f}",
    )


def gap_rows():
    rows = overlapping_groups(100_000, 30, seed=7)[0]
    for share in (0, 0.1):
        gapped = np.where(np.random.default_rng(7).random(rows.shape) < share, np.nan, rows)
        seconds, grid = timed(lambda gapped=gapped: al.bic_grid(gapped))
        yield f"{share:.0%}", f"{seconds:.1f}", f"{grid.best.k} {grid.best.covariance}"


def tables():
    if has_real_data():
        for name in ("faithful", "flow_labelled"):
            rows = pd.read_csv(REAL_DATA / f"{name}.csv").select_dtypes("number").to_numpy()
            yield f"`{name}.csv`, {len(rows):,} by {rows.shape[1]}", rows
    # The search was tuned on other seeds.
    for n, d in ((20_000, 24), (100_000, 96)):
        yield f"8 simulated groups, {n:,} by {d}", overlapping_groups(n, d, seed=7)[0]


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    for rows in (overlapping_groups(100, 2)[0], overlapping_groups(300, 40)[0]):
        al.bic_grid(np.where(rows > 4, np.nan, rows), ks=[2])  # loads the kernels
    header = ["Data", "Ours, s", "scikit-learn, s", "Ratio", "Cells no worse", "Our best"]
    header += ["Its best", "Its BIC above ours", "Ratio to its float32"]
    print_table("The BIC grid", header, (compare(*table) for table in tables()))
    header = ["Missing", "Seconds", "Best"]
    print_table("Our grid on 8 simulated groups, 100,000 by 30", header, gap_rows())


if __name__ == "__main__":
    main()
