"""The bootstrap test beside `mclustBootstrapLRT`, with no early stop or reused null; and power."""

import os
import subprocess
import sys
import tempfile

import numpy as np

import analysis_lib as al
from analysis_lib.mixture.estimation import load_kernels
from analysis_lib.model_selection.confidence_intervals import intervals

from . import mclust
from .common import REAL_DATA, has_real_data, print_table, timed
from .simulated import overlapping_groups


def on_threads(threads, work, repeats=1):
    os.environ["MIXCOUNT_THREADS"] = str(threads)
    seconds, _ = timed(work, repeats)
    del os.environ["MIXCOUNT_THREADS"]
    return seconds


def our_seconds(data, steps, n_boot, threads):
    options = {"max_k": steps + 1, "n_boot": n_boot, "early_stop": False}
    return on_threads(threads, lambda: al.select_k(data, **options), repeats=3)


def compare(name, data, steps, n_boot):
    both, one = (our_seconds(data, steps, n_boot, threads) for threads in (2, 1))
    theirs = mclust.ladder_seconds(data, steps, n_boot)
    ratios = f"{theirs / both:.1f}", f"{one / both:.2f}"
    return name, n_boot, f"{theirs:.2f}", f"{both:.3f}", *ratios


def cases():
    rng = np.random.default_rng(7)
    yield "1 v 2, 300 normal rows", rng.normal(size=300), 1, 999
    for n, n_boot in ((300, 999), (10_000, 199)):
        yield f"five steps, {n:,} lognormal rows", rng.lognormal(0, 0.7, n), 5, n_boot
    if has_real_data():
        for name in ("faithful", "diabetes"):
            rows = al.load(REAL_DATA / f"{name}.csv").to_numpy()
            yield f"1 v 2, `{name}.csv`", rows, 1, 499
            yield f"1 v 2 and 2 v 3, `{name}.csv`", rows, 2, 499
    yield from many_column_cases()


def many_column_cases():
    """The search was not tuned on these."""
    for n, d, steps, n_boot in ((150, 4, 1, 999), (500, 4, 2, 499), (3000, 6, 2, 99)):
        rows = overlapping_groups(n, d, k=3, seed=11, gap=8)[0]
        tests = "1 v 2" if steps == 1 else "1 v 2 and 2 v 3"
        yield f"{tests}, simulated, {n:,} by {d}", rows, steps, n_boot


def scaling_rows():
    for n in (10_000, 1_119_299, 10_000_000):
        values = np.random.default_rng(n).lognormal(0, 0.7, n)
        yield f"{n:,}", f"{our_seconds(values, 5, 999, 2):.2f}"


def core_rows():
    small, middling = (
        overlapping_groups(500, 4, seed=11)[0],
        overlapping_groups(20_000, 24, seed=11)[0],
    )
    wide, long = (
        overlapping_groups(100_000, 96, seed=11)[0],
        overlapping_groups(10**6, 4, seed=11)[0],
    )
    grid, fitted = al.bic_grid(small, ks=range(1, 10), covariances="all"), al.fit(middling, 8)
    one, two = al.fit(small, 1), al.fit(small, 2)
    calls = {
        "`compare_components`, 500 by 4": lambda: al.compare_components(small, grid),
        "`power`, 200 and 2,000 by 4": lambda: al.power(one, two, [200, 2000]),
        "`intervals`, 20,000 by 24": lambda: intervals(fitted, middling, n_boot=199),
        "`bic_grid`, 20,000 by 24": lambda: al.bic_grid(middling),
        "`bic_grid` to k = 8, 1,000,000 by 4": lambda: al.bic_grid(long, ks=range(1, 9)),
        "`fit` of 8, 1,000,000 by 4": lambda: al.fit(long, 8),
        "`fit` of 8, 100,000 by 96": lambda: al.fit(wide, 8),
        "`split_lrt` of 17, 100,000 by 96": lambda: al.split_lrt(wide, 17),
    }
    for name, call in calls.items():
        both, one_core = (on_threads(threads, call) for threads in (2, 1))
        yield name, f"{both:.2f}", f"{one_core:.2f}", f"{one_core / both:.2f}"


def study_rows():
    rows = al.transform(al.simulate_synapses(100_000, seed=1).table, "zscore")
    seconds, test = timed(lambda: al.lrt(rows, 1, 17, n_boot=100))
    yield f"{seconds / 60:.1f}", f"{test.null_distribution.max():,.0f}", test.sentence


def compiling_rows():
    code = "from analysis_lib.mixture.estimation import load_kernels; load_kernels()"
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        for cache in ("empty", "filled"):
            seconds, _ = timed(
                lambda: subprocess.run([sys.executable, "-c", code], env=environment, check=True)
            )
            yield cache, f"{seconds:.1f}"


def power_rows():
    one, three = al.Mixture([1], [0], [1]), al.Mixture([0.4, 0.2, 0.4], [-2, 0, 2], [1, 1, 1])
    seconds, _ = timed(lambda: al.power(one, three, range(10, 961, 50), n_sim=100, n_boot=100))
    yield "B: 1 v 3, 20 sizes", f"{seconds:.1f}"
    table = al.sample_rows(al.simulate_synapses(20_000).table, 300, seed=42)
    assessment = al.assess(
        al.transform(table, "study")["VGlut1_1_Int_Bright"], transform="none", n_boot=100
    )
    seconds = timed(
        lambda: al.rows_needed(assessment, every_step=True, sizes=range(20, 501, 20), n_boot=100)
    )[0]
    yield "A: five steps, 25 sizes", f"{seconds:.1f}"


def shortcut_rows():
    one, two = al.Mixture([1], [0], [1]), al.Mixture([0.5, 0.5], [0, 3], [1, 1])
    three = al.Mixture([0.4, 0.3, 0.3], [0, 3, 6], [1, 1, 1])
    for null, alternative, n in ((one, two, 60), (one, three, 30), (two, three, 200)):
        row = [f"{null.k} v {alternative.k}, {n} rows"]
        for nested in (False, True):
            found = al.power(
                null, alternative, [n], n_sim=1000, n_boot=99, nested=nested
            ).table.iloc[0]
            row += [
                f"{found.power:.2f} ({found.power_low:.2f} to {found.power_high:.2f})",
                f"{found.false_positive_rate:.3f}",
            ]
        yield row


def main():
    load_kernels()
    if mclust.is_installed():
        header = [
            "Work",
            "Replicates",
            "mclust, s",
            "Ours on two cores, s",
            "Ratio",
            "Two cores against one",
        ]
        print_table("The bootstrap test", header, (compare(*case) for case in cases()))
    print_table("Two cores against one", ["Call", "Two, s", "One, s", "Ratio"], core_rows())
    header = ["Minutes", "Largest replicate", "Result"]
    print_table("1 v 17 on 100,000 simulated synapses by 96, 100 replicates", header, study_rows())
    print_table("Starting Python and loading both engines", ["Cache", "Seconds"], compiling_rows())
    print_table("Five steps of 999 replicates", ["Lognormal rows", "Seconds"], scaling_rows())
    print_table(
        "The study's power analyses, 100 data sets under each hypothesis",
        ["Analysis", "Seconds"],
        power_rows(),
    )
    header = ["Test", "Power, shortcut", "False positives", "Power, nested", "False positives"]
    print_table(
        "Power's shortcut against the nested simulation: 1,000 data sets", header, shortcut_rows()
    )


if __name__ == "__main__":
    main()
