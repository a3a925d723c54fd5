"""Simulation studies that assert bounds on error rates, coverage and power.

The default arguments of each `check_*` function give the full study, which `main` runs. The tests
call the same functions with fewer runs or rows, so each bound is written once.
"""

from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import analysis_lib as al
from analysis_lib.mixture.multivariate import fitter

from . import comparisons, groups, one_column_validity, verdicts
from .common import print_table, timed
from .share_consistency import check_share_consistency
from .simulated import missing_at_random, overlapping_groups, simulate_stained_specimens

ONE_COMPONENT = al.Mixture([1], [0], [1])
TWO_COMPONENTS = al.Mixture([0.5, 0.5], [0, 4], [1, 1])
THREE_COMPONENTS = al.Mixture([0.4, 0.3, 0.3], [0, 4, 7], [1, 1, 1])
# The null mixture, the alternative mixture and the row count of each power study.
POWER_CASES = {
    "1 v 2": (ONE_COMPONENT, TWO_COMPONENTS, 30),
    "2 v 3": (TWO_COMPONENTS, THREE_COMPONENTS, 130),
}
# The row count, the mean difference in sds and the proportion of positive rows.
VALLEY_CASES = [(300, 4, 0.4), (2000, 4, 0.3), (2000, 6, 0.05)]
UNIMODAL_TABLE_SHAPES = [(30, 24), (100, 2), (300, 24), (5000, 2), (5000, 8)]
NULL_DESIGNS = list(comparisons.NULLS)[:-1]
MIN_POWER_BY_DESIGN = dict(zip(comparisons.EFFECTS, (0.45, 0.95, 0.84, 0.99), strict=True))


def compute_lrt_pvalues(tables, k1, n_boot):
    """Return the p-value of 1 against `k1` components in each table, seeded by its index."""
    results = (al.lrt(X, 1, k1, n_boot=n_boot, seed=index) for index, X in enumerate(tables))
    return np.array([result.pvalue for result in results])


def check_lrt_level_on_rounded_data(run_count=400):
    def simulate_column(seed):
        return np.round(2 * np.random.default_rng(seed).normal(size=2000))

    rate = one_column_validity.nested_rate(simulate_column, 1, run_count, 39)
    assert 0.02 < rate < 0.08, rate


def check_lrt_level_on_two_components(run_count=1000):
    def simulate_column(seed):
        return al.Mixture([0.3, 0.7], [0, 3], [1, 1]).sample(300, seed)[:, 0]

    rate = one_column_validity.nested_rate(simulate_column, 2, run_count, 39)
    assert 0.02 < rate < 0.08, rate


def check_multivariate_lrt_level(run_count=100):
    tables = [np.random.default_rng(seed).normal(size=(100, 2)) for seed in range(run_count)]
    pvalues = compute_lrt_pvalues(tables, k1=2, n_boot=19)
    assert np.mean(pvalues <= 0.05) <= 0.1, pvalues
    assert 0.4 < pvalues.mean() < 0.65, pvalues.mean()
    split_rate = np.mean([al.split_lrt(X, 2).pvalue <= 0.05 for X in tables])
    assert split_rate <= 0.05, split_rate


def check_lrt_level_without_intermediate_fits(run_count=150):
    tables = np.random.default_rng(0).normal(size=(run_count, 200, 3))
    with patch.object(fitter, "_LEAPING_SECONDS", 0):
        pvalues = compute_lrt_pvalues(tables, k1=5, n_boot=9)
    assert np.mean(pvalues <= 0.1) <= 0.17, pvalues
    assert 0.48 < pvalues.mean() < 0.62, pvalues.mean()


def check_lrt_level_with_missing_values(run_count=80):
    mixture = al.Mixture([1], [[0, 0, 0]], [0.4 * np.eye(3) + 0.6])
    rng = np.random.default_rng(1)
    tables = [missing_at_random(mixture.sample(80, rng), rng) for _ in range(run_count)]
    pvalues = compute_lrt_pvalues(tables, k1=2, n_boot=9)
    assert np.mean(pvalues <= 0.1) <= 0.2, pvalues
    assert 0.45 < pvalues.mean() < 0.65, pvalues.mean()
    split_rate = np.mean([al.split_lrt(X, 2).pvalue <= 0.05 for X in tables[:20]])
    assert split_rate <= 0.05, split_rate


