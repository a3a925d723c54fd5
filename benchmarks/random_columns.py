"""Simulated columns of many shapes, stored at random scales, offsets and precisions."""

from collections import Counter

import numpy as np

import analysis_lib as al
from analysis_lib.utils.parallel import map_in_threads

from .common import print_table
from .verdicts import ONE_POPULATION, OTHER_SHAPES

MAX_MODES = 12


def simulate_modes(rng):
    """Return values with 1 to 12 modes, 7 to 20 sds apart; the count; and the smallest mode's sd.

    Each mode has at least 30 rows and 2% of all rows.
    """
    mode_count = rng.integers(1, MAX_MODES + 1)
    row_counts = rng.choice([30, 100, 500]) * rng.uniform(1, 4, mode_count)
    row_counts = np.maximum(row_counts, 60 / mode_count).astype(int)
    centers = np.cumsum(rng.uniform(7, rng.choice([8, 20]), mode_count))
    means = np.repeat(centers, row_counts)
    family = rng.choice(["normal", "lognormal", "gamma", "Poisson"])
    if family == "normal":
        values = rng.normal(means)
    elif family == "lognormal":
        log_sd = min(0.35, 8 / centers[-1])
        values = rng.lognormal(log_sd * means, log_sd)
    elif family == "gamma":
        values = means + (rng.gamma(12, size=len(means)) - 12) / np.sqrt(12)
    else:
        values = rng.poisson((means / 2) ** 2).astype(float)  # the root of a count has sd 1/2
    return values, mode_count, values[: row_counts[0]].std()


def add_point_mass(rng, values):
    """Return `values` with dropouts at zero, with a clipped top, or unchanged."""
    kind = rng.choice(["none", "dropouts", "saturation"])
    if kind == "dropouts":
        return np.append(values, np.zeros(int(len(values) * rng.uniform(0.01, 0.06))))
    if kind == "saturation":
        return values.clip(max=np.quantile(values, 0.995))
    return values


def round_significant(values, digits):
    return np.array([float(f"{value:.{digits}g}") for value in values])


def store_values(rng, values, sd):
    """Return `values` rescaled, shifted and rounded, at a precision that resolves `sd`."""
    precision = rng.choice(["float64", "float32", "step", "digits"])
    if precision == "step":
        step = sd * rng.uniform(0.05, 0.5)
        values = np.round(values / step) * step
    offset = rng.choice([0, 0, -values.mean(), -values.max() / 10, 3 * values.std()])
    values = (values + offset) * 10 ** rng.choice([0, rng.uniform(-4, 4)])
    if precision == "float32":
        return values.astype(np.float32).astype(float)
    return round_significant(values, 3 if offset == 0 else 6) if precision == "digits" else values


def simulate_irregular_column(rng):
    """Return a mixture of up to 3 arbitrary shapes, of which up to 99.7% is replaced by ties."""
    shapes = [*ONE_POPULATION.values(), *OTHER_SHAPES.values()]
    parts = [
        rng.choice(shapes)(rng, rng.choice([20, 300, 3000])) + rng.choice([0, 0, 3, 30])
        for _ in range(rng.integers(1, 4))
    ]
    values = rng.permutation(np.concatenate(parts).astype(float))
    tie_count = int(rng.choice([0, 0.03, 0.3, 0.7, 0.997]) * len(values))
    values[:tie_count] = rng.choice([0, values.min(), values.max(), np.median(values)])
    return store_values(rng, values, rng.choice([0.1, 1, 5]))


def has_rows_on_both_sides(values, assessment):
    return all(values.min() <= gate < values.max() for gate in assessment.gates)


def check_mode_count(seed):
    """Return the true number of modes in one column, and the number that `assess` finds."""
    rng = np.random.default_rng([1, seed])
    values, mode_count, sd = simulate_modes(rng)
    values = store_values(rng, add_point_mass(rng, values), sd)
    assessment = al.assess(values, n_boot_skew=199)
    assert has_rows_on_both_sides(values, assessment), seed
    return mode_count, assessment.n_groups


def check_irregular_column(seed):
    """Assert that `assess` returns, and that each gate has rows on both sides."""
    rng = np.random.default_rng([2, seed])
    values = simulate_irregular_column(rng)
    if np.ptp(values) > 0:
        assessment = al.assess(values, n_boot_skew=199, side=rng.choice(["high", "low"]).item())
        assert has_rows_on_both_sides(values, assessment), seed
        assert (assessment.verdict in ("separate", "tail")) == bool(assessment.gates), seed


def main(seeds=range(20_000, 21_000)):
    list(map_in_threads(check_irregular_column, seeds))
    results = list(map_in_threads(check_mode_count, seeds))
    totals = Counter(expected for expected, _ in results)
    correct = Counter(expected for expected, actual in results if actual == expected)
    rows = [(count, totals[count], correct[count]) for count in sorted(totals)]
    rows.append(("all", totals.total(), correct.total()))
    print_table("Well-separated modes", ["Modes", "Columns", "Counted exactly"], rows)


if __name__ == "__main__":
    main()
