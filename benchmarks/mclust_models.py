"""The 14 covariance models beside `mclustBIC`, and `intervals` beside `MclustBootstrap`."""

import subprocess
from contextlib import suppress

import numpy as np
import pandas as pd

import analysis_lib as al
from analysis_lib.mixture.estimation import load_kernels
from analysis_lib.model_selection.confidence_intervals import intervals

from . import mclust
from .common import LABELLED, REAL_DATA, has_real_data, print_table, timed
from .simulated import overlapping_groups

_SEEDS = 20


def real_table(name):
    table = pd.read_csv(REAL_DATA / f"{name}.csv").select_dtypes("number")
    return table.drop(columns="year", errors="ignore").dropna().to_numpy(float)


def our_grid(rows, most=9, seed=0):
    return al.bic_grid(rows, ks=range(1, most + 1), covariances="all", seed=seed)


def compare(name, rows):
    is_small = len(rows) < 5000
    ours, grid = timed(lambda: our_grid(rows), repeats=3)
    theirs, logliks, parameters = mclust.grid(rows, repeats=3 if is_small else 1)
    counts = np.reshape([fit.n_parameters for fit in grid.fits], (14, 9))
    leads = grid.table["loglik"].to_numpy().reshape(14, 9) - logliks
    others = [our_grid(rows, 4, seed).table["loglik"] for seed in range(1, 1 + _SEEDS)]
    other_leads = np.reshape(others, (_SEEDS, 14, 4)) - logliks[:, :4]
    return (
        f"{name}, {len(rows):,} by {rows.shape[1]}",
        f"{theirs:.2f}",
        f"{ours:.3f}",
        f"{theirs / ours:.0f}",
        f"{(counts == parameters).sum()} of 126",
        _share_no_worse(leads[:, 1:4]),
        f"{np.nanmin(leads[:, 1:4]):.2f}",
        _share_no_worse(other_leads[..., 1:]),
        _share_no_worse(leads[:, 4:]),
    )


def _share_no_worse(leads):
    return f"{(leads > -1).sum()} of {np.isfinite(leads).sum()}"


def tables():
    if has_real_data():
        for name in ("faithful", "diabetes", "penguins", "wreath"):
            yield f"`{name}.csv`", real_table(name)
    yield "8 simulated groups", overlapping_groups(10_000, 10, seed=11)[0]


def drawn_tables():
    """A few rows and columns of each labelled table. The search was tuned on other draws."""
    rng = np.random.default_rng(2027)
    for path in sorted(LABELLED.glob("*.csv.gz")):
        table = al.transform(al.load(path, n_rows=5000)).dropna()
        for n in rng.choice([150, 300, 600, 2000], 2):
            rows = table.sample(min(n, len(table)), random_state=rng)
            is_smooth = rows.apply(lambda column: column.value_counts().max()) < 0.03 * len(rows)
            if is_smooth.sum() > 1:
                yield rng.permutation(rows.loc[:, is_smooth], axis=1)[:, : rng.integers(2, 7)]


def lead_rows():
    leads = []
    for rows in drawn_tables():
        with suppress(subprocess.TimeoutExpired):  # on a few tables, mclust never returns
            theirs = mclust.grid(rows, most=4, timeout=30)[1].ravel()
            ours = [our_grid(rows, 4, seed).table["loglik"] for seed in range(5)]
            leads.append(np.reshape(np.array(ours) - theirs, (5, 14, 4))[..., 1:])
    found = np.ravel(leads)[np.isfinite(np.ravel(leads))]
    yield len(leads), len(found), f"{np.mean(found < -1):.2%}", f"{np.mean(found > 1):.0%}"


def interval_rows():
    rows = real_table("diabetes")
    table = intervals(al.fit(rows, 3), rows).table
    code = (
        "f <- Mclust(x, 3, 'VVV', verbose=FALSE); b <- MclustBootstrap(f, verbose=FALSE);"
        "sapply(order(f$parameters$mean[1, ]), function(j) apply("
        "cbind(b$pro[, j], b$mean[, , j], sqrt(t(apply(b$variance[, , , j], 1, diag)))), 2,"
        "function(v) c(sd(v), quantile(v, c(0.025, 0.975)))))"
    )
    errors, lows, highs = mclust.run(code, rows).reshape(-1, 3).T
    shifts = np.maximum(np.abs(table["low"] - lows), np.abs(table["high"] - highs))
    table = table.assign(ratio=table["se"] / errors, shift=shifts / (highs - lows))
    for parameter, own in table.groupby("parameter", sort=False):
        ratios = f"{own.ratio.median():.2f} ({own.ratio.min():.2f} to {own.ratio.max():.2f})"
        yield parameter, len(own), ratios, f"{own['shift'].median():.0%}, {own['shift'].max():.0%}"


def main():
    load_kernels()
    if not mclust.is_installed():
        return
    header = ["Data", "mclust, s", "Ours, s", "Ratio", "Equal parameter counts"]
    header += ["Within 1 or above, k = 2 to 4", "Least lead", f"The same on {_SEEDS} more seeds"]
    header += ["The same, k = 5 to 9"]
    print_table("14 models by k = 1 to 9", header, (compare(*table) for table in tables()))
    if has_real_data():
        header = ["Tables", "Fits", "Over 1 below mclust's", "Over 1 above"]
        print_table("k = 2 to 4 on draws from the labelled tables, 5 seeds", header, lead_rows())
        header = ["Parameter", "Count", "Our standard error over mclust's, median and range"]
        header += ["Gap between ends over the width, median and largest"]
        print_table("Intervals on `diabetes.csv`, 3 components", header, interval_rows())


if __name__ == "__main__":
    main()