def check_power_matches_nested_simulation(case, run_count=400):
    null, alternative, row_count = POWER_CASES[case]
    estimate_power = partial(al.power, null, alternative, [row_count], n_sim=run_count, n_boot=39)
    approximate = estimate_power(nested=False).table.iloc[0]
    nested = estimate_power(nested=True).table.iloc[0]
    assert 0.2 < nested.power < 0.95, nested.power
    for rate in ("power", "false_positive_rate"):
        assert approximate[f"{rate}_low"] < nested[f"{rate}_high"], rate
        assert nested[f"{rate}_low"] < approximate[f"{rate}_high"], rate


def check_separated_groups_are_gated(form, run_count=40):
    failed_seeds = [seed for seed in range(run_count) if not verdicts.finds_the_gap(seed, form)]
    assert failed_seeds == [], failed_seeds


def check_valley_interval_coverage(case, run_count=80):
    coverage = np.nanmean([verdicts.covers(seed, *case) for seed in range(run_count)], axis=0)
    assert (coverage >= 0.9).all(), coverage


def check_verdict_rate_at_estimated_sample_size(run_count=40):
    def assess_sample(seed, row_count):
        rng = np.random.default_rng(seed)
        values, _ = verdicts.lognormal_groups(rng, row_count, 0.4, 3.2, 0.03)
        return verdicts.quick_assess(values)

    estimate = al.rows_needed(assess_sample(0, 20_000), n_sim=20, n_boot=19)
    assert estimate.for_verdict > estimate.curves[0].rows_needed()
    assessments = (assess_sample(seed, estimate.for_verdict) for seed in range(run_count))
    rate = np.mean([bool(assessment.gates) for assessment in assessments])
    assert rate >= 26 / 40, rate


def check_verdict_rate_at_planned_sample_size(run_count=100, n_sim=150):
    plan = al.plan(0.1, 5, n_sim=n_sim)
    assert plan.for_test < plan.for_verdict
    assert plan.verdict == "separate"
    mixture = al.Mixture([0.9, 0.1], [0, 5], [1, 1])
    samples = (mixture.sample(plan.for_verdict, seed) for seed in range(run_count))
    percentage = 100 * sum(al.assess(X).verdict == "separate" for X in samples) / run_count
    assert abs(percentage - 80) <= 13, percentage


def check_random_columns_get_verdicts(run_count=60):
    for seed in range(run_count):
        rng = np.random.default_rng(seed)
        row_count = int(rng.choice([45, 200, 3000]))
        distribution = rng.choice([rng.normal, rng.lognormal, rng.exponential])
        values = distribution(size=row_count) ** rng.choice([1, 3])
        point_mass = rng.choice([0, 1, 1e4])
        values[: int(row_count * rng.choice([0, 0.1, 0.6]))] = point_mass
        values = values.round(rng.choice([0, 1, 9])) * rng.choice([-1e-8, 1, 1e12])
        assessment = verdicts.quick_assess(values)
        assert (assessment.verdict in ("separate", "tail")) == bool(assessment.gates), seed
        assert np.isfinite(assessment.gate_table.to_numpy()).all(), seed


def check_unimodal_tables_give_one_cluster(distribution, shapes=UNIMODAL_TABLE_SHAPES, run_count=2):
    for shape in shapes:
        assert groups.count_of_single(distribution, *shape, run_count) == run_count, shape


def check_independent_columns_are_not_split(row_count=40_000, column_count=24):
    X = np.random.default_rng(0).normal(size=(row_count, column_count))
    assert al.find_groups(X).groups.n_groups == 1
    X[: row_count // 5, 0] += 7
    assert al.find_groups(X).groups.n_groups == 2


def check_cluster_recovery(X, labels, min_rand_index, **options):
    """Return `find_groups(X, **options)`, after comparing its clusters with `labels`."""
    grouping = al.find_groups(X, **options)
    assert grouping.groups.n_groups == len(set(labels)), grouping.groups.n_groups
    rand_index = adjusted_rand_score(labels, grouping.labels)
    assert rand_index >= min_rand_index, rand_index
    return grouping


def check_clusters_under_common_factors(row_count=12_000, column_count=60):
    X, labels = overlapping_groups(row_count, column_count, k=4)
    check_cluster_recovery(X, labels, 0.95)


def check_clusters_with_missing_values(missing_rate=0.3, row_count=2000, column_count=20):
    labels = np.arange(row_count) % 3 == 0
    X = np.random.default_rng(1).normal(size=(row_count, column_count)) + 10 + 6 * labels[:, None]
    X[np.random.default_rng(0).random(X.shape) < missing_rate] = np.nan
    grouping = check_cluster_recovery(X, labels, 0.98, ks=[1, 2])
    assert grouping.grid.best.k == 2


def simulate_rare_cluster():
    """Return 4,000 rows of three clusters, of which the third has 2% of the rows."""
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 4000, p=[0.68, 0.3, 0.02])
    X = rng.normal(20, 1, (4000, 3)) + 9 * np.eye(3)[labels]
    return pd.DataFrame(X, columns=list("abc"))


