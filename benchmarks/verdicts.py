"""How often `assess` is right on simulated columns, and how often its intervals cover."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import argrelmin
from scipy.stats import norm
from sklearn.metrics import f1_score

import analysis_lib as al
from analysis_lib.utils.parallel import map_in_threads

from .common import REAL_DATA, has_real_data, print_table, timed

ONE_POPULATION = {
    "normal": lambda rng, n: rng.normal(size=n),
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "gamma(2)": lambda rng, n: rng.gamma(2, size=n),
    "gamma(5)": lambda rng, n: rng.gamma(5, size=n),
    "Weibull(1.5)": lambda rng, n: rng.weibull(1.5, n),
}
OTHER_SHAPES = {
    "uniform": lambda rng, n: rng.uniform(size=n),
    "t(5)": lambda rng, n: rng.standard_t(5, n),
    "Poisson(4)": lambda rng, n: rng.poisson(4, n),
    "negative binomial": lambda rng, n: rng.negative_binomial(3, 0.2, n),
    "lognormal plus noise": lambda rng, n: rng.lognormal(0, 0.6, n) + rng.normal(0, 0.2, n),
    "inverse Gaussian": lambda rng, n: rng.wald(1, 3, n),
    "Rayleigh": lambda rng, n: rng.rayleigh(size=n),
    "Gumbel": lambda rng, n: rng.gumbel(size=n),
    "beta(2, 5)": lambda rng, n: rng.beta(2, 5, n),
    "exponential plus noise": lambda rng, n: rng.exponential(size=n) + rng.normal(0, 0.3, n),
    "wide Weibull plus noise": lambda rng, n: rng.weibull(0.8, n) + rng.normal(0, 0.1, n),
    "normal, clipped at zero": lambda rng, n: rng.normal(20, 50, n).clip(0),
    "ion counts, jittered": lambda rng, n: counts(rng, 0.6, 1, n) - rng.random(n),
    "ion counts, all but zeros jittered": lambda rng, n: (
        counts(rng, 0.4, 1, n) - rng.random(n)
    ).clip(0),
    "counts over an area": lambda rng, n: counts(rng, 0.6, 1, n) / rng.lognormal(4, 0.3, n),
}
# Each takes lognormal values about 100 to what a file might hold.
FORMS = {
    "raw": lambda values: values,
    "logged": np.log,
    "shifted": lambda values: values + 5000,
    "background taken off": lambda values: values - 300,
    "rounded": np.round,
    "z-scored": lambda values: (values - values.mean()) / values.std(),
}
SIZES = {300: 200, 10_000: 100, 1_000_000: 5}  # and the runs at each
T_CELLS = ["CD4 T cells", "CD8 T cells", "gd T cells", "NK T cells"]
POSITIVES = {
    "CD3": T_CELLS,
    "CD4": T_CELLS[:1],
    "CD8": T_CELLS[1:2],
    "CD19": ["B cells"],
    "NK1.1": ["NK cells", "NK T cells"],
}


def quick_assess(values, **options):
    return al.assess(values, **{"max_k": 2, "n_boot": 19, "n_boot_skew": 199} | options)


def counts(rng, mean, size, n):
    return rng.negative_binomial(size, size / (size + mean), n)


def finds_the_gap(seed, form):
    """Two groups 6 sds or more apart, of any share and width, with 20 rows or more in each."""
    rng = np.random.default_rng(seed)
    share = rng.choice([0.01, 0.02, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.98, 0.99])
    n = int(np.ceil(20 / min(share, 1 - share)) * rng.choice([1, 2, 5, 20]))
    bright = np.arange(n) < round(share * n)
    scores = rng.normal(size=n) + bright * rng.choice([6, 7, 10])
    values = FORMS[form](100 * np.exp(rng.choice([0.1, 0.25, 0.5, 1]) * scores))
    found = quick_assess(values)
    if (found.verdict, len(found.gates)) != ("separate", 1):
        return False
    wrong = (values > found.gates[0]) != bright
    return max(wrong[bright].mean(), wrong[~bright].mean()) <= 0.2


def covers(seed, n, gap, share):
    """Whether the intervals hold the true density's floor, and the true share above that."""
    grid = np.linspace(0, gap, 2001)
    density = (1 - share) * norm.pdf(grid) + share * norm.pdf(grid, gap)
    floor = grid[argrelmin(density)[0][0]]
    above = (1 - share) * norm.sf(floor) + share * norm.sf(floor, gap)
    found = quick_assess(lognormal_groups(np.random.default_rng([n, seed]), n, 0.5, gap, share)[0])
    if found.n_groups != 2:
        return np.nan, np.nan
    row = found.gate_table.iloc[0]
    return (
        row.gate_low <= np.exp(0.5 * floor) <= row.gate_high,
        row.share_low <= above <= row.share_high,
    )


def coverage_rows():
    for case in (
        (300, 4, 0.4),
        (2000, 3.2, 0.5),
        (2000, 4, 0.3),
        (2000, 6, 0.05),
        (50_000, 4, 0.1),
        (500, 9, 0.5),
    ):
        runs = np.array([covers(seed, *case) for seed in range(300)], float)
        yield (
            f"{case[0]:,}",
            *case[1:],
            np.isfinite(runs[:, 0]).sum(),
            *np.nanmean(runs, 0).round(2),
        )


def rounded(values):
    step = 0.2 * values.std()
    return np.round(values / step) * step


def lognormal_groups(rng, n, log_sd, gap, share):
    bright = rng.random(n) < share
    return np.exp(log_sd * (rng.normal(size=n) + gap * bright)), bright


