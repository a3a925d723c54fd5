"""False-positive rates and power of the one-column test, on simulated data with fixed seeds."""

import numpy as np
from scipy import stats

import analysis_lib as al
from analysis_lib.mixture.estimation import fitter_for
from analysis_lib.utils.arrays import as_sample
from analysis_lib.utils.parallel import map_in_threads

from . import mclust
from .common import print_table

ALTERNATIVES = [
    ([0.5, 0.5], [-1.1, 1.1], [1, 1]),
    ([0.93, 0.07], [0, 2.6], [1, 1]),
    ([0.7, 0.3], [0, 0], [1, 2]),
    ([0.85, 0.15], [0, 0.5], [1, 0.15]),
]


def statistic(values, k1, covariance="full"):
    logliks = fitter_for(as_sample(values), covariance, 0).logliks(k1)
    return 2 * (logliks[-1] - logliks[0])


def shared_pvalues(statistics, null):
    return (1 + len(null) - np.searchsorted(np.sort(null), statistics)) / (1 + len(null))


def single_normal_row(case, n, k1, covariance):
    """Data sets are drawn row by row, so agreement also checks the binning of replicates."""

    def draw(index):
        return np.random.default_rng([case, index]).normal(size=n)

    null = al.lrt(draw(2000), 1, k1, n_boot=20_000, covariance=covariance).null_distribution
    seen = np.array(list(map_in_threads(lambda i: statistic(draw(i), k1, covariance), range(2000))))
    rate = np.mean(shared_pvalues(seen, null) <= 0.05)
    distance = stats.ks_2samp(seen, null).statistic
    least = min(seen.min(), null.min())
    return f"1 v {k1}, {covariance}", f"{n:,}", f"{rate:.3f}", f"{distance:.3f}", f"{least:.1g}"


def nested_rate(draw, k0, data_sets, n_boot):
    def pvalue(index):
        return al.lrt(draw(index), k0, k0 + 1, n_boot=n_boot, seed=index).pvalue

    return np.mean(np.array(list(map_in_threads(pvalue, range(data_sets)))) <= 0.05)


def rounded_rows():
    for n in (20, 300, 10_000, 1_000_000):

        def draw(index, n=n):
            rng = np.random.default_rng([20, n, index])
            return np.round(2 * rng.normal(rng.uniform(), size=n)) / 2

        yield f"{n:,}", f"{nested_rate(draw, 1, 2000, 99):.3f}"


def larger_null_rows():
    rates = []
    for k0 in (2, 3):
        for gap in (2, 6):
            for n in (300, 10_000):
                weights = {2: [0.6, 0.4], 3: [0.4, 0.35, 0.25]}[k0]
                null = al.Mixture(weights, gap * np.arange(k0), [1, 0.7, 1.3][:k0])

                def draw(index, null=null, n=n, gap=gap):
                    return null.sample(n, np.random.default_rng([null.k, gap, n, index]))

                rates.append(nested_rate(draw, k0, 500, 39))
                yield f"{k0} v {k0 + 1}", gap, f"{n:,}", f"{rates[-1]:.3f}"
    yield "pooled", "", "", f"{np.mean(rates):.3f}"


def fifth_step_rows():
    for shape in ("normal", "lognormal"):
        for n in (300, 10_000):
            values = getattr(np.random.default_rng(n), shape)(size=n)
            null = al.lrt(values, 5, 6).null_distribution
            middle, upper = np.quantile(null, [0.5, 0.95])
            yield shape, f"{n:,}", f"{np.mean(null < 0.01):.3f}", f"{middle:.1f}", f"{upper:.1f}"


def power_rows():
    null = al.lrt(np.random.default_rng(30).normal(size=300), 1, 2, n_boot=20_000).null_distribution
    code = (
        "apply(x, 1, function(v) { r <- mclustBootstrapLRT(v, 'V', nboot=99, maxG=1, "
        "verbose=FALSE); if (is.null(r)) 1 else r$p.value })"
    )

    def powers(case):
        weights, means, sds = ALTERNATIVES[case]
        mixture, rng = al.Mixture(weights, means, np.square(sds)), np.random.default_rng([31, case])
        data_sets = np.array([mixture.sample(300, rng)[:, 0] for _ in range(1000)])
        ours = [al.lrt(x, 1, 2, n_boot=99, seed=i).pvalue for i, x in enumerate(data_sets)]
        exact = shared_pvalues([statistic(x, 2) for x in data_sets], null)
        return np.mean(np.array([mclust.run(code, data_sets), ours, exact]) <= 0.05, axis=1)

    measured = list(map_in_threads(powers, range(4)))
    names = ["; ".join(", ".join(map(str, part)) for part in case) for case in ALTERNATIVES]
    for name, row in zip([*names, "mean"], [*measured, np.mean(measured, 0)], strict=True):
        yield name, *(f"{value:.3f}" for value in row)


def main():
    cases = [(n, 2, "full") for n in (20, 300, 10_000, 1_000_000)]
    cases += [(n, k1, kind) for k1, kind in ((3, "full"), (2, "tied")) for n in (300, 10_000)]
    print_table(
        "One normal population: 2,000 data sets against a null of 20,000 replicates",
        ["Test", "Rows", "False positives", "Kolmogorov distance", "Least statistic"],
        (single_normal_row(case, *settings) for case, settings in enumerate(cases)),
    )
    print_table(
        "Normal, rounded to half its sd: 2,000 data sets, 99 replicates each",
        ["Rows", "False positives of 1 v 2"],
        rounded_rows(),
    )
    print_table(
        "True mixtures: 500 data sets, 39 replicates each",
        ["Test", "Gap between means", "Rows", "False positives"],
        larger_null_rows(),
    )
    print_table(
        "The null distribution of 5 v 6: 999 replicates",
        ["Data", "Rows", "Share below 0.01", "Median", "95th percentile"],
        fifth_step_rows(),
    )
    if mclust.is_installed():
        print_table(
            "Power of 1 v 2 on the same 1,000 data sets of 300 rows",
            ["Weights; means; sds", "mclust, 99 replicates", "Ours, 99", "Ours, 20,000"],
            power_rows(),
        )


if __name__ == "__main__":
    main()