def check_rare_cluster_detection_rate(run_count=10):
    table = simulate_rare_cluster()
    grouping = al.find_groups(table)
    estimate = al.rows_needed(grouping)
    row_counts = estimate.table["rows_needed"]
    assert row_counts[1] < 100 < 400 < row_counts[2], row_counts
    assert f"about {row_counts[2]:,} rows" in estimate.sentence
    assert estimate.counts["groups"].iloc[[0, -1]].tolist() == [2, 3]

    def compute_detection_rate(row_count):
        samples = (table.sample(row_count, random_state=seed) for seed in range(run_count))
        return np.mean([groups.is_found(grouping.labels[X.index] == 3, X) for X in samples])

    assert compute_detection_rate(row_counts[2]) >= 0.6
    assert compute_detection_rate(row_counts[2] // 3) <= 0.2


def check_comparison_level(design, run_count=3000):
    rate, coverage = comparisons.rates(comparisons.NULLS[design], run_count)
    assert 0.003 < rate <= 0.08, rate
    assert coverage >= 0.91, coverage


def check_comparison_power(design, run_count=4000):
    power, coverage = comparisons.rates(comparisons.EFFECTS[design], run_count)
    assert power >= MIN_POWER_BY_DESIGN[design], power
    assert coverage >= 0.91, coverage


def check_no_gate_from_staining(seed, rows_per_specimen):
    """Check that 12 unimodal specimens with different staining get no gate. Return their table."""
    shifts = np.random.default_rng(seed).normal(0, 2, 12)
    table = simulate_stained_specimens(0, shifts, n=rows_per_specimen, seed=seed)
    assert al.shares(table).table.empty
    return table


STUDIES: list[partial] = [
    *(partial(check_share_consistency, seed) for seed in [*range(8), 13]),
    *(partial(check_no_gate_from_staining, seed, n) for seed in range(4) for n in (30, 2000)),
    partial(check_lrt_level_on_rounded_data),
    partial(check_lrt_level_on_two_components),
    partial(check_multivariate_lrt_level),
    partial(check_lrt_level_without_intermediate_fits),
    partial(check_lrt_level_with_missing_values),
    *(partial(check_power_matches_nested_simulation, case) for case in POWER_CASES),
    *(partial(check_separated_groups_are_gated, form) for form in verdicts.FORMS),
    *(partial(check_valley_interval_coverage, case) for case in VALLEY_CASES),
    partial(check_verdict_rate_at_estimated_sample_size),
    partial(check_verdict_rate_at_planned_sample_size),
    partial(check_random_columns_get_verdicts),
    *(partial(check_unimodal_tables_give_one_cluster, name) for name in groups.SHAPES),
    partial(check_independent_columns_are_not_split),
    partial(check_clusters_under_common_factors),
    partial(check_clusters_with_missing_values),
    partial(check_rare_cluster_detection_rate),
    *(partial(check_comparison_level, design) for design in NULL_DESIGNS),
    *(partial(check_comparison_power, design) for design in MIN_POWER_BY_DESIGN),
]


def run_studies() -> Iterator[tuple[str, str, str]]:
    """Yield the name, case and duration of each study. A violated bound raises `AssertionError`."""
    for study in STUDIES:
        seconds, _ = timed(study)
        yield study.func.__name__, ", ".join(map(str, study.args)), f"{seconds:.1f}"


def main():
    print_table("Studies that met their bounds", ["Study", "Case", "Seconds"], run_studies())


if __name__ == "__main__":
    main()