def shortfall(values, bright, gate, log_sd, gap, share):
    """The most by which recall or precision falls below that of the Bayes gate."""
    best = np.exp(log_sd * (gap / 2 + np.log((1 - share) / share) / gap))
    scores = [[np.mean(values[bright] > g), np.mean(bright[values > g])] for g in (best, gate)]
    return np.subtract(*scores).max()


def flow_scores(events):
    labelled = events[events["population"] != "Unlabeled"]
    return {
        marker: f1_score(
            labelled["population"].isin(kinds),
            labelled[marker] > quick_assess(events[marker]).gate,
        )
        for marker, kinds in POSITIVES.items()
    }


def tally(draw, n, runs):
    def verdict(run):
        return quick_assess(draw(np.random.default_rng([n, run]), n), seed=run).verdict

    found = list(map_in_threads(verdict, range(runs)))
    return " / ".join(str(found.count(kind)) for kind in ("single", "tail", "separate"))


def print_shapes(title, shapes, sizes):
    print_table(
        f"{title}: runs called single / tail / separate",
        ["Shape", *(f"{n:,} rows, {runs} runs" for n, runs in sizes.items())],
        ([name, *(tally(draw, *size) for size in sizes.items())] for name, draw in shapes.items()),
    )


def group_rows():
    for gap, share, n in ((4, 0.3, 2000), (6, 0.02, 10_000)):
        for log_sd in (0.25, 0.5, 1):

            def run(seed, settings=(log_sd, gap, share), n=n):
                values, bright = lognormal_groups(np.random.default_rng([n, seed]), n, *settings)
                found = quick_assess(values, seed=seed)
                return (
                    shortfall(values, bright, found.gates[0], *settings)
                    if found.n_groups == 2
                    else np.nan
                )

            lost = np.array(list(map_in_threads(run, range(50))))
            yield (
                gap,
                share,
                f"{n:,}",
                log_sd,
                np.isfinite(lost).sum(),
                f"{np.nanmean(lost):.3f}",
                f"{np.nanmax(lost):.3f}",
            )


def other_rows():
    def three(seed):
        rng = np.random.default_rng([3, seed])
        return quick_assess(np.exp(0.5 * rng.normal(4 * rng.integers(3, size=3000)))).n_groups == 3

    yield (
        "three equal groups 4 sds apart, 3,000 rows: three groups",
        sum(map_in_threads(three, range(50))),
    )
    for log_sd in (0.25, 0.5, 1):

        def shoulder(seed, log_sd=log_sd):
            return (
                quick_assess(
                    lognormal_groups(np.random.default_rng([4, seed]), 10_000, log_sd, 3, 0.03)[0]
                ).verdict
                == "tail"
            )

        yield (
            f"a 3% shoulder 3 sds out, log-sd {log_sd}, 10,000 rows: tail",
            sum(map_in_threads(shoulder, range(50))),
        )


def plan_rows():
    for share, distance in ((0.02, 3), (0.02, 5), (0.005, 6), (0.1, 3), (0.3, 4), (0.5, 3)):
        seconds, found = timed(partial(al.plan, share, distance))
        truth = al.Mixture([1 - share, share], [0, distance], [1, 1])
        wanted = {"separate"} if found.verdict == "separate" else {"separate", "tail"}
        samples = (truth.sample(found.for_verdict, 1000 + seed) for seed in range(400))
        verdicts = [al.assess(rows).verdict in wanted for rows in samples]
        samples = (truth.sample(found.for_test, 2000 + seed) for seed in range(400))
        rejections = [al.lrt(rows, 1, 2, n_boot=199).pvalue <= 0.05 for rows in samples]
        rates = (f"{np.mean(outcomes):.0%}" for outcomes in (verdicts, rejections))
        rows = f"{found.for_verdict:,}", f"{found.for_test:,}"
        yield f"{share:.1%}", distance, found.verdict, *rows, *rates, f"{seconds:.0f}"


def main():
    coarse = {
        f"{name}, rounded": lambda rng, n, draw=draw: rounded(draw(rng, n))
        for name, draw in ONE_POPULATION.items()
    }
    print_shapes("One population", ONE_POPULATION | coarse | OTHER_SHAPES, SIZES)
    print_table(
        "Two lognormal groups, 50 runs",
        ["Gap, sds", "Share", "Rows", "Log-sd", "Two groups", "Mean shortfall", "Worst"],
        group_rows(),
    )
    print_table("Other structure, 50 runs", ["Truth", "Runs right"], other_rows())
    print_table(
        "Gaps of 6 sds or more that are found, of 500",
        list(FORMS),
        [[sum(finds_the_gap(seed, form) for seed in range(2000, 2500)) for form in FORMS]],
    )
    print_table(
        "Coverage of a valley's intervals, 300 runs",
        ["Rows", "Gap, sds", "Share", "Runs with a valley", "Gate", "Share above it"],
        coverage_rows(),
    )
    if has_real_data():
        scores = flow_scores(pd.read_csv(REAL_DATA / "flow_labelled.csv"))
        print_table(
            "F1 of gates against the Saeys lab's labels",
            list(scores),
            [[f"{s:.3f}" for s in scores.values()]],
        )
    header = ["Share", "Sds out", "Verdict", "Rows for it", "Rows for the test"]
    header += ["Verdict reached", "Test rejects", "Seconds"]
    print_table("`plan`, checked on 400 fresh samples", header, plan_rows())


if __name__ == "__main__":
    main()
