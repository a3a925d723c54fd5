"""The many-column tests' false positives, bias with missing values, and intervals' coverage."""

import joblib
import numpy as np

import analysis_lib as al
from analysis_lib.mixture.covariances import MODELS
from analysis_lib.model_selection.confidence_intervals import intervals

from .common import print_table
from .simulated import missing_at_random

DATA_SETS = 2000


def repeated(work, *settings, count=DATA_SETS):
    """The outcomes of `work(*settings, seed)` for each seed, in processes as each is brief."""
    runs = (joblib.delayed(work)(*settings, seed) for seed in range(count))
    return np.array(joblib.Parallel(-1)(runs))


def null_mixture(k0, d):
    means = np.outer(np.arange(k0), np.ones(d)) * 4 / np.sqrt(d)
    return al.Mixture([[1], [0.6, 0.4]][k0 - 1], means, [0.7 * np.eye(d) + 0.3, np.eye(d)][:k0])


def both_tests(rows, k0, seed, **options):
    tests = (
        al.lrt(rows, k0, k0 + 1, n_boot=19, seed=seed, **options),
        al.split_lrt(rows, k0 + 1, k0=k0, seed=seed, **options),
    )
    return [test.pvalue <= 0.05 for test in tests]


def rejections(k0, d, seed):
    rows = null_mixture(k0, d).sample(200, np.random.default_rng([k0, d, seed]))
    return both_tests(rows, k0, seed)


def level_rows():
    rates = []
    for k0 in (1, 2):
        for d in (2, 5):
            rates.append(repeated(rejections, k0, d).mean(axis=0))
            yield f"{k0} v {k0 + 1}", d, *(f"{rate:.3f}" for rate in rates[-1])
    yield "pooled", "", *(f"{rate:.3f}" for rate in np.mean(rates, 0))


def rejections_by_model(model, seed):
    rows = np.random.default_rng([MODELS.index(model), seed]).normal(size=(200, 3))
    return both_tests(rows, 1, seed, covariance=model)


def rejections_with_gaps(d, seed):
    rng = np.random.default_rng([3, d, seed])
    return both_tests(missing_at_random(null_mixture(1, d).sample(300, rng), rng), 1, seed)


def rejections_with_noise(d, seed):
    box = np.outer([-10, 10], np.ones(d))
    null = al.Mixture([0.9], np.zeros((1, d)), [np.eye(d)], noise_weight=0.1, noise_box=box)
    return both_tests(null.sample(300, np.random.default_rng([4, d, seed])), 1, seed, noise=True)


def variant_rows():
    by_model = np.array([repeated(rejections_by_model, m, count=500).mean(0) for m in MODELS])
    spans = (f"{rates.mean():.3f} ({rates.min():.3f} to {rates.max():.3f})" for rates in by_model.T)
    yield "each of the 14 models, 500 data sets of 200 by 3", *spans
    for name, work, widths in (
        ("a fifth missing at random", rejections_with_gaps, (3, 6)),
        ("a tenth noise", rejections_with_noise, (1, 3)),
    ):
        for d in widths:
            rates = repeated(work, d).mean(axis=0)
            yield f"{name}, 300 by {d}", *(f"{rate:.3f}" for rate in rates)


def errors_with_gaps(k, seed):
    truth = al.Mixture(
        np.ones(k) / k, np.outer(4 * np.arange(k), np.ones(3)), [0.4 * np.eye(3) + 0.6] * k
    )
    rng = np.random.default_rng([5, k, seed])
    rows = missing_at_random(truth.sample(1000, rng), rng)
    complete = rows[~np.isnan(rows).any(axis=1)]
    return [(al.fit(x, k).mixture.means - truth.means).ravel() for x in (rows, complete)]


def bias_rows():
    for k in (1, 2):
        errors = repeated(errors_with_gaps, k, count=500)
        bias, error = np.abs(errors.mean(axis=0)).max(axis=1), errors[:, 0].std(axis=0).max()
        yield k, f"{bias[0]:.3f}", f"{error / np.sqrt(len(errors)):.3f}", f"{bias[1]:.3f}"


def covered(n, d, gaps, seed):
    spreads = [np.eye(d), 0.5 * np.eye(d) + 0.5, 2 * np.eye(d)]
    truth = al.Mixture([0.25, 0.4, 0.35], np.outer([0, 8, 18], np.ones(d)), spreads)
    rng = np.random.default_rng([6, n, d, seed])
    rows = truth.sample(n, rng)
    if gaps:
        rows = missing_at_random(rows, rng)
    table = intervals(al.fit(rows, 3), rows, n_boot=399, seed=seed).table
    values = np.column_stack([truth.weights, truth.means, truth.sds]).ravel()
    is_inside = (table["low"] <= values) & (values <= table["high"])
    return is_inside.groupby(table["parameter"]).mean()[["weight", "mean", "sd"]]


def coverage_rows():
    for n, d, gaps in (
        (150, 3, False),
        (300, 1, False),
        (300, 3, False),
        (1500, 3, False),
        (500, 3, True),
    ):
        rates = repeated(covered, n, d, gaps, count=400).mean(axis=0)
        yield f"{n:,} by {d}", "20%" if gaps else "none", *(f"{rate:.3f}" for rate in rates)


def main():
    header = ["Test", "Columns", "`lrt`", "`split_lrt`"]
    print_table("False positives: 2,000 data sets of 200 rows, 19 replicates", header, level_rows())
    header = ["Data", "`lrt`", "`split_lrt`"]
    print_table("False positives of 1 v 2: 2,000 data sets, 19 replicates", header, variant_rows())
    header = ["Components", "Full information", "Its standard error", "Dropping rows"]
    title = "Largest bias of a mean, in sds, with a fifth missing: 500 data sets of 1,000 by 3"
    print_table(title, header, bias_rows())
    header = ["Table", "Missing", "Weights", "Means", "Sds"]
    title = "Coverage of 95% intervals for three distinct classes: 400 data sets, 399 resamples"
    print_table(title, header, coverage_rows())


if __name__ == "__main__":
    main()
